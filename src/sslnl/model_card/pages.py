"""Markdown from templates, in which users' text stays text."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

_MARKUP = re.compile(r"[\\`*_\[\]|$~#!@]|(?<=\w):(?=//)|(?<=www)\.")


def as_text(value: object) -> str:
    """With nothing left that Markdown or HTML would act on.

    >>> print(as_text("<b>a|b_c</b>"))
    &lt;b&gt;a\\|b\\_c&lt;/b&gt;
    """
    text = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", text)


def render(template: str, **facts: object) -> str:
    pages = Environment(
        loader=PackageLoader("sslnl.model_card", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters["text"] = as_text
    return pages.get_template(template).render(**facts)
