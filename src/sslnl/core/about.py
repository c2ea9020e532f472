"""What a set says of itself in `sslnl.json`."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from sslnl.core.speech import Credit

ABOUT = "sslnl.json"


@dataclass(frozen=True)
class About:
    name: str = ""
    synthetic: bool = False
    vectors: str = ""  # the Hub id or path of the word vectors
    language: str = ""
    sources: tuple[Credit, ...] = ()

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a JSON object, whose other keys are passed over. Raises TypeError or ValueError on anything else."""
        given = dict(given)
        credits = (dict(source) for source in given.get("sources") or ())
        return cls(
            synthetic=bool(given.get("synthetic")),
            sources=tuple(Credit(*(str(c.get(part.name) or "") for part in fields(Credit))) for c in credits),
            **{key: str(given.get(key) or "") for key in ("name", "vectors", "language")},
        )

    def json(self, **more: object) -> str:
        return json.dumps(asdict(self) | more, indent=2, ensure_ascii=False) + "\n"
