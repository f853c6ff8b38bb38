"""Labels that are alike, and vectors in the forms that Gensim uses."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from wsabie_text._runtime.extras import from_gensim
from wsabie_text._runtime.forking import without_fork
from wsabie_text.labels.index import Labels
from wsabie_text.labels.keys import Label

if TYPE_CHECKING:
    from gensim.corpora import Dictionary


def unit(vectors: np.ndarray) -> np.ndarray:
    """The rows at length 1; rows of zeros stay."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def centroid_directions(
    sums: np.ndarray, counts: np.ndarray, centre: np.ndarray, fallback: np.ndarray
) -> np.ndarray:
    """From the mean document towards each label's own, given the `sums` of their unit vectors."""
    offsets = sums - np.outer(counts, centre)
    # A label that every document has, or none, is left with nothing but rounding.
    vague = np.einsum("ij,ij->i", offsets, offsets) <= (1e-4 * counts) ** 2
    offsets[vague] = fallback[vague]
    return unit(offsets)


def _terms(query: Any, sign: float) -> list[tuple[Any, float]]:
    if query is None:
        return []
    if isinstance(query, (str, int, np.integer)) or getattr(query, "ndim", 0) == 1:
        return [(query, sign)]
    return [item if isinstance(item, tuple) else (item, sign) for item in query]


def most_similar(
    vectors: np.ndarray,
    labels: Labels,
    positive: Any,
    negative: Any,
    topn: int | None,
    hidden: np.ndarray,
) -> list[tuple[Label, float]]:
    """Rank labels by cosine, as ``KeyedVectors`` does, without waiting for its import."""
    terms = _terms(positive, 1) + _terms(negative, -1)
    if not terms:
        raise ValueError("most_similar needs at least one label or vector")
    query, asked = np.zeros(vectors.shape[1], np.float32), set(labels.retired)
    for item, weight in terms:
        if isinstance(item, np.ndarray):
            if item.shape != query.shape or not np.isfinite(item).all():
                raise ValueError(f"a vector must be {len(query)} finite numbers")
            query += weight * item
        else:
            asked.add(row := labels.id_of(item))
            query += weight * unit(vectors[row])
    if not query.any():  # such as the vector of a text without a known word
        return []
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    with without_fork():
        products = vectors @ unit(query)
    cosines = np.clip(products / np.maximum(lengths, 1e-30), -1, 1)
    order = np.argsort(-cosines, kind="stable")
    order = order[~np.isin(order, hidden)][: None if topn is None else topn + len(asked)]
    return [(labels.keys[i], float(cosines[i])) for i in order if i not in asked][:topn]


def dictionary(id2word: Mapping[int, str]) -> "Dictionary":
    result = from_gensim("corpora", "id2word").Dictionary()
    result.token2id = {word: i for i, word in id2word.items()}
    return result
