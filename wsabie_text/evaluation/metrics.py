"""Measures of tagging quality, as functions of NumPy arrays.

A ranking is an integer array with one row of label ids for each document, best first and padded
with -1. Label sets are a pair ``(indptr, ids)``, in which document ``i`` has the distinct labels
``ids[indptr[i]:indptr[i + 1]]``, in any order.
"""

from typing import Any

import numpy as np

__all__ = [
    "among",
    "best_threshold",
    "by_document",
    "calibration_error",
    "hits",
    "report",
    "wilson",
]

_LabelSets = tuple[np.ndarray, np.ndarray]

_CUTOFFS = (1, 3, 5)
_DEPTH = max(_CUTOFFS)
# Each band of label frequency, and the fewest training documents that a label in it has.
_BANDS = {"0": 0, "1-4": 1, "5-19": 5, "20-99": 20, "100+": 100}
_CALIBRATION_BINS = 10


def report(
    ranked: np.ndarray,
    chosen: _LabelSets,
    truth: _LabelSets,
    label_counts: np.ndarray,
    n_train_documents: int,
) -> dict[str, Any]:
    """Score rankings and thresholded choices against the true labels.

    Parameters
    ----------
    ranked : ndarray of shape (documents, 5 or more)
        The ranking of each document.
    chosen : (indptr, ids)
        The labels that reached the threshold.
    truth : (indptr, ids)
        The true labels. Ids from ``len(label_counts)`` up stand for labels that the model never
        saw; they count as misses. A document without any counts only in the F1 of `chosen`.
    label_counts : ndarray
        The number of training documents of each label.
    n_train_documents : int
        The size of the training corpus, on which the propensities depend.

    Returns
    -------
    dict
        Ready for JSON. ``p@k``, ``r@k``, ``ndcg@k`` and ``f1@5`` are means over documents.
        ``psp@k`` weights rare labels up, and is a share of the best possible score.
        ``micro_f1`` and ``macro_f1`` judge `chosen`, the latter over the labels that are true or
        chosen at least once. ``by_frequency`` has an entry for each band of training frequency
        that holds a true label; its ``r@5`` is the share of the band's occurrences in a top 5.
    """
    if ranked.ndim != 2 or ranked.shape[1] < _DEPTH:
        raise ValueError(f"ranked has shape {ranked.shape}; pad it with -1 to {_DEPTH} columns")
    _check_length("chosen", chosen, len(ranked))
    ranked = ranked[:, :_DEPTH]
    found = hits(ranked, truth)
    n_true = np.diff(truth[0]).astype(np.int64)
    if not (tagged := n_true > 0).any():
        raise ValueError("nothing to score against: pass documents that have a true label")

    true_ids, chosen_ids = np.asarray(truth[1], np.int64), np.asarray(chosen[1], np.int64)
    n_labels = max(len(label_counts), int(true_ids.max()) + 1)
    counts = np.pad(np.asarray(label_counts, np.int64), (0, n_labels - len(label_counts)))
    correct_ids = chosen_ids[among(chosen, truth)]
    true, suggested, correct, in_top = (
        np.bincount(ids, minlength=n_labels)
        for ids in (true_ids, chosen_ids, correct_ids, ranked[found])
    )
    sizes, means = true + suggested, by_document(found[tagged], n_true[tagged])
    return {
        "documents": len(ranked),
        **{name: float(values.mean()) for name, values in means.items()},
        **_propensity_scores(ranked, found, truth, _inverse_propensity(counts, n_train_documents)),
        "micro_f1": float(2 * correct.sum() / sizes.sum()),
        "macro_f1": float(np.mean(2 * correct[sizes > 0] / sizes[sizes > 0])),
        "by_frequency": _by_frequency(counts, true, suggested, correct, in_top),
    }


def hits(ranked: np.ndarray, truth: _LabelSets) -> np.ndarray:
    """Mark the entries of a ranking that are true labels of their document."""
    _check_length("truth", truth, len(ranked))
    return _contains(truth, np.arange(len(ranked))[:, None], ranked)


def among(chosen: _LabelSets, truth: _LabelSets) -> np.ndarray:
    """Mark the ids of `chosen` that are true labels of their document."""
    return _contains(truth, _owners(chosen), chosen[1])


def wilson(share: float, trials: float, z: float) -> tuple[float, float]:
    """Wilson's interval around a share of so many trials, `z` standard errors to each side."""
    margin = z * np.sqrt(trials * share * (1 - share) + z**2 / 4)
    centre, total = trials * share + z**2 / 2, trials + z**2
    return max(float((centre - margin) / total), 0.0), min(float((centre + margin) / total), 1.0)


def calibration_error(probabilities: np.ndarray, hits: np.ndarray) -> float:
    """The expected gap between a probability and how often such suggestions are right.

    Suggestions are grouped in ten bins of equal width, and each bin counts by its size.
    """
    probabilities, hits = _flatten(probabilities, hits)
    if len(hits) == 0 or not np.all((probabilities >= 0) & (probabilities <= 1)):
        raise ValueError("pass one or more probabilities, each from 0 to 1, without any padding")
    bins = np.minimum((probabilities * _CALIBRATION_BINS).astype(np.int64), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=probabilities - hits)).sum() / len(hits))


