"""The `sslnl` command."""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

import sslnl
from sslnl.cli import fairseq, publishing, sets, studies
from sslnl.cli.options import (
    Command,
    Contrasts,
    Data,
    Device,
    Language,
    Layers,
    Model,
    Models,
    Out,
    Seed,
    Sets,
    Vectors,
    WithLists,
    summarised,
)
from sslnl.util.processes import is_first_process, process_count

app = typer.Typer(
    help="What a self-supervised speech model knows, layer by layer.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"sslnl {sslnl.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(cls=Command)
def score(
    models: Models,
    out: Out,
    data: Sets = None,
    measures: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Of phone_probe, phone_abx, word_rsa, and phone_ or word_ with pca, lda or lda_shrunk. Default: all.",
        ),
    ] = None,
    layers: Layers = None,
    vectors: Vectors = None,
    contrasts: Contrasts = None,
    phones: Annotated[str | None, typer.Option(metavar="A,B", help="The phones of the vowel scatter.")] = None,
    language: Language = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Score models layer by layer, and write a report."""
    with summarised(out, "score"):
        sslnl.score(
            models, data=data or "sslnl", measures=measures, layers=layers, vectors=vectors, contrasts=contrasts,
            phones=phones, language=language, seed=seed, device=device, out=out,
        )  # fmt: skip


@app.command(cls=Command)
def extract(
    model: Model,
    out: Out,
    data: Data = "sslnl",
    layers: Layers = None,
    pooling: Annotated[Literal["mean", "max"], typer.Option(help="Over a token's frames.")] = "mean",
    language: Language = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Write pooled vectors and their token table."""
    tokens, vectors = sslnl.extract(
        model, data=data, layers=layers, pooling=pooling, language=language, seed=seed, device=device, out=out
    )
    print(f"Wrote tokens.csv ({len(tokens):,} tokens) and {', '.join(f'{layer}.npy' for layer in vectors)} to {out}")


@app.command(cls=Command)
def report(
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULTS", help="Folders that score, probe, wer or report wrote.")
    ],
    out: Out,
) -> None:
    """Merge earlier results into one comparison."""
    with summarised(out, "report"):
        sslnl.report(results, out=out)


app.command(cls=WithLists)(studies.probe)
app.command(cls=WithLists)(studies.finetune)
app.command(cls=WithLists)(studies.wer)
app.command(cls=WithLists)(studies.reproduce)
app.command(cls=Command)(sets.build)
app.command(cls=Command)(sets.align)
app.command(cls=Command)(sets.export)
app.command(cls=Command)(fairseq.convert)
app.command(cls=Command)(fairseq.manifest)
app.command(cls=Command)(fairseq.fairseq_env)
app.command(cls=WithLists)(publishing.card)
app.command(cls=WithLists)(publishing.release)
app.command(cls=Command)(publishing.cite)


@app.command(cls=Command)
def cache(
    clear: Annotated[
        str | None, typer.Option(metavar="A,B", help="Delete these parts, or all. They are made again when needed.")
    ] = None,
) -> None:
    """Show or clear the cache."""
    from rich import filesize

    from sslnl.util.cache import cache_path

    print(cache_path())
    for part, size in sslnl.cache(clear=clear).items():
        print(f"{filesize.decimal(size):>12}  {part}")


def _run() -> None:
    """Under torchrun, `finetune` runs in every process. Any other command runs in the first, with the others' help."""
    if process_count() == 1 or sys.argv[1:2] == ["finetune"] or not _started_by_the_launcher():
        return app(prog_name="sslnl")
    from sslnl.encoders import runner

    if not is_first_process():
        return runner.serve()
    with runner.leading():
        return app(prog_name="sslnl")


def _started_by_the_launcher() -> bool:
    """A command that a training script starts inherits that script's settings, and has no others to wait for."""
    import psutil

    with suppress(psutil.Error):
        return "LOCAL_RANK" in os.environ and "LOCAL_RANK" not in psutil.Process(os.getppid()).environ()
    return False


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that cannot show the IPA must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch makes millions of objects that stay. Looking through them again and again costs a second.
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    logging.getLogger("sslnl").addHandler(handler)
    try:
        _run()
    except sslnl.SslnlError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check the path, its permissions and the free space.")
