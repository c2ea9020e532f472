"""Markdown from templates, in which users' text stays text."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from sslnl.core.wording import count

_MARKUP = re.compile(r"[\\`*_\[\]|$~#!@]|(?<=\w):(?=//)|(?<=www)\.")


def as_text(value: object) -> str:
    """With nothing left that Markdown or HTML would act on.

    >>> print(as_text("<b>a|b_c</b>"))
    &lt;b&gt;a\\|b\\_c&lt;/b&gt;
    """
    text = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", text)


def as_paragraph(value: object) -> str:
    """Also where it starts a line, as a list's dash or number does."""
    return re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", as_text(value))


def render(template: str, **facts: object) -> str:
    return _template(template).render(**facts)


def sections(template: str, **facts: Any) -> dict[str, str]:
    """Each block of a template that has text, by name."""
    page = _template(template)
    texts = {name: "".join(block(page.new_context(facts))).strip() for name, block in page.blocks.items()}
    return {name: f"{text}\n" for name, text in texts.items() if text}


def _template(name: str) -> Template:
    pages = Environment(
        loader=PackageLoader("sslnl.model_card", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters.update(text=as_text, paragraph=as_paragraph, counted=count)
    return pages.get_template(name)
