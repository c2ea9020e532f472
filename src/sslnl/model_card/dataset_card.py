"""The card of an exported set."""

import re
from collections.abc import Mapping
from typing import Any

from huggingface_hub import DatasetCardData

from sslnl.loaders.corpora.registry import works_of_set
from sslnl.loaders.eval_set import EvalSet
from sslnl.model_card.pages import render
from sslnl.sslnl_dataset.contrasts import choose_contrasts
from sslnl.sslnl_dataset.huggingface.exported import DEFAULT, FOLDER

# The Hub refuses a card whose licence it does not know.
_HUB_LICENCE = re.compile(
    r"cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|cc-by(-nc)?(-sa)?-3\.0|mit|apache-2\.0|[al]?gpl-3\.0|gpl-2\.0"
    r"|bsd-[23]-clause|mpl-2\.0|eupl-1\.2"
)


def dataset_card(eval_set: EvalSet, files: Mapping[str, Mapping[str, str]]) -> str:
    """`files` gives the pattern of the Parquet files of each config and split."""
    configs = [
        {"config_name": config, "data_files": [{"split": split, "path": path} for split, path in splits.items()]}
        | ({"default": True} if config == DEFAULT else {})
        for config, splits in files.items()
    ]
    head = DatasetCardData(
        pretty_name=f"{eval_set.name} (synthetic speech)" if eval_set.synthetic else eval_set.name,
        license=sorted({hub_licence(source.licence) for source in eval_set.sources}) or "unknown",
        task_categories=["feature-extraction"],
        tags=["sslnl", "audio", "synthetic"] if eval_set.synthetic else ["sslnl", "audio"],
        configs=configs,
    )
    works = works_of_set(set(eval_set.tokens["subset"]))
    return render("dataset.md.jinja", head=head.to_yaml(), location=FOLDER, works=works, **set_facts(eval_set, files))


def split_files(head: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """The `files` that a card's head lists."""
    return {
        c["config_name"]: {file["split"]: file["path"] for file in c["data_files"]} for c in head.get("configs", ())
    }


def set_facts(eval_set: EvalSet, files: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    tokens = eval_set.tokens
    counts = tokens.groupby(["subset", "table"]).agg(
        tokens=("label", "size"),
        labels=("label", "nunique"),
        speakers=("speaker_id", lambda ids: ids[ids != ""].nunique()),
        recordings=("audio_filepath", "nunique"),
    )
    phones = tokens[tokens["table"] == "phone"].groupby("subset")["label"]
    return {
        "eval_set": eval_set,
        "files": files,
        "counts": counts.reset_index().to_dict("records"),
        "minutes": sum(recording.seconds for recording in eval_set.recordings.values()) / 60,
        "contrasts": {subset: choose_contrasts(eval_set.contrasts, set(labels)) for subset, labels in phones},
    }


def hub_licence(licence: str) -> str:
    if not licence:
        return "unknown"
    spelt = "-".join(licence.lower().split())
    return spelt if _HUB_LICENCE.fullmatch(spelt) else "other"
