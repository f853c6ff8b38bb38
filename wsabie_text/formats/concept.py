"""What a vocabulary says about one label."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Concept:
    id: str  # the label as text, because a file cannot tell 7 from "7"
    names: tuple[str, ...] = ()  # the preferred one, then synonyms, translations or descriptions
    retired: bool = False

    @property
    def name(self) -> str:
        return next(filter(None, map(str.strip, self.names)), "")


Vocabulary = dict[str, Concept]  # by id
