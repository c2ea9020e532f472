"""Multilingual LibriSpeech, in its own layout and on the Hub."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.hub import HubPath, hub_errors
from sslnl.loaders.languages import MLS_REGIONS, english_name
from sslnl.loaders.matching import audio_among
from sslnl.loaders.speech import Clip, Corpus, Credit
from sslnl.loaders.splits import split_role
from sslnl.util.progress import log

CREDIT = Credit("MLS", "cc-by-4.0", "https://www.openslr.org/94")
SEGMENT = re.compile(r"(?P<speaker>\d+)_\d+_\d{6}")  # speaker, book, segment
ON_HUB = HubPath("facebook/multilingual_librispeech", path="dutch", kind="dataset")
_IN_LAYOUT = re.compile(rf"(.*?)audio/\d+/\d+/({SEGMENT.pattern})\.\w+")


def claim(listing: Listing) -> list[str] | None:
    return [name for name in listing.audio if _IN_LAYOUT.fullmatch(name)] or None


def read_mls(listing: Listing) -> Corpus:
    """A language's folder, one of its partitions, or a folder of languages."""
    audio = audio_among(listing.audio)
    matches = {name: match for name in audio if (match := _IN_LAYOUT.fullmatch(name))}
    parts = {part: (listing.folder / part).resolve() for part in {match[1] for match in matches.values()}}
    texts = {part: _transcripts(path / "transcripts.txt") for part, path in parts.items()}
    splits = {part: path.name.lower() if split_role(path.name) else "" for part, path in parts.items()}
    languages = {part: _language(path.parent.name) for part, path in parts.items()}
    clips = {}
    for name, match in matches.items():
        part, segment, speaker = match.groups()
        file, text, language = name.rpartition("/")[2], texts[part].get(segment, ""), languages[part]
        clips[language, segment] = Clip(file, audio[name], speaker, text, splits[part], language=language)
    only = set(languages.values())
    return Corpus(listing.folder, CREDIT, list(clips.values()), language=only.pop() if len(only) == 1 else "")


def _language(folder: str) -> str:
    return next((code for code in MLS_REGIONS if english_name(code).lower() in folder.lower()), "")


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
                for batch in table.iter_batches(64, columns=["id", "audio"]):
                    for row in batch.to_pylist():
                        if row["id"] in missing:
                            missing.remove(row["id"])
                            yield row["id"], row["audio"]["bytes"]


def _transcripts(path: Path) -> dict[str, str]:
    lines = (line.split(maxsplit=1) for line in read_text(path).splitlines()) if path.is_file() else ()
    return {cells[0]: cells[1].strip() for cells in lines if len(cells) == 2}


LAYOUT = Layout(
    "MLS",
    claim,
    read_mls,
    CREDIT,
    work="pratap2020mls",
    speaker_pattern=SEGMENT,
    build_follows_split=False,  # its partitions are for training models, not for probing them
    joins_folders=True,
    set_name="MLS-{language}",
    holds_out_speakers=True,  # its dev set is used in evaluation as well
)
