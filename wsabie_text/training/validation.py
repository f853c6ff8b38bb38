"""Documents held out of training, and what they say about a model."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wsabie_text import metrics
from wsabie_text._kernels.rows import weigh
from wsabie_text._kernels.tables import Rows
from wsabie_text.parallel import runs
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.training.corpus import count_ids
from wsabie_text.training.engine import Engine
from wsabie_text.training.state import State

logger = logging.getLogger(__name__)

_FEWEST_TO_REFIT = 100
_ENTRIES_IN_BLOCK = 1 << 18
MOST_HELD_OUT = 2000  # documents
MOST_SCORES = 1 << 20  # to calibrate on; reached only where documents have hundreds of tags each


class Ranking(NamedTuple):
    """For each document its best labels, their scores, and which are right."""

    ids: np.ndarray
    scores: np.ndarray
    hits: np.ndarray

    @property
    def quality(self) -> float:
        """The sum of the true labels' reciprocal ranks, which is steadier than precision at 1."""
        return float((self.hits / np.arange(1, self.hits.shape[1] + 1)).sum())


@dataclass(frozen=True)
class Holdout:
    documents: np.ndarray  # all that are left out of training, sorted
    features: Rows  # of those that can be tagged
    tags: Rows
    context: int  # how many best labels describe a document: more than it is likely to have

    def __len__(self) -> int:
        return len(self.features)

    @property
    def n_scores(self) -> int:
        """The size of a `ranking`."""
        return len(self) * min(2 * self.context, self.tags.width)

    def blocks(self) -> Iterator[tuple[slice, Rows]]:
        """The features in parts, one at least, between which Ctrl-C is heard."""
        for start, end in list(runs(self.features.indptr, _ENTRIES_IN_BLOCK)) or [(0, 0)]:
            yield slice(start, end), self.features.part(start, end)

    def ranking(self, state: State) -> Ranking:
        ranker = state.ranker
        parts = [ranker.top(state.embed(rows), rows, 2 * self.context) for _, rows in self.blocks()]
        ids, scores = map(np.concatenate, zip(*parts, strict=True))
        return Ranking(ids, scores, metrics.hits(ids, (self.tags.indptr, self.tags.ids)))


def context_for(tags: int, documents: int) -> int:
    """The `Holdout.context` of a corpus."""
    return 10 * (1 + tags // (8 * documents))


def affordable(documents: np.ndarray, context: int, labels: int) -> np.ndarray:
    """As many of the documents as can be ranked within `MOST_SCORES`."""
    return documents[:: 1 + len(documents) * min(2 * context, labels) // MOST_SCORES].copy()


class Slicer:
    """Cuts random slices from a corpus. Copies of one text always fall in the same slice."""

    def __init__(self, engine: Engine, needed: np.ndarray, seed: int) -> None:
        """`needed` says in how many documents each feature must occur to be in the vocabulary."""
        self._engine, self._seed, counts = engine, seed, engine.counts
        self._spare = counts.features - needed
        self._context = context_for(int(counts.labels.sum()), counts.documents)

    def slice(self, low: float, high: float, *, warn: bool = True) -> Holdout:
        """The share of the corpus between two fractions, as if the vocabulary had not seen it."""
        documents, prints = self._engine.between(self._seed, low, high)
        repeats, total = len(documents) - len(np.unique(prints)), self._engine.counts.documents
        is_dense = self._engine.counts.features.sum() == 0
        if warn and not is_dense and low == 0 and repeats >= max(20, 0.3 * len(documents)):
            logger.warning(
                "about %.0f%% of the documents repeat another's words; if there is a row for each "
                "tag, give each text one row with all its tags, or they count against each other",
                100 * repeats / len(documents),
            )
        if len(documents) > max(total / 2, 1) or len(documents) == total:
            documents = documents[:0]  # too little would be left to train on
        taken = self._engine.take(documents)
        rows = taken.features.where((count_ids(taken.features) <= self._spare)[taken.features.ids])
        weigh(rows, None)
        return self._taggable(documents, rows, taken.tags)

    def as_seen(self, most: int) -> Holdout:
        """The first documents that can be tagged, just as training has them."""
        documents = self._engine.with_features(most)
        taken = self._engine.take(documents)
        return self._taggable(documents, taken.features, taken.tags)

    def _taggable(self, documents: np.ndarray, rows: Rows, tags: Rows) -> Holdout:
        kept = np.flatnonzero(~rows.empty & (np.diff(tags.indptr) > 0))
        kept = affordable(kept, self._context, tags.width)
        return Holdout(documents, rows.take(kept), tags.take(kept), self._context)


def calibrate(rankings: list[Ranking], holdouts: list[Holdout]) -> Calibration:
    """Fit probabilities to the scores of documents that training has not seen."""
    scores, hits = (np.concatenate([r[part] for r in rankings]) for part in (1, 2))
    n_true = sum(len(held.tags.ids) for held in holdouts)
    return Calibration.fit(scores, hits, holdouts[0].context).judged(scores, hits, n_true)


def recalibrate(old: Calibration, before: Ranking, state: State, held: Holdout) -> Calibration:
    """Follow a model through more training, which left `held` out.

    An earlier run may have trained on those documents. It shows: the model tagged them better
    than it tags new ones. Their tags would then flatter it, so they only serve to find the
    calibration that gives the new scores the probabilities that the old ones had.
    """
    chance = old.standard_error(len(held))
    if len(held) >= _FEWEST_TO_REFIT and before.hits[:, 0].mean() <= old.precision + 3 * chance:
        return calibrate([held.ranking(state)], [held])
    after = held.ranking(state).scores
    carried = Calibration.fit(after, old.probabilities(before.scores), held.context)
    return replace(old, weights=carried.weights, bends=carried.bends)
