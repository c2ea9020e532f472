"""The commands that probe, fine-tune and transcribe."""

import json
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

import sslnl
from sslnl.cli.options import Device, Language, Layers, Model, Models, Out, RandomSeed, summarised

Transcribed = Annotated[
    list[Path],
    typer.Option(
        "--data", metavar="SOURCE...", help="CGN, MLS, Common Voice, IFADV, STM, or audio with a metadata.csv."
    ),
]
Swapped = Annotated[str | None, typer.Option(metavar="A,B", help="As in probe. Default: the paper's.")]
Spoken = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="For Whisper, MMS's adapter and letter case, such as nl. Default: the source's."),
]
Components = Annotated[str | None, typer.Option(metavar="A,B", help="Of CGN. Default: o.")]


def probe(
    models: Models,
    data: Annotated[
        list[Path], typer.Option(metavar="SOURCE...", help="Common Voice, Pangloss, or audio with a metadata.csv.")
    ],
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="What to predict: gender, language, age, or any column.")
    ],
    out: Out,
    across: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Its values are domains: train on each, and test on each.")
    ] = None,
    balance: Annotated[
        str | None, typer.Option(metavar="A,B", help="Further columns to balance, or none. Default: gender,language.")
    ] = None,
    test_data: Annotated[list[Path] | None, typer.Option(metavar="SOURCE...", help="Other corpora to test on.")] = None,
    snippet: Annotated[str, typer.Option(metavar="A,B", help="Lengths in seconds, such as 2,5.")] = "2",
    train_size: Annotated[str, typer.Option(metavar="A,B", help="For each language, such as 30m,8h,20h.")] = "30m",
    test_size: Annotated[str, typer.Option(metavar="SIZE", help="For each language.")] = "20m",
    pooling: Annotated[Literal["max", "mean"], typer.Option(help="Over a snippet's frames.")] = "max",
    layers: Layers = None,
    language: Language = None,
    seed: RandomSeed = 0,
    device: Device = None,
) -> None:
    """Probe for gender, language or any label, in and out of domain."""
    with summarised(out, "probe"):
        sslnl.probe(
            models, data=data, target=target, across=across, balance=balance, test_data=test_data, snippet=snippet,
            train_size=train_size, test_size=test_size, pooling=pooling, layers=layers, language=language, seed=seed,
            device=device, out=out,
        )  # fmt: skip


def finetune(
    model: Model,
    data: Transcribed,
    out: Out,
    hours: Annotated[
        float | None, typer.Option(metavar="N", help="To train on, of each source. Default: all; CGN 78.")
    ] = None,
    components: Components = None,
    language: Spoken = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="Default: 20 epochs; with a new head 1,000 or more.")
    ] = None,
    epochs: Annotated[float | None, typer.Option(metavar="N", help="In place of --steps.")] = None,
    batch_size: Annotated[
        int | None, typer.Option(metavar="N", help="Utterances a step. Default: 8 to 66, by the data.")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="X", help="Default: 3e-4, less for a small batch.")
    ] = None,
    warmup_steps: Annotated[
        int | None, typer.Option(metavar="N", help="Default: 300, or a tenth of the steps.")
    ] = None,
    validate_every: Annotated[
        int | None, typer.Option(metavar="N", help="Steps between checkpoints. Default: a twentieth.")
    ] = None,
    pass_seconds: Annotated[float, typer.Option(metavar="N", help="Audio in one pass. Lower it to save memory.")] = 60,
    seed: RandomSeed = 0,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="cpu or cuda. Default: a GPU if there is one.")
    ] = None,
) -> None:
    """Fine-tune a model with CTC. The same command resumes a killed run."""
    from sslnl.encoders.model_record import FINETUNING
    from sslnl.util.processes import is_first_process
    from sslnl.util.wording import error_rates

    folder = sslnl.finetune(
        model, data=data, out=out, hours=hours, components=components, language=language, steps=steps, epochs=epochs,
        batch_size=batch_size, learning_rate=learning_rate, warmup_steps=warmup_steps, validate_every=validate_every,
        pass_seconds=pass_seconds, seed=seed, device=device,
    )  # fmt: skip
    if is_first_process():
        best = json.loads((folder / FINETUNING).read_bytes())["best"]
        print(f"Wrote step {best['step']:,} to {folder}: validation {error_rates(best)}.")
        same = [*["--components", components or ""] * bool(components), *["--seed", str(seed)] * bool(seed)]
        print(
            "Next:",
            shlex.join(["sslnl", "wer", str(folder), "--data", *map(str, data), "--split", "test", *same, "-o", "OUT"]),
        )


def wer(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL", help="A CTC or Whisper checkpoint: a Hub id, folder or .pt file.")
    ],
    data: Transcribed,
    out: Out,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="train, validation, test, all or a split's name. Default: test, else all."),
    ] = None,
    components: Components = None,
    language: Spoken = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For splits that must be made, as in finetune.")] = 0,
    device: Device = None,
) -> None:
    """Word and character error rates, with a report."""
    with summarised(out, "wer"):
        sslnl.wer(
            models, data=data, split=split, components=components, language=language, seed=seed, device=device, out=out
        )


def reproduce(
    study: Annotated[
        Literal["ssl-nl", "gender-language"], typer.Argument(metavar="STUDY", help="ssl-nl or gender-language.")
    ],
    out: Out,
    models: Annotated[list[str] | None, typer.Option(metavar="MODEL...", help="In place of the paper's.")] = None,
    data: Annotated[
        list[str] | None, typer.Option(metavar="DATA...", help="ssl-nl: another set. gender-language: Common Voice.")
    ] = None,
    train_data: Annotated[Path | None, typer.Option(metavar="SOURCE", help="ssl-nl: CGN, to fine-tune on.")] = None,
    test_data: Annotated[
        list[Path] | None,
        typer.Option(metavar="SOURCE...", help="ssl-nl: more sets for WER. gender-language: Pangloss."),
    ] = None,
    layers: Swapped = None,
    snippet: Swapped = None,
    train_size: Swapped = None,
    test_size: Swapped = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Of each fine-tuning.")] = None,
    seed: RandomSeed = 0,
    device: Device = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it downloads, needs and runs.")] = False,
) -> None:
    """Run a paper's experiments, and show them beside its tables."""
    with nullcontext() if dry_run else summarised(out, "reproduce"):
        sslnl.reproduce(
            study, out=out, models=models, data=data, train_data=train_data, test_data=test_data, layers=layers,
            snippet=snippet, train_size=train_size, test_size=test_size, steps=steps, seed=seed, device=device,
            dry_run=dry_run,
        )  # fmt: skip
