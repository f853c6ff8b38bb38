"""The languages that have a stemmer."""

from typing import Any

# NLTK's Snowball stemmers by ISO 639-1 code. Listed here because importing NLTK takes seconds.
LANGUAGES = {
    "ar": "arabic", "da": "danish", "nl": "dutch", "en": "english", "fi": "finnish",
    "fr": "french", "de": "german", "hu": "hungarian", "it": "italian", "no": "norwegian",
    "pt": "portuguese", "ro": "romanian", "ru": "russian", "es": "spanish", "sv": "swedish",
}  # fmt: skip


def checked_language(language: Any) -> str:
    """The stemmer's name, given that or the language's two-letter code."""
    name = str(language).lower()
    name = LANGUAGES.get(name, name)
    if name not in (*LANGUAGES.values(), "porter"):
        raise ValueError(
            f"there is no stemmer for language {language!r}; leave it out, which works for "
            f"any language, or choose from {', '.join(LANGUAGES.values())}"
        )
    return name