def best_threshold(scores: np.ndarray, hits: np.ndarray, n_true: int) -> tuple[float, float]:
    """Find the cut at which choosing ``scores >= threshold`` gives the highest micro F1.

    Parameters
    ----------
    scores, hits : ndarray
        The score of each suggestion, and whether it is right.
    n_true : int
        The number of true labels over all documents, suggested or not.

    Returns
    -------
    (float, float)
        The threshold and its micro F1. The threshold lies midway between the last score chosen
        and the next lower one, or at the lowest score if all are chosen. Of equally good cuts,
        it is the highest.
    """
    precision = np.result_type(np.asarray(scores).dtype, np.float32)
    scores, hits = _flatten(scores, hits)
    if len(scores) == 0 or not np.isfinite(scores).all():
        raise ValueError("pass one or more scores, all finite, without any padding")
    order = np.argsort(-scores)
    scores = scores[order]
    # No threshold can separate equal scores, so only the last of each run is a candidate.
    cuts = np.flatnonzero(np.append(scores[1:] < scores[:-1], True))
    f1 = 2 * np.cumsum(hits[order])[cuts] / (cuts + 1 + n_true)
    last = cuts[f1.argmax()]
    lower = scores[min(last + 1, len(scores) - 1)]
    middle = (scores[last] + lower) / 2
    # Between neighbouring floats the midpoint can round down, which would let `lower` in.
    return float(middle if precision.type(middle) > lower else scores[last]), float(f1.max())


def by_document(found: np.ndarray, n_true: np.ndarray) -> dict[str, np.ndarray]:
    """The measures of a ranking that are means over documents, from its `hits`."""
    right = found.cumsum(axis=1)
    discounts = 1 / np.log2(np.arange(_DEPTH) + 2)
    gains, ideal = (found * discounts).cumsum(axis=1), discounts.cumsum()
    return {
        **{f"p@{k}": right[:, k - 1] / k for k in _CUTOFFS},
        **{f"r@{k}": right[:, k - 1] / n_true for k in _CUTOFFS},
        **{f"ndcg@{k}": gains[:, k - 1] / ideal[np.minimum(n_true, k) - 1] for k in _CUTOFFS},
        f"f1@{_DEPTH}": 2 * right[:, -1] / (_DEPTH + n_true),
    }


def _inverse_propensity(counts: np.ndarray, n_documents: int) -> np.ndarray:
    """The label weights of Jain, Prabhu and Varma (2016), with their general constants."""
    a, b = 0.55, 1.5
    # Below three documents the factor would turn negative, and a propensity exceed 1.
    factor = max(np.log(max(n_documents, 1)) - 1, 0.0)
    return 1 + factor * ((b + 1) / (counts + b)) ** a


def _propensity_scores(
    ranked: np.ndarray, found: np.ndarray, truth: _LabelSets, weights: np.ndarray
) -> dict[str, float]:
    gained = (weights[ranked] * found).sum(axis=0).cumsum()
    # The best possible ranking lists a document's true labels, heaviest first.
    owners, true_weights = _owners(truth), weights[truth[1]]
    heaviest_first = true_weights[np.lexsort((-true_weights, owners))]
    places = np.arange(len(owners)) - np.asarray(truth[0], np.int64)[owners]
    return {f"psp@{k}": float(gained[k - 1] / heaviest_first[places < k].sum()) for k in _CUTOFFS}


def _by_frequency(
    counts: np.ndarray,
    true: np.ndarray,
    suggested: np.ndarray,
    correct: np.ndarray,
    in_top: np.ndarray,
) -> list[dict[str, Any]]:
    bands = np.searchsorted(list(_BANDS.values()), counts, side="right") - 1
    entries = []
    for band, name in enumerate(_BANDS):
        members = bands == band
        if occurrences := int(true[members].sum()):
            f1 = 2 * correct[members].sum() / (occurrences + suggested[members].sum())
            entries.append(
                {
                    "training_documents": name,
                    "labels": int(np.count_nonzero(true[members])),
                    "occurrences": occurrences,
                    f"r@{_DEPTH}": float(in_top[members].sum() / occurrences),
                    "micro_f1": float(f1),
                }
            )
    return entries


def _contains(sets: _LabelSets, documents: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Whether each id is in the set of the document beside it."""
    ids, members = np.asarray(ids, np.int64), np.asarray(sets[1], np.int64)
    # A spare slot for each document keeps padding from matching the one before's last label.
    width = max(int(ids.max(initial=0)), int(members.max(initial=0))) + 2
    keys = np.append(np.sort(_owners(sets) * width + members), np.iinfo(np.int64).max)
    wanted = documents * width + ids
    return keys[np.searchsorted(keys, wanted)] == wanted


def _owners(sets: _LabelSets) -> np.ndarray:
    """The document that each id belongs to."""
    sizes = np.diff(sets[0]).astype(np.int64)
    return np.repeat(np.arange(len(sizes)), sizes)


def _check_length(name: str, sets: _LabelSets, n_documents: int) -> None:
    if len(sets[0]) != n_documents + 1:
        raise ValueError(
            f"{name} covers {len(sets[0]) - 1} documents but ranked has {n_documents}; "
            "pass the same documents in both"
        )


def _flatten(values: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if np.shape(values) != np.shape(hits):
        raise ValueError(
            f"the scores have shape {np.shape(values)} but hits has {np.shape(hits)}; "
            "pass one hit or miss for each score"
        )
    return np.asarray(values, np.float64).ravel(), np.asarray(hits, bool).ravel()
