"""Checks that a file or a label suits the command it was given to."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from wsabie_text.formats import Corpus, Document, read_corpus
from wsabie_text.formats.corpus import with_options

if TYPE_CHECKING:
    from wsabie_text.labels.index import Labels

logger = logging.getLogger(__name__)


def read_labelled(files: Iterable[str], options: dict[str, Any]) -> Corpus:
    """A corpus that refuses any file that adds no label, however many the others have."""
    return with_options(read_corpus(files, **options), needs_labels=True)


def as_shown(labels: "Labels", label: str | int) -> str:
    """A label for people to read: an opaque one follows its name in the vocabulary."""
    name = labels.name_if_opaque(label)
    return f"{name} <{label}>" if name else str(label)


def warn_of_vectors(documents: Iterable[Document], model_input: str) -> Iterator[Document]:
    documents = iter(documents)
    for first in documents:
        warn_if_vector(first.words, model_input)
        yield first
        yield from documents


def warn_if_vector(words: Any, model_input: str) -> None:
    """A text model accepts vectors of its own ids, but a file of vectors seldom has those."""
    if model_input == "text" and not isinstance(words, str):
        logger.warning(
            "the model reads text, but the file holds feature ids; the tags mean nothing "
            "unless those ids come from the model's id2word"
        )
