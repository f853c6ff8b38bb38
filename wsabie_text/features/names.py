"""The text that describes each label: the user's, and the label's own words."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any

from wsabie_text.features.labels import INTEGER, Aliases, Label, Labels, checked_label
from wsabie_text.formats.tags import clean_label
from wsabie_text.formats.vocabulary import read_vocabulary

logger = logging.getLogger(__name__)

# A URI, a long number, a letter with a number, or nothing but numbers and signs.
_OPAQUE = re.compile(r"://|\d{3}|^[^\W\d]\d*$(?<=[\x00-\x7f])|^[\W\d_]*$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


def read_label_texts(label_texts: Any, language: str | None) -> dict[str, str] | None:
    """The ``label_texts`` option, keyed by the label as text: a file cannot tell 7 from "7"."""
    if label_texts is False:
        return None
    if label_texts is None:
        return {}
    if isinstance(label_texts, (str, os.PathLike)):
        return read_vocabulary(label_texts, language)
    if not hasattr(label_texts, "items"):
        raise TypeError("label_texts must be a mapping from labels to text, a path, or False")
    for label, text in label_texts.items():
        if not isinstance(text, str):
            raise TypeError(f"label_texts: the text of {label!r} is {text!r:.60}, not a string")
    # In a vocabulary file, no text marks a retired label. Here it means only that there is none.
    return {str(checked_label(label)): text for label, text in label_texts.items() if text}


def aliases_of(texts: Mapping[str, str] | None, labels: Labels | None = None) -> Aliases:
    """What else tags may call these labels, and None for those that a vocabulary has retired.

    As in Annif, a name stands for its URI. And a file may spell a model's label otherwise.
    """
    meanings: dict[Label, set[Label]] = {}
    aliases: dict[Label, Label | None] = {}
    for key, text in (texts or {}).items():
        if not text:
            aliases[key] = None
        elif "://" in key:
            for name in text.split("\n"):
                meanings.setdefault(name, set()).add(key)
    for label in [*labels.names, *labels.former] if labels else ():
        for spelling in _in_a_file(label) - {label}:
            meanings.setdefault(spelling, set()).add(label)
    aliases |= {name: meant.pop() for name, meant in meanings.items() if len(meant) == 1}
    if labels is None:
        return {name: label for name, label in aliases.items() if not (texts or {}).get(str(name))}
    now: Any = labels.former
    aliases = {name: now.get(label, label) for name, label in aliases.items() if name not in labels}
    return aliases | labels.former


def _in_a_file(label: Label) -> set[Label]:
    """The forms in which a reader may give this label.

    A table has 7 as "7", and JSON as 7. pandas writes "7.0" if the column ever had a gap.
    """
    if INTEGER.fullmatch(digits := str(label).removesuffix(".0")):
        return {int(digits), digits, f"{digits}.0"}
    text = str(label)
    return {text[1:-1] if text[0] == "<" and text[-1] == ">" else clean_label(text)}


def own_words(label: Label) -> str:
    """The label as text, or nothing if it is an opaque id such as ``p5993``."""
    if not isinstance(label, str) or _OPAQUE.search(label):
        return ""
    return _CAMEL_HUMP.sub(" ", label)


def name_of(label: Label, texts: Mapping[str, str] | None) -> str:
    """A vocabulary's first text is the name; further ones are translations or descriptions."""
    return (texts or {}).get(str(label), "").strip().partition("\n")[0]


def name_if_opaque(label: Label, texts: Mapping[str, str] | None) -> str:
    """The name, where the label itself would tell a reader nothing."""
    return "" if own_words(label) else name_of(label, texts)


def warn_of_mixing(labels: list[Label], first_new: int) -> None:
    """A name beside URIs is usually one of them, which would then be learned as two labels."""
    are_uris = ["://" in str(label) for label in labels]
    usual = are_uris[: first_new or None]
    uris = 2 * sum(usual) > len(usual)
    others = (labels[i] for i in range(first_new, len(labels)) if are_uris[i] != uris)
    if odd := [label for label in others if any(map(str.isalnum, str(label)))]:
        logger.warning(
            "most labels are %s, and %d are not, such as %r; a name stands for a URI only if "
            "this training's vocabulary gives it to exactly one",
            "URIs" if uris else "names",
            len(odd),
            odd[0],
        )


def descriptions_of(labels: list[Label], given: Mapping[str, str]) -> dict[str, str]:
    """The part of `given` that is about these labels."""
    described = {key: given[key] for key in map(str, labels) if key in given}
    if given and not described:
        raise ValueError(
            f"the labels' texts describe none of the corpus's labels: they have "
            f"{next(iter(given))!r}, where the corpus has {labels[0]!r}; spell the labels alike"
        )
    if any("://" in key for key in described):
        warn_of_mixing(labels, 0)
    if given:
        logger.info("%d of the %d labels have a text", len(described), len(labels))
    return described


def texts_of(labels: list[Label], described: Mapping[str, str]) -> list[str]:
    pairs = ((own_words(label), described.get(str(label), "")) for label in labels)
    return [". ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]
