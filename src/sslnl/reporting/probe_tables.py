"""Probe results in the shape of the tables of Guillaume et al. (2024)."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from sslnl.reporting.grids import Cell, Grid, cell_of
from sslnl.reporting.notes import model_at
from sslnl.results.probe_terms import ALL, ALL_BUT, CORPUS, EACH, OTHERS, SAME
from sslnl.studies.probes.findings import Findings
from sslnl.util.wording import duration, some

Question = tuple[str, str, str]  # measure, train domain, test domain


def chosen_layers(findings: Findings, model: str) -> str:
    """The model's name, with the layers that its tables are at."""
    best = {seconds: score for seconds in findings.lengths if (score := findings.largest(model, seconds))}
    if len({score.layer for score in best.values()}) == 1:
        return model_at(findings.results, next(iter(best.values())))
    return f"{findings.results.names[model]}, " + some(f"{score.layer} for {n:g} s" for n, score in best.items())


def grids(findings: Findings, model: str) -> Iterator[Grid]:
    domains, across = findings.domains, findings.across

    def grid(
        title: str, hint: str, corner: str, names: Sequence[str], columns: Sequence[str],
        ask: Callable[[str, str], Question], in_terminal: bool = True,
    ) -> Grid:  # fmt: skip
        """A row for each name and size, and these columns for each length."""
        rows, places = [], list(itertools.product(findings.lengths, columns))
        for name in names:
            by_hours: dict[float, list[Cell]] = defaultdict(lambda: [Cell("")] * len(places))
            for (i, (seconds, column)), size in itertools.product(enumerate(places), findings.sizes()):
                if score := findings.chosen(model, seconds, size, *ask(name, column)):
                    task = findings.results.tasks[score.task]
                    by_hours[task.conditions["train_hours"]][i] = cell_of(
                        score.estimate, difference=task.measure == "drop"
                    )
            rows += [
                ([name.removeprefix(CORPUS)] * bool(corner) + [duration(n)], by_hours[n]) for n in sorted(by_hours)
            ]
        headers = [(findings.length_title(seconds), column) for seconds, column in places]
        return Grid(title, hint, [corner] * bool(corner) + ["Trained on"], headers, rows, in_terminal)

    measures = {
        "accuracy": "accuracy",
        "shuffled labels": "shuffled_accuracy",
        "balanced": "balanced_accuracy",
        "drop": "drop",
    }
    yield grid(
        "Accuracy by training size", "The shape of Table 1 in Guillaume et al. (2024).",
        "", [""], ["accuracy", "shuffled labels"],
        lambda _, column: (measures[column], ALL, ALL),
    )  # fmt: skip
    if domains:
        means = {
            "in domain": ("accuracy", EACH, SAME),
            "out of domain": ("accuracy", EACH, OTHERS),
            "drop": ("drop", EACH, OTHERS),
        }
        yield grid(
            f"Trained on one {across}: the mean in and out of domain",
            "The shape of Table 2. This drop tests whether there is a shift at all.", "", [""], list(means),
            lambda _, column: means[column],
        )  # fmt: skip
        yield grid(
            f"Trained on one {across}, tested on each", "The shape of Table 3. A column is one test set.",
            f"Training {across}", domains, domains, lambda train, test: ("accuracy", train, test), in_terminal=False,
        )  # fmt: skip
        yield grid(
            "The drop in each of those cells",
            "The in-domain accuracy of the column minus that of the cell. The intervals are not adjusted for "
            "their number.",
            f"Training {across}", domains, domains, lambda train, test: ("drop", train, test), in_terminal=False,
        )  # fmt: skip
    if domains[2:]:
        yield grid(
            f"Trained on every {across} but one, tested on that one",
            "The shape of Table 4. The drop is from the in-domain probe, which has less training data, so it "
            "understates a shift.",
            "Left out", domains, ["accuracy", "drop"], lambda test, column: (column, ALL_BUT + test, test),
        )  # fmt: skip
    if findings.corpora:
        yield grid(
            "Tested on other corpora", "As in section 3.3. “Balanced” is the mean over the classes.",
            "Corpus", findings.corpora, ["accuracy", "balanced"], lambda test, column: (measures[column], ALL, test),
        )  # fmt: skip


def comparison(findings: Findings) -> Grid:
    results, rows = findings.results, []
    for a, b, gap in findings.gaps():
        c = results.tasks[a.task].conditions
        names = [f"{c['snippet_s']:g} s", duration(c["train_hours"]), model_at(results, a), model_at(results, b)]
        cell = cell_of(gap, difference=True)
        rows.append(
            (
                names,
                [cell, Cell("beyond speaker noise" if cell.clear else f"cannot tell with {gap.n_speakers:,} speakers")],
            )
        )
    hint = "Paired by test speaker, for these training speakers. “Cannot tell” does not mean that the models are equal."
    return Grid(
        "Which model leads", hint, ["Snippet", "Trained on", "Higher", "Lower"], [("", "gap"), ("", "lead")], rows
    )
