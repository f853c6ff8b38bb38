"""Tagging files on a cluster's workers, one file to a task."""

from array import array
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from distributed import Client, get_worker

from wsabie_text.distributed.files import checked_files
from wsabie_text.distributed.team import Team, worker_addresses
from wsabie_text.features.inputs import Batch, plain_batches
from wsabie_text.features.labels import Label
from wsabie_text.formats import Corpus
from wsabie_text.parallel import in_order
from wsabie_text.training.learned import Learned


class _FileTagger:
    """A worker's copy of the model."""

    def load(self, meta: dict[str, Any], arrays: dict[str, Any], allowed: Any) -> None:
        self._tagger = replace(Learned.restore(meta, arrays).tagger, allowed=allowed)

    def tag(self, file: Corpus, topn: int | None, threshold: float | None) -> tuple[Any, ...]:
        """The documents' ids and numbers of tags, and all the tags' label ids and probabilities."""
        names: deque[Any] = deque()
        counts, labels, probabilities = array("i"), array("i"), array("d")

        def batches() -> Iterator[Batch]:
            for batch in plain_batches(file):
                names.extend(name for _, name in batch.places)
                yield batch

        threads = get_worker().state.nthreads
        found = self._tagger.suggest_all(batches(), topn, threshold, threads, ahead=True)
        for ids, scores in found:
            counts.append(len(ids))
            labels.extend(ids)
            probabilities.extend(scores)
        return names, counts, labels, probabilities


def tag_files(
    client: Client,
    learned: Learned,
    documents: Any,
    topn: int | None,
    threshold: float | None,
    allowed: Any,
) -> Iterator[tuple[Any, list[tuple[Label, float]]]]:
    """Each document's id and tags, in the order of the files."""
    files, dumped = checked_files(documents), learned.dump()
    count = len(files._locations)
    team = Team(client, [_FileTagger] * min(count, len(worker_addresses(client))))
    for member in range(len(team)):
        team.brief(member, "load", *dumped, allowed)

    def results() -> Iterator[tuple[Any, list[tuple[Label, float]]]]:
        with team.calling() as call:

            def tag(file: int) -> Any:
                return call(file % len(team), "tag", files._part([file]), topn, threshold)

            for names, counts, ids, probabilities in in_order(
                tag, range(count), len(team), join=False
            ):
                tags = zip(map(learned.labels.names.__getitem__, ids), probabilities, strict=True)
                for name, length in zip(names, counts, strict=True):
                    yield name, list(islice(tags, length))

    return results()
