"""`sslnl align`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from sslnl.alignment import webmaus as aligning
from sslnl.api.arguments import Name, check_seed, listed, optional_path
from sslnl.loaders.about import ABOUT, About, read_about
from sslnl.loaders.corpora.layout import METADATA
from sslnl.loaders.corpora.reader import read_corpus
from sslnl.loaders.folders import check_not_among
from sslnl.services import webmaus
from sslnl.util.errors import SslnlError, abridged
from sslnl.util.files import locked, refuse_to_overwrite, write_text
from sslnl.util.folders import refuse_input, refuse_other_output
from sslnl.util.progress import log
from sslnl.util.wording import count


def align(
    source: Name,
    *,
    out: Name,
    language: str | None = None,
    splits: str | Iterable[str] | None = None,
    minutes: float | None = None,
    speakers: Name | None = None,
    seed: int = 0,
    yes: bool | Callable[[], bool] = False,
) -> Path:
    """Align transcripts with WebMAUS. Returns the folder.

    This uploads the recordings to a third party. What an earlier run aligned is not sent again.

    Args:
        source: A folder of MLS, of IFADV, or of audio with transcripts in metadata.csv or in .txt or .lab files.
        out: A new folder, or that of an earlier run. It gets audio and TextGrids, which `build` reads.
        language: Such as `nl-BE`, or a code of WebMAUS, such as `nld-NL`. MLS and IFADV need none.
        splits: Only these, such as `dev,test` of MLS. By default, all.
        minutes: About this much of each speaker, drawn at random. By default, all.
        speakers: A table in place of the source's `speakers.csv`.
        seed: For the draw of each speaker's minutes.
        yes: Accept WebMAUS's terms and the upload without being asked. In Python, also a function, which is asked
            once the terms are shown.
    """
    check_seed(seed)
    if minutes is not None and not minutes > 0:
        raise SslnlError(f"--minutes is {minutes}. Give a number above 0.")
    origin, folder = Path(source).expanduser(), Path(out).expanduser()
    speech = read_corpus(origin, whole_recordings=True, speakers=optional_path(speakers))
    code = aligning.maus_language(language, speech)
    about = About(synthetic=speech.synthetic, language=code, sources=(replace(speech.credit, alignments="WebMAUS"),))
    _check_folder(folder, origin, about)
    clips, notes = aligning.choose_clips(speech, listed(splits), minutes, seed)
    aligning.check_same_speech(folder, clips)
    for note in (*speech.notes, *notes):
        log.warning(note)

    if todo := [clip for clip in clips if not aligning.is_aligned(folder, clip)]:
        amount = f"{count(len(todo), 'recording')} ({aligning.total_seconds(todo) / 60:,.1f} minutes)"
        log.warning(f"This uploads {amount} and their transcripts to {webmaus.address()}.\n{webmaus.TERMS}")
        if not (yes() if callable(yes) else yes is True):
            raise SslnlError(
                "Nothing was sent. To accept the terms and upload, answer yes or give --yes (in Python, yes=True)."
            )
    with locked(folder):
        write_text(folder / ABOUT, about.json())
        aligning.write_metadata(folder, clips)
        failures = aligning.align_clips(folder, todo, code)
    if failures:
        head = (
            f"{len(failures):,} of {count(len(clips), 'recording')} could not be aligned. `sslnl build {folder}` takes "
            "the others, and running this again sends only these:"
        )
        raise SslnlError("\n- ".join([head, *abridged(failures)]))
    return folder


def _check_folder(folder: Path, source: Path, about: About) -> None:
    """It must be new, or hold a run on the same source and language."""
    earlier = read_about(folder)
    refuse_input(folder, [source])
    refuse_other_output(folder, "align")
    check_not_among(folder, [source])
    if earlier.language and earlier != about:
        raise SslnlError(
            f"{folder} holds alignments of {earlier.sources[0].name if earlier.sources else 'other speech'} in "
            f"{earlier.language}. Choose another folder."
        )
    refuse_to_overwrite(folder, [] if earlier.language else ["audio", METADATA, ABOUT])
