"""Tagging files on a cluster's workers, one file to a task."""

from array import array
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from distributed import Client, get_worker

from wsabie_text._runtime.parallel import in_order
from wsabie_text.distributed.files import checked_files
from wsabie_text.distributed.team import Team, worker_addresses
from wsabie_text.features.inputs import Batch, plain_batches
from wsabie_text.formats import Corpus
from wsabie_text.labels.keys import Label
from wsabie_text.persistence.model_file import dump_model, restore_model
from wsabie_text.scoring.model import Model, Trained
from wsabie_text.scoring.pipeline import Selection


class _FileTagger:
    """A worker's copy of the model."""

    def load(self, header: dict[str, Any], arrays: dict[str, Any], wanted: Selection) -> None:
        self._pipeline, self._wanted = restore_model(header, arrays).pipeline(), wanted

    def tag(self, file: Corpus) -> tuple[Any, ...]:
        """The documents' ids and numbers of tags, and all the tags' label ids and probabilities."""
        names: deque[Any] = deque()
        counts, labels, probabilities = array("i"), array("i"), array("d")

        def batches() -> Iterator[Batch]:
            for batch in plain_batches(file):
                names.extend(name for _, name in batch.places)
                yield batch

        threads = get_worker().state.nthreads
        found = self._pipeline.suggest_all(batches(), self._wanted, threads, ahead=True)
        for ids, scores in found:
            counts.append(len(ids))
            labels.extend(ids)
            probabilities.extend(scores)
        return names, counts, labels, probabilities


def tag_files(
    client: Client, model: Trained, documents: Any, wanted: Selection
) -> Iterator[tuple[Any, list[tuple[Label, float]]]]:
    """Each document's id and tags, in the order of the files."""
    if not isinstance(model, Model):
        raise ValueError("a model with a neural encoder cannot tag on a cluster; tag it here")
    files, dumped = checked_files(documents), dump_model(model)
    count = len(files._locations)
    team = Team(client, [_FileTagger] * min(count, len(worker_addresses(client))))
    for member in range(len(team)):
        team.brief(member, "load", *dumped, wanted)

    def results() -> Iterator[tuple[Any, list[tuple[Label, float]]]]:
        with team.calling() as call:

            def tag(file: int) -> Any:
                return call(file % len(team), "tag", files._part([file]))

            for names, counts, ids, probabilities in in_order(
                tag, range(count), len(team), join=False
            ):
                tags = zip(map(model.labels.keys.__getitem__, ids), probabilities, strict=True)
                for name, length in zip(names, counts, strict=True):
                    yield name, list(islice(tags, length))

    return results()
