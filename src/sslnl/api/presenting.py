"""The options that `report` and `plot` share."""

from sslnl.api.arguments import Listed, listed
from sslnl.loaders.formats.tables import to_number
from sslnl.reporting.style import WIDTHS
from sslnl.results.choosing import Choice
from sslnl.util.errors import SslnlError

_NARROWEST, _WIDEST = 60, 600  # mm


def choice_of(models: Listed, names: Listed, measures: Listed, subsets: Listed) -> Choice:
    return Choice(*(tuple(listed(option) or ()) for option in (models, names, measures, subsets)))


def millimetres(width: str | float) -> float:
    text = str(width).strip().lower()
    mm = WIDTHS.get(text) or to_number(text.removesuffix("mm").strip())
    if not _NARROWEST <= mm <= _WIDEST:
        raise SslnlError(f"--width is {width!r}. Give column, page, or from {_NARROWEST} to {_WIDEST} mm.")
    return mm
