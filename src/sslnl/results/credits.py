"""What to cite for a set of results."""

import re

from sslnl.evaluate_metrics.measures import MEASURES, WITHIN
from sslnl.loaders.corpora.registry import works_of_corpora
from sslnl.results.records import Results
from sslnl.util.citations import CITED_FOR, WORKS, Work

_WAV2VEC2_NL = re.compile(r"amsterdamNLP/Wav2Vec2-NL|zenodo:15550628", re.IGNORECASE)


def works_behind(results: Results) -> list[tuple[str, Work]]:
    """What to cite for these results, each with what it is cited for."""
    tasks = results.of("score").tasks.values()
    models = [name for m in results.models.values() for name in (m.given_as, m.parent_name or "")]
    studies = {task.study for task in results.tasks.values()}
    measures = {task.measure.removesuffix(WITHIN) for task in results.tasks.values()}
    corpora = {source["name"] for run in results.runs.values() for source in run.get("sources", ())}
    aligners = " ".join(str(s.get("alignments")) for run in results.runs.values() for s in run.get("sources", ()))
    is_used = {
        "deheerkloots2025dutch": bool(studies & {"score", "wer"} or measures & MEASURES.keys()),
        "deheerkloots2025data": any(task.data == "SSL-NL" for task in tasks),
        "deheerkloots2025model": any(map(_WAV2VEC2_NL.search, models)),
        "guillaume2024gender": "probe" in studies or any("snippet" in run["options"] for run in results.runs.values()),
        "kahn2020librilight": any("abx_" in measure for measure in measures),
        "holm1979": any(
            len(curves) > 1 or any(len(c) > 1 for c in curves.values()) for curves in results.curves.values()
        ),
        "kisler2017webmaus": "WebMAUS" in aligners,
        "espeakng": "eSpeak" in aligners,
        "bojanowski2017subword": any("fasttext" in task.sources.get("word vectors", "").lower() for task in tasks),
    }
    keys = {key for key, used in is_used.items() if used}
    keys.update(key for name in measures & MEASURES.keys() for key in MEASURES[name].works)
    keys.update(key for run in results.runs.values() for key in run.get("works", ()) if key in WORKS)
    keys.update(work.key for work in works_of_corpora(corpora | {task.subset for task in results.tasks.values()}))
    return [(CITED_FOR[key], WORKS[key]) for key in sorted(keys, key=list(WORKS).index)]


def licensed_sources(results: Results) -> list[str]:
    """Each corpus whose licence or aligner is known, with those and its address."""
    lines = []
    for source in (source for run in results.runs.values() for source in run.get("sources", ())):
        if source.get("licence") or source.get("alignments"):
            aligner = source.get("alignments") and f"alignments: {source['alignments']}"
            lines.append(
                ", ".join(map(str, filter(None, (source["name"], source.get("licence"), source.get("url"), aligner))))
            )
    return list(dict.fromkeys(lines))
