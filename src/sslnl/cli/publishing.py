"""The commands that describe, release and cite."""

from pathlib import Path
from typing import Any

import sslnl
from sslnl.cli.options import FILE, Form, command


@command()
def card(**options: Any) -> None:
    path = sslnl.card(**options)
    print(f"Wrote {path}, and CITATION.cff beside it.")


@command(hub=Form("OWNER/NAME"), record=Form("ID"), checkpoint=Form("FILE.pt", Path), config=FILE)
def release(**options: Any) -> None:
    done = sslnl.release(show=print, **options)
    print(f"\nVersion {done.version}:" if done else "\nThis was a dry run: nothing was sent.")
    if done and done.hub:
        print(f"  {done.hub} ({'public' if done.public else 'private; --public opens it'})")
    if done and done.zenodo is not None:
        state = "published" if done.published else "a draft; --publish makes it final"
        print(f"  {done.zenodo}, DOI {done.doi} ({state})")


@command(results=Form("OUT", Path))
def cite(**options: Any) -> None:
    print(sslnl.cite(**options), end="")
