"""The commands that score, probe, fine-tune and transcribe."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal

import sslnl
from sslnl.cli.options import COMMA_LIST, FILE, SOURCES, Form, command
from sslnl.util.errors import FailedModelsError
from sslnl.util.processes import is_first_process
from sslnl.util.wording import error_rates, some


@command(data=Form("DATA", list[str]), measures=COMMA_LIST, phones=COMMA_LIST)
def score(models: list[str], out: Path, **options: Any) -> None:
    with _summarised(out, "score"):
        sslnl.score(models, out=out, **options)


@command(pooling=Form(type=Literal["mean", "max", "none"]))
def extract(out: Path, pooling: Any, **options: Any) -> None:
    tokens, vectors = sslnl.extract(out=out, pooling=pooling, **options)
    if pooling == "none":
        print(f"Wrote tokens.csv and a folder of frames for each of {some(vectors, 14)} to {out}")
        print("As a MODEL, they are", shlex.quote(f"features:{out}"))
    else:
        files = ", ".join(f"{layer}.npy" for layer in vectors)
        print(f"Wrote tokens.csv ({len(tokens):,} tokens) and {files} to {out}")


@command(
    results=Form("RESULTS", list[Path]),
    **dict.fromkeys(("names", "models", "measures", "subsets"), COMMA_LIST),
    width=Form("column|page|MM"),
)
def report(results: list[Path], out: Path, width: str, **chosen: Any) -> None:
    from sslnl.api.presenting import choice_of

    sslnl.report(results, out=out, width=width, **chosen)
    _summarise(out, "report", choice_of(**chosen))


@command(
    data=Form("SOURCE...", list[str]),
    target=COMMA_LIST,
    tokens=Form("LEVEL"),
    across=Form("COLUMN"),
    speakers=Form("HOW"),
    balance=COMMA_LIST,
)
def probe(models: list[str], out: Path, **options: Any) -> None:
    with _summarised(out, "probe"):
        sslnl.probe(models, out=out, **options)


@command(
    items=FILE,
    speaker=COMMA_LIST,
    context=COMMA_LIST,
    tokens=Form(type=Literal["triphone", "phone"]),
    slicing=Form(type=Literal["exact", "libri-light"]),
    speakers=Form("HOW"),
)
def abx(models: list[str], out: Path, **options: Any) -> None:
    with _summarised(out, "abx"):
        sslnl.abx(models, out=out, **options)


@command(data=Form("SOURCE"), k=COMMA_LIST, speakers=Form("HOW"))
def units(models: list[str], out: Path, **options: Any) -> None:
    with _summarised(out, "units"):
        sslnl.units(models, out=out, **options)


@command(speakers=Form("HOW"))
def similarity(models: list[str], out: Path, **options: Any) -> None:
    with _summarised(out, "similarity"):
        sslnl.similarity(models, out=out, **options)


@command(data=SOURCES, learning_rate=Form("X"))
def finetune(data: list[Path], components: str | None, seed: int, **options: Any) -> None:
    from sslnl.encoders.model_record import FINETUNING

    folder = sslnl.finetune(data=data, components=components, seed=seed, **options)
    if not is_first_process():
        return
    best = json.loads((folder / FINETUNING).read_bytes())["best"]
    print(f"Wrote step {best['step']:,} to {folder}: validation {error_rates(best)}.")
    words = ["sslnl", "wer", str(folder), "--data", *map(str, data), "--split", "test"]
    if components:
        words += ["--components", components]
    if seed:
        words += ["--seed", str(seed)]
    print("Next:", shlex.join([*words, "-o", "OUT"]))


@command(data=SOURCES)
def wer(models: list[str], out: Path, **options: Any) -> None:
    with _summarised(out, "wer"):
        sslnl.wer(models, out=out, **options)


@command(
    study=Form("STUDY", Literal["ssl-nl", "gender-language"]),
    models=Form("MODEL...", list[str]),
    data=Form("DATA...", list[str]),
    train_data=Form("SOURCE", Path),
)
def reproduce(out: Path, dry_run: bool, **options: Any) -> None:
    with nullcontext() if dry_run else _summarised(out, "reproduce"):
        sslnl.reproduce(out=out, dry_run=dry_run, show=partial(print, flush=True), **options)


@contextmanager
def _summarised(out: Path, name: str) -> Iterator[None]:
    """Print the results afterwards, also where only some models gave them."""
    try:
        yield
    except FailedModelsError:
        _summarise(out, name)
        raise
    _summarise(out, name)


def _summarise(out: Path, name: str, *choice: Any) -> None:
    from sslnl.cli.summary import print_summary  # brings in pandas, which --help should not wait for

    print_summary(out.expanduser(), name, *choice)
