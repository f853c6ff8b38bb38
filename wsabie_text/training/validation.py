"""Documents held out of training, and what they say about a model."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wsabie_text import metrics
from wsabie_text._kernels.rows import fingerprints, weigh
from wsabie_text._kernels.tables import Rows
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.training.corpus import EncodedCorpus, count_ids
from wsabie_text.training.state import State

logger = logging.getLogger(__name__)

_FEWEST_TO_REFIT = 100


class Ranking(NamedTuple):
    """For each document its best labels, their scores, and which are right."""

    ids: np.ndarray
    scores: np.ndarray
    hits: np.ndarray


@dataclass(frozen=True)
class Holdout:
    documents: np.ndarray  # all that are left out of training, sorted
    features: Rows  # of those that can be tagged
    tags: Rows
    context: int  # how many best labels describe a document: more than it is likely to have

    def __len__(self) -> int:
        return len(self.features)

    def ranking(self, state: State) -> Ranking:
        ids, scores = state.top(self.features, 2 * self.context)
        return Ranking(ids, scores, metrics.hits(ids, (self.tags.indptr, self.tags.ids)))

    def quality(self, state: State) -> float:
        """The sum of the true labels' reciprocal ranks, which is steadier than precision at 1."""
        hits = self.ranking(state).hits
        return float((hits / np.arange(1, hits.shape[1] + 1)).sum())


class Slicer:
    """Cuts random slices from a corpus. Copies of one text always fall in the same slice."""

    def __init__(self, corpus: EncodedCorpus, needed: np.ndarray, seed: int) -> None:
        """`needed` says in how many documents each feature must occur to be in the vocabulary."""
        self._corpus, self._seed = corpus, seed
        self._spare = count_ids(corpus.features) - needed
        self._context = 10 * (1 + len(corpus.tags.ids) // (8 * len(corpus)))

    def slice(self, low: float, high: float) -> Holdout:
        """The share of the corpus between two fractions, as if the vocabulary had not seen it."""
        corpus, chosen, prints, start = self._corpus, [], [], 0
        for rows, _ in corpus.blocks():
            places = fingerprints(rows, self._seed)
            inside = np.flatnonzero((low <= places) & (places < high))
            chosen.append(start + inside)
            prints.append(places[inside])
            start += len(rows)
        documents = np.concatenate(chosen)
        repeats = len(documents) - len(np.unique(np.concatenate(prints)))
        if low == 0 and repeats >= max(20, 0.3 * len(documents)):
            logger.warning(
                "about %.0f%% of the documents repeat another's words; if there is a row for each "
                "tag, give each text one row with all its tags, or they count against each other",
                100 * repeats / len(documents),
            )
        if len(documents) > max(len(corpus) / 2, 1) or len(documents) == len(corpus):
            documents = documents[:0]  # too little would be left to train on
        rows, tags = corpus.features.take(documents), corpus.tags.take(documents)
        rows = rows.where((count_ids(rows) <= self._spare)[rows.ids])
        weigh(rows, None)
        return self._taggable(documents, rows, tags)

    def as_seen(self, most: int) -> Holdout:
        """The first documents that can be tagged, just as training has them."""
        corpus = self._corpus
        documents = np.flatnonzero(np.diff(corpus.features.indptr))[:most]
        rows, tags = corpus.features.take(documents), corpus.tags.take(documents)
        return self._taggable(documents, rows, tags)

    def _taggable(self, documents: np.ndarray, rows: Rows, tags: Rows) -> Holdout:
        kept = np.flatnonzero((np.diff(rows.indptr) > 0) & (np.diff(tags.indptr) > 0))
        return Holdout(documents, rows.take(kept), tags.take(kept), self._context)


def calibrate(trials: list[tuple[State, Holdout]]) -> Calibration:
    """Fit probabilities to states' scores on documents that they have not seen."""
    rankings = [held.ranking(state) for state, held in trials]
    scores, hits = (np.concatenate([r[part] for r in rankings]) for part in (1, 2))
    n_true = sum(len(held.tags.ids) for _, held in trials)
    return Calibration.fit(scores, hits, trials[0][1].context).judged(scores, hits, n_true)


def recalibrate(old: Calibration, before: Ranking, state: State, held: Holdout) -> Calibration:
    """Follow a model through more training, which left `held` out.

    An earlier run may have trained on those documents. It shows: the model tagged them better
    than it tags new ones. Their tags would then flatter it, so they only serve to find the
    calibration that gives the new scores the probabilities that the old ones had.
    """
    chance = np.sqrt(old.precision * (1 - old.precision) * (1 / len(held) + 1 / old.documents))
    if len(held) >= _FEWEST_TO_REFIT and before.hits[:, 0].mean() <= old.precision + 3 * chance:
        return calibrate([(state, held)])
    after = held.ranking(state).scores
    carried = Calibration.fit(after, old.probabilities(before.scores), held.context)
    return replace(old, weights=carried.weights, bends=carried.bends)
