"""The results of `wsabie tag` as they are found: line by line, in batches or on a cluster."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from wsabie_text._runtime.spelling import spelt
from wsabie_text.cli import output
from wsabie_text.cli.checks import warn_if_vector, warn_of_vectors
from wsabie_text.formats import Corpus, Document

if TYPE_CHECKING:
    from wsabie_text.base import TaggingModel

logger = logging.getLogger(__name__)

Label = str | int
Limits = dict[str, Any]  # arguments of `predict`


class Tagged(NamedTuple):
    id: Any
    words: Any  # None from a cluster
    tags: list[tuple[Label, float]]
    file: str | None = None  # only if there are several


def one_by_one(
    model: TaggingModel, documents: Iterable[Document], limits: Limits
) -> Iterator[Tagged]:
    for document in warn_of_vectors(documents, model.info()["input"]):
        yield Tagged(document.id, document.words, model.predict(document, **limits))
        output.flush()


def in_batches(
    model: TaggingModel, corpora: Sequence[Corpus], files: Sequence[str | None], limits: Limits
) -> Iterator[Tagged]:
    from wsabie_text.features import inputs

    waiting: deque[tuple[tuple[int, Any], Any, str | None]] = deque()

    def remembered() -> Iterator[inputs.Batch]:
        for file, corpus in zip(files, corpora, strict=True):
            for number, batch in enumerate(inputs.plain_batches(corpus)):
                if number == 0:
                    warn_if_vector(batch.items[0], model.info()["input"])
                own = [file] * len(batch.items)
                waiting.extend(zip(batch.places, batch.items, own, strict=True))
                yield batch
                output.flush()  # the results so far, before a wait for more input

    documents = inputs.Batched(remembered(), all(map(inputs.is_worth_reading_ahead, corpora)))
    for tags in model.predict_many(documents, **limits):
        (_, name), words, file = waiting.popleft()
        yield Tagged(name, words, tags, file)


def on_cluster(
    client: Any, model: TaggingModel, corpus: Corpus, files: Sequence[str | None], limits: Limits
) -> Iterator[Tagged]:
    from wsabie_text.base import trained_model
    from wsabie_text.distributed.tagging import tag_files

    trained = trained_model(model)
    found = tag_files(client, trained, corpus, trained.pipeline().selection(**limits))
    return (Tagged(name, None, tags, files[file]) for file, name, tags in found)


def of_untagged(results: Iterable[Tagged], corpora: Sequence[Corpus]) -> Iterator[Tagged | None]:
    """The results, with None for each document that has tags already."""
    from wsabie_text.formats.keeping import have_tags

    any_has = False
    for result, has in zip(results, chain.from_iterable(map(have_tags, corpora)), strict=True):
        any_has |= has
        yield None if has else result
    if not any_has:
        logger.warning(
            "no document has tags, so all got suggestions; if some do, name their column with %s",
            spelt("tags_column"),
        )
