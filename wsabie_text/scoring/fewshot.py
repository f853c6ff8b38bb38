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
    "PHRASE": (-1.28, 2.67),
    "COUNT": (-0.72, 0.1),
    "OUTERMOST": (1.48, 0.35),
    "IN_LEAD": (-1.42, 0.0),
    "EARLY": (1.36, 0.08),
    "AMBIGUITY": (-0.94, -1.0),
    "PREFERRED": (0.48, 0.46),
    "RARITY": (1.1, -1.42),
    "HEAD": (-1.69, -1.01),
    "WORDS": (-2.13, -4.0),
    "WORDS_IN_LEAD": (0.84, -0.85),
    "SHARED": (2.61, 3.06),
    "GRAMS": (3.09, 1.07),
    "GRAMS_IN_LEAD": (1.4, 1.25),
    "LENGTH": (-0.07, -0.6),
    "ODDS": (0.89, 0.51),
    "GAP": (0.15, 0.09),
    "TOKENS": (0.05, 0.1),
    "UNTRAINED": (-3.53, -2.29),
    "FREQUENCY": (-0.13, -0.13),
    "MISSED": (1.29, 0.6),
    "PRECISION": (0.2, 0.08),
    "OCCURRENCES": (-0.03, -0.18),
    "constant": (-0.74, 0.03),
    "share": (0.34, 0.16),
    "trust": (1.49, 1.12),
    "trusted odds": (-0.2, -0.13),
    "trusted gap": (-0.24, -0.17),
    "trusted untrained": (-0.95, -0.73),
    "best words": (-0.53, 0.1),
    "best shared": (-0.59, -0.15),
    "trusted words": (-0.27, 0.12),
    "trained words": (2.22, 2.17),
    "trained shared": (-2.46, -2.3),
    "trained grams": (-1.43, -1.07),
    "frequent shared": (-0.83, 0.09),
    "cosine": (0.0, 6.06),
    "long cosine": (0.0, 0.89),
    "whitened": (0.0, 5.3),
    "name": (0.0, -2.08),
    "best cosine": (0.0, -5.28),
    "best whitened": (0.0, -2.23),
    "known whitened": (0.0, 0.35),
    "known": (0.0, -2.0),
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
        "long cosine": evidence[:, Sign.LENGTH] * cosine,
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
