"""The commands that lead into and out of fairseq."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

import sslnl
from sslnl.cli.options import Out, RandomSeed


def convert(
    checkpoint: Annotated[
        str, typer.Argument(metavar="CHECKPOINT", help="A .pt file, hf://owner/name/FILE or zenodo:RECORD.")
    ],
    out: Out,
    dictionary: Annotated[
        str | None, typer.Option("--dict", metavar="FILE", help="dict.ltr.txt, for a CTC model without its letters.")
    ] = None,
    pretrained: Annotated[
        str | None, typer.Option(metavar="CHECKPOINT", help="What an old CTC model was fine-tuned from, if it asks.")
    ] = None,
    fairseq_python: Annotated[
        str | None, typer.Option(metavar="PATH", help="A Python or environment with fairseq, to check against too.")
    ] = None,
) -> None:
    """Turn a fairseq checkpoint into a transformers model, and check it."""
    from sslnl.cli.terminal import console, plain_table  # rich is slow to import, and --help needs none
    from sslnl.encoders.model_record import CONVERSION

    folder = sslnl.convert(checkpoint, out=out, dict=dictionary, pretrained=pretrained, fairseq_python=fairseq_python)
    record = json.loads((folder / CONVERSION).read_bytes())
    console.print("The largest difference of stock transformers, on synthetic audio, from:")
    table = plain_table("output", *(check["against"] for check in record["checks"]))
    for name in record["checks"][0]["largest_difference"]:
        table.add_row(name, *(f"{check['largest_difference'][name]:.1e}" for check in record["checks"]))
    console.print(table)
    if record["dropped_tensors"]:
        console.print(f"Left out, as {record['model_class']} has no such head: {', '.join(record['dropped_tensors'])}")
    after = "" if record["updates"] is None else f" after {record['updates']:,} updates"
    console.print(
        f"Wrote a {record['model_class']} of {record['parameters']:,} parameters{after} to {folder}", soft_wrap=True
    )


def manifest(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE", help="CGN, MLS, Common Voice, or a folder of audio.")
    ],
    out: Out,
    preset: Annotated[
        Literal["w2v2-nl"] | None, typer.Option(help="The paper's hours: CGN 537, MLS 211, Common Voice 83.")
    ] = None,
    hours: Annotated[
        str | None, typer.Option(metavar="N", help="Of each source, or by name: CGN=50,MLS=20. Default: all.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="Keep this set's recordings and speakers out. Repeatable.")
    ] = None,
    valid: Annotated[float, typer.Option(metavar="SHARE", help="For validation, where a source has no split.")] = 0.01,
    gpus: Annotated[int, typer.Option(metavar="N", help="Over all machines; 0 trains on the CPU.")] = 4,
    gpu_memory: Annotated[float, typer.Option(metavar="GB", help="Of each GPU.")] = 40,
    updates: Annotated[int, typer.Option(metavar="N", help="The length of the training.")] = 100_000,
    size: Annotated[Literal["base", "tiny"], typer.Option(help="tiny is for trying things out.")] = "base",
    seed: RandomSeed = 0,
) -> None:
    """Write fairseq's manifests and config for pre-training."""
    from sslnl.cli.terminal import console, plain_table
    from sslnl.training.manifests import RECORD

    data = {"preset": preset, "hours": hours, "exclude": exclude, "valid": valid}
    training = {"gpus": gpus, "gpu_memory": gpu_memory, "updates": updates, "size": size}
    rows = sslnl.manifest(sources, out=out, seed=seed, **data, **training)  # type: ignore[arg-type]
    table = plain_table("source", "split", "hours", "clips", "speakers")
    for row in rows.itertuples():
        table.add_row(
            row.source,
            row.split,
            f"{row.hours:,.2f}",
            f"{row.clips:,}",
            f"{row.n_speakers:,}" if row.n_speakers else "",
        )
    table.add_row("all", "", f"{rows['hours'].sum():,.2f}", f"{rows['clips'].sum():,}", style="bold")
    console.print(table)
    command = json.loads((out.expanduser() / RECORD).read_bytes())["command"]
    print(f"\nTrain, with the environment that `sslnl fairseq-env ENV` makes:\n  ENV/bin/{command}")
    print(f"Then:\n  sslnl score {shlex.quote(str(out / 'checkpoints'))}/*.pt --data DATA -o OUT")


def fairseq_env(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    cuda: Annotated[
        bool | None, typer.Option("--cuda/--cpu", help="Which torch. Default: CUDA if this machine has an NVIDIA GPU.")
    ] = None,
) -> None:
    """Make an environment with fairseq, by micromamba, mamba or conda."""
    python = sslnl.fairseq_env(out, cuda=cuda)
    print(f"fairseq is ready. Train with {python.with_name('fairseq-hydra-train')}")
