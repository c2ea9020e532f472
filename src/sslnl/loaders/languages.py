"""The languages of MLS, as folders and WebMAUS name them."""

# Code -> English name, WebMAUS's code.
LANGUAGES = {
    "nl": ("dutch", "nld-NL"),
    "en": ("english", "eng-US"),
    "fr": ("french", "fra-FR"),
    "de": ("german", "deu-DE"),
    "it": ("italian", "ita-IT"),
    "pl": ("polish", "pol-PL"),
    "pt": ("portuguese", "por-PT"),
    "es": ("spanish", "spa-ES"),
}


def language_code(name: str) -> str:
    """The two-letter code of one of these languages, however it is named. Any other name stays.

    >>> language_code("nld-BE"), language_code("Dutch"), language_code("fy")
    ('nl', 'nl', 'fy')
    """
    start = name.lower().replace("_", "-").partition("-")[0]
    return next((code for code, (english, maus) in LANGUAGES.items() if start in (code, english, maus[:3])), name)
