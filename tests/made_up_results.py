"""Results of any size, with scores that are drawn at random around a hill over the layers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sslnl.encoders.model_record import ModelRecord
from sslnl.evaluate_metrics.intervals import jackknife
from sslnl.results.files import save_results
from sslnl.results.records import Results
from sslnl.studies.folder import load_results

STORED = Path(__file__).parent / "stored/results-4"
LAYERS = ["CNN", "embeds", *(f"T{n}" for n in range(1, 13))]


def mean_of(values, **options):
    """The estimate of a mean, with one value per speaker."""
    values = np.array(values)
    left_out = (values.sum() - values) / (len(values) - 1)
    return jackknife(values.mean(), left_out, range(len(values)), **{"n_items": 100, **options})


def write_results(folder, models=("one", "two", "three"), subsets=("nl", "ca"), measures=("word_ap", "word_rsa")):
    """Each model is a little worse than the one before it."""
    rng, stored = np.random.default_rng(0), load_results(STORED).of("score")
    like = next(score for score in stored.scores if stored.tasks[score.task].measure == "word_rsa")
    tasks = [
        replace(stored.tasks[like.task], id=f"{subset}-{measure}", subset=subset, own_subset="", measure=measure)
        for subset in subsets
        for measure in measures
    ]
    scores = []
    for task in tasks:
        speakers = rng.normal(0, 0.04, 12)
        for rank, model in enumerate(models):
            top = rng.uniform(4, 11)
            for depth, layer in enumerate(LAYERS):
                level = 0.8 - 0.1 * rank / len(models) - ((depth - top) / 18) ** 2
                estimate = mean_of(level + speakers + rng.normal(0, 0.03, 12))
                scores.append(replace(like, model=model, task=task.id, layer=layer, estimate=estimate))
    records = {name: ModelRecord(name, name, "wav2vec2", LAYERS) for name in models}
    folder.mkdir()
    save_results(folder, Results(runs=stored.runs, models=records, tasks={t.id: t for t in tasks}, scores=scores))
    return folder
