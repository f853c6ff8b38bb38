"""A model's arrays, rounded and deflated for a small file. docs/model-file.md gives the layout."""

import math
import zlib
from typing import Any

import numpy as np

from wsabie_text.persistence.arrays import ARRAYS, Arrays
from wsabie_text.persistence.rules import Forms
from wsabie_text.scoring.model import Packed

_VECTOR_STEPS = {array.name: array.rounding for array in ARRAYS if array.rounding}
_RISING = {array.name for array in ARRAYS if array.rising}
# For each dropped array, one with as many rows.
_DROPPED = {
    array.name: next(a.name for a in ARRAYS if a.rounding and a.shape.startswith(array.shape))
    for array in ARRAYS
    if array.dropped
}
_SPARSE_STEP = 0.2  # as a share of the root mean square of all entries
_LEAST_SPARSE = 1.25  # in steps; lighter entries are dropped
_SMALL = 50_000  # numbers; a finer grid costs such a table little, and its errors cancel less
_ROWS_AT_ONCE = 1 << 14
_DTYPES = ("int8", "uint8", "int16", "int32", "int64", "float32", "float64")


def pack(arrays: Arrays) -> Packed:
    arrays = {name: array for name, array in arrays.items() if name not in _DROPPED}
    for name, share in _VECTOR_STEPS.items():
        if name in arrays:
            arrays[name], arrays[f"{name}.steps"] = _rounded_vectors(arrays[name], share)
    if "state.sparse.ids" in arrays:
        arrays |= _rounded_sparse(
            *(arrays[f"state.sparse.{n}"] for n in ("indptr", "ids", "values"))
        )
    for name in arrays.keys() & _RISING:
        arrays[name] = np.diff(arrays[name], prepend=np.zeros(1, arrays[name].dtype))
    return Packed(
        {name: [array.dtype.name, list(array.shape)] for name, array in arrays.items()},
        {name: _deflated(array) for name, array in arrays.items()},
    )


def unpack(packed: Packed) -> Arrays:
    arrays = {name: _inflated(packed.arrays[name], *form) for name, form in packed.layout.items()}
    for name in arrays.keys() & _RISING:
        arrays[name] = np.cumsum(arrays[name], dtype=arrays[name].dtype)
    for name in [name for name in arrays if f"{name}.steps" in arrays]:
        with np.errstate(all="ignore"):  # loading refuses the result, with a better message
            arrays[name] = np.multiply(arrays[name], arrays.pop(f"{name}.steps"), dtype=np.float32)
    return arrays | {
        name: np.zeros(len(arrays[like]), np.float32) for name, like in _DROPPED.items()
    }


def unpacked_forms(layout: dict[str, Any]) -> Forms:
    """What `unpack` would give, so that it can be judged before any memory is spent on it."""
    forms = {name: (dtype, tuple(shape)) for name, (dtype, shape) in layout.items()}
    for name in forms.keys() & {*_VECTOR_STEPS, "state.sparse.values"}:
        dtype, shape = forms[name]
        whole, steps = ("int8", (*shape[:1], 1)) if name in _VECTOR_STEPS else ("int16", (1,))
        if dtype != whole or forms.pop(f"{name}.steps", None) != ("float32", steps):
            raise ValueError(f"the array {name} is not {whole} with steps of shape {steps}")
        forms[name] = "float32", shape
    if forms.keys() & _DROPPED:
        raise ValueError("a compressed model has no sums of squares")
    return forms | {name: ("float32", forms[like][1][:1]) for name, like in _DROPPED.items()}


def _rounded_vectors(vectors: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    share /= 5 if vectors.size < _SMALL else 1
    codes, steps = np.empty(vectors.shape, np.int8), np.empty((len(vectors), 1), np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        block = vectors[(rows := slice(start, start + _ROWS_AT_ONCE))]
        step = share * np.sqrt((block**2).mean(axis=1, keepdims=True))
        step = np.maximum(step, np.abs(block).max(axis=1, keepdims=True) / 127)
        codes[rows] = whole = np.rint(block / np.maximum(step, 1e-30))
        # Rounding adds length, which would break the norm bound.
        lengths = np.linalg.norm(whole, axis=1, keepdims=True)
        steps[rows] = np.linalg.norm(block, axis=1, keepdims=True) / np.maximum(lengths, 1)
    return codes, steps


def _rounded_sparse(indptr: np.ndarray, ids: np.ndarray, values: np.ndarray) -> Arrays:
    squares = np.einsum("i,i->", values, values, dtype=np.float64) / max(len(values), 1)
    share = _SPARSE_STEP / (5 if len(values) < _SMALL else 1)
    step = max(share * math.sqrt(squares), np.abs(values).max(initial=1e-20) / 32767)
    kept = np.flatnonzero(np.abs(values) >= _LEAST_SPARSE * step)
    indptr = np.searchsorted(kept, indptr).astype(np.int64)
    rows = np.repeat(np.arange(len(indptr) - 1, dtype=np.int64), np.diff(indptr))
    kept = kept[np.argsort(rows << 32 | ids[kept], kind="stable")]
    return {
        "state.sparse.indptr": indptr,
        "state.sparse.ids": ids[kept],
        "state.sparse.values": np.rint(values[kept] / step).astype(np.int16),
        "state.sparse.values.steps": np.array([step], np.float32),
    }


def _deflated(array: np.ndarray) -> np.ndarray:
    """The first byte of every number, then the second, and so on: like bytes deflate better."""
    numbers = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1, 1)
    # Only text has long repeats to search for.
    strategy = zlib.Z_DEFAULT_STRATEGY if array.dtype == np.uint8 else zlib.Z_RLE
    deflater = zlib.compressobj(strategy=strategy)
    data = deflater.compress(numbers.view(np.uint8).T.tobytes()) + deflater.flush()
    return np.frombuffer(data, np.uint8)


def _inflated(data: np.ndarray, dtype: str, shape: list[int]) -> np.ndarray:
    if dtype not in _DTYPES or not 0 <= math.prod(shape) < 1 << 56:
        raise ValueError(f"an array cannot be {dtype} of shape {shape}")
    stored = np.dtype(dtype).newbyteorder("<")
    inflater, size = zlib.decompressobj(), math.prod(shape) * stored.itemsize
    try:
        raw = inflater.decompress(data.data, size + 1)
    except zlib.error as error:
        raise ValueError(f"an array does not inflate: {error}") from error
    if len(raw) != size or not inflater.eof or inflater.unused_data:
        raise ValueError(f"an array does not inflate to {dtype} of shape {shape}")
    planes = np.frombuffer(raw, np.uint8).reshape(stored.itemsize, math.prod(shape))
    return np.stack(list(planes), axis=1).view(stored).astype(dtype, copy=False).reshape(shape)
