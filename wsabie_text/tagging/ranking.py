"""Scoring labels against document vectors, whatever made those vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wsabie_text._kernels.screen import Screen, can_screen
from wsabie_text._kernels.tables import Rows
from wsabie_text._kernels.topk import top_labels

_SCORES_IN_BLOCK = 1 << 22
_FEWEST_IN_BLOCK = 64  # documents; with fewer, the product waits for the label vectors


@dataclass(frozen=True)
class Ranker:
    """Make a new one when the weights have changed: it keeps a rounded copy of them."""

    label_vectors: np.ndarray
    biases: np.ndarray
    sparse: Rows | None = None  # for each feature, its weights on a few labels

    @cached_property
    def _screen(self) -> Screen | None:
        fits = can_screen(self.label_vectors, self.biases)
        return Screen(self.label_vectors, self.biases) if fits else None

    def top(self, vectors: np.ndarray, rows: Rows | None, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The ids and raw scores of each document's best `k` labels, or all if there are fewer.

        `rows`, the documents' features, are needed only with a sparse term.
        """
        k = min(k, len(self.biases))
        if self._screen is not None:
            return self._screen.top(vectors, rows, self.sparse, k)
        ids = np.empty((len(vectors), k), np.int32)
        scores = np.empty((len(vectors), k), np.float32)
        step = max(_SCORES_IN_BLOCK // len(self.biases), _FEWEST_IN_BLOCK)
        for start in range(0, len(vectors), step):
            end = min(start + step, len(vectors))
            ids[start:end], scores[start:end] = top_labels(
                vectors[start:end] @ self.label_vectors.T,
                vectors[start:end],
                self.label_vectors,
                self.biases,
                None if rows is None else rows.part(start, end),
                self.sparse,
                k,
            )
        return ids, scores
