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
from wsabie_text.scoring.calibration import Calibration
from wsabie_text.scoring.model import Model, Pending
from wsabie_text.scoring.similarity import unit
from wsabie_text.scoring.weights import Weights
from wsabie_text.training.blend import blended_entries
from wsabie_text.training.cooccurrence import Cooccurrence
from wsabie_text.training.fit import Run
from wsabie_text.training.holdout import MOST_HELD_OUT, Holdout, Slicer, with_threshold
from wsabie_text.training.state import State, copied
from wsabie_text.training.updating.growth import usual_bias

_TRUST = 3  # what has a third of its documents in the update keeps the whole of its steps
# A label that the documents were picked for, such as a new one, meets few that it does not belong
# to. So its steps mostly overshoot, and nothing corrects its counts.
_TRUST_IF_NEW, _COUNTS_IF_NEW = 0.25, 0.7
_WORTH_OF_OLD = 200  # held-out documents that the old calibration counts for, as scores drift
_FIRST_LENGTH = 0.3  # of a new label's vector, as a share of max_norm
_FEWEST_HELD_OUT = 20


def update_schedule(model: Model) -> tuple[int, float]:
    """The epochs and the first rate of an update. More would fit the new documents too well."""
    hyper = model.hyperparameters
    return min(hyper.epochs, 3 if hyper.algorithm == "pooled" else 10), hyper.alpha * 1.25


