"""Reading a corpus, once, into the encoded form that every epoch uses."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.analyzer import Analyzer
from wsabie_text.features.encoder import Encoder
from wsabie_text.features.inputs import Batch, is_blank, is_text
from wsabie_text.features.labels import Labels
from wsabie_text.features.names import descriptions_of, texts_of
from wsabie_text.features.text import CHOOSE, TextEncoder
from wsabie_text.features.vectors import VectorEncoder
from wsabie_text.progress import report_progress
from wsabie_text.training.cache import RowWriter, Spool
from wsabie_text.training.recipe import Shape
from wsabie_text.training.settings import Settings

logger = logging.getLogger(__name__)

# An epoch reads runs of neighbouring documents, which a disk serves quickly, from many places
# at once, which mixes a file that is sorted by label.
_RUN = 64
_RUNS_IN_WINDOW = 4096


def count_ids(rows: Rows) -> np.ndarray:
    """The number of rows that have each id. In pieces, because bincount copies its input."""
    counts = np.zeros(rows.width, np.int64)
    for start in range(0, len(rows.ids), 1 << 22):
        counts += np.bincount(rows.ids[start : start + (1 << 22)], minlength=rows.width)
    return counts


@dataclass
class EncodedCorpus:
    """The documents that have tags. `total` also counts those that had none."""

    features: Rows
    tags: Rows
    total: int

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def label_counts(self) -> np.ndarray:
        return count_ids(self.tags)

    def shape(self, *, is_text: bool) -> Shape:
        return Shape(self.tags.width, len(self.features.ids), is_text)

    def shuffled(self, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Every document's number once, in windows that fit in memory."""
        starts = random.permutation(np.arange(0, len(self), _RUN))
        for window in np.array_split(starts, -(-len(starts) // _RUNS_IN_WINDOW)):
            documents = (window[:, None] + np.arange(_RUN)).ravel()
            yield random.permutation(documents[documents < len(self)])

    def blocks(self, size: int = 4096) -> Iterator[tuple[Rows, Rows]]:
        """The features and tags of all documents, in order."""
        for start in range(0, len(self), size):
            end = min(start + size, len(self))
            yield self.features.part(start, end), self.tags.part(start, end)


class _Tagged:
    """The documents of a corpus that have tags, and a count of all."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = batches
        self.total = self.kept = 0

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._batches:
            self.total += len(batch.items)
            report_progress("reading", self.total, None)
            if any(batch.tags):
                batch = batch.select([i for i, tags in enumerate(batch.tags) if tags])
                self.kept += len(batch.items)
                yield batch
        if not self.total:
            raise ValueError("the corpus is empty, or is an iterator that was used up earlier")
        if not self.kept:
            raise ValueError(f"none of the {self.total} documents has a tag")
        if self.kept < self.total:
            logger.warning("skipped %d documents without tags", self.total - self.kept)


def _encoder_for(
    batches: Iterator[Batch], settings: Settings, id2word: Mapping[int, str] | None
) -> tuple[Encoder, Iterator[Batch]]:
    """An unfitted encoder that suits the first document that is not empty."""
    seen = []
    for batch in batches:
        seen.append(batch)
        for item in batch.items:
            if is_blank(item):
                continue
            if is_text(item) and id2word is None:
                analyzer = Analyzer(settings.language, whole_tokens=not isinstance(item, str))
                rich = settings.algorithm == "pooled"
                encoder = TextEncoder(analyzer, pairs=rich, ngram=CHOOSE if rich else 0)
                return encoder, chain(seen, batches)
            return VectorEncoder(id2word, settings.language), chain(seen, batches)
    raise ValueError("every document that has tags is empty")


def scan(
    batches: Iterable[Batch],
    settings: Settings,
    id2word: Mapping[int, str] | None,
    label_texts: Mapping[str, str] | None,
) -> tuple[Encoder, Labels, dict[str, str] | None, EncodedCorpus]:
    """Learn the features and labels of a corpus and the labels' texts, and encode it.

    Weights need counts from the whole corpus, so parsed documents wait in a spool meanwhile.
    """
    source, spool, labels = _Tagged(batches), Spool(), Labels()
    encoder, tagged = _encoder_for(iter(source), settings, id2word)
    features, tags = RowWriter(has_values=True), RowWriter(has_values=False)
    for batch in tagged:
        spool.append(encoder.parse(batch))
        labels.add(batch.tags)
        tags.append(*labels.encode(batch.tags))
    encoder.fit(spool, min_count=settings.min_count, weighting=settings.weighting)
    if not encoder.size:
        raise ValueError(
            f"no word or feature occurs in {settings.min_count} or more documents (min_count)"
        )
    described = None
    if label_texts and settings.algorithm != "pooled":
        logger.warning("the labels' texts are ignored: only the pooled algorithm uses them")
    elif label_texts and not encoder.reads_text:
        logger.warning("the labels' texts are ignored: the documents are not words")
    elif label_texts is not None and encoder.reads_text and settings.algorithm == "pooled":
        described = descriptions_of(labels.names, label_texts)
        if isinstance(encoder, TextEncoder):
            encoder.include(texts_of(labels.names, described))
    done = 0
    for parsed in spool:
        rows = encoder.transform(parsed)
        features.append(rows.indptr, rows.ids, rows.values)
        done += len(rows)
        report_progress("encoding", done, source.kept)
    corpus = EncodedCorpus(features.finish(encoder.size), tags.finish(len(labels)), source.total)
    logger.info("read %d documents: %d features, %d labels", done, encoder.size, len(labels))
    return encoder, labels, described, _checked(corpus)


def encode(batches: Iterable[Batch], encoder: Encoder, labels: Labels) -> EncodedCorpus:
    """Encode a corpus with features and labels that are already fixed."""
    source, unknown = _Tagged(batches), 0
    features, tags = RowWriter(has_values=True), RowWriter(has_values=False)
    for batch in source:
        rows = encoder.encode(batch)
        features.append(rows.indptr, rows.ids, rows.values)
        indptr, ids = labels.encode(batch.tags)
        tags.append(indptr, ids)
        unknown += sum(map(len, batch.tags)) - len(ids)
    corpus = EncodedCorpus(features.finish(encoder.size), tags.finish(len(labels)), source.total)
    if not len(corpus.tags.ids):
        raise ValueError("none of the corpus's labels is one that build_vocab saw")
    if unknown:
        logger.warning("skipped %d tags whose labels build_vocab did not see", unknown)
    return _checked(corpus)


def _checked(corpus: EncodedCorpus) -> EncodedCorpus:
    indptr = corpus.features.indptr
    empty = int(np.count_nonzero(indptr[1:] == indptr[:-1]))
    if empty == len(corpus):
        raise ValueError("no document has a word or feature that the model knows")
    if empty:
        logger.warning("skipped %d documents without a known word or feature", empty)
    return corpus
