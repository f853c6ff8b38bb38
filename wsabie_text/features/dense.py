"""The encoder for dense vectors, such as embeddings, alone or beside words.

Its features may be on any scales and say much the same. So they are standardised and then mostly
decorrelated, which lets a few epochs at one learning rate do.
"""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.inputs import Batch, is_mixed, is_text
from wsabie_text.features.text import TextEncoder
from wsabie_text.features.vectors import as_row, checked_entries
from wsabie_text.features.weighting import Survey
from wsabie_text.forking import lazy, without_fork

logger = logging.getLogger(__name__)

Parsed = tuple[np.ndarray, ...]  # the vectors less `origin`, flat; then the words, if any

_LEAST_FILLED = 0.2  # arrays with fewer values that are not zero are counts, and stay sparse
_LARGEST = 1e30
_MOST_DEVIATIONS = 10  # beyond this, a value counts no more
_WIDEST_WHITENED = 2048
_FOR_COVARIANCE = 4096  # documents at least, and eight for each feature
# Added to each direction's variance, so that those of almost none, which hold noise, stay small.
_DAMPING = 3.0


def is_dense(items: list[Any]) -> bool:
    """Whether a corpus that starts with these documents is one of dense vectors."""
    if not all(isinstance(item, np.ndarray) and item.dtype.kind in "iuf" for item in items):
        return False
    return sum(map(np.count_nonzero, items)) > _LEAST_FILLED * sum(item.size for item in items)


