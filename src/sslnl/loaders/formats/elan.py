"""ELAN annotation files (.eaf)."""

import math
import unicodedata
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from sslnl.core.errors import SslnlError
from sslnl.core.speech import Interval, Tier

_UNTIMED = math.nan, math.nan


def read_elan(path: Path) -> list[Tier]:
    """Every tier. An annotation that shares its parent's time with others, or lies on an unaligned slot, has none."""
    try:
        return _tiers(ElementTree.parse(path).getroot())
    except (ElementTree.ParseError, LookupError, ValueError, RecursionError) as error:
        raise SslnlError(f"{path} is not a whole ELAN file ({error}). Open it in ELAN and save it again.") from error


def _tiers(root: ElementTree.Element) -> list[Tier]:
    if root.tag != "ANNOTATION_DOCUMENT":
        raise ValueError(f"its root is {root.tag}")
    # Times count from this offset into the media file.
    media = sorted(root.iter("MEDIA_DESCRIPTOR"), key=lambda medium: "audio" not in medium.get("MIME_TYPE", ""))
    origin = float(media[0].get("TIME_ORIGIN", 0)) if media else 0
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
