"""Every number that training needs, worked out from the settings and the corpus's shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wsabie_text.training.settings import Settings


@dataclass(frozen=True)
class Shape:
    """The facts about a corpus that defaults may depend on."""

    documents: int
    labels: int
    tags_per_document: float
    features_per_document: float
    is_text: bool = True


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
    # A document's length in the embedding. Features and labels have the same bound, and a
    # margin of 1 is out of the reach of two vectors of length 1.
    gain: float = 10.0
    first_length: float = 1.0  # of the label vectors, as a share of max_norm
    first_squares: float = 0.2  # Adagrad's sums start here, which softens the first steps
    most_vectors: int | None = None  # for the commonest features; None for all
    rehearse_below: int = 2000  # documents; see `fit`

    # Classic only.
    max_draws: int = 100

    # Pooled only.
    negatives: tuple[int, int, int] = (32, 16, 16)  # hard, by frequency, uniform
    importance: float = 1.0  # of a sampled negative, against a hard one
    least_push: float = 0.001
    labels_per_feature: int = 64
    sparse_share: float = 1.0
    prior_weight: float = 1.0
    name_weight: float = 1.0
    blend: bool = True
    solo: float = 0
    solo_gain: float = 3

    def rank_loss(self, labels: int) -> np.ndarray:
        """L(k) / L(labels) for k from 0 to `labels`. A user's sequence goes on with zeros."""
        weights = np.zeros(labels)
        if self.rank_weights == "harmonic":
            weights = 1 / np.arange(1, labels + 1)
        elif self.rank_weights == "constant":
            weights += 1
        else:
            given = np.array(self.rank_weights[:labels], np.float64)
            weights[: len(given)] = given / given[0]
        return (np.cumsum([0, *weights]) / weights.sum()).astype(np.float32)


def recipe_for(settings: Settings, shape: Shape) -> Recipe:
    choose = _pooled if settings.algorithm == "pooled" else _classic
    chosen = choose(shape, settings.optimizer == "adagrad")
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
        "max_draws": min(max(shape.labels // 50, 100), 500),
    }


def _pooled(shape: Shape, adagrad: bool) -> dict[str, Any]:
    many = shape.labels > 2000
    return {
        "epochs": 4 if many else 8,
        "alpha": 0.15,
        "feature_share": 0.17 if many else 0.083,
        "bias_share": 0.67,
        "dropout": 0.1,
        "first_length": 0.3,
        "first_squares": 0.1,
        "most_vectors": 1 << 17 if shape.is_text else None,
        "importance": min(max(shape.labels / 100, 1), 100),
        "sparse_share": 6 if many else 1,
        "prior_weight": 2 if many else 1,
        "name_weight": 1 if many else 0.7,
    }
