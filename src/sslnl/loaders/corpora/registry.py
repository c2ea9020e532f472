"""The corpus layouts. A new one is a module beside this, and an entry in `LAYOUTS`."""

from sslnl.loaders.corpora import cgn, common_voice, ifadv, mls, pangloss, plain, stm, timit
from sslnl.loaders.corpora.layout import Layout
from sslnl.loaders.speech import Corpus

# A folder that has none of these is a plain one.
LAYOUTS = [corpus.LAYOUT for corpus in (ifadv, cgn, common_voice, mls, timit, stm, pangloss)]


def layout_of(source: Corpus) -> Layout:
    return next((layout for layout in LAYOUTS if layout.name == source.layout), plain.LAYOUT)
