"""`sslnl manifest`."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args

import pandas as pd

from sslnl.api.arguments import Name, check_seed, paths
from sslnl.loaders.corpora.reader import check_apart, read_corpus
from sslnl.loaders.folders import CONVERTED_AUDIO
from sslnl.loaders.formats.audio import CLIP_RATE
from sslnl.loaders.formats.tables import to_number
from sslnl.loaders.speakers import with_one_spelling
from sslnl.loaders.speech import Corpus
from sslnl.sslnl_dataset.sources import Data, open_set
from sslnl.training.manifests import RECORD, manifest_text, train_and_valid
from sslnl.training.pieces import Piece, prepare
from sslnl.training.recipe import PRESETS, Recipe, Size
from sslnl.training.selection import Excluded, usable_clips
from sslnl.util.csv_files import write_csv
from sslnl.util.errors import SslnlError
from sslnl.util.files import write_text
from sslnl.util.folders import Output, fingerprint
from sslnl.util.progress import log
from sslnl.util.records import record_text
from sslnl.util.version import VERSION
from sslnl.util.wording import some

Hours = float | str | Mapping[str, float] | None


def manifest(
    *sources: Name | Iterable[Name],
    out: Name,
    preset: str | None = None,
    hours: Hours = None,
    exclude: Data | list[Data] = None,
    valid: float = 0.01,
    gpus: int = 4,
    gpu_memory: float = 40,
    updates: int = 100_000,
    size: Size = "base",
    seed: int = 0,
) -> pd.DataFrame:
    """Write fairseq's manifests and config to pre-train wav2vec 2.0. Returns the table of hours.

    Args:
        sources: Folders of CGN, MLS, Common Voice, or any audio.
        out: Gets the manifests, `pretrain.yaml`, and the audio that had to be cut or converted.
        preset: `w2v2-nl` takes the hours of the SSL-NL paper: CGN 537, MLS 211 and Common Voice 83.
        hours: Of each source, or by its name, as in `CGN=50,MLS=20`. By default, all. In Python, also a dict.
        exclude: An evaluation set whose recordings and speakers stay out, named as in `score`. Repeatable.
            In Python, a list gives several.
        valid: The share for validation, of a source that has no such split.
        gpus: In all, over all machines; 0 trains on the CPU.
        gpu_memory: Of each GPU, in GB.
        updates: The length of the training.
        size: `base`, or `tiny` to try things out.
        seed: For the sample, the split and the training.
    """
    check_seed(seed)
    folder = Path(os.path.abspath(os.path.expanduser(out)))
    recipe = Recipe(folder, size, gpus, gpu_memory, updates, seed)
    _check(recipe, valid, preset)
    output = Output(folder, "manifest")  # it may lie in a source, since it replaces no audio
    output.check()
    speech = _read(paths(sources))
    asked, notes = _hours(speech, preset, hours)
    sets = [
        open_set(data) for data in (exclude if isinstance(exclude, list | tuple) else [exclude]) if data is not None
    ]
    excluded = Excluded.of(sets) if sets else None

    splits: dict[str, list[Piece]] = {"train": [], "valid": []}
    rows, converted = [], folder / CONVERTED_AUDIO
    recordings = [fingerprint(name, (clip.path for clip in source.clips)) for name, source in speech.items()]
    with output.writing(recordings) as staging:
        for name, source in speech.items():
            clips, exclusion_notes = usable_clips(source, excluded)
            pieces, piece_notes = prepare(clips, asked[name], converted, name, seed)
            if not pieces:
                raise SslnlError(
                    "\n- ".join([f"{source.folder} gives no audio of 2 s or more:", *exclusion_notes, *piece_notes])
                )
            if (total_hours := _total(pieces)) < 0.99 * (asked[name] or 0):
                piece_notes.append(f"It has only {total_hours:,.2f} of the {asked[name]:g} hours asked for.")
            notes += [f"{name}: {note}" for note in exclusion_notes + piece_notes]
            for split, split_pieces in train_and_valid(pieces, valid, seed).items():
                splits[split] += split_pieces
                rows.append(
                    (
                        name,
                        split,
                        len(split_pieces),
                        round(_total(split_pieces), 4),
                        len({p.clip.speaker for p in split_pieces} - {""}),
                    )
                )
        if not splits["valid"]:
            raise SslnlError("There is one piece of audio, and training and validation each need one. Give more.")
        table = pd.DataFrame(rows, columns=["source", "split", "clips", "hours", "n_speakers"])
        record = {
            "sslnl": VERSION,
            "sources": [asdict(s.credit) | {"name": name, "hours_asked": asked[name]} for name, s in speech.items()],
            "hours": table.to_dict("records"),
            "excluded": [eval_set.about() for eval_set in sets],
            "options": {"preset": preset, "valid": valid} | {k: v for k, v in asdict(recipe).items() if k != "folder"},
            "command": recipe.command,
            "notes": notes,
        }
        texts = {f"{split}.tsv": manifest_text(split_pieces) for split, split_pieces in splits.items()}
        for name, text in (texts | recipe.files() | {RECORD: record_text(RECORD, record)}).items():
            write_text(staging / name, text)
        write_csv(staging / "hours.csv", table)
    for note in notes:
        log.warning(note)
    return table


def _check(recipe: Recipe, valid: float, preset: str | None) -> None:
    checks = {
        f"--preset must be one of {some(PRESETS)}": preset in (None, *PRESETS),
        "--size must be base or tiny": recipe.size in get_args(Size),
        "--valid must be above 0 and at most 0.5": 0 < valid <= 0.5,
        "--gpus must be 0 or more": recipe.gpus >= 0,
        "--gpu-memory and --updates must be above 0": 0 < recipe.gpu_memory < math.inf and recipe.updates > 0,
        "fairseq cannot read a folder whose path has ${ or a control character in it. Choose another": (
            "${" not in str(recipe.folder) and str(recipe.folder).isprintable()
        ),
    }
    if failed := [message for message, holds in checks.items() if not holds]:
        raise SslnlError(f"{failed[0]}.")
    if any((recipe.folder / "checkpoints").glob("*.pt")):
        raise SslnlError(
            f"{recipe.folder} holds a training run, which would go on with other data. Choose another folder."
        )


def _read(folders: list[Path]) -> dict[str, Corpus]:
    """By name. Folders of one corpus, or of one name, go together."""
    check_apart(folders)
    speech: dict[str, Corpus] = {}
    for folder in map(Path.resolve, folders):
        source = read_corpus(folder, whole_recordings=True)
        if earlier := speech.get(name := source.credit.name):
            source = replace(earlier, clips=earlier.clips + source.clips, notes=earlier.notes + source.notes)
        speech[name] = source
    return dict(zip(speech, with_one_spelling(list(speech.values())), strict=True))


def _hours(speech: Mapping[str, Corpus], preset: str | None, hours: Hours) -> tuple[dict[str, float | None], list[str]]:
    """For each source, the hours asked for; None is all."""
    of_preset = PRESETS.get(preset or "", {})
    asked = {name: of_preset.get(name) for name in speech}
    text = ",".join(f"{name}={n}" for name, n in hours.items()) if isinstance(hours, Mapping) else hours
    for item in () if text in (None, "") else re.split(r",(?=[^,]*=)", str(text)):  # other commas are decimal
        given, _, number = item.rpartition("=")
        names = [name for name in speech if not given or _plain(name) == _plain(given)]
        if not (names and to_number(number.strip()) > 0):
            raise SslnlError(f"--hours {item} is not a number above 0, or NAME=HOURS for one of {some(speech)}.")
        asked |= dict.fromkeys(names, to_number(number.strip()))
    absent = [f"{name} ({n:g} hours)" for name, n in of_preset.items() if name not in speech]
    return asked, [f"The preset {preset} also has {some(absent)}, for which no folder was given."] if absent else []


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _total(pieces: list[Piece]) -> float:
    return sum(piece.samples for piece in pieces) / CLIP_RATE / 3600
