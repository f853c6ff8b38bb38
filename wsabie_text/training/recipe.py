"""Every number that training needs, worked out from the settings and the corpus's shape."""

from dataclasses import dataclass

import numpy as np

from wsabie_text.training.settings import Settings


@dataclass(frozen=True)
class Shape:
    """The facts about a corpus that defaults may depend on."""

    documents: int
    labels: int
    tags_per_document: float
    features_per_document: float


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
    # A document's length. The bound is the same for features and labels, and a margin of 1
    # is out of reach of two vectors of length 1.
    gain: float = 10.0
    margin: float = 1.0
    dropout: float = 0.0
    first_length: float = 1.0  # of the random label vectors, as a share of max_norm
    first_squares: float = 0.2  # Adagrad's sums start here, which softens the first steps
    max_draws: int = 100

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
    adagrad = settings.optimizer == "adagrad"
    return Recipe(
        algorithm=settings.algorithm,
        optimizer=settings.optimizer,
        vector_size=settings.vector_size,
        epochs=settings.epochs or 10,
        max_norm=settings.max_norm,
        rank_weights=settings.rank_weights,
        alpha=settings.alpha or (0.15 if adagrad else 0.04),
        feature_share=0.67 if adagrad else 0.15,
        bias_share=0.5 * settings.label_bias,
        max_draws=min(max(shape.labels // 50, 100), 500),
    )
