"""What to cite for a set of results."""

import re

from sslnl.evaluate_metrics.measures import measure_of
from sslnl.results.records import Results
from sslnl.util.citations import (
    COMMON_VOICE,
    CORPORA,
    FASTTEXT,
    GENDER_LANGUAGE,
    PANGLOSS,
    RSA,
    SILHOUETTES,
    SSL_NL,
    SSL_NL_DATA,
    WAV2VEC2_NL,
    Work,
    works_of_set,
)


def works_behind(results: Results) -> list[tuple[str, Work]]:
    """What to cite for these results, each with what it is cited for."""
    tasks = results.of("score").tasks.values()
    models = [name for m in results.models.values() for name in (m.given_as, m.parent_name or "")]
    studies = {task.study for task in results.tasks.values()}
    corpora = {source["name"] for run in results.runs.values() for source in run.get("sources", ())}
    quantities = {measure_of(task.measure).quantity for task in tasks}
    subsets = {task.subset for task in tasks}
    candidates = [
        (studies != {"probe"}, "The measures", SSL_NL),
        (any(task.data == "SSL-NL" for task in tasks), "The evaluation set", SSL_NL_DATA),
        (
            any(re.search(r"(?i)amsterdamNLP/Wav2Vec2-NL|zenodo:15550628", name) for name in models),
            "The model",
            WAV2VEC2_NL,
        ),
        ("probe" in studies, "The probes", GENDER_LANGUAGE),
        (any(name.startswith("Common Voice") for name in corpora), "Common Voice", COMMON_VOICE),
        ("Pangloss" in corpora, "Pangloss", PANGLOSS),
        ("silhouette" in quantities, "Silhouettes", SILHOUETTES),
        ("Pearson r" in quantities, "RSA", RSA),
        (any("fasttext" in task.sources.get("word vectors", "").lower() for task in tasks), "Word vectors", FASTTEXT),
        *((work in works_of_set(subsets | corpora), f"The {name} subset", work) for name, work in CORPORA.items()),
    ]
    return [(purpose, work) for used, purpose, work in candidates if used]
