"""Who speaks in a source's recordings. Where that is unclear, the user is asked."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

import pandas as pd

from sslnl.loaders.corpora.layout import METADATA, SPEAKERS
from sslnl.loaders.corpora.registry import layout_named, turn_in_name
from sslnl.loaders.formats.tables import find_table
from sslnl.loaders.speaker_table import file_of, read_speaker_table
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.speech import Corpus
from sslnl.loaders.spelling import in_one_spelling, name_key
from sslnl.util.errors import SslnlError
from sslnl.util.wording import count, some

_FIRST_PART = r"^([^-_ ]+)"
_ROLE = re.compile(
    r"(speaker|spreker|talker|person|participant|channel|spk|sp|ch|s|p)?[\s_-]*[0-4a-d]?|interview\w*|subject", re.I
)
_BY_NAME: dict[str, Callable[[PurePosixPath], str]] = {
    "folders": lambda name: name.parent.name,
    "files": lambda name: name.with_suffix("").as_posix(),
}


def speaker_table(how: str | None) -> Path | None:
    """The table that `--speakers` names, if it names one."""
    return path if how and os.path.isfile(path := Path(os.path.expanduser(how))) else None


def find_speakers(corpus: Corpus, tokens: pd.DataFrame, how: str | None) -> tuple[pd.Series, str]:
    """Each token's speaker (empty where a table leaves it out), and where the speakers came from.

    `how` is tiers, folders, files, one, a table, or a pattern on file names. A corpus's own speakers come first.
    """
    voices = tokens[["clip", "level", "tier"]].drop_duplicates()
    shared = voices.groupby(["clip", "level"])["tier"].transform("size").groupby(voices["clip"]).transform("max") > 1
    named = voices["tier"].where(shared, voices.groupby("clip")["tier"].transform("max"))
    speakers, origin = _of_voices(corpus, voices.assign(shared=shared, named=named), how)
    voices = voices.assign(speaker=in_one_spelling(speakers, speaker_key))
    return tokens.merge(voices, how="left", on=["clip", "level", "tier"])["speaker"].set_axis(tokens.index), origin


def _of_voices(corpus: Corpus, voices: pd.DataFrame, how: str | None) -> tuple[pd.Series, str]:
    """A voice is a tier of a recording. The clips' own speakers count where a recording has just one."""
    clips = {clip.name: clip for clip in corpus.clips}
    listed = voices["clip"].map(lambda name: clips[name].speaker).where(~voices["shared"], "")
    table = speaker_table(how) or find_table(corpus.folder, SPEAKERS)
    origin = table or find_table(corpus.folder, METADATA)
    if layout_named(corpus.credit.name).speaker_pattern and (listed != "").all():
        return listed, f"{corpus.credit.name}'s file names"
    if all(turn_in_name(clip.name) for clip in corpus.clips):
        _check_dialogues(corpus, voices["clip"][listed == ""], table)
    elif how and not speaker_table(how):
        return _as_told(voices, how), f"--speakers {how}"
    if table:
        rows = read_speaker_table(table).by_voice(corpus.clips)
        pairs = zip(voices["clip"], voices["named"], strict=True)
        by_tier = [rows.get((file_of(clips[name]), name_key(tier)), {}).get("speaker_id") for name, tier in pairs]
        listed = pd.Series(by_tier, voices.index).fillna(listed)

    rest = voices[listed == ""]
    if (listed != "").any() and not rest["shared"].any():
        return listed, origin.name if origin else "the corpus's own layout"
    if (rest["named"] != "").all() and not _are_roles(rest):
        return listed.mask(listed == "", voices["named"]), "tier names"
    raise SslnlError(_question(corpus, voices))


def _as_told(voices: pd.DataFrame, how: str) -> pd.Series:
    names = voices["clip"].map(PurePosixPath)
    if how == "one":
        return pd.Series("speaker", voices.index)
    if how == "tiers":
        speakers = voices["named"]
    else:
        speakers = names.map(_BY_NAME.get(how) or _by_pattern(how))
        speakers = speakers.mask(voices["shared"] & (speakers != ""), speakers + " " + voices["named"])
    if len(lacking := voices["clip"][speakers == ""].unique()):
        raise SslnlError(
            f"--speakers {how} gives no speaker for {some(lacking, 3)}. Choose another way, or list them in {METADATA}."
        )
    return speakers


def _by_pattern(pattern: str) -> Callable[[PurePosixPath], str]:
    try:
        compiled = re.compile(pattern)
    except re.error:
        compiled = re.compile("")
    if compiled.groups != 1:
        raise SslnlError(
            f"--speakers {pattern} is not tiers, folders, files, one, a table that exists, or a regular expression "
            f"with one group, such as '{_FIRST_PART}'."
        )
    return lambda name: ((match := compiled.search(name.stem)) and match[1]) or ""


def _are_roles(voices: pd.DataFrame) -> bool:
    """Whether the tier names could be the same in every recording for different people."""
    recordings = voices.groupby("named")["clip"].nunique()
    few = len(recordings) <= voices.groupby("clip")["named"].nunique().max()
    return bool((recordings > 1).any() and (few or all(map(_ROLE.fullmatch, recordings.index))))


def _question(corpus: Corpus, voices: pd.DataFrame) -> str:
    lines = [
        f"Who speaks in {corpus.folder}? Add a {METADATA} with the columns file_name and speaker_id, or give one of:"
    ]
    for how in ("tiers", "folders", _FIRST_PART, "files"):
        try:
            speakers = sorted(set(_as_told(voices, how)))
        except SslnlError:
            continue
        spelt = f"'{how}'" if how == _FIRST_PART else how
        lines.append(f"--speakers {spelt}, for {count(len(speakers), 'speaker')}: {some(speakers, 4)}")
    return "\n  ".join([*lines, "--speakers one, if one person says it all"])


def _check_dialogues(corpus: Corpus, without_speaker: Iterable[str], table: Path | None) -> None:
    if not (turns := list(filter(None, map(turn_in_name, without_speaker)))):
        return
    lacking, layout = sorted({turn.dialogue for turn in turns}), turns[0].layout
    if table:
        raise SslnlError(f"{table.name} does not name both speakers of {some(lacking)}. Add them.")
    raise SslnlError(
        f"Who speaks in {corpus.folder}? Some people are in two {layout.name} dialogues, and the files do not say who. "
        f"Save a table with the columns dialogue, {' and '.join(layout.channel_names)} (rows like {lacking[0]},A,B, "
        f"with the speaker ids of {layout.name}'s documentation) there as {SPEAKERS}, or give it with --speakers."
    )
