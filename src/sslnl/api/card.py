"""`sslnl card`."""

import os
from collections.abc import Iterable
from pathlib import Path

from sslnl.api.arguments import Name, optional_path, paths
from sslnl.model_card.cards import FIGURE, README, Card, metadata_for
from sslnl.model_card.citing import Links
from sslnl.model_card.release.package import main_folder
from sslnl.model_card.subjects import subject_in
from sslnl.util.files import atomic, check_writable, locked


def card(
    folder: Name,
    *,
    results: Name | Iterable[Name] | None = None,
    metadata: Name | None = None,
    manifest: Name | None = None,
    licence: str | None = None,
) -> Path:
    """Write a model's or set's card and `CITATION.cff`. Returns the card's path.

    What a person wrote in the card stays, and what is not given again is as it was the last time.

    Args:
        folder: A transformers model, or a set that `build` or `export` wrote.
        results: Folders that `score`, `probe` or `wer` wrote for these weights, or on this set.
        metadata: A YAML file with `title`, `authors` and `license`, or `wav2vec2-nl` or `ssl-nl`.
        manifest: The folder that `manifest` wrote for the model's pre-training.
        licence: In place of the metadata's, such as `cc-by-4.0`.
    """
    main = main_folder(Path(folder).expanduser())
    subject = subject_in(main)
    check_writable(main)
    with locked(main):
        about = metadata_for(main, os.fspath(metadata) if metadata else None, licence) or {}
        files = Card.of(main, subject, about, paths(results), optional_path(manifest)).files(Links())
        if FIGURE not in files:
            (main / FIGURE).unlink(missing_ok=True)
        for name, content in files.items():
            with atomic(main / name) as file:
                file.write(content)
    return main / README
