"""Documents held out of training, and what they say about a model."""

from dataclasses import dataclass

import numpy as np

from wsabie_text import metrics
from wsabie_text._kernels.rows import weigh
from wsabie_text._kernels.support import feature_totals
from wsabie_text._kernels.tables import Rows
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.training.corpus import EncodedCorpus
from wsabie_text.training.state import State

_DEPTH = 20


@dataclass(frozen=True)
class Holdout:
    documents: np.ndarray  # sorted
    features: Rows
    tags: Rows

    @classmethod
    def of(cls, corpus: EncodedCorpus, documents: np.ndarray, names: Rows) -> "Holdout":
        """The documents as they would look if the vocabulary had been built without them."""
        documents = np.sort(documents)
        rows, tags = corpus.features.take(documents), corpus.tags.take(documents)
        elsewhere = corpus.feature_mentions > feature_totals(rows, tags)[1]
        elsewhere[names.ids] = True
        rows = rows.where(elsewhere[rows.ids])
        weigh(rows, None)
        taggable = np.flatnonzero(np.diff(rows.indptr))
        return cls(documents, rows.take(taggable), tags.take(taggable))

    def __len__(self) -> int:
        return len(self.features)

    def ranking(self, state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best labels, their scores and which are right: enough to hold most true labels."""
        depth = _DEPTH * (1 + len(self.tags.ids) // (8 * max(len(self), 1)))
        ids, scores = state.top(self.features, depth)
        return ids, scores, metrics.hits(ids, (self.tags.indptr, self.tags.ids))

    def quality(self, state: State) -> float:
        """The sum of the true labels' reciprocal ranks, which is steadier than precision at 1."""
        hits = self.ranking(state)[2]
        return float((hits / np.arange(1, hits.shape[1] + 1)).sum())


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """The rankings of several holdouts, cut to the shortest."""
    return np.concatenate([part[:, : min(p.shape[1] for p in parts)] for part in parts])


def calibrate(trials: list[tuple[State, Holdout]]) -> Calibration:
    """Fit probabilities to states' scores on documents that they have not seen."""
    _, scores, hits = zip(*(held.ranking(state) for state, held in trials), strict=True)
    n_true = sum(len(held.tags.ids) for _, held in trials)
    return Calibration.fit(joined(list(scores)), joined(list(hits)), n_true)
