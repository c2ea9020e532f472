"""`sslnl reproduce`: the papers' experiments as presets over the other commands."""

import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, flatten, paths
from sslnl.api.finetune import finetune
from sslnl.api.probe import probe
from sslnl.api.score import score
from sslnl.api.wer import wer
from sslnl.encoders.model_record import UNTRAINED
from sslnl.encoders.precision import Precision, checked_precision
from sslnl.sslnl_dataset.official import release as official
from sslnl.studies.folder import add_to_folder, earlier_results, load_results
from sslnl.studies.published import GENDER_LANGUAGE_MODEL, GENDER_LANGUAGE_SETTINGS, SSL_NL_MODELS
from sslnl.util.errors import FailedModelsError, SslnlError
from sslnl.util.files import slug
from sslnl.util.progress import tell
from sslnl.util.wording import some

_COMMANDS: dict[str, Any] = {"score": score, "probe": probe, "finetune": finetune, "wer": wer}
_DOWNLOADS_OF_A_SET = {
    "sslnl": [
        f"the SSL-NL set (Zenodo record {official.RECORD}); if that has no audio, parts of MLS and IFADV (over 3 GB)",
        f"{official.VECTORS} (several GB, and twice that in memory)",
    ],
    "demo": ["a small text encoder, for the demo's words"],
}


@dataclass(frozen=True)
class _Step:
    command: str
    models: list[str]
    options: dict[str, Any]

    def __str__(self) -> str:
        given = {_flag(name): flatten([value]) for name, value in self.options.items() if value}
        words = (str(word) for option, values in given.items() for word in (option, *values))
        return shlex.join(["sslnl", self.command, *self.models, *words])


@dataclass(frozen=True)
class _Plan:
    steps: list[_Step]
    downloads: list[str]
    corpora: list[tuple[str, bool, str]]  # what the user supplies, whether it was given, and what goes without it
    swapped: dict[str, bool]  # for the models, the data and the settings, whether they are not the paper's


def reproduce(
    study: str,
    *,
    out: Name,
    models: Name | Iterable[Name] | None = None,
    data: Name | Iterable[Name] | None = None,
    train_data: Name | None = None,
    test_data: Name | Iterable[Name] | None = None,
    layers: str | None = None,
    snippet: str | None = None,
    train_size: str | None = None,
    test_size: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: Precision = "float32",
    dry_run: bool = False,
    show: Callable[[str], None] = tell,
) -> pd.DataFrame | None:
    """Run a paper's experiments, and show them beside its tables. Returns all rows of `scores.csv`.

    It first shows what it downloads, what you must supply, and its commands. Running it again resumes.

    Args:
        study: `ssl-nl` or `gender-language`.
        out: A folder for the results, the report and any fine-tuned models.
        models: In place of the paper's.
        data: For `ssl-nl`, a set in place of the official one. For `gender-language`, Common Voice.
        train_data: For `ssl-nl`, CGN, to fine-tune on. Without it, Table 1 is left out.
        test_data: For `ssl-nl`, further sources for Table 1. For `gender-language`, Pangloss.
        layers: Such as `T4-T8`, in place of the paper's.
        snippet: For `gender-language`, as in `probe`. By default, the paper's.
        train_size: For `gender-language`, as in `probe`. By default, the paper's.
        test_size: For `gender-language`, as in `probe`. By default, the paper's.
        steps: For `ssl-nl`, of each fine-tuning.
        seed: For all that is drawn at random.
        device: As in `score`.
        precision: As in `score`.
        dry_run: Only say what it downloads, needs and runs. In Python, it then returns None.
        show: In Python, the function that gets that plan. By default it goes to standard error.
    """
    of_ssl_nl = {"train_data": train_data, "steps": steps}
    of_probes = {"snippet": snippet, "train_size": train_size, "test_size": test_size}
    foreign: dict[str, dict[str, Any]] = {"ssl-nl": of_probes, "gender-language": of_ssl_nl}
    if study not in foreign:
        raise SslnlError(f"There is no study {study}. Choose {' or '.join(foreign)}.")
    if unused := [_flag(name) for name, value in foreign[study].items() if value]:
        raise SslnlError(f"{study} has no use for {some(unused)}. Leave that out.")
    folder, names, sources = Path(out).expanduser(), flatten([models or []]), flatten([data or []])
    shared: dict[str, Any] = {"seed": seed, "device": device, "out": folder}
    if checked_precision(precision) != "float32":
        shared["precision"] = precision
    if study == "ssl-nl":
        plan = _ssl_nl(names, sources, paths(train_data), paths(test_data), layers, steps, shared)
    else:
        settings = {name: value for name, value in (of_probes | {"layers": layers}).items() if value}
        plan = _gender_language(names, sources, paths(test_data), settings, shared)
    show(_described(plan))
    if dry_run:
        return None
    if not plan.steps:
        raise SslnlError("Give --data the folder of Common Voice's languages.")
    if lacking := [path for path in (*paths(train_data), *paths(test_data)) if not path.exists()]:
        raise SslnlError(f"{lacking[0]} does not exist. Check the path.")

    before = earlier_results(folder).runs
    failures = []
    for step in plan.steps:
        try:
            _COMMANDS[step.command](*step.models, **step.options)
        except FailedModelsError as error:
            failures.append(str(error))
    results = load_results(folder)
    mark = {"reproduces": study, "swapped": [part for part, is_swapped in plan.swapped.items() if is_swapped]}
    runs = {key: run if key in before else run | mark for key, run in results.runs.items()}
    table = add_to_folder(folder, replace(results, runs=runs, skipped=[]), {}).table()
    if failures:
        raise FailedModelsError("\n".join(dict.fromkeys(failures)), table)
    return table


