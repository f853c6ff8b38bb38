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
    "PHRASE": (0, 0),
    "COUNT": (0, 0),
    "OUTERMOST": (0, 0),
    "IN_LEAD": (0, 0),
    "EARLY": (0, 0),
    "AMBIGUITY": (0, 0),
    "PREFERRED": (0, 0),
    "RARITY": (0, 0),
    "HEAD": (0, 0),
    "WORDS": (1, 1),
    "WORDS_IN_LEAD": (0, 0),
    "SHARED": (3, 0),
    "GRAMS": (0, 0),
    "GRAMS_IN_LEAD": (0, 0),
    "LENGTH": (0, 0),
    "ODDS": (0.3, 0.3),
    "GAP": (0, 0),
    "TOKENS": (0, 0),
    "UNTRAINED": (0, 0),
    "FREQUENCY": (0, 0),
    "MISSED": (0, 0),
    "PRECISION": (0, 0),
    "OCCURRENCES": (0, 0),
    "constant": (-5, -5),
    "share": (0, 0),
    "trust": (0, 0),
    "trusted odds": (0, 0),
    "trusted gap": (0, 0),
    "trusted untrained": (0, 0),
    "best words": (0, 0),
    "best shared": (0, 0),
    "trusted words": (0, 0),
    "cosine": (0, 6),
    "whitened": (0, 0),
    "name": (0, 0),
    "best cosine": (0, 0),
    "best whitened": (0, 0),
    "known whitened": (0, 0),
    "known": (0, 0),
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