class DenseEncoder:
    """A document is an array, or with `text` a pair of text and an array."""

    def __init__(self, width: int, text: TextEncoder | None) -> None:
        self.width, self.text = width, text
        self.origin = np.empty(0)  # near the mean, so that float32 loses nothing of a large one
        self.centre = self.scales = np.empty(0, np.float32)
        self.mixing: np.ndarray | None = None

    @property
    def size(self) -> int:
        """The sparse features. Tables cannot be empty, so without words one goes unused."""
        return 1 if self.text is None else self.text.size

    @property
    def idf(self) -> np.ndarray | None:
        return None if self.text is None else self.text.idf

    @property
    def reads_text(self) -> bool:
        return self.text is not None

    def parse(self, batch: Batch) -> Parsed:
        if self.text is None and all(type(item) is np.ndarray for item in batch.items):
            words, vectors = (), tuple(batch.items)
        else:
            words, vectors = zip(*batch.map(self._parts), strict=True)
        values = self._matrix(vectors, batch)
        if not len(self.origin):
            self.origin = values.mean(axis=0, dtype=np.float64)
        flat = np.empty(values.size, np.float32)
        np.subtract(values, self.origin, out=flat.reshape(values.shape), casting="same_kind")
        if self.text is None:
            return (flat,)
        return flat, *self.text.parse(Batch(list(words), batch.tags, batch.places))

    def _parts(self, item: Any) -> tuple[Any, Any]:
        if self.text is None:
            if is_text(item) or is_mixed(item):
                raise TypeError(f"this has text, but the model works on {self.width} numbers alone")
            return None, item
        if not is_mixed(item):
            raise TypeError(f"the model needs a pair of text and an array of {self.width} numbers")
        return item

    def _matrix(self, vectors: tuple[Any, ...], batch: Batch) -> np.ndarray:
        shape = (self.width,)
        if all(isinstance(v, np.ndarray) and v.shape == shape for v in vectors):
            values = np.array(vectors)
            if (
                values.dtype.kind in "biuf"
                and -_LARGEST <= values.min() <= values.max() <= _LARGEST
            ):
                return values
        # Other forms of a vector, and the search for what is wrong.
        indptr, ids, entries = checked_entries(
            Batch(list(vectors), [], batch.places).map(self._row), batch
        )
        values = np.zeros((len(vectors), self.width))
        values[np.repeat(np.arange(len(vectors)), np.diff(indptr)), ids] = entries
        return values

    def _row(self, vector: Any) -> Any:
        row = as_row(vector)
        if row.width != self.width and (row.width or isinstance(vector, np.ndarray)):
            raise ValueError(f"it has {row.width} features, where the model has {self.width}")
        return row._replace(width=self.width)

    def fit(self, survey: Survey, *, min_count: int, weighting: str) -> None:
        if self.text is not None:
            self.text.fit(_of_words(survey), min_count=min_count, weighting=weighting)
        survey(self._standardise)
        if self.width <= _WIDEST_WHITENED:
            survey(self._decorrelate)

    def _standardise(self, parsed: Iterable[Parsed]) -> None:
        self._count, sums, squares = 0, np.zeros(self.width), np.zeros(self.width)
        for flat, *_ in parsed:
            values = flat.reshape(-1, self.width)
            self._count += len(values)
            sums += values.sum(axis=0, dtype=np.float64)
            squares += np.einsum("ij,ij->j", values, values, dtype=np.float64)
        mean = sums / self._count
        deviations = np.sqrt(np.maximum(squares / self._count - mean**2, 0))
        varies = deviations > 1e-6 * np.sqrt(squares / self._count) + 1e-30
        if not varies.any():
            logger.warning("all documents have the same vector, so it tells nothing")
        # A constant feature learns no weight, but it may begin to vary in an update.
        deviations = np.where(varies, deviations, np.maximum(np.abs(self.origin), 1))
        self.centre = mean.astype(np.float32)
        self.scales = (1 / deviations).astype(np.float32)

    def _decorrelate(self, parsed: Iterable[Parsed]) -> None:
        products, count = np.zeros((self.width, self.width)), 0
        step = max(self._count // max(_FOR_COVARIANCE, 8 * self.width), 1)
        for flat, *_ in parsed:
            values = self.standardised(flat.reshape(-1, self.width)[::step])
            products += values.T @ values
            count += len(values)
        variances, axes = np.linalg.eigh(products / count)
        variances = np.maximum(variances, 0)
        # With few features to many documents, even a faint direction is measured well.
        weights = (variances + _DAMPING * min(20 * self.width / self._count, 1)) ** -0.5
        length = max(np.sqrt(variances @ weights**2), 0.5)  # of the usual document
        self.mixing = (axes * (weights / length) @ axes.T).astype(np.float32)

    def standardised(self, flat: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            values = (flat.reshape(-1, self.width) - self.centre) * self.scales
        return np.clip(values, -_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=values)

    def mixed(self, values: np.ndarray) -> np.ndarray:
        """From standardised values to the model's features. The map is linear and symmetric."""
        if self.mixing is None:
            return values * np.float32(self.width**-0.5)
        with without_fork():
            return values @ (self._exact if values.dtype == np.float64 else self.mixing)

    @lazy
    def _exact(self) -> np.ndarray:
        return np.asarray(self.mixing, np.float64)

    def transform(self, parsed: Parsed, precision: type = np.float32) -> Rows:
        values: np.ndarray = self.standardised(parsed[0]).astype(precision, copy=False)
        dense = self.mixed(values).astype(np.float32, copy=False)
        if self.text is not None:
            return self.text.transform((parsed[1], parsed[2])).with_dense(dense)
        nothing = np.empty(0, np.int32), np.empty(0, np.float32)
        return Rows(np.zeros(len(dense) + 1, np.int64), *nothing, 1).with_dense(dense)

    def contributions(self, batch: Batch, weights: np.ndarray) -> np.ndarray:
        """What each value of one document adds to a score that has `weights` on the features."""
        return self.standardised(self.parse(batch)[0])[0] * self.mixed(weights)

    def encode(self, batch: Batch) -> Rows:
        # In float32, a product's last bits would depend on the other documents of the batch.
        return self.transform(self.parse(batch), np.float64)

    def grow(self, survey: Survey, min_count: int, counted: int) -> None:
        """Only words are added. The vectors keep the scales that the weights were made for."""
        if self.text is not None:
            self.text.grow(_of_words(survey), min_count, counted)

    def documents_needed(self, min_count: int) -> np.ndarray:
        return np.zeros(1, np.int64) if self.text is None else self.text.documents_needed(min_count)

    def document_counts(self, documents: int) -> np.ndarray | None:
        return None if self.text is None else self.text.document_counts(documents)

    def words(self) -> dict[int, str] | None:
        return None if self.text is None else self.text.words()

    def dump(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = (None, {}) if self.text is None else self.text.dump()
        # A model file has no float64, so the origin goes in as its bytes.
        own = {"origin": self.origin.astype("<f8").view(np.uint8), "centre": self.centre}
        own |= {"scales": self.scales} | ({} if self.mixing is None else {"mixing": self.mixing})
        return {"width": self.width, "text": meta}, arrays | {
            f"dense_{n}": a for n, a in own.items()
        }

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> "DenseEncoder":
        encoder = cls(meta["width"], meta["text"] and TextEncoder.restore(meta["text"], arrays))
        encoder.origin = np.frombuffer(arrays["dense_origin"].tobytes(), "<f8")
        encoder.centre, encoder.scales = arrays["dense_centre"], arrays["dense_scales"]
        encoder.mixing = arrays.get("dense_mixing")
        return encoder


def _of_words(survey: Survey) -> Survey:
    return lambda count: survey(lambda parsed: count(words for _, *words in parsed))
