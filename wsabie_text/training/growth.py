"""Making room in a trained model for new features and labels. Old ids stay."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.dense import DenseEncoder
from wsabie_text.features.encoder import Encoder, dump_encoder, of_words, restore_encoder
from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Labels
from wsabie_text.features.names import texts_of, warn_of_mixing
from wsabie_text.features.text import TextEncoder
from wsabie_text.features.vectors import VectorEncoder
from wsabie_text.training import reading
from wsabie_text.training.cache import Folder
from wsabie_text.training.descriptions import Descriptions
from wsabie_text.training.engine import LocalEngine
from wsabie_text.training.learned import Learned, Pending
from wsabie_text.training.settings import Settings
from wsabie_text.training.state import State

logger = logging.getLogger(__name__)


def copied(encoder: Encoder) -> Encoder:
    return restore_encoder(*dump_encoder(encoder))


def scan(
    learned: Learned,
    batches: Iterable[Batch],
    settings: Settings,
    id2word: Mapping[int, str] | None,
    label_texts: Mapping[str, str] | None,
    folder: Folder,
) -> tuple[Learned, LocalEngine]:
    """A model with room for these documents, and the documents. `learned` stays as it is."""
    encoder = copied(learned.encoder)
    if isinstance(encoder, VectorEncoder):
        encoder.extend_words(id2word)
    elif encoder.reads_text and (table := of_words(encoder).analyzer.table):
        table.reopen()
    parsed = reading.Parsed(batches, settings, None, folder, encoder)
    reading.check_tagged(parsed.documents, parsed.untagged)
    encoder.grow(lambda count: [count(parsed.spool)], settings.min_count, learned.counted)
    labels, texts = learned.labels.copy(), learned.label_texts
    labels.add([parsed.labels.names])
    warn_of_mixing(labels.names, len(learned.labels))
    if texts is not None:
        given = label_texts or {}
        texts = {key: given[key] for key in map(str, labels.names) if given.get(key)} | texts
        new, words = labels.names[len(learned.labels) :], of_words(encoder)
        if new and isinstance(words, TextEncoder):
            words.include(texts_of(new, texts))
    engine = LocalEngine(parsed.encoded(encoder, labels, settings.threads), folder=folder)
    reading.check_counts(engine.counts)
    total = parsed.documents + parsed.untagged
    gains = encoder.size - learned.encoder.size, len(labels) - len(learned.labels)
    logger.info("read %d documents: %d new features, %d new labels", total, *gains)
    pending = Pending(learned.encoder.size, len(learned.labels), learned.counted, parsed.documents)
    grown = replace(learned, label_texts=texts, corpus_count=learned.corpus_count + total)
    grown = widened(grown, encoder, labels, pending=pending)
    if isinstance(encoder, DenseEncoder) and isinstance(learned.encoder, DenseEncoder):
        weights = grown.state.dense_vectors
        if weights is not None and encoder.scales is not learned.encoder.scales:
            weights[:] = 0  # it was made for other scales
    return grown, engine


def widened(
    learned: Learned, encoder: Encoder, labels: Labels, *, pending: Pending | None = None
) -> Learned:
    """A copy of the model for a larger encoder and more labels, which have no weights yet."""
    assert learned.descriptions is not None
    old, n_labels = learned.state, len(labels)
    state = State.blank(learned.recipe, encoder.size, n_labels)
    state.gain, state.epochs_done = old.gain, old.epochs_done
    for name, array in replace(old, sparse=None).weights().items():
        getattr(state, name)[tuple(map(slice, array.shape))] = array
    state.biases[len(old.biases) :] = usual_bias(learned, np.ones(1))
    if old.sparse is not None:
        indptr = np.pad(old.sparse.indptr, (0, encoder.size - len(old.sparse)), "edge")
        state.sparse = Rows(indptr, old.sparse.ids, old.sparse.values.copy(), n_labels)
    more = n_labels - len(learned.labels)
    vectors = np.pad(learned.descriptions.vectors, ((0, more), (0, 0)))
    return replace(
        learned,
        encoder=encoder,
        labels=labels,
        label_counts=np.pad(learned.label_counts, (0, more)),
        state=state,
        descriptions=Descriptions(vectors, learned.descriptions.centre),
        pending=pending or learned.pending,
    )


def usual_bias(learned: Learned, counts: np.ndarray) -> np.ndarray:
    """The bias that the model's labels have with so many documents."""
    known = learned.label_counts > 0
    known[list(learned.labels.retired)] = False
    if not known.any():
        return np.zeros(len(counts), np.float32)
    sizes, biases = np.log(learned.label_counts[known]), learned.state.biases[known]
    # The added 1 keeps the line level where a few labels of about one size say nothing of it.
    slope = (sizes - sizes.mean()) @ biases / (1 + len(sizes) * sizes.var())
    usual = biases.mean() + slope * (np.log(counts) - sizes.mean())
    return np.clip(usual, biases.min(), biases.max()).astype(np.float32)
