"""Every number that training needs, worked out from the settings and the corpus's shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wsabie_text.training.settings import Settings


@dataclass(frozen=True)
class Shape:
    """The facts about a corpus that defaults may depend on."""

    labels: int
    entries: int  # the features of all documents
    is_text: bool = True
    documents: int = 1
    tags: int = 0  # of all documents
    dense: int = 0  # features


@dataclass(frozen=True)
class Recipe:
    algorithm: str
    optimizer: str
    vector_size: int
    epochs: int
    max_norm: float
    rank_weights: str | tuple[float, ...]
    alpha: float  # the labels' learning rate; the others are multiples of it
    feature_share: float
    bias_share: float
    margin: float = 1.0
    dropout: float = 0.0  # the share of a document's features that a step leaves out
    # Features lighter than this share of a document's typical weight are left out more often,
    # and weigh more when they are kept.
    thinning: float = 0.0
    # A document's length in the embedding. Features and labels have the same bound, and a
    # margin of 1 is out of the reach of two vectors of length 1.
    gain: float = 10.0
    first_length: float = 1.0  # of the label vectors, as a share of max_norm
    first_squares: float = 0.2  # Adagrad's sums start here, which softens the first steps
    most_vectors: int | None = None  # for the commonest features; None for all
    rehearse_below: int = 2000  # documents; see `fit`

    dense: int = 0  # the number of dense features
    dense_share: float = 1.0

    # Classic only.
    max_draws: int = 100

    # Pooled only.
    negatives: tuple[int, int, int] = (32, 16, 16)  # hard, by frequency, uniform
    shared_by: int = 1  # documents in a row have the same sampled negatives
    importance: float = 1.0  # of a sampled negative, against a hard one
    least_push: float = 0.001
    labels_per_feature: int = 64
    sparse_share: float = 1.0
    prior_weight: float = 1.0
    name_weight: float = 1.0
    blend: bool = True  # benchmarks/ablation.py turns it off
    # The embedding also ranks alone, its scores magnified, for this share of the loss.
    solo: float = 0.4
    solo_gain: float = 5.0

    def rank_loss(self, labels: int) -> np.ndarray:
        return rank_loss(self.rank_weights, labels)


def rank_loss(rank_weights: str | tuple[float, ...], labels: int) -> np.ndarray:
    """L(k) / L(labels) for k from 0 to `labels`. A user's sequence goes on with zeros."""
    weights = np.zeros(labels)
    if rank_weights == "harmonic":
        weights = 1 / np.arange(1, labels + 1)
    elif rank_weights == "constant":
        weights += 1
    else:
        given = np.array(rank_weights[:labels], np.float64)
        weights[: len(given)] = given / given[0]
    return (np.cumsum([0, *weights]) / weights.sum()).astype(np.float32)


def recipe_for(settings: Settings, shape: Shape) -> Recipe:
    choose = _pooled if settings.algorithm == "pooled" else _classic
    chosen = choose(shape, settings.optimizer == "adagrad")
    if shape.dense:
        chosen |= _dense(shape, settings.optimizer == "adagrad")
    for name in (
        "algorithm",
        "optimizer",
        "vector_size",
        "max_norm",
        "rank_weights",
        "epochs",
        "alpha",
    ):
        if getattr(settings, name) is not None:
            chosen[name] = getattr(settings, name)
    chosen["bias_share"] *= settings.label_bias
    return Recipe(**chosen)


def _classic(shape: Shape, adagrad: bool) -> dict[str, Any]:
    return {
        "epochs": 10,
        "alpha": 0.15 if adagrad else 0.04,
        "feature_share": 0.67 if adagrad else 0.15,
        "bias_share": 0.5,
        "max_draws": int(_between(100, shape.labels // 50, 500)),
    }


def _pooled(shape: Shape, adagrad: bool) -> dict[str, Any]:
    # With more labels each has fewer steps to learn from, so counts and steps must say more.
    scarcity = _between(1, (shape.labels / 1000) ** 0.6, 6)
    alpha = 0.15 if adagrad else 0.1
    # More data teaches more in one pass.
    epochs = 8 * (1e6 / max(shape.entries, 1)) ** (1 / 3)
    chosen = {
        "epochs": round(_between(4, epochs, 10)),
        "margin": scarcity**-0.16,
        "alpha": alpha,
        "feature_share": (0.1 if adagrad else 0.01) * scarcity**0.5,
        "bias_share": 0.67 / scarcity**0.5,
        "dropout": 0.05,
        "first_length": 0.3,
        "first_squares": 0.1,
        # Rarer features have too few steps to learn a vector; the sparse term serves them.
        "most_vectors": 1 << 17 if shape.is_text else None,
        "rehearse_below": 20_000,
        # A sampled negative stands for a share of all labels.
        "importance": _between(1, shape.labels / 100, 100),
        "sparse_share": 0.15 / alpha * scarcity,
        "prior_weight": scarcity**0.4,
        "name_weight": 0.7 * scarcity**0.2,
    }
    # Text says most things several times over, in words, pairs and n-grams, so shortcuts cost no
    # accuracy there. They do with few labels, and small corpora are quick without them.
    if shape.is_text and shape.labels >= 200 and shape.entries >= 200_000:
        chosen |= {
            "epochs": round(_between(3 if shape.tags >= 40 * shape.labels else 4, epochs, 6)),
            "dropout": 0.0,
            "thinning": min(shape.entries / shape.documents / 25, 1.5),
            "shared_by": 8,
        }
    return chosen


def _dense(shape: Shape, adagrad: bool) -> dict[str, Any]:
    # Among many labels a violator's rank weighs less, so steps must be longer.
    share = (0.3 if adagrad else 0.01) * _between(1, (shape.labels / 20) ** 0.3, 3)
    chosen = {"dense": shape.dense, "dense_share": share}
    if not shape.entries:
        chosen |= {
            "solo": 0.0,
            "epochs": round(_between(4, 5 * (1e4 / shape.documents) ** 0.5, 25)),
        }
    return chosen


def _between(least: float, value: float, most: float) -> float:
    return min(max(value, least), most)
