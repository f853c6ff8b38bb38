"""What a vocabulary says about one label."""

from contextlib import suppress
from dataclasses import dataclass

from wsabie_text._runtime.languages import checked_language


@dataclass(frozen=True, slots=True)
class Concept:
    id: str  # the label as text, because a file cannot tell 7 from "7"
    names: tuple[str, ...] = ()  # the preferred one, then synonyms, translations or descriptions
    retired: bool = False
    preferred: tuple[tuple[str, str], ...] = ()  # lower-case language tag and name, sorted
    notation: str = ""
    broader: tuple[str, ...] = ()  # ids in the same vocabulary, sorted
    related: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return next(filter(None, map(str.strip, self.names)), "")


Vocabulary = dict[str, Concept]  # by id


class Thesaurus(dict[str, Concept]):
    """A vocabulary read from SKOS, which lists every label there is."""


def is_code_of(code: str, language: str | None) -> bool:
    """Whether a code such as "en" stands for the language of this Snowball stemmer."""
    with suppress(ValueError):  # a language without a stemmer
        name = checked_language("no" if code in ("nb", "nn") else code)
        return name == ("english" if language == "porter" else language)
    return False
