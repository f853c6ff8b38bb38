"""The text that describes each label: the user's, and the label's own words."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from wsabie_text.features.labels import Label, checked_label

logger = logging.getLogger(__name__)

# A URI, a long number, a letter with a number, or nothing but numbers and signs.
_OPAQUE = re.compile(r"://|\d{3}|^[^\W\d]\d*$(?<=[\x00-\x7f])|^[\W\d_]*$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


def checked_label_texts(label_texts: Mapping[Any, Any]) -> dict[str, str]:
    """Keyed by the label as text, because a file cannot tell 7 from "7"."""
    for label, text in label_texts.items():
        if not isinstance(text, str):
            raise TypeError(f"label_texts: the text of {label!r} is {text!r:.60}, not a string")
    return {str(checked_label(label)): text for label, text in label_texts.items()}


def own_words(label: Label) -> str:
    """The label as text, or nothing if it is an opaque id such as ``p5993``."""
    if not isinstance(label, str) or _OPAQUE.search(label):
        return ""
    return _CAMEL_HUMP.sub(" ", label)


def texts_of(labels: list[Label], given: Mapping[str, str]) -> list[str]:
    described = sum(str(label) in given for label in labels)
    if given and not described:
        raise ValueError(
            f"label_texts describes none of the corpus's labels: it has {next(iter(given))!r}, "
            f"where the corpus has {labels[0]!r}"
        )
    if given:
        logger.info("label_texts describes %d of the %d labels", described, len(labels))
    pairs = ((own_words(label), given.get(str(label), "")) for label in labels)
    return [". ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]
