"""Markdown from templates, in which users' text stays text."""

import re
from typing import Any

from jinja2 import Template

from sslnl.util.templates import template
from sslnl.util.wording import count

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


def render(name: str, **facts: object) -> str:
    return _template(name).render(**facts)


def sections(name: str, **facts: Any) -> dict[str, str]:
    """Each block of a template that has text, by name."""
    page = _template(name)
    texts = {part: "".join(block(page.new_context(facts))).strip() for part, block in page.blocks.items()}
    return {name: f"{text}\n" for name, text in texts.items() if text}


def _template(name: str) -> Template:
    return template("sslnl.model_card", name, text=as_text, paragraph=as_paragraph, counted=count)
