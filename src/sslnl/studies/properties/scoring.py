"""Several targets on one set of tokens, from one forward pass."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from sslnl.encoders.embeddings import Context
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.results.records import Results, Skipped
from sslnl.sslnl_dataset.properties.targets import Target
from sslnl.studies.erasure.erasers import Erasure
from sslnl.studies.long_frames import long_frames_notes
from sslnl.studies.properties.planning import Planner
from sslnl.studies.tasks import Task, TaskRunner, skipped
from sslnl.util.csv_files import NUMERIC, csv_text
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.files import digest, slug

TOKENS = "tokens"  # a task's source: the file of its tokens and their values
_OF_A_TOKEN = ["recording", "channel", "start_time", "end_time", "label", "speaker_id", "split"]


class TargetStudy:
    def __init__(
        self, planner: Planner, targets: Sequence[Target], erasure: Erasure | None, context: Context = "recording"
    ) -> None:
        self.tokens, self.pooling, self.context = planner.tokens, planner.pooling, context
        shown = [*targets, *filter(None, [planner.across, erasure.concept if erasure else None])]
        text = csv_text(_table(self.tokens.rows, shown))
        self.files = {(file := f"targets-{slug(self.tokens.name)[:60]}-{digest(text)[:8]}.csv"): text}
        tasks: list[Task] = []
        self.skipped: dict[str, Skipped] = {}  # by target
        for target in targets:
            try:
                if erasure:
                    erasure.check_target(target)
                tasks += planner.tasks(target)
            except UndefinedScoreError as error:
                record = replace(planner.record(target), conditions={"target": target.name})
                self.skipped[target.name] = skipped(record, str(error))
        tasks.sort(key=lambda task: digest(task.inputs.tokens.index.tolist(), task.record.conditions["train_domain"]))
        tasks = [replace(task, record=replace(task.record, sources={TOKENS: file})) for task in tasks]
        self.tasks = erasure.tasks(tasks, shared=("level", "pooling", "across")) if erasure else tasks

    def start(self, encoder: Encoder, model: ModelRecord, layers: Sequence[str], run: str) -> Callable[[], Results]:
        """Run the model, and return what fits the probes."""
        rows, tokens = self.tokens.rows, self.tokens
        notes: Mapping[str, list[str]] = long_frames_notes(
            model, rows["end_time"] - rows["start_time"], tokens.level, tokens.name
        )
        runner = TaskRunner(self.tasks, {self.pooling: rows}, self.context)
        measure = runner.start(encoder, model, layers, run, lambda _: notes)
        return lambda: measure()[0]


def _table(rows: pd.DataFrame, targets: Sequence[Target]) -> pd.DataFrame:
    """As it is saved. Numbers are written with all their digits."""
    table = rows[_OF_A_TOKEN].copy()
    for target in targets:
        is_taken = target.name in _OF_A_TOKEN or (target.name in NUMERIC and not target.is_number)
        name = f"target_{target.name}" if is_taken or not target.name[0].isalnum() else target.name
        values = target.values.reindex(rows.index)
        table[name] = values if target.is_number else values.fillna("")
    return table
