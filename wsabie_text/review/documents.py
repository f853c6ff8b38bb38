"""The documents under review, and what decisions make of their tags."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wsabie_text.formats import Document
from wsabie_text.labels.keys import Aliases, Label
from wsabie_text.review.store import Decision, key_of


class Suspect(NamedTuple):
    """What an audit says of a label and a text."""

    problem: str  # "wrong" or "missing"
    evidence: str


@dataclass(slots=True)
class Item:
    """A text to decide on. All rows that have it are one item."""

    text: str
    id: Any
    tags: list[Label]
    suspects: dict[Label, Suspect] = field(default_factory=dict)


def items_of(documents: Iterable[Document]) -> dict[str, Item]:
    """By key, and in the keys' order: a random one that does not depend on the file's."""
    items: dict[str, Item] = {}
    for document in documents:
        if document.words.strip():
            item = items.setdefault(key_of(document.words), Item(document.words, document.id, []))
            item.tags += document.tags
    return dict(sorted(items.items()))


def present(tags: Iterable[Label], aliases: Aliases) -> list[Label]:
    """As the model now calls them. A retired one stays as it is."""
    return list(dict.fromkeys(tag if (now := aliases.get(tag)) is None else now for tag in tags))


def decided(document: Decision, decision: Decision | None, aliases: Aliases) -> Decision:
    """The document's tags and rejections after a decision on its text."""
    decision = decision or Decision(document.text)
    old_tags, old_wrong = present(document.tags, aliases), present(document.rejected, aliases)
    tags, wrong = present(decision.tags, aliases), present(decision.rejected, aliases)
    tags = [*dict.fromkeys([*(tag for tag in old_tags if tag not in wrong), *tags])]
    wrong = [label for label in dict.fromkeys([*old_wrong, *wrong]) if label not in tags]
    return document._replace(tags=tags, rejected=wrong)


def corrected(
    documents: Iterable[Document],
    rejections: Mapping[str, Sequence[Label]],
    decisions: Iterable[Decision],
    aliases: Aliases,
) -> Iterator[Decision]:
    by_text = {decision.text: decision for decision in decisions}
    for document in documents:
        text, tags = document
        own = Decision(text, tags, rejections.get(text, ()), document.id)
        yield decided(own, by_text.get(text), aliases)
