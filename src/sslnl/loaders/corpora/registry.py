"""The corpus layouts. A new one is a module beside this, and an entry in `LAYOUTS`."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from sslnl.loaders.corpora import cgn, common_voice, ifadv, mls, pangloss, plain, stm, timit
from sslnl.loaders.corpora.layout import Layout
from sslnl.loaders.speech import Corpus
from sslnl.util.citations import SSL_NL, WORKS, Work

# A folder that has none of these is a plain one.
LAYOUTS = [corpus.LAYOUT for corpus in (ifadv, cgn, common_voice, mls, timit, stm, pangloss)]


class Turn(NamedTuple):
    layout: Layout
    dialogue: str
    channel_name: str


def layout_named(name: str) -> Layout:
    """Of the corpus that is credited under this name, also in a folder that `align` made of it."""
    return next((layout for layout in LAYOUTS if layout.credit and layout.credit.name == name), plain.LAYOUT)


def layout_of(corpus: Corpus) -> Layout:
    """Of the corpus as it is published. A folder that `align` made of it is a plain one."""
    return next((layout for layout in LAYOUTS if layout.credit == corpus.credit), plain.LAYOUT)


def works_of_corpora(names: Collection[str]) -> list[Work]:
    """What to cite for corpora, or subsets of them, with these names."""
    corpora = {name.upper().partition("-")[0] for name in names}  # MLS-de is of MLS
    keys = {layout.work for layout in LAYOUTS if layout.name.upper() in corpora}
    if any("LIBRISPEECH" in name.upper() for name in names):  # it has no layout of its own
        keys.add("panayotov2015librispeech")
    return [work for key, work in WORKS.items() if key in keys]


def works_of_set(subsets: Collection[str]) -> list[Work]:
    return [SSL_NL, *works_of_corpora(subsets)]


def speaker_in_stem(stem: str) -> str:
    """Empty unless some corpus names its files after their speaker in this way."""
    for layout in LAYOUTS:
        if layout.speaker_pattern and (match := layout.speaker_pattern.fullmatch(stem)):
            return match["speaker"]
    return ""


def turn_in_name(file_name: str) -> Turn | None:
    """Where a file is named as a turn of some corpus's dialogue."""
    stem = PurePosixPath(file_name).stem
    for layout in LAYOUTS:
        if layout.turn_pattern and (match := layout.turn_pattern.fullmatch(stem)):
            return Turn(layout, match["dialogue"], layout.channel_names[int(match["channel"]) - 1])
    return None
