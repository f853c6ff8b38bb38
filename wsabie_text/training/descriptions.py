"""Vectors for comparing labels: the mean direction of each one's documents, centred.

The vectors that score are no good for this. They push alike labels apart in order to tell them
apart, and they leave to the sparse term whatever it has learned.
"""

from dataclasses import dataclass

import numpy as np

from wsabie_text.tagging.similarity import unit
from wsabie_text.training.engine import Engine
from wsabie_text.training.state import State


@dataclass(frozen=True)
class Descriptions:
    vectors: np.ndarray
    centre: np.ndarray  # the mean direction of all documents


def describe(
    state: State,
    engine: Engine,
    length: float,
    old: Descriptions | None,
    old_counts: np.ndarray,
) -> Descriptions:
    """Describe the labels by the documents of `engine`. `old` stands in for those it lacks."""
    sums, total = engine.directions(state)
    counts, centre = engine.counts.labels.astype(np.float32), total / engine.counts.documents
    if old is not None:
        centre += max(1 - counts.sum() / max(old_counts.sum(), 1), 0) * (old.centre - centre)
    centre = centre.astype(np.float32)
    sums -= np.outer(counts, centre)
    # A label that every document has, or none, is left with nothing but rounding.
    vague = np.einsum("ij,ij->i", sums, sums) <= (1e-4 * counts) ** 2
    vectors = unit(sums)
    vectors[vague] = unit((state.label_vectors if old is None else old.vectors)[vague])
    if old is not None:
        kept = np.maximum(1 - counts / np.maximum(old_counts, 1), 0).astype(np.float32)[:, None]
        vectors = unit(kept * unit(old.vectors) + (1 - kept) * vectors)
    return Descriptions(vectors * np.float32(length), centre)
