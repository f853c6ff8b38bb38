"""Measuring the labels' `Centroids` on a corpus."""

import numpy as np

from wsabie_text.scoring.model import Centroids, Model
from wsabie_text.scoring.similarity import centroid_directions, unit
from wsabie_text.training.engine import Engine


def measure_centroids(model: Model, engine: Engine) -> Centroids:
    """From the documents of `engine`. The model's own centroids stand in for those it lacks."""
    old, old_counts = model.centroids, model.label_counts
    sums, total = engine.directions(model.weights)
    counts, centre = engine.counts.labels.astype(np.float32), total / engine.counts.documents
    if old is not None:
        centre += max(1 - counts.sum() / max(old_counts.sum(), 1), 0) * (old.centre - centre)
    centre = centre.astype(np.float32)
    vectors = centroid_directions(sums, counts, centre, model.trained_vectors)
    if old is not None:
        kept = np.maximum(1 - counts / np.maximum(old_counts, 1), 0).astype(np.float32)[:, None]
        vectors = unit(kept * unit(old.vectors) + (1 - kept) * vectors)
    return Centroids(vectors * np.float32(model.hyperparameters.max_norm), centre)
