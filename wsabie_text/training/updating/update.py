"""Learning from new documents without the old ones.

A feature's entries in the sparse term are a running mean over its documents, and every document
gets the same few steps. So the result hardly depends on how the documents were batched.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wsabie_text._kernels.cooccurrence import shared_weights
from wsabie_text._kernels.merging import added
from wsabie_text._kernels.tables import Rows
from wsabie_text.scoring.model import Model, Pending
from wsabie_text.scoring.similarity import unit
from wsabie_text.training.cooccurrence import Cooccurrence
from wsabie_text.training.fit import Run
from wsabie_text.training.holdout import MOST_HELD_OUT, Slicer
from wsabie_text.training.state import State, copied
from wsabie_text.training.updating import drift
from wsabie_text.training.updating.growth import usual_bias

_FIRST_LENGTH = 0.3  # of a new label's vector, as a share of max_norm
K = dict(alpha=0.4, epochs=3, bias=0, excess=0, cexcess=0, vec=1)


def update_schedule(model: Model) -> tuple[int, float]:
    """The epochs and the first rate of an update. More would fit the new documents too well."""
    hyper = model.hyperparameters
    return min(hyper.epochs, K["epochs"] if hyper.algorithm == "pooled" else 10), hyper.alpha * K["alpha"]


@dataclass
class Update(Run):
    """The first ``train`` after `growth.scan`. If it fails, `model` is of no more use."""

    def _fit(self) -> None:
        model, counts = self.model, self.engine.counts
        self._open_checkpoint([model.weights.label_vectors])
        self._recalibrate()
        self._introduce()
        self._count()
        biases = model.weights.biases.copy()
        self._train(State.of(model), None)
        if not K["bias"]:
            model.weights.biases[:] = biases
        if model.names is not None and model.encoder.textual is not None:
            seen = self.engine.tally(model.names, model.encoder.textual.reach)
            # A label that was added by name is not held against documents that lack it.
            seen[model.weighted :] *= model.names.priors[model.weighted :, None] == 0
            model.names = model.names.tallied(model.names.tallies + seen)
        model.label_counts = model.label_counts + counts.labels
        model.learned, model.pending = self._past.documents + self._size, None

    @cached_property
    def _past(self) -> Pending:
        assert self.model.pending is not None
        return self.model.pending

    def _recalibrate(self) -> None:
        """The documents are still new to the model, so they show what earlier updates did."""
        model, needed = self.model, self.engine.counts.features.copy()
        needed[: self._past.features] = 0
        held = Slicer(self.engine, needed, 0).as_new(MOST_HELD_OUT)
        if len(held):
            ranking = replace(held, context=model.calibration.context).ranking(model.pipeline())
            sums = drift.observed(model.drift, model.calibration, ranking)
            learned = self._past.documents + self._size
            model.calibration, model.drift = drift.corrected(model.calibration, sums, learned)

    def _introduce(self) -> None:
        """Point each new label at its documents, and give it the bias of labels of its size."""
        model, weights, counts = self.model, self.model.weights, self.engine.counts.labels
        if not (new := (model.label_counts == 0) & (counts > 0)).any():
            return
        assert model.centroids is not None
        directions = self.engine.directions(weights)[0][new] / counts[new, None]
        length = _FIRST_LENGTH * model.hyperparameters.max_norm
        weights.label_vectors[new] = length * unit(directions - model.centroids.centre)
        weights.biases[new] = usual_bias(model, counts[new])

    def _count(self) -> None:
        """Take the documents into each feature's mean. What the labels' names gave it stays."""
        model, hyper, blend = self.model, self.model.hyperparameters, self.model.blend
        if (sparse := model.weights.sparse) is None:
            return
        names = model.name_rows(self._past.labels)
        new = Cooccurrence.build(self.engine, names, hyper.labels_per_feature)
        old = self._old_totals(new.totals)
        per_name = blend.sparse * hyper.name_weight + blend.name
        names = model.name_rows()
        each = Rows(np.arange(len(names) + 1), np.arange(len(names), dtype=np.int32), None, len(names))
        named = per_name * shared_weights(sparse, names, each)
        kept = np.repeat(((old + 1) / (old + new.totals + 1)).astype(np.float32), np.diff(sparse.indptr))
        sparse = sparse.with_values(np.where(kept < 1, named + kept * (sparse.values - named), sparse.values))
        new = replace(new, totals=new.totals + old)
        values = (blend.sparse * hyper.prior_weight + blend.share) * new.share + per_name * new.named
        room = hyper.labels_per_feature * 3 // 2
        model.weights.sparse = added(sparse, new.shared.with_values(values), room)

    def _old_totals(self, totals: np.ndarray) -> np.ndarray:
        """Each feature's summed weight in the old documents, where it weighed as in the new."""
        past, new, encoder = self._past, self.engine.counts.features, self.model.encoder
        counts = encoder.document_counts(past.documents + self._size)
        old = new * (past.documents / self._size) if counts is None else counts - new
        old = np.where(np.arange(len(new)) < past.features, np.maximum(old, 1), 0)
        rarity = np.ones(len(new)) if encoder.idf is None else encoder.idf
        return old * rarity * (totals.sum() / max(new @ rarity, 1))
