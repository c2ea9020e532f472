"""`sslnl align`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from sslnl.alignment import folder as aligning
from sslnl.alignment import webmaus as with_webmaus
from sslnl.alignment.local.aligned import FITS, Aligned, fit_notes, fit_table
from sslnl.alignment.local.aligner import MAX_MINUTES, LocalAligner
from sslnl.api.arguments import Name, check_seed, listed, optional_path, speech_folders
from sslnl.loaders.about import ABOUT, About, read_about
from sslnl.loaders.corpora.layout import METADATA
from sslnl.loaders.corpora.reader import read_corpus, with_listed_languages
from sslnl.loaders.folders import check_not_among
from sslnl.loaders.languages import sole_language
from sslnl.loaders.speech import Clip, Credit
from sslnl.services import webmaus
from sslnl.util.csv_files import read_csv, write_csv
from sslnl.util.errors import SslnlError, abridged
from sslnl.util.files import locked, refuse_to_overwrite, write_text
from sslnl.util.folders import refuse_input, refuse_other_output
from sslnl.util.progress import log
from sslnl.util.wording import count


def align(
    source: Name,
    *,
    out: Name,
    local: bool = False,
    language: str | None = None,
    dictionary: Name | None = None,
    splits: str | Iterable[str] | None = None,
    minutes: float | None = None,
    speakers: Name | None = None,
    seed: int = 0,
    yes: bool | Callable[[], bool] = False,
) -> Path:
    """Align transcripts, on this machine or with WebMAUS. Returns the folder.

    Without `--local`, this uploads the recordings to a third party. What an earlier run aligned is not done again.

    Args:
        source: Common Voice, MLS, IFADV, or audio with transcripts in metadata.csv or in .txt or .lab files.
        out: A new folder, or that of an earlier run. It gets audio and TextGrids, which `build` reads.
        local: Align here, with eSpeak NG's pronunciations, and upload nothing.
        language: Such as `nl`, `pt-BR` or `nld-NL`. Common Voice, MLS and IFADV need none.
        dictionary: For `--local`: pronunciations in the Montreal Forced Aligner's format. They come before eSpeak's.
        splits: Only these, such as `dev,test` of MLS. By default, all.
        minutes: About this much of each speaker, drawn at random. By default, all.
        speakers: A table in place of the source's `speakers.csv`.
        seed: For the draw of each speaker's minutes, and of the speech that the local aligner learns from.
        yes: Accept WebMAUS's terms and the upload without being asked. In Python, also a function, which is asked
            once the terms are shown.
    """
    check_seed(seed)
    if minutes is not None and not minutes > 0:
        raise SslnlError(f"--minutes is {minutes}. Give a number above 0.")
    origin, folder = speech_folders(source)[0], Path(out).expanduser()
    speech = with_listed_languages(read_corpus(origin, whole_recordings=True, speakers=optional_path(speakers)))
    clips, notes = aligning.choose_clips(speech, listed(splits), minutes, seed)
    if local:
        code = language or speech.language or sole_language(clip.language for clip in speech.clips)
        aligner = LocalAligner(code, optional_path(dictionary), origin)
        maker = aligner.name
    elif dictionary:
        raise SslnlError("--dictionary is for the local aligner. Add --local.")
    else:
        code, maker = with_webmaus.maus_language(language, speech), "WebMAUS"
    about = About(synthetic=speech.synthetic, language=code, sources=(replace(speech.credit, alignments=maker),))
    _check_folder(folder, origin, about)
    aligning.check_same_speech(folder, clips)
    for note in (*speech.notes, *notes):
        log.warning(note)
    todo = [clip for clip in clips if not aligning.is_aligned(folder, clip)]
    if local:
        _align_here(aligner, folder, about, clips, todo, seed)
    else:
        _upload(folder, about, clips, todo, yes)
    return folder


def _start(folder: Path, about: About, clips: list[Clip]) -> None:
    write_text(folder / ABOUT, about.json())
    aligning.write_metadata(folder, clips)


def _align_here(
    aligner: LocalAligner, folder: Path, about: About, clips: list[Clip], todo: list[Clip], seed: int
) -> None:
    """It is trained first, so that a refusal leaves no folder behind."""
    trained = aligner.trained(aligning.lengths_of(clips, MAX_MINUTES), seed) if todo else None
    with locked(folder):
        rows = read_csv(folder / FITS).set_index("file_name").to_dict("index") if (folder / FITS).is_file() else {}

        def keep(clip: Clip, aligned: Aligned) -> None:
            rows[clip.name] = aligned.row()
            aligning.save_alignment(folder, clip, aligned.textgrid())

        _start(folder, about, clips)
        try:
            if trained:
                trained.align(todo, keep)
        finally:
            if rows:
                write_csv(folder / FITS, fit_table(rows))
    for note in fit_notes(fit_table(rows)) if rows else ():
        log.warning(f"{note} See {folder / FITS}.")


def _upload(folder: Path, about: About, clips: list[Clip], todo: list[Clip], yes: bool | Callable[[], bool]) -> None:
    if todo:
        seconds = sum(aligning.lengths_of(todo, with_webmaus.MAX_MINUTES).values())
        amount = f"{count(len(todo), 'recording')} ({seconds / 60:,.1f} minutes)"
        log.warning(f"This uploads {amount} and their transcripts to {webmaus.address()}.\n{webmaus.TERMS}")
        if not (yes() if callable(yes) else yes is True):
            raise SslnlError(
                "Nothing was sent. To accept the terms and upload, answer yes or give --yes (in Python, yes=True). "
                "--local aligns without an upload."
            )
    with locked(folder):
        _start(folder, about, clips)
        failures = with_webmaus.align_clips(folder, todo, about.language)
    if failures:
        head = (
            f"{len(failures):,} of {count(len(clips), 'recording')} could not be aligned. `sslnl build {folder}` takes "
            "the others, and running this again sends only these:"
        )
        raise SslnlError("\n- ".join([head, *abridged(failures)]))


def _check_folder(folder: Path, source: Path, about: About) -> None:
    """It must be new, or hold a run on the same source and language."""
    earlier = read_about(folder)
    refuse_input(folder, [source])
    refuse_other_output(folder, "align")
    check_not_among(folder, [source])
    is_ours = bool(earlier.language or any(source.alignments for source in earlier.sources))
    if is_ours and earlier != about:
        source_of = earlier.sources[0] if earlier.sources else Credit("other speech")
        raise SslnlError(
            f"{folder} holds alignments of {source_of.name} in {earlier.language or 'some language'}, by "
            f"{source_of.alignments or 'another aligner'}. Choose another folder."
        )
    refuse_to_overwrite(folder, [] if is_ours else ["audio", METADATA, ABOUT, FITS])