@dataclass
class Update(Run):
    """The first ``train`` after `growth.scan`. If it fails, `model` is of no more use."""

    def _fit(self) -> None:
        model, weights, counts = self.model, self.model.weights, self.engine.counts
        self._new = model.label_counts == 0
        slicer = Slicer(self.engine, self._needed(), self._next_seed())
        # All the documents are still new to the model, so they show what earlier updates did.
        self._recalibrate(slicer.as_seen(MOST_HELD_OUT))
        self._introduce()
        held = slicer.slice(0, min(0.1, MOST_HELD_OUT / self._size), warn=False)
        if len(held) < _FEWEST_HELD_OUT:
            held = slicer.slice(0, 0, warn=False)
        rest = self._count(held)
        self._open_checkpoint([weights.label_vectors])
        before = copied(weights)
        alphas = self._train(State.of(model), held)
        self._restrain(before)
        self._recalibrate(held, least=self._share)
        if len(held.numbers):
            if rest is not None and weights.sparse is not None:
                weights.sparse = added(weights.sparse, rest, self._room)
            before = copied(weights)
            self._catch_up(held, [(first / 2, last / 2) for first, last in alphas])
            self._restrain(before)
        if model.names is not None and model.encoder.textual is not None:
            seen = self.engine.tally(model.names, model.encoder.textual.reach)
            # A label that was added by name is not held against documents that lack it.
            seen[model.weighted :] *= model.names.priors[model.weighted :, None] == 0
            model.names = model.names.tallied(model.names.tallies + seen)
        model.label_counts, model.pending = model.label_counts + counts.labels, None

    @cached_property
    def _past(self) -> Pending:
        assert self.model.pending is not None
        return self.model.pending

    @property
    def _share(self) -> float:
        return self._size / (self._size + self._past.documents)

    @property
    def _room(self) -> int:
        return self.model.hyperparameters.labels_per_feature * 3 // 2

    @cached_property
    def _old_documents(self) -> np.ndarray:
        """For each feature, about how many of the old documents have it."""
        past, new = self._past, self.engine.counts.features
        total = self.model.encoder.document_counts(past.documents + self._size)
        old = new * (past.documents / self._size) if total is None else total - new
        return np.where(np.arange(len(new)) < past.features, np.maximum(old, 1), 0)

    @cached_property
    def _label_shares(self) -> np.ndarray:
        new = self.engine.counts.labels
        return (new / np.maximum(new + self.model.label_counts, 1)).astype(np.float32)

    @cached_property
    def _excess(self) -> np.ndarray:
        """For each label, its new documents beyond what a fair sample of the corpus could have."""
        expected = self.model.label_counts * (self._size / self._past.documents)
        chance = np.where(self._new, 0, 1 + 3 * np.sqrt(expected))
        return np.maximum(self.engine.counts.labels - expected - chance, 0)

    def _trust(self, least: float) -> float:
        """`least` if the documents were picked for their labels; 1 for a fair sample."""
        picked = min(self._excess.sum() / self._size, 1)
        return max(1 - (1 - least) * picked, self._share)

    def _needed(self) -> np.ndarray:
        needed = self.model.encoder.documents_needed(self.min_count)
        needed[: self._past.features] = 0
        return needed

    def _introduce(self) -> None:
        """Point each new label at its documents, and give it the bias of labels of its size."""
        model, weights, counts = self.model, self.model.weights, self.engine.counts.labels
        if not (new := self._new & (counts > 0)).any():
            return
        assert model.centroids is not None
        directions = self.engine.directions(weights)[0][new] / counts[new, None]
        length = _FIRST_LENGTH * model.hyperparameters.max_norm
        weights.label_vectors[new] = length * unit(directions - model.centroids.centre)
        weights.biases[new] = usual_bias(model, counts[new])

    def _count(self, held: Holdout) -> Rows | None:
        """Add what counting says to the sparse term. Return the part of it that is `held`'s."""
        model, weights = self.model, self.model.weights
        if weights.sparse is None:
            return None
        names = model.name_rows(self._past.labels)
        counted = Cooccurrence.build(self.engine, names, model.hyperparameters.labels_per_feature)
        taken = self.engine.take(held.numbers)
        partial = counted.without(taken.features, taken.tags)
        # An old document gave a feature about the weight that a new one does.
        counts, idf = self.engine.counts.features, model.encoder.idf
        rarity = np.ones(len(counts)) if idf is None else idf
        old = self._old_documents * rarity * (counted.totals.sum() / max(counts @ rarity, 1))
        whole, first = (self._entries(part, old) for part in (counted, partial))
        weights.sparse = added(weights.sparse, partial.shared.with_values(first), self._room)
        whole[partial.kept] -= first
        return counted.shared.with_values(whole).where(whole != 0)

    def _entries(self, counted: Cooccurrence, old_totals: np.ndarray) -> np.ndarray:
        """As `Cooccurrence.first_weights` and then `blended` would have them."""
        counted = replace(counted, totals=counted.totals + old_totals)
        blend, shares = self.model.blend, self._label_shares[counted.shared.ids]
        trust = np.where(self._excess > 0, self._trust(_COUNTS_IF_NEW / 2), 1).astype(np.float32)
        trust[self._new] = self._trust(_COUNTS_IF_NEW)
        first = counted.first_weights(self.model.hyperparameters)
        return trust[counted.shared.ids] * blended_entries(blend, first, counted, shares)

    def _restrain(self, before: Weights) -> None:
        """Take back the part of each step that the old documents would have undone."""
        weights, new = self.model.weights, self.engine.counts.features
        labels = np.minimum(_TRUST * self._label_shares, 1)
        is_counted = (
            weights.sparse is not None and new.any()
        )  # or steps are all that a new label has
        labels[self._excess > 0] *= self._trust(_TRUST_IF_NEW / 2)
        labels[self._new] = self._trust(_TRUST_IF_NEW if is_counted else 3 * _TRUST_IF_NEW)
        features = np.minimum(_TRUST * new / np.maximum(new + self._old_documents, 1), 1)
        features[: self._past.features] *= self._trust(_TRUST_IF_NEW)
        vectors = features[: len(weights.feature_vectors), None].astype(np.float32)
        _move_back(weights.feature_vectors, before.feature_vectors, vectors)
        _move_back(weights.label_vectors, before.label_vectors, labels[:, None])
        if weights.dense_vectors is not None and before.dense_vectors is not None:
            kept = np.array(min(_TRUST * self._share, 1) * self._trust(_TRUST_IF_NEW), np.float32)
            _move_back(weights.dense_vectors, before.dense_vectors, kept)
        # A bias says how common a label is, which only most of the documents can tell.
        _move_back(weights.biases, before.biases, labels * max(2 * self._share - 1, 0))
        if weights.sparse is not None and before.sparse is not None:
            _move_back(weights.sparse.values, before.sparse.values, labels[weights.sparse.ids])

    def _recalibrate(self, held: Holdout, *, least: float = 0) -> None:
        """Move the calibration towards what `held` says, by how far it stands for the corpus."""
        if len(held) < _FEWEST_HELD_OUT:
            return
        old = self.model.calibration
        _, scores, hits = replace(held, context=old.context).ranking(self.model.pipeline())
        chance = old.standard_error(len(held))
        surprise = hits[:, 0].mean() - old.precision
        if surprise > 3 * chance + (0.2 * least):  # the model must have seen these before
            return
        # Documents that it tags much worse than others may have been picked for that.
        usual = 0 if surprise < -3 * chance else len(held) * self._trust(0) ** 2
        weight = max(least, usual / (usual + _WORTH_OF_OLD * (1 - least)))
        if weight < 0.01:
            return
        targets = weight * hits + (1 - weight) * old.probabilities(scores)
        new = Calibration.fit(scores, targets, old.context, old.takes_odds)
        new = with_threshold(new, scores, hits, len(held.tags.ids))
        self.model.calibration = replace(
            new,
            threshold=weight * new.threshold + (1 - weight) * old.threshold,
            precision=weight * new.precision + (1 - weight) * old.precision,
            documents=max(old.documents, len(held)),
        )


def _move_back(array: np.ndarray, before: np.ndarray, kept: np.ndarray) -> None:
    array -= before
    array *= kept
    array += before
