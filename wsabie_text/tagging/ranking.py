"""Scoring labels against document vectors, whatever made those vectors."""

from dataclasses import dataclass

import numpy as np

from wsabie_text._kernels.topk import top_labels

_SCORES_IN_BLOCK = 1 << 22


@dataclass(frozen=True)
class Ranker:
    label_vectors: np.ndarray
    biases: np.ndarray

    def top(self, vectors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The ids and raw scores of each document's best `k` labels, or all if there are fewer."""
        k = min(k, len(self.biases))
        ids = np.empty((len(vectors), k), np.int32)
        scores = np.empty((len(vectors), k), np.float32)
        step = max(_SCORES_IN_BLOCK // len(self.biases), 32)
        for start in range(0, len(vectors), step):
            block = slice(start, start + step)
            ids[block], scores[block] = top_labels(
                vectors[block] @ self.label_vectors.T,
                vectors[block],
                self.label_vectors,
                self.biases,
                k,
            )
        return ids, scores
