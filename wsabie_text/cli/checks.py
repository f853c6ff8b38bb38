"""Checks that a file suits the command it was given to."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from wsabie_text.formats import Corpus, Document, read_corpus
from wsabie_text.streams import local_path, source_name

if TYPE_CHECKING:
    from wsabie_text import Wsabie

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


def same_file(source: str, target: str) -> bool:
    with suppress(OSError):  # a URL, or a file that does not exist yet
        read = os.fstat(0) if source == "-" else os.stat(local_path(source) or source)
        return os.path.samestat(read, os.stat(local_path(target) or target))
    return source == target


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
