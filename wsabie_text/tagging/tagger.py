"""Tagging batches of documents with a trained model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.inputs import Batch
from wsabie_text.parallel import in_order
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.tagging.ranking import Ranker

_FIRST_DEPTH = 20
_MOST_PASSED_OVER = 32  # barred labels; with more, it is quicker to score only the allowed ones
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
    allowed: np.ndarray | None = None  # the sorted ids of the labels to choose from; None for all

    @property
    def _choices(self) -> int:
        return self.ranker.size if self.allowed is None else len(self.allowed)

    def suggest(
        self, batch: Batch, topn: int | None, threshold: float | None, at_least: int = 0
    ) -> Iterator[Suggestions]:
        """Each document's best labels: at most `topn`, and none below `threshold`.

        The first `at_least` are exempt from the threshold. An empty document gets none.
        """
        most = self._choices if topn is None else min(topn, self._choices)
        rows, depth = self.encode(batch), max(_FIRST_DEPTH, at_least + 1)
        step = max(_MOST_SUGGESTIONS // max(most, 1), 32)
        for start in range(0, len(rows), step):
            part = rows.part(start, min(start + step, len(rows)))
            yield from self._suggest(part, most, threshold, at_least, depth)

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

        most = self._choices if topn is None else topn
        if most > _LONGEST_THREADED and (threshold or 0) < 1 / _LONGEST_THREADED:
            workers = 1
        if ahead and workers > 1:
            return chain.from_iterable(in_order(listed, batches, workers))
        return chain.from_iterable(map(shared, batches))

    def _best(self, rows: Rows, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """A label's probability depends on the best scores of all labels, allowed or not."""
        vectors, context = self.embed(rows), self.calibration.context
        barred = self.ranker.size - self._choices
        if self.allowed is None or barred <= _MOST_PASSED_OVER:
            ids, scores = self.ranker.top(vectors, rows, max(depth + barred, context))
            probabilities = self.calibration.probabilities(scores)
            if self.allowed is None:
                return ids[:, :depth], probabilities[:, :depth]
            first = np.argsort(~np.isin(ids, self.allowed), axis=1, kind="stable")[:, :depth]
            return np.take_along_axis(ids, first, 1), np.take_along_axis(probabilities, first, 1)
        best = self.ranker.top(vectors, rows, context)[1]
        ids, scores = self.ranker.top_among(self.allowed, vectors, rows, depth)
        return ids, self.calibration.probabilities(scores, best)

    def _suggest(
        self, rows: Rows, most: int, threshold: float | None, at_least: int, depth: int
    ) -> list[Suggestions]:
        # How many labels will pass a threshold is unknown, so look a little way down first.
        depth = most if threshold is None else min(most, depth)
        ids, probabilities = self._best(rows, depth)
        counts = np.full(len(rows), depth)
        if threshold is not None:
            counts = np.maximum((probabilities >= threshold).sum(axis=1), min(at_least, depth))
        counts[rows.empty] = 0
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
