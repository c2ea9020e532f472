"""What a set says of itself in `sslnl.json`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from sslnl.loaders.eval_set import Note
from sslnl.loaders.folders import ABOUT, find
from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.speech import Credit
from sslnl.util.errors import SslnlError


@dataclass(frozen=True)
class About:
    name: str = ""
    synthetic: bool = False
    vectors: str = ""  # the Hub id or path of the word vectors
    language: str = ""
    sources: tuple[Credit, ...] = ()
    languages: Mapping[str, str] = field(default_factory=dict)  # by subset, where they differ
    cross_validated: tuple[str, ...] = ()  # the subsets whose phones are probed in folds
    left_out: tuple[Note, ...] = ()  # by `build`

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a JSON object, whose other keys are passed over. Raises TypeError or ValueError on anything else."""
        given = dict(given)
        credits = (dict(source) for source in given.get("sources") or ())
        return cls(
            synthetic=bool(given.get("synthetic")),
            sources=tuple(Credit(*(str(c.get(part.name) or "") for part in fields(Credit))) for c in credits),
            languages={str(subset): str(code) for subset, code in dict(given.get("languages") or {}).items()},
            cross_validated=tuple(map(str, given.get("cross_validated") or ())),
            left_out=tuple(
                Note(str(note.get("table")), str(note.get("subset")), str(note.get("text")))
                for note in map(dict, given.get("left_out") or ())
            ),
            **{key: str(given.get(key) or "") for key in ("name", "vectors", "language")},
        )

    def language_of(self, subset: str) -> str:
        return self.languages.get(subset, self.language)

    def in_languages(self, by_subset: Mapping[str, str]) -> Self:
        """With these as its one `language`, or as `languages` where they differ."""
        if len(set(by_subset.values())) == 1:
            return replace(self, language=next(iter(by_subset.values())))
        return replace(self, languages={subset: language for subset, language in by_subset.items() if language})

    def json(self, **more: object) -> str:
        return json.dumps(asdict(self) | more, indent=2, ensure_ascii=False) + "\n"


def read_about(folder: Path) -> About:
    path = find(folder, ABOUT)
    try:
        return About.of(json.loads(read_text(path))) if path else About()
    except (ValueError, TypeError) as error:
        raise SslnlError(
            f"{ABOUT} is not a JSON object of the documented keys ({error}). Mend or remove it."
        ) from error
