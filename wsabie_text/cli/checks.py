"""Checks that a corpus file suits the command it was given to, made as it streams by."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from wsabie_text.formats import Corpus, Document, read_corpus

logger = logging.getLogger(__name__)


def read_labelled(files: Iterable[str], options: dict[str, Any]) -> Iterator[Document]:
    """Read the files once, refusing any that adds no label, however many the others have."""
    # A list, so that a missing last file is reported before the first is read.
    return _checked([read_corpus(file, **options) for file in files])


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


def _checked(corpora: list[Corpus]) -> Iterator[Document]:
    for corpus in corpora:
        empty, labelled = True, False
        for document in corpus:
            empty, labelled = False, labelled or bool(document.tags)
            yield document
        if empty:
            raise ValueError(f"{corpus._names[0]} has no documents")
        if not labelled:
            raise ValueError(f"{corpus._names[0]} has no labels: {_expected(corpus)}")


def _expected(corpus: Corpus) -> str:
    options = corpus._options
    if corpus._formats == ["jsonl"]:
        field = repr(options.tags_column) if options.tags_column else "'tags' or 'labels'"
        return f"expected them in the field {field}; name another with --tags-column"
    if corpus._formats == ["xc"]:
        return "expected label ids at the start of a row, as in '3,7 0:1 12:0.5'"
    if corpus._format == "lines":
        return "--format lines reads only text; leave it out, or name another format"
    return (
        f"expected words that start with {options.label_prefix!r}; "
        "name another prefix with --label-prefix"
    )
