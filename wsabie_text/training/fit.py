"""A whole training run: epochs, early stopping, and the use of held-out documents.

Blending and calibration need documents that the model has not seen, and the model should still
learn from them in the end. A small corpus can afford rehearsals: throwaway models that each lack
a slice. A large one trains once without its slice, and then catches up on it.
"""

import logging
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.progress import report_progress
from wsabie_text.training.blend import Blend, fit_blend
from wsabie_text.training.checkpoint import Checkpoint, Position
from wsabie_text.training.engine import Engine, Part
from wsabie_text.training.learned import Learned
from wsabie_text.training.loop import Alphas, Loop
from wsabie_text.training.state import State
from wsabie_text.training.support import Support
from wsabie_text.training.validation import (
    MOST_HELD_OUT,
    MOST_SCORES,
    Holdout,
    Slicer,
    calibrate,
    recalibrate,
)

logger = logging.getLogger(__name__)

_LARGEST_ALPHA = 1e4  # a step already lands on the norm bound, and float32 could overflow
_FEWEST_TO_STOP = 200  # held-out documents; with fewer, their score is mostly chance
_FOLDS = 5
_PATIENCE = 3  # epochs without a new best


def _blocks(state: State) -> list[np.ndarray]:
    dense = [] if state.dense_vectors is None else [state.dense_vectors]
    return dense + np.array_split(
        state.feature_vectors, 1 + state.feature_vectors.size // (1 << 24)
    )


