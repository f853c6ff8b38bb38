"""Checks that a file or a label suits the command it was given to."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from wsabie_text.formats import Corpus, Document, read_corpus
from wsabie_text.streams import source_name

if TYPE_CHECKING:
    from wsabie_text import Wsabie
    from wsabie_text.base import TaggingModel

logger = logging.getLogger(__name__)


def read_labelled(files: Iterable[str], options: dict[str, Any]) -> Corpus:
    """A corpus that refuses any file that adds no label, however many the others have."""
    return read_corpus(files, **options)._for(needs_labels=True)


def load_to_change(path: str, changed: str) -> "Wsabie":
    """A model for a command that a neural one does not support."""
    from wsabie_text import Wsabie, storage
    from wsabie_text.loading import blaming

    meta, arrays = storage.read_model(path)
    if "neural" in meta:
        raise ValueError(
            f"{source_name(path)}: a model with a neural encoder cannot be {changed}; "
            "train a new one, with or without --encoder"
        )
    model = Wsabie._from_contents(path, meta, arrays)
    with blaming(path):
        _ = model._trained if changed == "compressed" else model._editable()
    return model


def label_called(model: "TaggingModel", argument: str) -> str | int:
    """The label that an argument means. As in a corpus, a vocabulary's name stands for its URI."""
    labels = model._labels
    if (label := labels.spelt(argument)) in labels.ids or label in labels.former:
        return label
    meant = model._trained.aliases.get(argument)
    return label if meant is None else meant


def as_shown(model: "TaggingModel", label: str | int) -> str:
    """A label for people to read: an opaque one follows its name in the vocabulary."""
    from wsabie_text.features.names import name_if_opaque

    name = name_if_opaque(label, model._trained.label_texts)
    return f"{name} <{label}>" if name else str(label)


def warn_of_vectors(documents: Iterable[Document], model_input: str) -> Iterator[Document]:
    """A text model accepts vectors of its own ids, but a file of vectors seldom has those."""
    documents = iter(documents)
    for first in documents:
        if model_input == "text" and not isinstance(first.words, str):
            logger.warning(
                "the model reads text, but the file holds feature ids; the tags mean nothing "
                "unless those ids come from the model's id2word"
            )
        yield first
        yield from documents
