"""Multilingual LibriSpeech, in its own layout and on the Hub."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from sslnl.core.errors import SslnlError
from sslnl.core.progress import log
from sslnl.core.speech import Clip, Credit, Source
from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.hub import HubPath, hub_errors
from sslnl.loaders.languages import LANGUAGES

CREDIT = Credit("MLS", "cc-by-4.0", "https://www.openslr.org/94")
SEGMENT = re.compile(r"(\d+)_\d+_\d{6}")  # speaker, book, segment
ON_HUB = HubPath("facebook/multilingual_librispeech", path="dutch", kind="dataset")
_IN_LAYOUT = re.compile(rf"(.*?)audio/\d+/\d+/({SEGMENT.pattern})\.\w+")


def is_mls(audio: Mapping[str, Path]) -> bool:
    return all(_IN_LAYOUT.fullmatch(name) for name in audio)


def read_mls(folder: Path, audio: Mapping[str, Path]) -> Source:
    """A language's folder, or one of its partitions."""
    places = {name: found for name in audio if (found := _IN_LAYOUT.fullmatch(name))}
    parts = {part: (folder / part).resolve() for part in {found[1] for found in places.values()}}
    texts = {part: _transcripts(path / "transcripts.txt") for part, path in parts.items()}
    names = {path.parent.name for path in parts.values()}
    languages = {code for code, (language, _) in LANGUAGES.items() if any(language in name.lower() for name in names)}
    if len(languages) > 1:
        raise SslnlError(f"{folder} holds several languages of MLS. Give the folder of one.")
    clips = {
        segment: Clip(name.rpartition("/")[2], audio[name], speaker, texts[part].get(segment, ""), parts[part].name)
        for name, found in places.items()
        for part, segment, speaker in [found.groups()]
    }
    return Source(folder, CREDIT, list(clips.values()), language="".join(languages))


def segments_on_hub(wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The id and audio of the wanted Dutch segments. Shards are fetched only until all are found."""
    import pyarrow.parquet as pq

    missing = set(wanted)
    with hub_errors(ON_HUB.repo):
        shards = [name for name in ON_HUB.files() if name.startswith(("dev", "test", "train"))]
        for shard in sorted(shards):
            if not missing:
                return
            log.warning(f"Fetching {ON_HUB.repo}, {ON_HUB.path}/{shard}. To use your own copy of MLS, set SSLNL_MLS.")
            table = pq.ParquetFile((ON_HUB / shard).fetch())
            if missing & set(table.read(["id"])["id"].to_pylist()):
                for row in (
                    row for batch in table.iter_batches(64, columns=["id", "audio"]) for row in batch.to_pylist()
                ):
                    if row["id"] in missing:
                        missing.remove(row["id"])
                        yield row["id"], row["audio"]["bytes"]


def _transcripts(path: Path) -> dict[str, str]:
    lines = (line.split(maxsplit=1) for line in read_text(path).splitlines()) if path.is_file() else ()
    return {cells[0]: cells[1].strip() for cells in lines if len(cells) == 2}