@dataclass
class Run:
    """One call of ``train``. It changes `learned` in place, and leaves it usable if it fails."""

    learned: Learned
    engine: Engine
    epochs: int
    may_stop_early: bool
    alphas: Alphas
    seed: int
    min_count: int
    notify: Callable[[str], None]
    checkpoint: Checkpoint | None = None

    def fit(self) -> None:
        learned, recipe = self.learned, self.learned.recipe
        if learned.finished:
            self._open_checkpoint([learned.state.label_vectors])
            self._go_on()
            return
        if learned.state.epochs_done:  # it has seen documents that would have to be held out
            logger.warning("the model's first training did not finish, so it starts again")
            learned.state = self._new_state()
        elif learned.state.sparse is not None or any(map(np.any, _blocks(learned.state))):
            learned.state = self._new_state()  # it may have been stopped within its first epoch
        support = None
        if recipe.algorithm == "pooled":
            support = Support.build(self.engine, self._names, recipe.labels_per_feature)
        names = self._names
        self._open_checkpoint(
            [] if support is None else [support.shared.ids, names.ids, names.values]
        )
        if self._size < recipe.rehearse_below:
            judged = self._rehearse(support)
            if support is not None:
                support.start(learned.state, recipe, self.engine.workers)
            self._train(learned.state, None)
        else:
            judged = self._train_and_catch_up(support)
        if support is not None:
            learned.state = learned.blend.apply(learned.state, support)
        if not judged:
            logger.warning(
                "no held-out document could be tagged rightly, so the probabilities are fitted "
                "to the training documents and will be too high for new ones"
            )
            seen = self._slicer.as_seen(MOST_HELD_OUT)
            learned.calibration = calibrate([seen.ranking(learned.state)], [seen])

    @property
    def _size(self) -> int:
        return self.engine.counts.documents

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.learned.state.epochs_done])

    def _next_seed(self) -> int:
        return int(self._random.integers(2**63))

    @cached_property
    def _names(self) -> Rows:
        return self.learned.name_rows()

    @cached_property
    def _slicer(self) -> Slicer:
        needed = self.learned.encoder.documents_needed(self.min_count)
        needed[self._names.ids] = 0
        return Slicer(self.engine, needed, self._next_seed())

    def _new_state(self) -> State:
        return self.learned.new_state(self.seed)

    def _rehearse(self, support: Support | None) -> bool:
        folds = max(_FOLDS, self._size // MOST_HELD_OUT)
        trials: list[tuple[State, Support | None, Holdout]] = []
        for fold in range(folds):
            if sum(len(held) for _, _, held in trials) >= MOST_HELD_OUT // 2:
                break
            if sum(held.n_scores for _, _, held in trials) >= MOST_SCORES // 2:
                break
            if len(held := self._slicer.slice(fold / folds, (fold + 1) / folds)):
                logger.info("rehearsing without %d documents, to calibrate on them", len(held))
                state = self._new_state()
                trials.append((state, self._start_without(state, support, held), held))
                self.epochs = len(self._train(state, held, rehearsal=True))
        return self._judge(trials)

    def _train_and_catch_up(self, support: Support | None) -> bool:
        state, recipe = self.learned.state, self.learned.recipe
        held = self._slicer.slice(0, min(0.05, MOST_HELD_OUT / self._size))
        partial = self._start_without(state, support, held)
        alphas = self._train(state, held)
        judged = self._judge([(state, partial, held)] if len(held) else [])
        if support is not None and partial is not None:
            support.widen(state, partial, recipe)
        self._catch_up(held, alphas)
        return judged

    def _go_on(self) -> None:
        """Train a finished model further. Its scores drift, so its calibration must follow."""
        learned = self.learned
        # The vocabulary came from elsewhere, so leaving documents out takes nothing from it.
        slicer = Slicer(self.engine, np.zeros(learned.encoder.size, np.int64), self._next_seed())
        held = slicer.slice(0, min(0.1, MOST_HELD_OUT / self._size))
        held = replace(held, context=learned.calibration.context)
        before = held.ranking(learned.state)
        alphas = self._train(learned.state, held)
        if len(held):
            learned.calibration = recalibrate(learned.calibration, before, learned.state, held)
        self._catch_up(held, alphas)

    def _catch_up(self, held: Holdout, alphas: list[Alphas]) -> None:
        if not len(held.documents):
            return
        # As many other documents come along, so that the model does not drift their way.
        others = self._random.integers(self._size, size=(len(alphas), len(held.documents)))
        numbers = np.union1d(held.documents, others)
        state, recipe = self.learned.state, self.learned.recipe
        loop = Loop(state, recipe, self.engine.take(numbers), self.engine.workers)
        for pair, company in zip(alphas, others, strict=True):
            documents = np.searchsorted(numbers, np.concatenate([held.documents, company]))
            loop.run(self._random.permutation(documents), pair, self._next_seed())

    def _start_without(
        self, state: State, support: Support | None, held: Holdout
    ) -> Support | None:
        if support is not None:
            taken = self.engine.take(held.documents)
            support = support.without(taken.features, taken.tags)
            support.start(state, self.learned.recipe, self.engine.workers)
        return support

    def _judge(self, trials: list[tuple[State, Support | None, Holdout]]) -> bool:
        """Choose the blend and calibrate for it; or return False if there is nothing to go by."""
        learned, holdouts = self.learned, [held for _, _, held in trials]
        rankings = [held.ranking(state) for state, _, held in trials]
        if not any(ranking.hits[:, 0].any() for ranking in rankings):
            return False
        sparse = [(state, support, held) for state, support, held in trials if support is not None]
        learned.blend = Blend()
        if sparse and learned.recipe.blend:
            blend = fit_blend(sparse, rankings, biased=learned.recipe.bias_share > 0)
            blended = [held.ranking(blend.apply(s, support)) for s, support, held in sparse]
            if sum(r.quality for r in blended) > sum(r.quality for r in rankings):
                learned.blend, rankings = blend, blended
        learned.calibration = calibrate(rankings, holdouts)
        return True

    def _train(
        self, state: State, held: Holdout | None, *, rehearsal: bool = False
    ) -> list[Alphas]:
        """Run the epochs on all but `held`, and return the learning rates that each ran between.

        Once the held-out documents stop gaining, one last epoch takes the rate to its end.
        """
        left_out = np.empty(0, np.int64) if held is None else held.documents
        count, stage = self._size - len(left_out), "rehearsing" if rehearsal else "training"
        first, last = (min(alpha, _LARGEST_ALPHA) for alpha in self.alphas)
        at = Position(np.linspace(first, last, self.epochs + 1).tolist())
        if self.checkpoint is not None:
            at = self.checkpoint.join(state, at)
        seed, steps, parts = self._next_seed(), at.steps, self.engine.parts
        watching = self.may_stop_early and self.epochs > _PATIENCE + 2
        train = self.engine.trainer(state, self.learned.recipe, left_out)

        def on_progress(done: int) -> None:
            before = (at.epoch * parts + at.part) * count // parts
            total = (len(steps) - 1) * count
            report_progress(stage, min(before + done, total), total)

        while at.epoch + 1 < len(steps):
            if not rehearsal:
                self.notify("on_epoch_begin")
            started = time.perf_counter()
            rates = np.linspace(steps[at.epoch], steps[at.epoch + 1], parts + 1).tolist()
            epoch_seed = int(np.random.default_rng([seed, at.epoch]).integers(2**63))
            while at.part < parts:
                alphas = rates[at.part], rates[at.part + 1]
                at.loss += train(Part(epoch_seed, at.part, parts, alphas), on_progress)
                at.part += 1
                if at.part < parts:
                    self._save_if_due()
            loss, at.epoch, at.part, at.loss = at.loss / count, at.epoch + 1, 0, 0.0
            state.epochs_done += 1
            if not rehearsal:
                figures = at.epoch, len(steps) - 1, loss, time.perf_counter() - started
                logger.info("epoch %d of %d: loss %.4f, %.2f s", *figures)
                self.notify("on_epoch_end")
            if watching and at.epoch + 2 < len(steps) and held and len(held) >= _FEWEST_TO_STOP:
                at.qualities.append(held.ranking(state).quality)
                if len(at.qualities) - 1 - int(np.argmax(at.qualities)) >= _PATIENCE:
                    logger.info(
                        "held-out documents stopped gaining: %d epochs will do", at.epoch + 1
                    )
                    steps[at.epoch + 1 :] = [last]
            self._save_if_due()
        return list(pairwise(steps))

    def _save_if_due(self) -> None:
        if self.checkpoint is not None:
            self.checkpoint.save_if_due()

    def _open_checkpoint(self, start: list[np.ndarray]) -> None:
        """`start` is whatever the run builds on, besides its documents and settings."""
        if self.checkpoint is not None:
            sums = [self.engine.checksum, *(zlib.crc32(array.data) for array in start)]
            settings = self.epochs, self.may_stop_early, self.alphas, self.seed, self.min_count
            self.checkpoint.begin(repr((sums, settings, self.engine.parts, self.learned.recipe)))
