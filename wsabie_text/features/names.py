"""The text that describes each label: the user's, and the label's own words."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any

from wsabie_text.features.labels import Label, checked_label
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
    return {str(checked_label(label)): text for label, text in label_texts.items()}


def own_words(label: Label) -> str:
    """The label as text, or nothing if it is an opaque id such as ``p5993``."""
    if not isinstance(label, str) or _OPAQUE.search(label):
        return ""
    return _CAMEL_HUMP.sub(" ", label)


def descriptions_of(labels: list[Label], given: Mapping[str, str]) -> dict[str, str]:
    """The part of `given` that is about these labels."""
    described = {key: given[key] for key in map(str, labels) if key in given}
    if given and not described:
        raise ValueError(
            f"the labels' texts describe none of the corpus's labels: they have "
            f"{next(iter(given))!r}, where the corpus has {labels[0]!r}; spell the labels alike"
        )
    if given:
        logger.info("%d of the %d labels have a text", len(described), len(labels))
    return described


def texts_of(labels: list[Label], described: Mapping[str, str]) -> list[str]:
    pairs = ((own_words(label), described.get(str(label), "")) for label in labels)
    return [". ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]
