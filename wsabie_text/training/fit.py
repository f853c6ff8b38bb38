"""A whole training run: epochs, early stopping, and the use of held-out documents.

Blending and calibration need documents that the model has not seen, and the model should still
learn from them in the end. A small corpus can afford rehearsals: throwaway models that each lack
a slice. A large one trains once without its slice, and then catches up on it.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.progress import report_progress
from wsabie_text.training.blend import fit_blend
from wsabie_text.training.corpus import EncodedCorpus
from wsabie_text.training.learned import Learned
from wsabie_text.training.loop import Loop
from wsabie_text.training.state import State
from wsabie_text.training.support import Support
from wsabie_text.training.validation import Holdout, Slicer, calibrate, recalibrate

logger = logging.getLogger(__name__)

_LARGEST_ALPHA = 1e4  # a step already lands on the norm bound, and float32 could overflow
_MOST_HELD_OUT = 2000
_FEWEST_TO_STOP = 200  # held-out documents; with fewer, their score is mostly chance
_FOLDS = 5
_PATIENCE = 3  # epochs without a new best

Alphas = tuple[float, float]


@dataclass
class Run:
    """One call of ``train``. It changes `learned` in place, and leaves it usable if it fails."""

    learned: Learned
    corpus: EncodedCorpus
    epochs: int
    may_stop_early: bool
    alphas: Alphas
    workers: int
    seed: int
    min_count: int
    notify: Callable[[str], None]

    def fit(self) -> None:
        learned, corpus, recipe = self.learned, self.corpus, self.learned.recipe
        if learned.finished:
            self._go_on()
            return
        if learned.state.epochs_done:  # it has seen documents that would have to be held out
            logger.warning("the model's first training did not finish, so it starts again")
            learned.state = self._new_state()
        support = None
        if recipe.algorithm == "pooled":
            support = Support.build(corpus, self._names, recipe.labels_per_feature)
        if len(corpus) < recipe.rehearse_below:
            judged = self._rehearse(support)
            if support is not None:
                support.start(learned.state, recipe)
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
            learned.calibration = calibrate([(learned.state, self._slicer.as_seen(_MOST_HELD_OUT))])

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
        return Slicer(self.corpus, needed, self._next_seed())

    def _new_state(self) -> State:
        learned = self.learned
        return State.initial(learned.recipe, learned.encoder.size, len(learned.labels), self.seed)

    def _rehearse(self, support: Support | None) -> bool:
        folds = max(_FOLDS, len(self.corpus) // _MOST_HELD_OUT)
        trials: list[tuple[State, Support | None, Holdout]] = []
        for fold in range(folds):
            if sum(len(held) for _, _, held in trials) >= _MOST_HELD_OUT // 2:
                break
            if len(held := self._slicer.slice(fold / folds, (fold + 1) / folds)):
                state = self._new_state()
                trials.append((state, self._start_without(state, support, held), held))
                self.epochs = len(self._train(state, held, rehearsal=True))
        return self._judge(trials)

    def _train_and_catch_up(self, support: Support | None) -> bool:
        state, recipe = self.learned.state, self.learned.recipe
        held = self._slicer.slice(0, min(0.05, _MOST_HELD_OUT / len(self.corpus)))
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
        slicer = Slicer(self.corpus, np.zeros(learned.encoder.size, np.int64), self._next_seed())
        held = slicer.slice(0, min(0.1, _MOST_HELD_OUT / len(self.corpus)))
        held = replace(held, context=learned.calibration.context)
        before = held.ranking(learned.state)
        alphas = self._train(learned.state, held)
        if len(held):
            learned.calibration = recalibrate(learned.calibration, before, learned.state, held)
        self._catch_up(held, alphas)

    def _catch_up(self, held: Holdout, alphas: list[Alphas]) -> None:
        loop = Loop(self.learned.state, self.learned.recipe, self.corpus, self.workers)
        for pair in alphas if len(held.documents) else ():
            # As many other documents come along, so that the model does not drift their way.
            others = self._random.integers(len(self.corpus), size=len(held.documents))
            documents = self._random.permutation(np.concatenate([held.documents, others]))
            loop.run([documents], len(documents), pair, self._next_seed())

    def _start_without(
        self, state: State, support: Support | None, held: Holdout
    ) -> Support | None:
        if support is not None:
            corpus, documents = self.corpus, held.documents
            support = support.without(corpus.features.take(documents), corpus.tags.take(documents))
            support.start(state, self.learned.recipe)
        return support

    def _judge(self, trials: list[tuple[State, Support | None, Holdout]]) -> bool:
        """Choose the blend and calibrate for it; or return False if there is nothing to go by."""
        learned, states = self.learned, [(state, held) for state, _, held in trials]
        if not any(held.ranking(state).hits[:, 0].any() for state, held in states):
            return False
        sparse = [(state, support, held) for state, support, held in trials if support is not None]
        if sparse and learned.recipe.blend:
            learned.blend = fit_blend(sparse, biased=learned.recipe.bias_share > 0)
            states = [(learned.blend.apply(s, support), held) for s, support, held in sparse]
        learned.calibration = calibrate(states)
        return True

    def _train(
        self, state: State, held: Holdout | None, *, rehearsal: bool = False
    ) -> list[Alphas]:
        """Run the epochs on all but `held`, and return the learning rates that each ran between.

        Once the held-out documents stop gaining, one last epoch takes the rate to its end.
        """
        loop = Loop(state, self.learned.recipe, self.corpus, self.workers)
        left_out = np.empty(0, np.int64) if held is None else held.documents
        count, stage = len(self.corpus) - len(left_out), "rehearsing" if rehearsal else "training"
        first, last = (min(alpha, _LARGEST_ALPHA) for alpha in self.alphas)
        steps = np.linspace(first, last, self.epochs + 1).tolist()
        watching = self.may_stop_early and self.epochs > _PATIENCE + 2
        qualities: list[float] = []
        epoch = 0

        def on_progress(done: int) -> None:
            report_progress(stage, epoch * count + done, (len(steps) - 1) * count)

        while epoch + 1 < len(steps):
            if not rehearsal:
                self.notify("on_epoch_begin")
            started = time.perf_counter()
            windows = (w[~np.isin(w, left_out)] for w in self.corpus.shuffled(self._random))
            alphas = steps[epoch], steps[epoch + 1]
            loss = loop.run(windows, count, alphas, self._next_seed(), on_progress)
            state.epochs_done += 1
            epoch += 1
            if not rehearsal:
                figures = epoch, len(steps) - 1, loss, time.perf_counter() - started
                logger.info("epoch %d of %d: loss %.4f, %.2f s", *figures)
                self.notify("on_epoch_end")
            if watching and epoch + 2 < len(steps) and held and len(held) >= _FEWEST_TO_STOP:
                qualities.append(held.quality(state))
                if len(qualities) - 1 - int(np.argmax(qualities)) >= _PATIENCE:
                    logger.info("held-out documents stopped gaining: %d epochs will do", epoch + 1)
                    steps[epoch + 1 :] = [last]
        return list(pairwise(steps))
