"""Who is one speaker. Every command goes by this rule, since a person who counts as two can be on both sides."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sslnl.loaders.speech import Corpus
from sslnl.loaders.spelling import commonest_spellings, name_key, visible

_UNKNOWN = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown", "?", "-")
_NAMES = ("Na", "Nan")


def speaker_key(speaker: str) -> str:
    """Equal for ids that differ only in letter case or in how a number is written. Empty where nobody is named.

    >>> [speaker_key(speaker) for speaker in ("Anna", "anna", "1088.0", "NA", "Na")]
    ['anna', 'anna', '1088', '', 'na']
    """
    key = name_key(speaker)
    return "" if key in _UNKNOWN and visible(speaker) not in _NAMES else key


def with_one_spelling(corpora: Sequence[Corpus]) -> list[Corpus]:
    """Each speaker under their commonest id in all these sources."""
    spelt = commonest_spellings(Counter(clip.speaker for corpus in corpora for clip in corpus.clips), speaker_key)
    changed = {old: new for old, new in spelt.items() if old != new}
    if not changed:
        return list(corpora)
    return [
        replace(corpus, clips=[replace(clip, speaker=spelt[clip.speaker]) for clip in corpus.clips])
        for corpus in corpora
    ]
