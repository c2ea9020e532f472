"""Writing a card again without losing what a person wrote in it."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

import yaml

from sslnl.util.errors import SslnlError, first_line
from sslnl.util.progress import log

_HEAD = re.compile(r"\A\s*---\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_SECTION = re.compile(r"^<!-- sslnl:(\w+) -->\n(.*?)^<!-- /sslnl:\1 -->$", re.DOTALL | re.MULTILINE)


def head_and_body(card: str) -> tuple[dict[str, Any], str]:
    card = card.replace("\r\n", "\n")
    match = _HEAD.match(card)
    try:
        return (dict(yaml.safe_load(match[1]) or {}), card[match.end() :]) if match else ({}, card)
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise SslnlError(f"The head of README.md is not YAML ({first_line(error)}). Mend it.") from error


def merged_head(current: Mapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """`old` and `new` are what sslnl wrote and would write now. A person's keys, values and list items stay."""
    if current.get("license") not in (None, old.get("license"), new.get("license")):
        raise SslnlError(
            f"README.md has the license {current['license']}, and the metadata {new['license']}. Change one."
        )
    head = dict(new)
    for key, value in current.items():
        if isinstance(value, list) and isinstance(new.get(key, []), list):
            ours = [*old.get(key, []), *new.get(key, [])]
            head[key] = new.get(key, []) + [item for item in value if item not in ours]
        elif value != old.get(key):
            head[key] = value
    return {key: value for key, value in head.items() if value != []}


def merged_body(current: str, old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """Text outside the marked sections stays, and a section that a person took out stays out.

    An edited section stays too while its facts are the same. Then its new lines move below the new text.
    """

    def marked(name: str) -> str:
        return f"<!-- sslnl:{name} -->\n{new[name]}<!-- /sslnl:{name} -->" if name in new else ""

    def renewed(match: re.Match[str]) -> str:
        name, text = match.groups()
        if new.get(name) == old.get(name):
            return match[0]
        lines = text.splitlines()
        changes = difflib.SequenceMatcher(None, old.get(name, text).splitlines(), lines, autojunk=False).get_opcodes()
        if edits := "\n".join(line for tag, _, _, a, b in changes if tag != "equal" for line in lines[a:b]).strip("\n"):
            log.warning(
                f"The card's section “{name}” has new facts. What you wrote in it now stands below it: check that "
                "it still holds."
            )
        return "\n\n".join(filter(None, [marked(name), edits]))

    body, names = _SECTION.sub(renewed, current).strip("\n"), list(new)
    there = {match[1] for match in _SECTION.finditer(body)}
    for i, name in enumerate(names):
        if name not in there and (name not in old or not current.strip()):
            if following := next((f"<!-- sslnl:{other} -->" for other in names[i:] if other in there), None):
                body = body.replace(following, f"{marked(name)}\n\n{following}", 1)
            else:
                body += f"\n\n{marked(name)}"
    return body.strip("\n") + "\n"
