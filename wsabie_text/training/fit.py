"""A whole training run: the epochs, and calibration on documents that were held out."""

import logging
import time
from collections.abc import Callable

import numpy as np

from wsabie_text import metrics
from wsabie_text.progress import report_progress
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.training.corpus import EncodedCorpus
from wsabie_text.training.learned import Learned
from wsabie_text.training.loop import Loop

logger = logging.getLogger(__name__)


def fit(
    learned: Learned,
    corpus: EncodedCorpus,
    *,
    epochs: int,
    alphas: tuple[float, float],
    workers: int,
    seed: int,
    notify: Callable[[str], None],
) -> None:
    state = learned.state
    random = np.random.default_rng([seed, state.epochs_done])
    loop = Loop(state, learned.recipe, corpus, workers)
    n_held = 0 if state.epochs_done else min(len(corpus) // 20, 1000)
    held = np.sort(random.choice(len(corpus), n_held, replace=False))
    count = len(corpus) - n_held
    steps = np.linspace(min(alphas[0], 1e4), min(alphas[1], 1e4), epochs + 1)
    for epoch in range(epochs):
        notify("on_epoch_begin")
        started = time.perf_counter()
        loss = loop.run(
            (window[~np.isin(window, held)] for window in corpus.shuffled(random)),
            count,
            (steps[epoch], steps[epoch + 1]),
            int(random.integers(2**63)),
            lambda done, base=epoch * count: report_progress(
                "training", base + done, epochs * count
            ),
        )
        state.epochs_done += 1
        seconds = time.perf_counter() - started
        logger.info("epoch %d of %d: loss %.4f, %.2f s", epoch + 1, epochs, loss, seconds)
        notify("on_epoch_end")
    if n_held:
        rows, tags = corpus.features.take(held), corpus.tags.take(held)
        ids, scores = learned.ranker.top(learned.embed(rows), 20)
        hits = metrics.hits(ids, (tags.indptr, tags.ids))
        learned.calibration = Calibration.fit(scores, hits, len(tags.ids))
        for epoch in range(epochs):
            documents = random.permutation([*held, *random.integers(len(corpus), size=n_held)])
            seed = int(random.integers(2**63))
            loop.run(
                [documents], len(documents), (steps[epoch], steps[epoch + 1]), seed, lambda _: None
            )
