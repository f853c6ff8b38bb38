"""A corpus of any objects on disk, so that it is read once and can be shuffled in bounded memory.

The objects are pickled. Only this process can reach the file, which has no name.
"""

import io
import pickle
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

import numpy as np
from torch import Tensor

from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Labels
from wsabie_text.neural.network import Network
from wsabie_text.training.cache import ArrayFile, Folder, RowWriter
from wsabie_text.training.reading import Tagged

BLOCK = 2048  # documents that are sorted by size together, or encoded together


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A row of a tensor would take the whole tensor along.
        if isinstance(value, Tensor) and value._base is not None:
            return value.detach().clone().__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return NotImplemented


def _pickled(item: Any) -> bytes:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(item)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(
            f"it cannot be kept on disk ({error}); pass something plainer, such as a path, "
            "and make the object in collate"
        ) from None
    return file.getvalue()


class Spool:
    """The documents that have tags, by number."""

    def __init__(
        self, batches: Iterable[Batch], network: Network, seed: int, folder: Folder
    ) -> None:
        self.labels, self.folder, source = Labels(), folder, Tagged(batches)
        data, facts, tags = (
            ArrayFile(folder),
            ArrayFile(folder),
            RowWriter(folder, has_values=False),
        )
        salt, end = blake2b(str(seed).encode(), digest_size=16).digest(), 0
        for batch in source:
            items = batch.map(network.checked)
            records = Batch(items, batch.tags, batch.places).map(_pickled)
            hashes = b"".join(blake2b(r, digest_size=4, salt=salt).digest() for r in records)
            lengths = np.array([len(record) for record in records], np.int64)
            ends, places = end + lengths.cumsum(), [number for number, _ in batch.places]
            columns = (
                ends - lengths,
                ends,
                places,
                network.sizes(items),
                np.frombuffer(hashes, "<u4"),
            )
            facts.append(np.column_stack(columns).astype(np.int64))
            data.append(np.frombuffer(b"".join(records), np.uint8))
            tags.append(*self.labels.add(batch.tags))
            end = ends[-1]
        self.untagged, self.tags = source.untagged, tags.finish(len(self.labels))
        self._data, self._facts = data.mapped(np.uint8), facts.mapped(np.int64).reshape(-1, 5)
        self.sizes = self._facts[:, 3]

    def __len__(self) -> int:
        return len(self._facts)

    def drawn(self, share: float) -> np.ndarray:
        """Marks a random share of the documents. Copies of one document are marked alike."""
        return self._facts[:, 4] < share * 2**32

    def items(self, numbers: np.ndarray) -> list[Any]:
        return [pickle.loads(self._data[start:end].data) for start, end in self._facts[numbers, :2]]

    def tag_ids(self, numbers: np.ndarray) -> list[list[int]]:
        indptr, ids = self.tags.indptr, self.tags.ids
        return [ids[indptr[n] : indptr[n + 1]].tolist() for n in numbers]

    def batches(self, numbers: np.ndarray) -> Iterator[Batch]:
        """These documents in order, a few megabytes at a time."""
        start, names = 0, self.labels.names
        while start < len(numbers):
            facts = self._facts[numbers[start : start + BLOCK]]
            count = max(int(np.searchsorted((facts[:, 1] - facts[:, 0]).cumsum(), 1 << 24)), 1)
            chosen = numbers[start : start + count]
            tags = [[names[i] for i in ids] for ids in self.tag_ids(chosen)]
            yield Batch(self.items(chosen), tags, [(n, None) for n in facts[:count, 2].tolist()])
            start += count
