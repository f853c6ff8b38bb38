"""A whole training of a network and its label vectors, with a word model beside them.

A slice of the corpus is held out, to weigh the network against the words and to calibrate. Then
the network catches up on that slice, and the word model, which is cheap, is trained again on all.
"""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wsabie_text import metrics
from wsabie_text._kernels.tables import Rows
from wsabie_text.features import names
from wsabie_text.features.inputs import Batch
from wsabie_text.model import Wsabie
from wsabie_text.neural.learned import Learned
from wsabie_text.neural.loop import Loop, Stage
from wsabie_text.neural.network import GAIN, Network
from wsabie_text.neural.saving import weights_of
from wsabie_text.neural.sentences import as_text
from wsabie_text.neural.spool import Spool
from wsabie_text.progress import report_progress
from wsabie_text.tagging.similarity import unit
from wsabie_text.training.cache import scratch_array
from wsabie_text.training.settings import Settings
from wsabie_text.training.validation import Holdout, Ranking, affordable, calibrate, context_for

logger = logging.getLogger(__name__)

_MOST_HELD_OUT = 1000  # fewer than for words, because the network must catch up on them
_FEWEST_STEPS = 300  # unless the user sets the epochs
_LABEL_RATE = 1.5e-3
_TUNING_RATE = 1e-3  # of label vectors that have been warmed up
# The network's weight against the words, when the scores of both have one spread.
_USUAL_WEIGHT, _WEIGHTS = 2.0, 2.0 ** np.arange(-3, 5)
_DOUBT = 0.25  # the reciprocal ranks that each doubling or halving of the usual weight must gain


