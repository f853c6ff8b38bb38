"""Recognising the documents that a model was trained on, by their hashes."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.encoder import Encoded

MOST_HASHES = 1 << 16
_NO_HASH = np.iinfo(np.int32).max  # of a document with nothing to know it by
# Numbers are rounded before they are hashed, since their last bits depend on the batch.
_STEPS = 4096
_FREQUENCIES = np.sqrt([2, 3, 5, 7, 11, 13])


@dataclass(frozen=True)
class Seen:
    """Of more than `MOST_HASHES` documents, the smallest hashes are kept: a random sample.

    Each `idf` below is that of the encoder which gave the documents. It is divided out of vectors,
    so that a hash outlasts an update.
    """

    features: int  # only the ids below this are hashed, because updates add others
    whole: bool = True  # False if the model had been trained before it kept hashes
    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))  # sorted

    def among(self, documents: Encoded, idf: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The documents that were trained on, and those of which that can be told."""
        own, kept = self.hashes_of(documents, idf), np.append(self.hashes, _NO_HASH)
        can_tell = own <= (self.hashes[-1] if len(self.hashes) >= MOST_HASHES else _NO_HASH - 1)
        return can_tell & (kept[np.searchsorted(kept, own)] == own), can_tell

    def added(self, parts: Iterable[np.ndarray]) -> "Seen":
        hashes = self.hashes
        for part in parts:
            part = part[part < (hashes[-1] if len(hashes) >= MOST_HASHES else _NO_HASH)]
            hashes = np.sort(np.concatenate([hashes, part]))
            hashes = hashes[np.append(hashes[:-1] != hashes[1:], True)[: len(hashes)]][:MOST_HASHES]
        return replace(self, hashes=hashes)

    def hashes_of(self, documents: Encoded, idf: np.ndarray | None) -> np.ndarray:
        rows, tokens = documents.rows, documents.tokens
        data, offsets = _entries(rows, idf, self.features) if tokens is None else tokens.whole
        view = data.data
        sums = [zlib.crc32(view[start:end]) for start, end in pairwise(offsets.tolist())]
        if rows.dense is not None:
            sums = [zlib.crc32(row, crc) for row, crc in zip(_sketch(rows), sums, strict=True)]
        hashes = np.array(sums, np.uint32).view(np.int32)
        if rows.dense is None:
            hashes[np.diff(offsets) == 0] = _NO_HASH
        return hashes


def _entries(rows: Rows, idf: np.ndarray | None, features: int) -> tuple[np.ndarray, np.ndarray]:
    """A number for each entry, of its id and its share of the row's largest; and row offsets."""
    rows = rows.where(rows.ids < features)
    values = rows.values / (1 if idf is None else idf[rows.ids])
    sizes = np.diff(rows.indptr)
    largest = np.maximum.reduceat(np.abs(values), rows.indptr[:-1][sizes > 0])
    shares = values / np.repeat(np.maximum(largest, 1e-30), sizes[sizes > 0])
    levels = np.rint(shares * (_STEPS // 16)).astype(np.int64)
    return ((rows.ids.astype(np.int64) << 32) + levels).astype("<i8"), rows.indptr


def _sketch(rows: Rows) -> np.ndarray:
    """A few sums over all dense features. Rounding each feature would too often go both ways."""
    waves = np.cos(np.outer(np.arange(1, rows.dense.shape[1] + 1), _FREQUENCIES))
    return np.rint(_STEPS * (rows.dense @ waves)).astype("<i8")
