"""The `sslnl` command."""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer

import sslnl
from sslnl.cli import fairseq, publishing, sets, studies
from sslnl.cli.examples import epilog
from sslnl.cli.options import COMMA_LIST, Command, command
from sslnl.util.processes import is_first_process, process_count

app = typer.Typer(
    help="What a self-supervised speech model knows, layer by layer.",
    epilog="\b\nTry it on synthetic speech:\n  sslnl score mfcc --data demo --measures phone_abx -o out",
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


@command(clear=COMMA_LIST)
def cache(**options: Any) -> None:
    from rich import filesize

    from sslnl.util.cache import cache_path

    print(cache_path())
    for part, size in sslnl.cache(**options).items():
        print(f"{filesize.decimal(size):>12}  {part}")


_COMMANDS = (
    studies.score, studies.extract, studies.report, studies.abx, studies.units, studies.probe, studies.similarity,
    studies.finetune, studies.wer, studies.reproduce,
    sets.build, sets.align, sets.export,
    fairseq.convert, fairseq.manifest, fairseq.fairseq_env,
    publishing.card, publishing.release, publishing.cite,
    cache,
)  # fmt: skip
for _handler in _COMMANDS:
    app.command(cls=Command, epilog=epilog(_handler.__name__.replace("_", "-")))(_handler)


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
    atexit.register(gc.freeze)  # and so does looking through them at the end
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    logging.getLogger("sslnl").addHandler(handler)
    try:
        _run()
    except sslnl.SslnlError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check the path, its permissions and the free space.")
