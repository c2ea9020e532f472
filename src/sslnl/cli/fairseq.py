"""The commands that lead into and out of fairseq."""

import json
import shlex
from pathlib import Path
from typing import Any, Literal

import sslnl
from sslnl.cli.options import FOLDER, Form, command


@command(checkpoint=Form("CHECKPOINT"), dict=Form("FILE"), pretrained=Form("CHECKPOINT"), fairseq_python=Form("PATH"))
def convert(**options: Any) -> None:
    from sslnl.cli.terminal import console, plain_table  # rich is slow to import, and --help needs none
    from sslnl.encoders.model_record import CONVERSION

    folder = sslnl.convert(**options)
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


@command(
    preset=Form(type=Literal["w2v2-nl"]),
    hours=Form("N"),
    exclude=Form("DATA", list[str]),
    valid=Form("SHARE"),
    gpu_memory=Form("GB"),
    size=Form(type=Literal["base", "tiny"]),
)
def manifest(sources: list[Path], out: Path, **options: Any) -> None:
    from sslnl.cli.terminal import console, plain_table
    from sslnl.training.manifests import RECORD

    rows = sslnl.manifest(sources, out=out, **options)
    table = plain_table("source", "split", "hours", "clips", "speakers")
    for row in rows.itertuples():
        speakers = f"{row.n_speakers:,}" if row.n_speakers else ""
        table.add_row(row.source, row.split, f"{row.hours:,.2f}", f"{row.clips:,}", speakers)
    table.add_row("all", "", f"{rows['hours'].sum():,.2f}", f"{rows['clips'].sum():,}", style="bold")
    console.print(table)
    training = json.loads((out.expanduser() / RECORD).read_bytes())["command"]
    print(f"\nTrain, with the environment that `sslnl fairseq-env ENV` makes:\n  ENV/bin/{training}")
    print(f"Then:\n  sslnl score {shlex.quote(str(out / 'checkpoints'))}/*.pt --data DATA -o OUT")


@command(out=FOLDER, cuda=Form(flags=("--cuda/--cpu",)))
def fairseq_env(**options: Any) -> None:
    python = sslnl.fairseq_env(**options)
    print(f"fairseq is ready. Train with {python.with_name('fairseq-hydra-train')}")
