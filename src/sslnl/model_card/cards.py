"""The card of a model or a set, its citation file, and the record from which both are written again."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml
from huggingface_hub import DatasetCard, DatasetCardData, EvalResult, ModelCard, ModelCardData

from sslnl.loaders.corpora.registry import works_of_set
from sslnl.loaders.formats.tables import read_text
from sslnl.model_card.anonymous import anonymous_caveat
from sslnl.model_card.citing import CITATION, Links, as_work, citation_file
from sslnl.model_card.dataset_card import dataset_card, hub_licence, set_facts, split_files
from sslnl.model_card.merging import head_and_body, merged_body, merged_head
from sslnl.model_card.metadata import (
    OUR_KEYS,
    Metadata,
    cited_name,
    complete,
    read_metadata,
    with_language_codes,
    with_licence,
)
from sslnl.model_card.pages import sections
from sslnl.model_card.scores import (
    figure_of,
    languages_in,
    results_of_model,
    results_of_set,
    score_facts,
    score_table,
    with_bfloat16,
)
from sslnl.model_card.subjects import Subject, ids_in_languages, training_facts
from sslnl.results.credits import works_behind
from sslnl.results.records import Results
from sslnl.studies.registry import STUDIES
from sslnl.util.citations import SOFTWARE, SSL_NL, Work
from sslnl.util.errors import SslnlError
from sslnl.util.files import slug
from sslnl.util.progress import log
from sslnl.util.records import damaged, read_record, record_text

README, RECORD, FIGURE = "README.md", "sslnl-card.json", "sslnl-layers.png"


@dataclass(frozen=True)
class Card:
    """What a card is written from. What is not given again is taken from the record of the last time."""

    subject: Subject
    metadata: Metadata
    training: dict[str, Any] | None
    scores: dict[str, Any] | None
    figure: bytes | None
    results: Results | None  # where they were given this time
    current: str  # README.md as it is
    written: dict[str, Any]  # the head and the sections as sslnl last wrote them

    @classmethod
    def of(
        cls, folder: Path, subject: Subject, metadata: Metadata, results: Sequence[Path], manifest: Path | None
    ) -> Self:
        record = _record(folder)
        same = tuple(record.get("ids", ())) == subject.ids
        if record and not same and ((record["scores"] and not results) or (record["training"] and not manifest)):
            log.warning(
                f"The {subject.kind} has changed since its card was written, so what was said of its scores and "
                "training goes."
            )
        _check_ready(metadata, subject)
        card = cls(
            subject,
            metadata,
            training_facts(manifest, subject.facts.get("conversion"))
            if manifest
            else record["training"]
            if same
            else None,
            record["scores"] if same else None,
            (folder / FIGURE).read_bytes() if same and (folder / FIGURE).is_file() else None,
            None,
            read_text(folder / README) if (folder / README).exists() else "",
            record.get("written", {}),
        )
        if not results:
            return card
        is_model = subject.kind == "model"
        ids = subject.ids
        if is_model:
            ids = with_bfloat16(results, ids + ids_in_languages(folder, languages_in(results)))
        scored = (
            results_of_model(results, ids, " ".join(metadata["title"].split())[:60])
            if is_model
            else results_of_set(results, subject.ids[0])
        )
        scores = score_facts(scored, ids if is_model else None) | {
            "works": [asdict(work) for _, work in works_behind(scored)]
        }
        return replace(card, scores=scores, figure=figure_of(scored), results=scored)

    def files(self, links: Links) -> dict[str, bytes]:
        metadata, eval_set = links.added_to(self.metadata), self.subject.eval_set
        current, body = head_and_body(self.current)
        old = self.written.get("head", {})
        if eval_set and not self.written and "configs" in current:  # the card of `export`, which this one takes over
            old, exported = head_and_body(dataset_card(eval_set, split_files(current)))
            body = body.replace(exported.strip(), "")
        head = self._model_head(metadata) if eval_set is None else self._set_head(metadata)
        written = self._sections(metadata, links, current)
        text = yaml.safe_dump(
            merged_head(current, {k: v for k, v in old.items() if k != "configs"}, head),
            sort_keys=False,
            allow_unicode=True,
            width=10**6,
        )
        text = f"---\n{text}---\n\n{merged_body(body, self.written.get('sections', {}), written)}"
        (ModelCard if eval_set is None else DatasetCard)(text)  # it parses as the Hub's client reads it
        record = {
            "ids": self.subject.ids, "metadata": metadata, "training": self.training,
            "scores": self.scores, "written": {"head": head, "sections": written},
        }  # fmt: skip
        texts = {
            README: text,
            CITATION: citation_file(metadata, self.subject.kind),
            RECORD: record_text(RECORD, record, indent=1),
        }
        return {name: text.encode() for name, text in texts.items()} | ({FIGURE: self.figure} if self.figure else {})

    def _sections(self, metadata: Metadata, links: Links, head: dict[str, Any]) -> dict[str, str]:
        eval_set = self.subject.eval_set
        works = [SSL_NL] if "published" in metadata else []
        if eval_set:
            works = works_of_set(set(eval_set.tokens["subset"]))
        works += [Work(**work) for work in self.scores["works"]] + [SOFTWARE] if self.scores else []
        return sections(
            "card.md.jinja",
            kind=self.subject.kind,
            facts=self.subject.facts,
            metadata=metadata,
            authors=list(map(cited_name, metadata["authors"])),
            links=links,
            location=links.hub or ".",
            training=self.training,
            scores=self.scores,
            score_table=self.scores and score_table(self.scores["rows"], with_models=self.subject.kind != "model"),
            figure=FIGURE if self.figure else None,
            works={work.key: work for work in [as_work(metadata), *works]}.values(),
            **(set_facts(eval_set, split_files(head)) if eval_set else {}),
        )

    def _model_head(self, metadata: Metadata) -> dict[str, Any]:
        facts = self.subject.facts
        parent = (facts["finetuning"] or {}).get("parent", {})
        evaluations = [
            EvalResult(
                task_type=STUDIES[row["study"]].hub_task,
                dataset_type=slug(re.sub(r"\W+", "-", row["data"].lower(), flags=re.ASCII))
                + ("-synthetic" if row["synthetic"] else ""),
                dataset_name=row["subset"]
                if row["subset"].startswith(row["data"])
                else f"{row['data']}: {row['subset']}",
                dataset_config=row["subset"],
                dataset_split=row["split"],
                metric_type=row["measure"],
                metric_name=row["title"] + (row["layer"] and f", layer {row['layer']}"),
                metric_value=round(row["score"], 6),
            )
            for row in (self.scores or {}).get("rows", ())
        ]
        return ModelCardData(
            **_shared_head(metadata, ["sslnl", "audio", facts["architecture"]]),
            library_name="transformers",
            pipeline_tag="automatic-speech-recognition" if facts["transcribes"] else "feature-extraction",
            base_model=parent["name"].partition("@")[0]
            if parent.get("revision") and "://" not in parent["name"]
            else None,
            model_name=" ".join(metadata["title"].split()) if evaluations else None,
            eval_results=evaluations or None,
        ).to_dict()

    def _set_head(self, metadata: Metadata) -> dict[str, Any]:
        eval_set: Any = self.subject.eval_set
        shared = _shared_head(metadata, ["sslnl", "audio", "synthetic"] if eval_set.synthetic else ["sslnl", "audio"])
        licences = sorted(
            {shared["license"], *(hub_licence(source.licence) for source in eval_set.sources if source.licence)}
        )
        shared["license"] = licences
        return DatasetCardData(
            **shared,
            pretty_name=" ".join(metadata["title"].split()) + (" (synthetic speech)" if eval_set.synthetic else ""),
            task_categories=["feature-extraction"],
        ).to_dict()


def metadata_for(folder: Path, given: str | None, licence: str | None, *, needed: bool = True) -> Metadata | None:
    """The file that is given, over what a person wrote in the folder's CITATION.cff, or else that of the last time."""
    last, cited = _record(folder).get("metadata", {}), {}
    if (folder / CITATION).is_file():
        cited = read_metadata(str(folder / CITATION))
        cited = {
            key: value for key, value in cited.items() if key != "message" or not value.startswith("If you use this")
        }
    if given:
        metadata = {key: value for key, value in cited.items() if value != last.get(key)} | read_metadata(given)
    else:
        metadata = cited | {key: last[key] for key in OUR_KEYS if key in last} if cited else last
    return complete(with_licence(with_language_codes(metadata), licence)) if metadata or needed else None


