"""An evaluation set in memory: recordings and token tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from sslnl.loaders.speech import Credit
from sslnl.util.files import digest

# Each token table, and the column that holds its labels on disk.
TABLES = {"phone": "phone", "word-clustering": "word", "word-rsa": "word"}
MAX_TOKEN_SECONDS = 29.0  # a token must lie whole in one 30 s window
GIVEN = "those given"  # the name of contrasts or word vectors that were given in Python
SYNTHETIC = "The set {} is synthetic speech. Its numbers show that the tool works, and say nothing about real speech."


def table_file(table: str) -> str:
    return f"{table}_annotations.csv"


@dataclass(frozen=True)
class Recording:
    path: Path
    digest: str  # of the file's bytes
    seconds: float
    channels: int
    silent: tuple[int, ...]  # the channels without sound, counted from 1; 0 is the mean of all
    sound: str  # a digest of the samples, which a copy in another lossless format shares

    def wrong_channel(self, channel: int) -> str:
        """What is amiss where this channel is silent and another is not; otherwise empty."""
        heard = [number for number in range(1, self.channels + 1) if number not in self.silent]
        if channel not in self.silent or not heard:
            return ""
        where = f"on channel {channel}" if channel else "in the mean of its channels, which cancel out"
        return f"is silent {where}. Its sound is on channel {heard[0]}, counted from 1."


@dataclass(frozen=True)
class Contrasts:
    """Pairs of phones for ABX, and where they came from."""

    name: str
    pairs: tuple[tuple[str, str], ...]
    groups: Mapping[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)  # some of the pairs, by name


@dataclass(frozen=True)
class Note:
    """Something that was filled in or assumed for one table of one subset."""

    table: str
    subset: str
    text: str
    split_only: bool = False  # it concerns only the measures that use the split


@dataclass(frozen=True)
class EvalSet:
    """A checked evaluation set.

    `tokens` holds all tables, one row per token:

    - `table`, `row`: where it stands on disk.
    - `audio_filepath` (a key of `recordings`), `channel` (from 1; 0 is the mean of all channels),
      `start_time`, `end_time`, `label`, `subset`, `speaker_id`, `split`.
    - `group`: what intervals are taken over. It is the speaker, unless `within` is true.
    - `split_made`: whether the split was filled in.
    - `cross_validated`: whether probes take folds of the groups in place of the split.
    """

    name: str
    tokens: pd.DataFrame
    recordings: Mapping[str, Recording]
    notes: tuple[Note, ...] = ()
    contrasts: Contrasts | None = None
    contrasts_given: bool = False  # in place of the set's own
    vectors: str | None = None  # the file or Hub id of the set's own word vectors
    word_vectors: Mapping[str, list[float]] = field(default_factory=dict)  # those, where they came with the tokens
    synthetic: bool = False
    sources: tuple[Credit, ...] = ()
    languages: Mapping[str, str] = field(default_factory=dict)  # of each subset; empty where it is not known
    location: str = ""  # its path, or its name where it is not local
    seed: int = 0  # of a split that was made

    def reconstructed(self, subset: str) -> str:
        """A note on where a subset's audio came from, if not with the set."""
        how = next((source.reconstructed for source in self.sources if source.name.lower() == subset.lower()), "")
        return how and f"The audio is reconstructed: it was {how}."

    def notes_on(self, table: str, subset: str, *, fitted: bool) -> list[str]:
        """What goes with every score on one table of one subset. `fitted` is whether the score uses the split."""
        notes = (note for note in self.notes if (note.table, note.subset) == (table, subset))
        return [*filter(None, [self.reconstructed(subset)]), *(n.text for n in notes if fitted or not n.split_only)]

    def caveats(self) -> list[str]:
        """What anyone who uses the set should know of it."""
        notes = [f"{s.name}: {self.reconstructed(s.name)}" for s in self.sources if s.reconstructed]
        notes += [f"{note.subset}, {note.table} table: {note.text}" for note in self.notes]
        return [SYNTHETIC.format(self.name), *notes] if self.synthetic else notes

    def in_fixed_order(self, tokens: pd.DataFrame) -> pd.DataFrame:
        """The tokens with their `audio` digest, in an order that no file name or row order affects."""
        audio = tokens["audio_filepath"].map(lambda name: self.recordings[name].digest)
        return tokens.assign(audio=audio).sort_values(["audio", "channel", "start_time", "end_time", "label", "table"])

    def digest(self, tokens: pd.DataFrame, *columns: str) -> str:
        """Identifies these tokens by their audio, span, label and group, and any further columns."""
        named = ["audio", "channel", "start_time", "end_time", "label", "group", *columns]
        return digest(self.in_fixed_order(tokens)[named].to_dict("list"))

    def about(self) -> dict[str, object]:
        """What results record of the whole set."""
        everything = self.digest(self.tokens, "table", "subset", "split")
        return {"name": self.name, "synthetic": self.synthetic, "digest": everything}
