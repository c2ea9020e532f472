"""Other languages that a corpus's transcripts may be in. The aligner tries them before it believes any."""

from collections import Counter
from collections.abc import Iterable

from sslnl.alignment.espeak import Voice, call_espeak, installed, voice_for

_COMMONEST, _RIVALS = 40, 2
_MARGIN = 0.15  # of those words' tokens


def rival_voices(voice: Voice, words: Iterable[str]) -> list[Voice]:
    """Those that know many more of the commonest words as function words, which they say without stress."""
    common = dict(Counter(word.lower() for word in words if word.isalpha()).most_common(_COMMONEST))
    if not common:
        return []
    languages = {name.partition("-")[0] for name in installed()["voices"]} - {voice.language.partition("-")[0]}
    voices = [voice, *filter(None, map(voice_for, sorted(languages)))]
    said = call_espeak(
        "pronounce_in", voices=[one.identifier for one in voices], texts=[f"{word} {word}" for word in common]
    )

    def known_share(of_words: list[str]) -> float:
        is_weak = [bool(ipa.strip()) and "ˈ" not in ipa.split()[0] and "(" not in ipa for ipa in of_words]
        if all(is_weak):  # a language without stress
            return 0
        return sum(n for n, weak in zip(common.values(), is_weak, strict=True) if weak) / sum(common.values())

    shares = dict(zip(voices, map(known_share, said), strict=True))
    best = sorted(shares, key=shares.__getitem__, reverse=True)[:_RIVALS]
    return [rival for rival in best if shares[rival] > shares[voice] + _MARGIN]
