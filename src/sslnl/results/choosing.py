"""The part of some results that a user wants drawn, in their order and under their names."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace

from sslnl.results.records import Preference, Results
from sslnl.util.errors import SslnlError
from sslnl.util.wording import count, some


@dataclass(frozen=True)
class Choice:
    """Where one is empty, it means all, as they are."""

    models: Sequence[str] = ()
    names: Sequence[str] = ()  # of those models
    measures: Sequence[str] = ()
    subsets: Sequence[str] = ()

    def of(self, results: Results) -> Results:
        """A measure that is not wanted stays where one that is may need it, as a baseline or to choose a layer."""
        if not any(astuple(self)):
            return results
        models = [_one_of(results.names.values(), name, "--models") for name in self.models]
        subsets = [_one_of(results.subsets, name, "--subsets") for name in self.subsets]
        known = sorted({name for task in results.tasks.values() for name in task.names})
        preference = Preference(subsets, [_one_of(known, name, "--measures") for name in self.measures], results)
        together = defaultdict(list)
        for task in results.tasks.values():
            together[task.study, task.subset, task.experiment].append(task)
        tasks = {
            task.id
            for (_, subset, _), group in together.items()
            if subset in (subsets or [subset]) and any(preference.place_of(task) is not None for task in group)
            for task in group
        }
        old_names = list(dict.fromkeys(models or results.names.values()))
        scores = [s for s in results.scores if s.task in tasks and results.names[s.model] in old_names]
        if not scores:
            raise SslnlError("No score is of these --models, --measures and --subsets together. Choose more.")
        new_names = dict(zip(old_names, self._names_for(old_names), strict=True))
        part = results.only(scores)
        names = {model: new_names[old] for old in old_names for model in part.models if results.names[model] == old}
        skipped = [
            skip
            for skip in part.skipped
            if skip.model in (None, *names)
            and skip.subset in part.subsets
            and skip.measure in (preference.measures or [skip.measure])
        ]
        return replace(part, skipped=skipped).presented(names, preference)

    def _names_for(self, models: list[str]) -> Sequence[str]:
        if self.names and not len(self.names) == len(set(self.names)) == len(models):
            raise SslnlError(
                f"--names needs {count(len(models), 'different name')}, for {some(models, 30)} in that order. It has "
                f"{some(self.names, 30)}."
            )
        return self.names or models


ALL = Choice()


def _one_of(known: Collection[str], given: str, option: str) -> str:
    """By its whole name or, where that is of only one, in any letter case or by its ending after a slash."""
    if given in known:
        return given
    matches = {name for name in known if f"/{name}".casefold().endswith(f"/{given}".casefold())}
    if len(matches) != 1:
        raise SslnlError(f"{option} has {given!r}. Choose from {some(dict.fromkeys(known), 60)}.")
    return matches.pop()
