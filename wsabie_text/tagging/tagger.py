"""Tagging and evaluating batches of documents with a trained model."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from wsabie_text import metrics
from wsabie_text._kernels.tables import Rows
from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Labels
from wsabie_text.parallel import in_order
from wsabie_text.progress import report_progress
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.tagging.ranking import Ranker

logger = logging.getLogger(__name__)

_FIRST_DEPTH = 20
_FEWEST_FOR_THREAD = 48  # documents
_LONGEST_THREADED = 100  # threads keep whole batches of results, so one makes longer lists
_MOST_SUGGESTIONS = 1 << 21  # in memory at once, if every label passes

Suggestions = tuple[list[int], list[float]]  # label ids and probabilities, best first


@dataclass(frozen=True)
class Tagger:
    encode: Callable[[Batch], Rows]
    embed: Callable[[Rows], np.ndarray]
    ranker: Ranker
    calibration: Calibration

    def suggest(
        self, batch: Batch, topn: int | None, threshold: float | None, at_least: int = 0
    ) -> Iterator[Suggestions]:
        """Each document's best labels: at most `topn`, and none below `threshold`.

        The first `at_least` are exempt from the threshold. An empty document gets none.
        """
        n_labels = len(self.ranker.biases)
        most = n_labels if topn is None else min(topn, n_labels)
        rows = self.encode(batch)
        step = max(_MOST_SUGGESTIONS // max(most, 1), 32)
        for start in range(0, len(rows), step):
            part = rows.part(start, min(start + step, len(rows)))
            yield from self._suggest(part, most, threshold, at_least, _FIRST_DEPTH)

    def suggest_all(
        self,
        batches: Iterable[Batch],
        topn: int | None,
        threshold: float | None,
        workers: int,
        *,
        ahead: bool,
    ) -> Iterator[Suggestions]:
        """`suggest` for each batch in turn, on several threads.

        They take whole batches if they may read `ahead`, which is quicker, and else share each.
        """

        def listed(batch: Batch) -> list[Suggestions]:
            return list(self.suggest(batch, topn, threshold))

        def shared(batch: Batch) -> Iterable[Suggestions]:
            size = len(batch.items)
            if (threads := min(workers, size // _FEWEST_FOR_THREAD)) < 2:
                return self.suggest(batch, topn, threshold)
            pieces = (batch.select(part.tolist()) for part in np.array_split(range(size), threads))
            return chain.from_iterable(list(in_order(listed, pieces, threads)))

        most = len(self.ranker.biases) if topn is None else topn
        if most > _LONGEST_THREADED and (threshold or 0) < 1 / _LONGEST_THREADED:
            workers = 1
        if ahead and workers > 1:
            return chain.from_iterable(in_order(listed, batches, workers))
        return chain.from_iterable(map(shared, batches))

    def _suggest(
        self, rows: Rows, most: int, threshold: float | None, at_least: int, depth: int
    ) -> list[Suggestions]:
        # How many labels will pass a threshold is unknown, so look a little way down first.
        depth = most if threshold is None else min(most, depth)
        ids, scores = self.ranker.top(self.embed(rows), rows, max(depth, self.calibration.context))
        ids, probabilities = ids[:, :depth], self.calibration.probabilities(scores)[:, :depth]
        counts = np.full(len(rows), depth)
        if threshold is not None:
            counts = np.maximum((probabilities >= threshold).sum(axis=1), min(at_least, depth))
        counts[rows.indptr[1:] == rows.indptr[:-1]] = 0
        results = [
            (labels[:count], values[:count])
            for labels, values, count in zip(
                ids.tolist(), probabilities.tolist(), counts.tolist(), strict=True
            )
        ]
        if depth < most and len(unfinished := np.flatnonzero(counts == depth)):
            deeper = self._suggest(rows.take(unfinished), most, threshold, at_least, 8 * depth)
            for document, result in zip(unfinished, deeper, strict=True):
                results[document] = result
        return results

    def evaluate(
        self,
        batches: Iterable[Batch],
        labels: Labels,
        label_counts: np.ndarray,
        n_trained: int,
        workers: int,
    ) -> dict[str, Any]:
        """The metrics over the documents that have tags."""
        everything = Labels(labels.names)  # labels that the model lacks get ids past its own
        ranked, chosen, truth, untagged = [], [], [], 0
        threshold = self.calibration.threshold

        def work(batch: Batch) -> tuple[Batch, list[Suggestions]]:
            return batch, list(self.suggest(batch, None, threshold, at_least=5))

        for batch, suggestions in in_order(work, batches, workers):
            everything.add(batch.tags)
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
                labels.names[0],
                everything.names[-1],
            )
        return metrics.report(
            np.array(ranked), _joined(chosen), _joined(truth), label_counts, n_trained
        )


def _joined(lists: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    return np.cumsum([0, *map(len, lists)]), np.array([i for ids in lists for i in ids], np.int64)