def _shared_head(metadata: Metadata, tags: list[str]) -> dict[str, Any]:
    known = hub_licence(metadata.get("license", "other"))
    other = {"license_name": metadata.get("license", "own").lower(), "license_link": metadata.get("license-url")}
    tags = list(dict.fromkeys(tags + [" ".join(word.split()) for word in metadata.get("keywords", ())]))
    return {"license": known, "language": metadata.get("language"), "tags": tags} | (other if known == "other" else {})


def _record(folder: Path) -> dict[str, Any]:
    remedy = "Remove it, and give --metadata, --results and --manifest again."
    if not (stored := read_record(folder / RECORD, remedy)):
        return {}
    try:
        record = {key: stored[key] for key in ("ids", "metadata", "training", "scores", "written")}
        if (scores := record["scores"]) and not scores.get("anonymous"):
            scores |= {"notes": list(map(anonymous_caveat, scores["notes"])), "anonymous": True}
    except (LookupError, TypeError, AttributeError) as error:
        raise damaged(folder / RECORD, repr(error), remedy) from error
    return record


def _check_ready(metadata: Metadata, subject: Subject) -> None:
    """The ready metadata must not put its authors' names on something that is plainly not theirs."""
    facts, eval_set = subject.facts, subject.eval_set
    fits = {
        "10.5281/zenodo.15550628": (
            facts.get("architecture"),
            facts.get("blocks"),
            facts.get("width"),
            facts.get("transcribes"),
        )
        == ("wav2vec2", 12, 768, False),
        "10.5281/zenodo.15548947": bool(
            eval_set and not eval_set.synthetic and set(eval_set.tokens["subset"]) == {"MLS", "IFADV"}
        ),
    }
    if not fits.get(metadata.get("doi", ""), True):
        raise SslnlError(
            f"This {subject.kind} is not {metadata['title']}, whose DOI the metadata has. Give metadata of its own."
        )
