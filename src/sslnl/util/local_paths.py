"""Taking this machine's paths out of what is shared."""

import re
from typing import Any

_START = r"(?:~|\.\.|[A-Za-z]:|\\\\[^\\/\s]+|/[^\\/\s]+)[\\/]"
_WHOLE = re.compile(rf"(untrained:|features:)?{_START}[^\n]*")
_FOLDER = r"""(?:[^\\/'"\s]+|[^\\/'"\n.:,]{1,60})"""  # with spaces only where it does not look like a sentence
_INSIDE = re.compile(rf"""(?<![\w:/\\.<>|)\]}}-]){_START}(?:{_FOLDER}[\\/](?=\S))*+""")
_HOST = re.compile(r"(?<=tcp://)[^\s:/]+")


def without_paths(value: Any) -> Any:
    """In text, lists and dicts, each absolute path cut to its last name.

    >>> without_paths({"data": "/home/a b/run", "note": "Passed over: /x/y/z.wav and/or https://a.org/b/c."})
    {'data': 'run', 'note': 'Passed over: z.wav and/or https://a.org/b/c.'}
    """
    if isinstance(value, dict):
        return {without_paths(key): without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_paths, value))
    if not isinstance(value, str):
        return value
    if match := _WHOLE.fullmatch(value):
        return (match[1] or "") + re.split(r"[\\/]", value.rstrip("\\/"))[-1]
    return _HOST.sub("localhost", _INSIDE.sub("", value))
