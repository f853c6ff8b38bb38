"""From raw scores to probabilities.

A ranking loss fixes only the differences between one document's scores. So a label's
probability is a logistic function of its score and of the level of that document's best scores.
"""

from dataclasses import dataclass

import numpy as np

from wsabie_text.metrics import best_threshold
from wsabie_text.tagging.regression import regress, sigmoid

CONTEXT = 10  # the number of best scores that describe a document
_PRIOR = np.array([2.0, 0.0, -2.0, -2.5])
_LEAST_SLOPE = 0.05


@dataclass(frozen=True)
class Calibration:
    weights: tuple[float, ...] = tuple(_PRIOR.tolist())
    threshold: float = 0.25
    documents: int = 0  # how many held-out ones it was fitted on

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """`scores` has a row for each document: its best, in order, and at least `CONTEXT`."""
        logits = np.einsum("dlt,t->dl", _terms(scores), np.array(self.weights))
        return sigmoid(logits)

    @classmethod
    def fit(cls, scores: np.ndarray, hits: np.ndarray, n_true: int) -> "Calibration":
        """Fit to held-out documents: their best scores, which were right, and their tag count."""
        weights = regress(_terms(scores), hits, _PRIOR, np.full(len(_PRIOR), 0.1))
        if weights[0] < _LEAST_SLOPE:  # the scores are noise, but must still keep their order
            rate = (hits.sum() + 1) / (hits.size + 2)
            weights = np.array([_LEAST_SLOPE, 0, -_LEAST_SLOPE, np.log(rate / (1 - rate))])
        fitted = cls(tuple(weights.tolist()))
        threshold, _ = best_threshold(fitted.probabilities(scores), hits, n_true)
        return cls(fitted.weights, threshold, len(scores))


def context_terms(scores: np.ndarray) -> np.ndarray:
    """Beside each score: its document's best score, the mean of its best few, and 1."""
    terms = np.ones((*scores.shape, 3))
    terms[..., 0] = scores[:, :1]
    terms[..., 1] = scores[:, :CONTEXT].mean(axis=1, keepdims=True, dtype=np.float64)
    return terms


def _terms(scores: np.ndarray) -> np.ndarray:
    return np.concatenate([scores[..., None], context_terms(scores)], axis=-1)
