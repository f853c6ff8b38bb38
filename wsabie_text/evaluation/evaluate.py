"""Measuring a model on tagged documents."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from wsabie_text._runtime.parallel import in_order
from wsabie_text._runtime.progress import report_progress
from wsabie_text.evaluation import metrics
from wsabie_text.features.inputs import Batch, labelled_batches, training_source
from wsabie_text.labels.index import Labels
from wsabie_text.scoring.model import Trained
from wsabie_text.scoring.pipeline import Pipeline, Selection, Suggestions

logger = logging.getLogger(__name__)

Observer = Callable[[Batch, list[Suggestions]], None]


def evaluate(
    model: Trained,
    pipeline: Pipeline,
    documents: Any,
    tags: Any,
    workers: int,
    observe: Observer | None = None,
) -> dict[str, Any]:
    """The metrics over the documents that have tags. `observe` sees 20 or more labels of each."""
    labels, threshold = pipeline.labels, pipeline.calibration.threshold
    batches = labelled_batches(training_source(documents), tags, labels.aliases())
    everything = Labels(labels.keys)  # labels that the model lacks get ids past its own
    ranked, chosen, truth, untagged = [], [], [], 0
    wanted = Selection(None, threshold, at_least=20 if observe else 5)

    def work(batch: Batch) -> tuple[Batch, list[Suggestions]]:
        return batch, list(pipeline.suggest(batch, wanted))

    for batch, suggestions in in_order(work, batches, workers):
        everything.add(batch.tags)
        if observe:
            observe(batch, suggestions)
        for tags, (ids, probabilities) in zip(batch.tags, suggestions, strict=True):
            if not tags:
                untagged += 1
                continue
            ranked.append((ids + [-1] * 5)[:5])
            chosen.append(ids[: sum(p >= threshold for p in probabilities)])
            truth.append([everything.ids[label] for label in tags])
        report_progress("evaluating", len(truth) + untagged, None)
    if not truth:
        raise ValueError(f"nothing to evaluate: {untagged} documents, and none has a tag")
    if untagged:
        logger.warning("left out %d documents without tags", untagged)
    if min(map(min, truth)) >= len(labels):
        logger.warning(
            "the model has none of these labels: its own are like %r, and these like %r",
            labels.keys[0],
            everything.keys[-1],
        )
    counts = np.pad(model.label_counts, (0, len(labels) - len(model.label_counts)))
    return metrics.report(
        np.array(ranked), _joined(chosen), _joined(truth), counts, model.corpus_count
    )


def _joined(lists: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    return np.cumsum([0, *map(len, lists)]), np.array([i for ids in lists for i in ids], np.int64)
