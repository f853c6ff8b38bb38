"""Learning from new documents without the old ones.

Steps on the new documents alone would forget the old, and favour the new labels. So counting does
much of the work, against totals that include the old documents; and of the steps, each label and
feature keeps only as much as the new documents weigh in all that it has seen.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wsabie_text._kernels.merging import added
from wsabie_text._kernels.tables import Rows
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.tagging.similarity import unit
from wsabie_text.training.fit import Run
from wsabie_text.training.growth import usual_bias
from wsabie_text.training.learned import Learned, Pending
from wsabie_text.training.state import State
from wsabie_text.training.support import Support
from wsabie_text.training.validation import Holdout, Slicer

_TRUST = 3  # what has a third of its documents in the update keeps the whole of its steps
# A new label meets few documents that it does not belong to, so its steps mostly overshoot,
# and nothing corrects its counts.
_TRUST_IF_NEW, _COUNTS_IF_NEW = 0.25, 0.7
_WORTH_OF_OLD = 200  # held-out documents that the old calibration counts for, as scores drift
_FIRST_LENGTH = 0.3  # of a new label's vector, as a share of max_norm
_MOST_HELD_OUT = 2000
_FEWEST_HELD_OUT = 20


def schedule(learned: Learned) -> tuple[int, float]:
    """The epochs and the first rate of an update. More would fit the new documents too well."""
    recipe = learned.recipe
    return min(recipe.epochs, 3 if recipe.algorithm == "pooled" else 10), recipe.alpha * 1.25


@dataclass
class Update(Run):
    """The first ``train`` after `growth.scan`. If it fails, `learned` is of no more use."""

    def fit(self) -> None:
        learned, state, counts = self.learned, self.learned.state, self.engine.counts
        self._new = learned.label_counts == 0
        self._introduce()
        slicer = Slicer(self.engine, self._needed(), self._next_seed())
        held = slicer.slice(0, min(0.1, _MOST_HELD_OUT / self._size), warn=False)
        if len(held) < _FEWEST_HELD_OUT:
            held = slicer.slice(0, 0, warn=False)
        held = replace(held, context=learned.calibration.context)
        seen = self._has_seen(held)
        rest = self._count(held)
        self._open_checkpoint([state.label_vectors])
        before = _copy(state)
        alphas = self._train(state, held)
        self._restrain(before)
        if len(held) and not seen:
            learned.calibration = self._recalibrated(held)
        if len(held.documents):
            if rest is not None and state.sparse is not None:
                state.sparse = added(state.sparse, rest, self._room)
            before = _copy(state)
            self._catch_up(held, [(first / 2, last / 2) for first, last in alphas])
            self._restrain(before)
        learned.label_counts, learned.pending = learned.label_counts + counts.labels, None

    @cached_property
    def _past(self) -> Pending:
        assert self.learned.pending is not None
        return self.learned.pending

    @property
    def _share(self) -> float:
        return self._size / (self._size + self._past.documents)

    @property
    def _room(self) -> int:
        return self.learned.recipe.labels_per_feature * 3 // 2

    @cached_property
    def _old_documents(self) -> np.ndarray:
        """For each feature, about how many of the old documents have it."""
        past, new = self._past, self.engine.counts.features
        total = self.learned.encoder.document_counts(past.documents + self._size)
        old = new * (past.documents / self._size) if total is None else total - new
        return np.where(np.arange(len(new)) < past.features, np.maximum(old, 1), 0)

    @cached_property
    def _label_shares(self) -> np.ndarray:
        new = self.engine.counts.labels
        return (new / np.maximum(new + self.learned.label_counts, 1)).astype(np.float32)

    def _trust_if_new(self, least: float) -> float:
        """`least` if the documents were picked for their new labels; 1 for a fair sample."""
        picked = min(self.engine.counts.labels[self._new].sum() / self._size, 1)
        return max(1 - (1 - least) * picked, self._share)

    def _needed(self) -> np.ndarray:
        needed = self.learned.encoder.documents_needed(self.min_count)
        needed[: self._past.features] = 0
        return needed

    def _introduce(self) -> None:
        """Point each new label at its documents, and give it the bias of labels of its size."""
        learned, state, counts = self.learned, self.learned.state, self.engine.counts.labels
        if not (new := self._new & (counts > 0)).any():
            return
        assert learned.descriptions is not None
        directions = self.engine.directions(state)[0][new] / counts[new, None]
        length = _FIRST_LENGTH * learned.recipe.max_norm
        state.label_vectors[new] = length * unit(directions - learned.descriptions.centre)
        state.biases[new] = usual_bias(learned, counts[new])

    def _count(self, held: Holdout) -> Rows | None:
        """Add what counting says to the sparse term. Return the part of it that is `held`'s."""
        learned, state = self.learned, self.learned.state
        if state.sparse is None:
            return None
        names = learned.name_rows(self._past.labels)
        support = Support.build(self.engine, names, learned.recipe.labels_per_feature)
        taken = self.engine.take(held.documents)
        partial = support.without(taken.features, taken.tags)
        # An old document gave a feature about the weight that a new one does.
        counts, idf = self.engine.counts.features, learned.encoder.idf
        rarity = np.ones(len(counts)) if idf is None else idf
        old = self._old_documents * rarity * (support.totals.sum() / (counts @ rarity))
        whole, first = (self._weights(part, old) for part in (support, partial))
        state.sparse = added(state.sparse, partial.shared.with_values(first), self._room)
        whole[partial.kept] -= first
        return support.shared.with_values(whole).where(whole != 0)

    def _weights(self, support: Support, old_totals: np.ndarray) -> np.ndarray:
        """As `Support.first_weights` and then `Blend.apply` would have them."""
        support = replace(support, totals=support.totals + old_totals)
        blend, shares = self.learned.blend, self._label_shares[support.shared.ids]
        trust = np.where(self._new, self._trust_if_new(_COUNTS_IF_NEW), 1).astype(np.float32)
        return trust[support.shared.ids] * (
            blend.sparse * support.first_weights(self.learned.recipe)
            + blend.share * support.share
            + blend.name * support.named
            + blend.centroid * support.centroid * shares
        )

    def _restrain(self, before: State) -> None:
        """Take back the part of each step that the old documents would have undone."""
        state, new = self.learned.state, self.engine.counts.features
        labels = np.minimum(_TRUST * self._label_shares, 1)
        counted = state.sparse is not None  # otherwise steps are all that a new label has
        labels[self._new] = self._trust_if_new(_TRUST_IF_NEW if counted else 3 * _TRUST_IF_NEW)
        features = np.minimum(_TRUST * new / np.maximum(new + self._old_documents, 1), 1)
        vectors = features[: len(state.feature_vectors), None].astype(np.float32)
        _move_back(state.feature_vectors, before.feature_vectors, vectors)
        _move_back(state.label_vectors, before.label_vectors, labels[:, None])
        # A bias says how common a label is, which only most of the documents can tell.
        _move_back(state.biases, before.biases, labels * max(2 * self._share - 1, 0))
        if state.sparse is not None and before.sparse is not None:
            _move_back(state.sparse.values, before.sparse.values, labels[state.sparse.ids])

    def _has_seen(self, held: Holdout) -> bool:
        """Whether the model tags these so well that they must have been among the old ones."""
        old = self.learned.calibration
        if not len(held):
            return False
        chance = np.sqrt(old.precision * (1 - old.precision) * (1 / len(held) + 1 / old.documents))
        return bool(held.ranking(self.learned.state).hits[:, 0].mean() > old.precision + 3 * chance)

    def _recalibrated(self, held: Holdout) -> Calibration:
        """Between the old calibration and what `held` says, by how far it stands for the corpus."""
        old, (_, scores, hits) = self.learned.calibration, held.ranking(self.learned.state)
        with_new = np.add.reduceat(self._new[held.tags.ids], held.tags.indptr[:-1], dtype=int)
        usual = np.count_nonzero(with_new == 0)
        weight = max(self._share, usual / (usual + _WORTH_OF_OLD * (1 - self._share)))
        targets = weight * hits + (1 - weight) * old.probabilities(scores)
        new = Calibration.fit(scores, targets, old.context).judged(scores, hits, len(held.tags.ids))
        return replace(
            new,
            threshold=weight * new.threshold + (1 - weight) * old.threshold,
            precision=weight * new.precision + (1 - weight) * old.precision,
            documents=max(old.documents, len(held)),
        )


def _copy(state: State) -> State:
    meta, arrays = state.dump()
    return State.restore(meta, arrays | {n: a.copy() for n, a in state.weights().items()})


def _move_back(weights: np.ndarray, before: np.ndarray, kept: np.ndarray) -> None:
    weights -= before
    weights *= kept
    weights += before
