"""Checks of a loaded model's contents. `schema` has seen to their types and shapes.

Offsets and the ids of the sparse term are checked by the kernels' own `Index` and `Rows`.
"""

import codecs
from dataclasses import replace
from itertools import pairwise

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.dense import DenseEncoder
from wsabie_text.features.encoder import Encoder, of_words
from wsabie_text.features.inputs import Batch
from wsabie_text.features.text import TextEncoder
from wsabie_text.features.vectors import VectorEncoder
from wsabie_text.tagging.ranking import RETIRED
from wsabie_text.training.learned import Learned
from wsabie_text.training.weights import check_ranges

_FEATURES_IN_BLOCK = 1 << 14
_TRIALS = 100


def check_contents(learned: Learned) -> None:
    """What every load checks: all that takes one quick pass."""
    check_ranges(replace(learned, packed=None).dump()[1])
    encoder: Encoder | None = learned.encoder
    if isinstance(encoder, DenseEncoder):
        if not (np.abs(encoder.origin) <= 1e30).all():
            raise ValueError("the dense features' origin is not finite")
        encoder = encoder.text
    if isinstance(encoder, TextEncoder):
        _check_text(encoder)
    elif encoder is not None:
        _check_ids(encoder)
    _check_labels(learned)
    if learned.label_texts is not None and not learned.encoder.reads_text:
        raise ValueError("the labels have texts, but the model cannot read text")


def _check_labels(learned: Learned) -> None:
    labels, pending = learned.labels, learned.pending
    retired = set(np.flatnonzero(learned.state.biases <= RETIRED).tolist())
    if retired != labels.retired or len(retired) == len(labels):
        raise ValueError("the retired labels are not those with the bias of one, or are all")
    if any(now is not None and now not in labels for now in labels.former.values()):
        raise ValueError("a former label has a successor that the model lacks")
    if not (learned.label_counts.any() or retired):
        raise ValueError("label_counts says that no label has a document")
    if pending and not (
        learned.finished
        and pending.features <= learned.encoder.size
        and pending.labels <= len(labels)
    ):
        raise ValueError("the pending update does not fit the model")


def _check_text(encoder: TextEncoder) -> None:
    text, offsets = encoder.text, encoder.offsets
    if offsets[0] or offsets[-1] != len(text) or (text[offsets[:-1]] & 0xC0 == 0x80).any():
        raise ValueError("the vocabulary's offsets do not fit its text")
    try:
        codecs.decode(text.data, "utf-8")
    except UnicodeDecodeError:
        raise ValueError("the vocabulary is not UTF-8") from None


def _check_ids(encoder: VectorEncoder) -> None:
    ids = np.sort(encoder.ids)
    if ids[0] < 0 or (ids[1:] == ids[:-1]).any():
        raise ValueError("a feature's id is negative, or is listed twice")
    if encoder.id2word is not None and not encoder.id2word.keys() >= set(ids.tolist()):
        raise ValueError("a feature is missing from id2word")


def verify(learned: Learned) -> None:
    """What is too slow for every load. Such faults give wrong scores, but do no other harm."""
    encoder, sparse = learned.encoder, learned.state.sparse
    if encoder.reads_text and isinstance(words := of_words(encoder), TextEncoder):
        _check_no_repeated_features(words)
    if sparse is not None:
        _check_no_repeated_entries(sparse)
    rows = range(min(encoder.size, _TRIALS))
    documents: list[object]
    if isinstance(encoder, TextEncoder):
        documents = [
            encoder.text[slice(*encoder.offsets[i : i + 2])].tobytes().decode() for i in rows
        ]
    elif isinstance(encoder, DenseEncoder):
        documents = [("", encoder.origin) if encoder.reads_text else encoder.origin]
    else:
        documents = [[(int(encoder.ids[i]), 1)] for i in rows]
    for _, probabilities in learned.tagger.suggest(Batch.of(documents), 5, None):
        if not all(0 <= probability <= 1 for probability in probabilities):
            raise ValueError(f"a trial document gets the probabilities {probabilities}")


def _check_no_repeated_features(encoder: TextEncoder) -> None:
    text, spans = encoder.text.tobytes(), pairwise(encoder.offsets.tolist())
    seen: list[set[bytes]] = [set() for _ in range(encoder.kinds.max() + 1)]
    for kind, (start, end) in zip(encoder.kinds.tolist(), spans, strict=True):
        if (feature := text[start:end]) in seen[kind]:
            raise ValueError(f"the vocabulary lists {feature.decode()!r:.60} twice")
        seen[kind].add(feature)


def _check_no_repeated_entries(sparse: Rows) -> None:
    for start in range(0, len(sparse), _FEATURES_IN_BLOCK):
        block = sparse.part(start, min(start + _FEATURES_IN_BLOCK, len(sparse)))
        rows = np.repeat(np.arange(len(block), dtype=np.int64), np.diff(block.indptr))
        pairs = np.sort(rows << 32 | block.ids)
        if (pairs[1:] == pairs[:-1]).any():
            raise ValueError("the sparse term lists a label twice for one feature")
