"""A whole training run: epochs, early stopping, and the use of held-out documents.

Blending and calibration need documents that the model has not seen, and the model should still
learn from them in the end. A small corpus can afford rehearsals: throwaway models that each lack
a slice. A large one trains once without its slice, and then catches up on it.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.progress import report_progress
from wsabie_text.training.blend import Blend, fit_blend
from wsabie_text.training.corpus import EncodedCorpus
from wsabie_text.training.learned import Learned
from wsabie_text.training.loop import Loop
from wsabie_text.training.state import State
from wsabie_text.training.support import Support
from wsabie_text.training.validation import Holdout, calibrate

logger = logging.getLogger(__name__)

_LARGEST_ALPHA = 1e4  # a step already lands on the norm bound, and float32 could overflow
_MOST_HELD_OUT = 2000
_FOLDS = 5
_PATIENCE = 3  # epochs without a new best


@dataclass
class Run:
    """One call of ``train``. It changes `learned` in place, and leaves it usable if it fails."""

    learned: Learned
    corpus: EncodedCorpus
    epochs: int
    may_stop_early: bool
    alphas: tuple[float, float]
    workers: int
    seed: int
    notify: Callable[[str], None]
    _names: Rows = field(init=False)
    _random: np.random.Generator = field(init=False)

    def fit(self) -> None:
        learned, corpus, recipe = self.learned, self.corpus, self.learned.recipe
        self._random = np.random.default_rng([self.seed, learned.state.epochs_done])
        if learned.state.epochs_done:  # it may have seen every document, so none can judge it
            self._train(learned.state, None, public=True)
            return
        support, self._names = None, learned.name_rows()
        if recipe.algorithm == "pooled":
            support = Support.build(corpus, self._names, recipe.labels_per_feature)
        if len(corpus) < recipe.rehearse_below:
            blend = self._rehearse(support)
            if support is not None:
                support.start(learned.state, recipe)
            self._train(learned.state, None, public=True)
        else:
            blend = self._train_and_catch_up(support)
        if support is not None:
            learned.state = blend.apply(learned.state, support)

    def _rehearse(self, support: Support | None) -> Blend:
        learned, count = self.learned, len(self.corpus)
        folds = np.array_split(
            self._random.permutation(count), max(_FOLDS, count // _MOST_HELD_OUT)
        )
        trials = []
        for fold in folds[: -(-_MOST_HELD_OUT // 2 // len(folds[0]))]:
            if len(held := Holdout.of(self.corpus, fold, self._names)):
                features, labels = learned.encoder.size, len(learned.labels)
                state = State.initial(learned.recipe, features, labels, self.seed)
                trials.append((state, self._start_without(state, support, held), held))
                self._train(state, held, public=False)
        return self._judge(trials)

    def _train_and_catch_up(self, support: Support | None) -> Blend:
        state, recipe, count = self.learned.state, self.learned.recipe, len(self.corpus)
        chosen = self._random.choice(count, min(count // 20, _MOST_HELD_OUT), replace=False)
        held = Holdout.of(self.corpus, chosen, self._names)
        partial = self._start_without(state, support, held)
        alphas = self._train(state, held, public=True)
        blend = self._judge([(state, partial, held)] if len(held) else [])
        if support is not None and partial is not None and state.sparse is not None:
            state.sparse.values[:] += support.first_weights(recipe) - partial.first_weights(recipe)
        loop = Loop(state, recipe, self.corpus, self.workers)
        for pair in alphas:
            # As many other documents come along, so that the model does not drift their way.
            others = self._random.integers(count, size=len(chosen))
            documents = self._random.permutation(np.concatenate([chosen, others]))
            loop.run([documents], len(documents), pair, self._next_seed())
        return blend

    def _start_without(
        self, state: State, support: Support | None, held: Holdout
    ) -> Support | None:
        if support is not None:
            corpus, documents = self.corpus, held.documents
            support = support.without(corpus.features.take(documents), corpus.tags.take(documents))
            support.start(state, self.learned.recipe)
        return support

    def _judge(self, trials: list[tuple[State, Support | None, Holdout]]) -> Blend:
        """Choose the blend, and calibrate the model for it."""
        blend, states = Blend(), [(state, held) for state, _, held in trials]
        if not trials:
            logger.warning("no two documents share a word, so the probabilities are only a guess")
            return blend
        sparse = [(state, support, held) for state, support, held in trials if support is not None]
        if sparse and self.learned.recipe.blend:
            blend = fit_blend(sparse, biased=self.learned.recipe.bias_share > 0)
            states = [(blend.apply(state, support), held) for state, support, held in sparse]
            logger.debug("%s", blend)
        self.learned.calibration = calibrate(states)
        return blend

    def _next_seed(self) -> int:
        return int(self._random.integers(2**63))

    def _train(
        self, state: State, held: Holdout | None, *, public: bool
    ) -> list[tuple[float, float]]:
        """Run the epochs on all but `held`, and return the learning rates that each ran between.

        Once the held-out documents stop gaining, one last epoch takes the rate to its end.
        """
        loop = Loop(state, self.learned.recipe, self.corpus, self.workers)
        left_out = np.empty(0, np.int64) if held is None else held.documents
        count, stage = len(self.corpus) - len(left_out), "training" if public else "rehearsing"
        first, last = (min(alpha, _LARGEST_ALPHA) for alpha in self.alphas)
        steps = np.linspace(first, last, self.epochs + 1).tolist()
        qualities: list[float] = []
        epoch = 0

        def on_progress(done: int) -> None:
            report_progress(stage, epoch * count + done, (len(steps) - 1) * count)

        while epoch + 1 < len(steps):
            if public:
                self.notify("on_epoch_begin")
            started = time.perf_counter()
            windows = (w[~np.isin(w, left_out)] for w in self.corpus.shuffled(self._random))
            alphas = steps[epoch], steps[epoch + 1]
            loss = loop.run(windows, count, alphas, self._next_seed(), on_progress)
            state.epochs_done += 1
            epoch += 1
            if public:
                seconds = time.perf_counter() - started
                logger.info(
                    "epoch %d of %d: loss %.4f, %.2f s", epoch, len(steps) - 1, loss, seconds
                )
                self.notify("on_epoch_end")
            can_stop = self.may_stop_early and len(steps) > max(epoch, _PATIENCE + 1) + 2
            if can_stop and held is not None and len(held):
                qualities.append(held.quality(state))
                if len(qualities) - 1 - int(np.argmax(qualities)) >= _PATIENCE:
                    logger.info("held-out documents stopped gaining; one more epoch will do")
                    steps[epoch + 1 :] = [last]
        if not public:
            self.epochs = epoch
        return list(pairwise(steps))