def _ssl_nl(
    names: list[str], sets: list[str], train: list[Path], tests: list[Path], layers: str | None, steps: int | None,
    shared: dict[str, Any],
) -> _Plan:  # fmt: skip
    if len(sets) > 1 or (not train and (tests or steps)):
        raise SslnlError("ssl-nl takes one set as --data, and --test-data and --steps only with --train-data.")
    models, data = names or list(SSL_NL_MODELS), sets[0] if sets else "sslnl"
    todo = [_Step("score", models, {"data": data, "layers": layers, **shared})]
    tuned = {
        name: shared["out"] / "finetuned" / slug("-".join(Path(name).parts[-2:])) for name in models if name != "mfcc"
    }
    if train and tuned:
        todo += [
            _Step(
                "finetune",
                [name],
                {"data": train, "steps": steps, "seed": shared["seed"], "device": shared["device"], "out": out},
            )
            for name, out in tuned.items()
        ]
        todo.append(_Step("wer", list(map(str, tuned.values())), {"data": train, "split": "test", **shared}))
        if tests:
            todo.append(replace(todo[-1], options={"data": tests, **shared}))
    downloads = _fetched(models) + _DOWNLOADS_OF_A_SET.get(data, [])
    corpora = [
        ("CGN, which is licensed (--train-data)", bool(train), "Table 1 is left out"),
        ("IFADV, MLS, Common Voice and N-Best (--test-data)", bool(tests), "those columns stay empty"),
    ]
    swapped = {"models": set(models) != SSL_NL_MODELS.keys(), "data": data != "sslnl", "settings": bool(steps)}
    return _Plan(todo, downloads, corpora, swapped)


def _gender_language(
    names: list[str], sources: list[str], tests: list[Path], settings: dict[str, Any], shared: dict[str, Any]
) -> _Plan:
    models = names or [GENDER_LANGUAGE_MODEL]
    options: dict[str, Any] = GENDER_LANGUAGE_SETTINGS | ({} if models == [GENDER_LANGUAGE_MODEL] else {"layers": None})
    options = {"data": sources, **options, **settings, **shared}
    todo = [
        _Step("probe", models, {"target": "gender", "across": "language", "test_data": tests, **options}),
        _Step("probe", models, {"target": "language", "across": "gender", **options}),
    ]
    corpora = [
        ("Common Voice 15 in en, es, fr, lg and sw (--data)", bool(sources), "nothing can run"),
        ("Pangloss recordings with a speakers.csv (--test-data)", bool(tests), "section 3.3 is left out"),
    ]
    swapped = {
        "models": models != [GENDER_LANGUAGE_MODEL],
        "settings": any(value != GENDER_LANGUAGE_SETTINGS[name] for name, value in settings.items()),
    }
    return _Plan(todo if sources else [], _fetched(models), corpora, swapped)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _fetched(models: list[str]) -> list[str]:
    names = dict.fromkeys(name.removeprefix(UNTRAINED) for name in models)
    return [name for name in names if name != "mfcc" and not os.path.exists(os.path.expanduser(name))]


def _described(plan: _Plan) -> str:
    parts = {
        "It downloads, unless that is cached:": plan.downloads or ["nothing"],
        "You supply:": [
            f"{what}: {'given' if given else f'not given, so {loss}'}" for what, given, loss in plan.corpora
        ],
        "It runs:": list(map(str, plan.steps)) or ["nothing"],
    }
    return "\n".join("\n  ".join([heading, *lines]) + "\n" for heading, lines in parts.items())
