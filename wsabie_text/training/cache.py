"""Corpora on disk. The files have no name, so they vanish however the process ends."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from wsabie_text._kernels.tables import Rows


def _temporary_file(owner: object) -> IO[bytes]:
    file = tempfile.TemporaryFile(prefix="wsabie-")  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


def scratch_array(size: int, dtype: type) -> np.ndarray:
    """Zeros that are as long as the corpus, and so may be paged out to a file."""
    with tempfile.TemporaryFile(prefix="wsabie-") as file:
        # Written rather than left as a hole, so that a full disk is an error and not a SIGBUS.
        np.zeros(size + 1, dtype).tofile(file)
        file.flush()
        return np.frombuffer(mmap.mmap(file.fileno(), 0), dtype)[:size]


class Spool:
    """Tuples of arrays, written once and then read in order as often as needed."""

    def __init__(self) -> None:
        self._file = _temporary_file(self)
        self._layouts: list[list[tuple[np.dtype, int]]] = []

    def append(self, arrays: tuple[np.ndarray, ...]) -> None:
        for array in arrays:
            self._file.write(np.ascontiguousarray(array).data)
        self._layouts.append([(array.dtype, array.nbytes) for array in arrays])

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        for layout in self._layouts:
            yield tuple(np.frombuffer(self._file.read(size), dtype) for dtype, size in layout)


class _Column:
    """One growing array."""

    def __init__(self, dtype: type) -> None:
        self._file, self._dtype = _temporary_file(self), dtype
        self.size = 0

    def append(self, values: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(values, self._dtype).data)
        self.size += len(values)

    def mapped(self) -> np.ndarray:
        if not self.size:
            return np.empty(0, self._dtype)
        self._file.flush()
        memory = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(memory, self._dtype)


class RowWriter:
    """Gathers batches of sparse rows into one mapped `Rows`."""

    def __init__(self, *, has_values: bool) -> None:
        self._indptr, self._ids = _Column(np.int64), _Column(np.int32)
        self._values = _Column(np.float32) if has_values else None
        self._indptr.append(np.zeros(1))

    def append(self, indptr: np.ndarray, ids: np.ndarray, values: Any = None) -> None:
        self._indptr.append(indptr[1:] + self._ids.size)
        self._ids.append(ids)
        if self._values is not None:
            self._values.append(values)

    def finish(self, width: int) -> Rows:
        values = None if self._values is None else self._values.mapped()
        return Rows(self._indptr.mapped(), self._ids.mapped(), values, width)
