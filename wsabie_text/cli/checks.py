"""Checks that a file suits the command it was given to."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from wsabie_text.formats import Corpus, Document, read_corpus
from wsabie_text.streams import local_path

logger = logging.getLogger(__name__)


class _Labelled(Corpus):
    """Refuses any file that adds no label, however many the others have."""

    def _read(self, position: int) -> Iterator[Document]:
        documents, name, empty = super()._read(position), self._names[position], True
        for document in documents:
            empty = False
            yield document
            if document.tags:
                yield from documents
                return
        if empty:
            raise ValueError(f"{name} has no documents")
        raise ValueError(f"{name} has no labels: {_expected(self, self._formats[position])}")


def read_labelled(files: Iterable[str], options: dict[str, Any]) -> Corpus:
    files = list(files)
    checked = read_corpus(files, **options)
    return _Labelled(list(files), checked._format, checked._options)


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


def _expected(corpus: Corpus, format: str) -> str:
    options = corpus._options
    if format == "jsonl":
        field = repr(options.tags_column) if options.tags_column else "'tags' or 'labels'"
        return f"expected them in the field {field}; name another with --tags-column"
    if format == "xc":
        return "expected label ids at the start of a row, as in '3,7 0:1 12:0.5'"
    if corpus._format == "lines":
        return "--format lines reads only text; leave it out, or name another format"
    return (
        f"expected words that start with {options.label_prefix!r}; "
        "name another prefix with --label-prefix"
    )
