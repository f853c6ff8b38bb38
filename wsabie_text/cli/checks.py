"""Checks that a file suits the command it was given to."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from wsabie_text.formats import Corpus, Document, read_corpus
from wsabie_text.streams import local_path

logger = logging.getLogger(__name__)


def read_labelled(files: Iterable[str], options: dict[str, Any]) -> Corpus:
    """A corpus that refuses any file that adds no label, however many the others have."""
    return read_corpus(files, **options)._for(needs_labels=True)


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
