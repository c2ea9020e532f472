"""What the name of a split means."""

import re
from collections.abc import Iterable
from functools import cache

from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

SPLITS = ("train", "validation", "test")
_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "eval", "evaluation"), "test"),
}


@cache
def split_role(name: str) -> str:
    """One of `SPLITS`, or empty. The name must start with a word for it, and have none for another.

    >>> [split_role(name) for name in ("Dev", "train-clean-100", "test_other", "train_dev", "testing")]
    ['validation', 'train', 'test', '', '']
    """
    words = re.findall(r"[^\W\d_]+", name.lower())
    roles = {_WORDS[word] for word in words if word in _WORDS}
    return roles.pop() if len(roles) == 1 and words[0] in _WORDS else ""


def train_or_test(name: str) -> str:
    """The role of a token's split. Any other name stays, for the message that refuses it."""
    return split_role(name) if split_role(name) in ("train", "test") else name.lower()


def asked_split(name: str) -> str:
    """What `--split` means: a role for one of its own words, such as dev, and otherwise the split of that name."""
    return _WORDS.get(name.lower(), name.lower())


def split_roles(names: Iterable[str], folder: object) -> dict[str, str]:
    """Each name's role. One that has none is refused: its rows would be trained on, or tested on, by a guess."""
    roles = {name: split_role(name) for name in set(names)}
    if unknown := sorted(name for name, role in roles.items() if name and not role):
        raise SslnlError(
            f"{folder} has the split {some(map(repr, unknown))}, which is not known as train, validation (dev) or "
            "test. Rename it to one of those, or to such as test-clean."
        )
    return roles
