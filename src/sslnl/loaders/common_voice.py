"""Common Voice, of any release: one language, or a folder of languages."""

from collections.abc import Mapping
from pathlib import Path

from sslnl.core.errors import SslnlError
from sslnl.core.speech import Clip, Credit, Source
from sslnl.core.wording import count, some
from sslnl.loaders.tables import read_table

CREDIT = Credit("Common Voice", "cc0-1.0", "https://commonvoice.mozilla.org")
_TABLES = {"validated": "", "train": "train", "dev": "dev", "test": "test"}  # -> the split; a later one counts


def language_folders(files: Mapping[str, Path]) -> list[str]:
    """Where, among these files, there are Common Voice's tables beside its clips. Each is empty or ends in a slash."""
    with_clips = {name.rpartition("clips/")[0] for name in files if name.startswith("clips/") or "/clips/" in name}
    return sorted(place for place in with_clips if any(f"{place}{table}.tsv" in files for table in _TABLES))


def read_common_voice(folder: Path, files: Mapping[str, Path]) -> Source:
    """The validated clips that are there."""
    clips, missing = {}, set()
    for place in (places := language_folders(files)):
        for table, split in _TABLES.items():
            if path := files.get(f"{place}{table}.tsv"):
                rows = read_table(
                    path, ["client_id", "path"], ["sentence"], prose="sentence", quoted_tabs=False, may_be_empty=True
                )
                for row in rows.to_dict("records"):
                    name = f"{place}clips/{row['path']}"
                    if audio := files.get(name := name if name in files else f"{name}.mp3"):  # release 1 has no suffix
                        clips[name] = Clip(name, audio, row["client_id"], row.get("sentence", ""), split)
                    else:
                        missing.add(row["path"])
    if not clips:
        raise SslnlError(f"{folder} has none of the clips that its tables list. Unpack the whole release.")
    notes = [f"The tables list {count(len(missing), 'clip')} not found: {some(sorted(missing), 3)}."] * bool(missing)
    languages = [(folder / place).resolve().name for place in places]
    if len(languages) > 1:
        notes.append(f"It holds {len(languages)} languages: {some(languages)}.")
    language = languages[0] if len(languages) == 1 and len(languages[0].partition("-")[0]) <= 3 else ""
    return Source(folder, CREDIT, [clips[name] for name in sorted(clips)], language, notes=tuple(notes))
