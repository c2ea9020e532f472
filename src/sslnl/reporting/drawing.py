"""A figure that saves for print, shows in a notebook, and finds a font for each of its letters."""

import io
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from sslnl.util.progress import log

_FONT = "DejaVu Sans"


class PaperFigure(Figure):
    def savefig(self, *args: Any, **options: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return as_bytes(self, "png", dpi=130)


def finished(figure: Figure) -> Figure:
    """With fonts for the letters that DejaVu lacks, and laid out."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii() and (families := set(filter(None, map(_family_for, text.get_text())))):
            text.set_fontfamily([_FONT, *sorted(families)])
    if engine := figure.get_layout_engine():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            engine.execute(figure)
    return figure


def as_bytes(figure: Figure, form: str, dpi: int = 300) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=form, dpi=dpi)
    return buffer.getvalue()


def as_pdf(pages: Iterable[Figure]) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(), PdfPages(buffer, metadata={"CreationDate": None}) as pdf:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for page in pages:
            pdf.savefig(page, dpi=300)
    return buffer.getvalue()


@cache
def _family_for(letter: str) -> str:
    """Empty where DejaVu has it, or no font of this machine."""
    if letter.isspace() or font_manager.get_font(font_manager.findfont(_FONT)).get_char_index(ord(letter)):
        return ""
    for path, font in _system_fonts():
        if font.get_char_index(ord(letter)):
            _register(path)
            return font.family_name
    _tell_of_boxes()
    return ""


@cache
def _system_fonts() -> Sequence[tuple[str, FT2Font]]:
    """The upright ones of normal weight, TrueType and sans first. Matplotlib's own list may be older than some."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts()):
        try:
            font = FT2Font(path)
        except RuntimeError, OSError:
            continue
        if font.scalable and font.style_name in ("Regular", "Book", "Medium", "Normal", "Roman"):
            fonts.append((path, font))
    return sorted(fonts, key=lambda one: (not one[0].lower().endswith(".ttf"), "Sans" not in one[1].family_name))


@cache
def _register(path: str) -> None:
    font_manager.fontManager.addfont(path)


@cache
def _tell_of_boxes() -> None:
    log.warning("This machine has no font for some labels, so the figures show boxes. Install one, such as Noto Sans.")
