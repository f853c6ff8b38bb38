"""Weighing a candidate's evidence when there are few tagged documents, or none.

A perceptron needs hundreds of documents. This logistic regression needs none, because its weights
start from those that did best on other corpora; `benchmarks/fewshot_prior.py` fits them.
"""

from collections.abc import Sequence

import numpy as np

from wsabie_text._kernels.evidence import Column
from wsabie_text._kernels.matching import Sign

_HALF_TRUSTED = 200  # documents

# Each term's prior weight, without a sentence encoder and with one. Saved weights keep this order.
_PRIOR = {
    "PHRASE": (-1.28, 2.94),
    "COUNT": (-0.72, 0.02),
    "OUTERMOST": (1.48, 0.57),
    "IN_LEAD": (-1.42, -0.27),
    "EARLY": (1.36, -0.09),
    "AMBIGUITY": (-0.94, -1.0),
    "PREFERRED": (0.48, 0.62),
    "RARITY": (1.1, -1.79),
    "HEAD": (-1.69, -0.82),
    "WORDS": (-2.13, -4.24),
    "WORDS_IN_LEAD": (0.84, -0.78),
    "SHARED": (2.61, 3.25),
    "GRAMS": (3.09, 1.15),
    "GRAMS_IN_LEAD": (1.4, 1.32),
    "LENGTH": (-0.07, -0.36),
    "ODDS": (0.89, 0.49),
    "GAP": (0.15, 0.1),
    "TOKENS": (0.05, 0.08),
    "UNTRAINED": (-3.53, -2.7),
    "FREQUENCY": (-0.13, -0.31),
    "MISSED": (1.29, 0.52),
    "PRECISION": (0.2, -0.04),
    "OCCURRENCES": (-0.03, -0.24),
    "constant": (-0.74, -0.14),
    "share": (0.34, 0.17),
    "trust": (1.49, 1.36),
    "trusted odds": (-0.2, -0.09),
    "trusted gap": (-0.24, -0.21),
    "trusted untrained": (-0.95, -0.84),
    "best words": (-0.53, 0.02),
    "best shared": (-0.59, -0.27),
    "trusted words": (-0.27, -0.04),
    "trained words": (2.22, 1.54),
    "trained shared": (-2.46, -1.91),
    "trained grams": (-1.43, -1.3),
    "frequent shared": (-0.83, 0.43),
    "cosine": (0.0, 9.87),
    "whitened": (0.0, 3.61),
    "name": (0.0, -1.88),
    "best cosine": (0.0, -4.48),
    "best whitened": (0.0, -2.48),
    "known whitened": (0.0, 2.58),
    "known": (0.0, -4.21),
}
TERMS = list(_PRIOR)
_COLUMNS = [(Sign.__members__ | Column.__members__)[name] for name in TERMS if name.isupper()]
SEMANTIC = slice(TERMS.index("cosine"), None)


def prior_weights(has_encoder: bool) -> list[float]:
    return [pair[has_encoder] for pair in _PRIOR.values()]


def terms_of(
    evidence: np.ndarray,
    owners: np.ndarray,
    counts: np.ndarray,
    shares: np.ndarray,
    corpus: int,
    similarities: np.ndarray | None,
) -> np.ndarray:
    """A row for each candidate.

    Its label has `counts` of the `corpus` documents, and is expected to have `shares` of all tags.
    The `owners` are the candidates' documents.
    """

    def best(values: np.ndarray) -> np.ndarray:
        highest = np.zeros(owners.max(initial=0) + 1, np.float32)
        np.maximum.at(highest, owners, values)
        return highest[owners]

    trust, known = _trust(corpus), counts / (counts + 2)
    odds, gap = evidence[:, Column.ODDS], evidence[:, Column.GAP]
    words, shared = evidence[:, Sign.WORDS], evidence[:, Sign.SHARED]
    cosine, whitened, named = np.zeros((3, len(odds))) if similarities is None else similarities.T
    derived = {
        "constant": np.ones(len(odds)),
        "share": np.log(shares),
        "trust": np.full(len(odds), trust),
        "trusted odds": trust * odds,
        "trusted gap": trust * gap,
        "trusted untrained": trust * evidence[:, Column.UNTRAINED],
        "best words": best(words),
        "best shared": best(shared),
        "trusted words": trust * words,
        "trained words": (counts > 0) * words,
        "trained shared": (counts > 0) * shared,
        "trained grams": (counts > 0) * evidence[:, Sign.GRAMS],
        "frequent shared": evidence[:, Column.FREQUENCY] * shared,
        "cosine": cosine,
        "whitened": whitened,
        "name": named,
        "best cosine": best(cosine),
        "best whitened": best(whitened),
        "known whitened": known * whitened,
        "known": known * (similarities is not None),
    }
    others = [derived[name] for name in TERMS[len(_COLUMNS) :]]
    return np.column_stack([evidence[:, _COLUMNS], *others]).astype(np.float32)


def weight_of_odds(weights: Sequence[float], corpus: int) -> float:
    """By how much the result moves with the log-odds of a first score."""
    own = dict(zip(TERMS, weights, strict=True))
    return own["ODDS"] - own["GAP"] + _trust(corpus) * (own["trusted odds"] - own["trusted gap"])


def _trust(corpus: int) -> float:
    return corpus / (corpus + _HALF_TRUSTED)
