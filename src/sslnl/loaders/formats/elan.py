"""ELAN annotation files (.eaf)."""

import math
import unicodedata
from collections import Counter
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree import ElementTree

from sslnl.loaders.formats.xml_files import read_xml
from sslnl.loaders.speech import Interval, Tier
from sslnl.util.errors import SslnlError

_UNTIMED = math.nan, math.nan


def read_elan(path: Path) -> list[Tier]:
    """Every tier, timed in the recording that has the file's name.

    An annotation that shares its parent's time with others, or lies on an unaligned slot, has no times.
    """
    try:
        root = read_xml(path)
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"its root is {root.tag}")
        return _tiers(root, _time_origin(root, path))
    except (ElementTree.ParseError, LookupError, ValueError, RecursionError) as error:
        raise SslnlError(f"{path} is not a whole ELAN file ({error}). Open it in ELAN and save it again.") from error


def _time_origin(root: ElementTree.Element, path: Path) -> float:
    """The milliseconds into the recording at which the annotations' times start. Each linked file has its own."""
    media = list(root.iter("MEDIA_DESCRIPTOR"))
    sounds = [medium for medium in media if "audio" in medium.get("MIME_TYPE", "")]
    named = [medium for medium in media if _stem(medium.get("MEDIA_URL", "")) == _stem(path.name)]
    candidates = [medium for medium in named if medium in sounds] or named or sounds or media
    origins = {float(medium.get("TIME_ORIGIN", 0)) for medium in candidates}
    if len(origins) > 1:
        raise SslnlError(
            f"{path} links recordings with different offsets, and not just one of its own name. In ELAN, keep only "
            "its own under Edit > Linked Files."
        )
    return origins.pop() if origins else 0


def _stem(url: str) -> str:
    return _plain(PureWindowsPath(unquote(url)).stem).lower()


def _tiers(root: ElementTree.Element, origin: float) -> list[Tier]:
    slots = {s.get("TIME_SLOT_ID"): (float(s.get("TIME_VALUE", "nan")) + origin) / 1000 for s in root.iter("TIME_SLOT")}
    annotations = {a.attrib["ANNOTATION_ID"]: (tier, a) for tier in root.iter("TIER") for a in _annotations(tier)}
    children = Counter((tier, a.get("ANNOTATION_REF")) for tier, a in annotations.values())

    def span(tier: ElementTree.Element, annotation: ElementTree.Element) -> tuple[float, float]:
        if parent := annotation.get("ANNOTATION_REF"):
            return span(*annotations[parent]) if children[tier, parent] == 1 else _UNTIMED
        start, end = (slots[annotation.get(f"TIME_SLOT_REF{side}")] for side in (1, 2))
        return _UNTIMED if math.isnan(start + end) else (start, end)

    return [
        Tier(
            _plain(tier.attrib["TIER_ID"]),
            [
                Interval(*span(tier, annotation), label)
                for annotation in _annotations(tier)
                if (label := _plain(annotation.findtext("ANNOTATION_VALUE", "")))
            ],
            speaker=_plain(tier.get("PARTICIPANT", "")),
        )
        for tier in root.iter("TIER")
    ]


def _annotations(tier: ElementTree.Element) -> list[ElementTree.Element]:
    return tier.findall("ANNOTATION/*")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())
