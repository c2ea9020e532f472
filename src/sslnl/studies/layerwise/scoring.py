"""Every task on every layer of a model."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.evaluate_metrics.measure import Reduction
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.items import token_items
from sslnl.results.records import Origin, Results, Scatter
from sslnl.studies.layerwise.scatter import scatter_view
from sslnl.studies.long_frames import long_frames_notes
from sslnl.studies.tasks import Task, TaskRunner


@dataclass(frozen=True)
class Study:
    """What every model in a run is put through."""

    eval_set: EvalSet
    tasks: list[Task]
    scatters: dict[str, pd.DataFrame]  # tokens, by subset
    other_tables: tuple[str, ...] = ()  # whose vectors the tasks' transforms need

    def of_subsets(self, subsets: Collection[str]) -> Study:
        tokens = self.eval_set.tokens
        return Study(
            replace(self.eval_set, tokens=tokens[tokens["subset"].isin(subsets)]),
            [task for task in self.tasks if task.record.subset in subsets],
            {subset: rows for subset, rows in self.scatters.items() if subset in subsets},
            self.other_tables,
        )

    def items(self) -> pd.DataFrame:
        """All that a model is given."""
        return token_items(self.eval_set, {*self.other_tables, *(task.measure.table for task in self.tasks)})

    def start(self, encoder: Encoder, model: ModelRecord, layers: Sequence[str], run: str) -> Callable[[], Results]:
        """Run the model, and return what takes the measures."""
        scatters = {self.eval_set.digest(tokens): subset for subset, tokens in self.scatters.items()}
        tables: dict[Reduction, set[str]] = defaultdict(lambda: set(self.other_tables))
        for task in self.tasks:
            tables[task.measure.pooling].add(task.measure.table)
        if scatters:
            tables["mean"].add("phone")
        items = {pooling: token_items(self.eval_set, names) for pooling, names in tables.items()}
        if "none" in items:  # frames are too large to keep for other tables' tokens
            items["none"] = items["none"][items["none"]["table"].isin(tables["none"])]

        views = {part: scatter_view(self.scatters[subset]) for part, subset in scatters.items()}
        runner = TaskRunner(self.tasks, items, views=views)
        measure = runner.start(encoder, model, layers, run, partial(self._long_frames, model))

        def with_scatters() -> Results:
            results, outcomes = measure()
            origin = Origin.of(self.eval_set.location).key
            for layer in layers:
                for part, subset in scatters.items():
                    results.scatters.append(Scatter(model.id, subset, layer, part, outcomes[layer][part], origin))
            return results

        return with_scatters

    def _long_frames(self, model: ModelRecord, task: Task) -> dict[str, list[str]]:
        """The notes are the same for all tasks on one table of a subset."""
        tokens, subset = self.eval_set.tokens, task.record.subset
        tokens = tokens[(tokens["subset"] == subset) & (tokens["table"] == task.measure.table)]
        return long_frames_notes(model, tokens["end_time"] - tokens["start_time"], task.measure.level, subset)
