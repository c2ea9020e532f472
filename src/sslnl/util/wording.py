"""Counts and lists as they read in a message."""

from collections.abc import Collection, Iterable, Mapping


def count(n: int, noun: str) -> str:
    """`1 token`, `1,200 tokens`, `2 stretches`."""
    ending = "es" if noun.endswith("ch") else "s"
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}{ending}"


def dropped(names: Collection[str], why: str, noun: str = "recording") -> list[str]:
    """A note on what is left out, or none where nothing is."""
    return [f"Left out, {why}: {count(len(names), noun)} ({some(names, 3)})."] if len(names) else []


def duration(hours: float) -> str:
    """`20 h`, `1.25 h`, `30 min`, `36 s`."""
    seconds = round(hours * 3600, 1)
    if seconds >= 3600:
        return f"{round(hours, 2):,g} h"
    return f"{round(hours * 60, 1):g} min" if seconds >= 120 else f"{seconds:g} s"


def error_rates(rates: Mapping[str, float], prefix: str = "") -> str:
    """`WER 12.5%, CER 3.1%`. A script without spaces has no WER."""
    return ", ".join(f"{name.upper()} {rates[prefix + name]:.1%}" for name in ("wer", "cer") if prefix + name in rates)


def some(items: Iterable[object], limit: int = 8) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
