"""Which of a source's clips may be pre-trained on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sslnl.loaders.corpora.registry import layout_of, speaker_in_stem
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.speech import Clip, Corpus
from sslnl.loaders.splits import split_roles
from sslnl.util.files import file_digest
from sslnl.util.wording import count

_ID_PREFIX = 8  # a set may shorten Common Voice's long speaker ids


@dataclass(frozen=True)
class Excluded:
    """The recordings and speakers of evaluation sets."""

    stems: set[str]
    digests: dict[int, set[str]]  # by file size
    speakers: set[str]

    @classmethod
    def of(cls, sets: Sequence[EvalSet]) -> Excluded:
        stems = {PurePosixPath(name).stem.lower() for eval_set in sets for name in eval_set.recordings}
        speakers = {speaker for eval_set in sets for speaker in eval_set.tokens["speaker_id"].unique()}
        speakers |= set(map(speaker_in_stem, stems))
        digests: dict[int, set[str]] = {}
        for recording in (recording for eval_set in sets for recording in eval_set.recordings.values()):
            digests.setdefault(recording.path.stat().st_size, set()).add(recording.digest)
        return cls(stems, digests, set(map(speaker_key, speakers)) - {""})

    def files_of(self, clips: Sequence[Clip]) -> set[Path]:
        """The files that are such a recording, or have the voice of such a speaker or of anyone in such a recording."""
        paths = {clip.path for clip in clips}
        uses = Counter(path.stem.lower() for path in paths)  # a name such as 001 tells nothing
        same = {path for path in paths if path.stem.lower() in self.stems and uses[path.stem.lower()] == 1}
        same |= {clip.path for clip in clips if clip.span and PurePosixPath(clip.name).stem.lower() in self.stems}
        same |= {
            p for p in paths - same if (same_size := self.digests.get(p.stat().st_size)) and file_digest(p) in same_size
        }
        voices = self.speakers | {speaker_key(clip.speaker) for clip in clips if clip.path in same and clip.speaker}
        starts = tuple(speaker for speaker in self.speakers if len(speaker) >= _ID_PREFIX)
        keys = {who: speaker_key(who) for who in {clip.speaker for clip in clips}}
        heard = {who for who, key in keys.items() if key in voices or key.startswith(starts)}
        return same | {clip.path for clip in clips if clip.speaker in heard}


def usable_clips(corpus: Corpus, excluded: Excluded | None) -> tuple[list[Clip], list[str]]:
    """The clips, and notes on what is left out."""
    clips, notes = corpus.clips, list(corpus.notes)

    def drop(is_unfit: Callable[[Clip], bool], why: str) -> None:
        nonlocal clips
        kept = [clip for clip in clips if not is_unfit(clip)]
        if len(kept) < len(clips):
            notes.append(f"Left out: {count(len(clips) - len(kept), 'clip')} {why}.")
        clips = kept

    layout = layout_of(corpus)
    for why, is_unfit in layout.not_for_pretraining.items():
        drop(is_unfit, why)
    roles = split_roles((clip.split for clip in clips), corpus.folder)
    held_out_roles = ("validation", "test") if layout.holds_out_speakers else ("test",)
    held_out = {name for name, role in roles.items() if role in held_out_roles}
    if any(clip.split not in held_out for clip in clips):
        if layout.holds_out_speakers:
            speakers = {clip.speaker for clip in clips if clip.split in held_out}
            drop(lambda clip: clip.speaker in speakers, "of its test and dev speakers")
        else:
            drop(lambda clip: clip.split in held_out, "of its test split")
    if excluded:
        files, before = excluded.files_of(corpus.clips), len(clips)
        drop(lambda clip: clip.path in files, "with the recordings or speakers of --exclude")
        if len(clips) == before:
            notes.append("It has no further clip with the recordings or speakers of --exclude.")
        if unknown := sum(not clip.speaker for clip in clips):
            notes.append(f"For {count(unknown, 'clip')} the speaker is not known, so only recordings can be excluded.")
    return clips, notes
