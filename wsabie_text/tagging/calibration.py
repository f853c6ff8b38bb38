"""From raw scores to probabilities.

A ranking loss fixes only the differences between one document's scores. So a label's
probability is a logistic function of its score and of the level of that document's best scores.
"""

from dataclasses import dataclass

import numpy as np

from wsabie_text.metrics import best_threshold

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
        return _sigmoid(logits)

    @classmethod
    def fit(cls, scores: np.ndarray, hits: np.ndarray, n_true: int) -> "Calibration":
        """Fit to held-out documents: their best scores, which were right, and their tag count."""
        terms = _terms(scores).reshape(-1, len(_PRIOR))
        weights = _regress(terms, hits.ravel())
        if weights[0] < _LEAST_SLOPE:  # the scores are noise, but must still keep their order
            rate = (hits.sum() + 1) / (hits.size + 2)
            weights = np.array([_LEAST_SLOPE, 0, -_LEAST_SLOPE, np.log(rate / (1 - rate))])
        fitted = cls(tuple(weights.tolist()))
        threshold, _ = best_threshold(fitted.probabilities(scores), hits, n_true)
        return cls(fitted.weights, threshold, len(scores))


def _terms(scores: np.ndarray) -> np.ndarray:
    terms = np.ones((*scores.shape, len(_PRIOR)))
    terms[..., 0] = scores
    terms[..., 1] = scores[:, :1]
    terms[..., 2] = terms[:, :CONTEXT, 0].mean(axis=1, keepdims=True)
    return terms


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _regress(terms: np.ndarray, hits: np.ndarray, ridge: float = 0.1) -> np.ndarray:
    """Logistic regression by Newton's method. einsum, unlike BLAS, always adds in one order."""

    def loss(weights: np.ndarray) -> float:
        logits = np.einsum("nt,t->n", terms, weights)
        penalty = ridge / 2 * ((weights - _PRIOR) ** 2).sum()
        return float((np.logaddexp(0, logits) - hits * logits).sum() + penalty)

    weights = np.zeros(len(_PRIOR))
    current = loss(weights)
    for _ in range(50):
        p = _sigmoid(np.einsum("nt,t->n", terms, weights))
        slope = np.einsum("nt,n->t", terms, p - hits) + ridge * (weights - _PRIOR)
        curvature = np.einsum("nt,nu->tu", terms * (p * (1 - p))[:, None], terms)
        step = np.linalg.lstsq(curvature + ridge * np.eye(len(weights)), slope)[0]
        for _ in range(30):
            if (lower := loss(weights - step)) <= current:
                break
            step /= 2
        weights, gain, current = weights - step, current - lower, lower
        if gain < 1e-3:
            break
    return weights