@dataclass
class Run:
    network: Network
    spool: Spool
    settings: Settings
    batch_size: int | None
    label_texts: dict[str, str] | None  # all that the user gave
    with_words: bool

    def fit(self) -> Learned:
        spool, network, everything = self.spool, self.network, np.arange(len(self.spool))
        marked = spool.drawn(min(max(0.1, min(0.2, 200 / len(spool))), _MOST_HELD_OUT / len(spool)))
        if marked.sum() > len(spool) / 2:  # too little would be left to train on
            marked[:] = False
        held, rest = everything[marked], everything[~marked]
        network.vectors(next(spool.batches(rest[:2])))  # finds a misfit early, and the width
        weights_of(network.module)  # refuses what could not be saved
        described = None
        if self.label_texts is not None and (network.reads_text or self.with_words):
            described = names.descriptions_of(spool.labels.names, self.label_texts)
        # Before the network, so that what the words refuse does not cost a long training.
        words = self._words(everything)
        trial_words = self._words(rest) if len(held) else words

        start, stage = self._first_label_vectors(described), self._stage(len(rest))
        loop, is_frozen = Loop(network, spool, start, self.settings), not network.trainable
        fixed = self._encoded(everything) if is_frozen else None
        if network.reads_text and not is_frozen:
            # Label vectors that are still poor would only damage the pretrained weights.
            warm_up = Stage("warming up", _epochs(3, len(rest), 64), 64, _LABEL_RATE)
            loop.run(warm_up, rest, self._encoded(everything))
        loop.run(stage, rest, fixed)
        trial = self._learned(loop, stage, described, trial_words)
        if not len(held):
            logger.warning(
                "no document could be held out, so the probabilities are fitted to the training "
                "documents and will be too high for new ones"
            )
        share, ranking, holdout = self._judge(trial, held if len(held) else rest[:1000], fixed)

        if is_frozen and len(held):
            loop = Loop(network, spool, start, self.settings)
            loop.run(replace(stage, name="catching up"), everything, fixed)
        elif len(held):
            self._catch_up(loop, stage, held, rest)
        learned = self._learned(loop, stage, described, words)
        return replace(learned, share=share, calibration=calibrate([ranking], [holdout]))

    def _stage(self, documents: int) -> Stage:
        epochs, alpha, size = self.settings.epochs, self.settings.alpha, self.batch_size
        if self.network.reads_text and self.network.trainable:
            return Stage("training", epochs or 3, size or 32, _TUNING_RATE, alpha or 1.2e-4)
        size = size or 64
        if self.network.trainable:
            epochs = epochs or _epochs(10, documents, size)
            return Stage("training", epochs, size, 2 * _LABEL_RATE, alpha or 2e-3)
        return Stage("training", epochs or _epochs(5, documents, size), size, alpha or _LABEL_RATE)

    def _words(self, numbers: np.ndarray) -> Wsabie | None:
        if not self.with_words:
            return None
        logger.info("training the word model on %d documents", len(numbers))
        batches, settings = self.spool.batches(numbers), self.settings
        texts: Any = False if self.label_texts is None else self.label_texts
        return Wsabie(
            (pair for b in batches for pair in zip(b.map(as_text), b.tags, strict=True)),
            label_texts=texts,
            language=settings.language,
            max_norm=settings.max_norm,
            workers=settings.workers,
            seed=settings.seed,
            cache_dir=self.spool.folder,
        )

    def _first_label_vectors(self, described: dict[str, str] | None) -> np.ndarray:
        """A sentence encoder puts a label's text near its documents. Others start at random."""
        labels, random = self.spool.labels.names, np.random.default_rng(self.settings.seed)
        shape = len(labels), self.network.width or 0
        vectors = 0.1 * unit(random.standard_normal(shape, np.float32))
        if self.network.reads_text and described is not None:
            texts = names.texts_of(labels, described)
            if named := [row for row, text in enumerate(texts) if text]:
                vectors[named] = 0.7 * self.network.vectors(Batch.of(texts[row] for row in named))
        return (self.settings.max_norm * vectors).astype(np.float32)

    def _encoded(self, numbers: np.ndarray) -> np.ndarray:
        width, done = self.network.width or 0, 0
        vectors = scratch_array(len(numbers) * width, np.float32, self.spool.folder)
        vectors = vectors.reshape(len(numbers), width)
        for batch in self.spool.batches(numbers):
            vectors[done : done + len(batch.items)] = self.network.vectors(batch)
            report_progress("encoding", done := done + len(batch.items), len(numbers))
        return vectors

    def _learned(
        self, loop: Loop, stage: Stage, described: dict[str, str] | None, words: Wsabie | None
    ) -> Learned:
        spool = self.spool
        vectors, biases = (t.detach().cpu().numpy().copy() for t in (loop.vectors, loop.biases))
        return Learned(
            network=self.network,
            labels=spool.labels,
            label_counts=np.bincount(spool.tags.ids, minlength=len(spool.labels)).astype(np.int64),
            corpus_count=len(spool) + spool.untagged,
            label_texts=described,
            label_vectors=vectors,
            biases=biases,
            descriptions=loop.descriptions(),
            epochs=stage.epochs,
            alpha=stage.network_rate or stage.label_rate,
            words=words,
        )

    def _judge(
        self, trial: Learned, numbers: np.ndarray, fixed: np.ndarray | None
    ) -> tuple[float, Ranking, Holdout]:
        """The share of the network's score that ranks these documents best, and that ranking."""
        spool = self.spool
        context = context_for(len(spool.tags.ids), len(spool))
        numbers = affordable(numbers, context, len(spool.labels))
        vectors = self._encoded(numbers) if fixed is None else fixed[numbers]
        ids, items = np.arange(len(spool.labels)), [None] * len(numbers)
        if trial.words is not None:  # it lacks the labels that only held-out documents have
            ids = np.array([spool.labels.ids[name] for name in trial.words._labels.names])
            trial = replace(trial, label_vectors=trial.label_vectors[ids], biases=trial.biases[ids])
            items = spool.items(numbers)
        rows = trial.word_rows(Batch.of(items)).with_dense(vectors)
        held = Holdout(numbers, rows, spool.tags.take(numbers), context)

        def ranking(share: float) -> Ranking:
            mixed = replace(trial, share=share)
            best, scores = mixed.ranker.top(mixed.embed(rows), rows, 2 * context)
            best = ids[best]
            return Ranking(best, scores, metrics.hits(best, (held.tags.indptr, held.tags.ids)))

        if trial.words is None:
            return 1.0, ranking(1.0), held
        even = _even_share(trial, rows, 2 * context)
        qualities = [ranking(even * weight).quality for weight in _WEIGHTS]
        # The curve is flat and noisy near its top, so a weight is judged with its neighbours.
        smooth = np.convolve(np.pad(qualities, 1, "edge"), [0.25, 0.5, 0.25], "valid")
        weight = _WEIGHTS[(smooth - _DOUBT * np.abs(np.log2(_WEIGHTS / _USUAL_WEIGHT))).argmax()]
        logger.info("the network counts %g times as much as the words", weight)
        return (share := float(even * weight)), ranking(share), held

    def _catch_up(self, loop: Loop, stage: Stage, held: np.ndarray, rest: np.ndarray) -> None:
        # As many other documents come along, so that the model does not drift their way.
        random = np.random.default_rng(self.settings.seed)
        others = random.choice(rest, min(len(held), len(rest)), replace=False)
        rates = stage.label_rate / 3, stage.network_rate / 3
        gentle = Stage("catching up", min(stage.epochs, 2), stage.batch_size, *rates)
        loop.run(gentle, np.concatenate([held, others]))


def _epochs(usual: int, documents: int, batch_size: int) -> int:
    return max(usual, math.ceil(_FEWEST_STEPS / math.ceil(documents / batch_size)))


def _even_share(trial: Learned, rows: Rows, depth: int) -> float:
    """The share at which the network's best scores are as far apart as the word model's."""
    assert trial.words is not None and rows.dense is not None
    alone = replace(trial, words=None).ranker.top(np.float32(GAIN) * rows.dense, None, depth)[1]
    worded = trial.words._built.state.top(rows.with_dense(None), depth)[1]
    own, theirs = (float(scores.std(axis=1).mean()) + 1e-3 for scores in (alone, worded))
    return theirs / own
