"""Operations on batches of sparse rows: weighting them, and projecting them into the space."""

import numpy as np

from libc.math cimport logf, sqrt
from libc.stdint cimport int32_t, int64_t

from wsabie_text._kernels.simd cimport Ops, current_ops
from wsabie_text._kernels.tables cimport Rows, address


def weigh(Rows rows not None, idf):
    """Scale each row to unit length in place, after sublinear tf-idf unless `idf` is None."""
    cdef float *values = <float *> address(rows.values, np.float32, (len(rows.ids),), True)
    cdef const float *rarity = NULL
    cdef int64_t row, i
    cdef double total
    if idf is not None:
        rarity = <float *> address(idf, np.float32, (rows.width,), False)
    with nogil:
        for row in range(rows.count):
            total = 0
            for i in range(rows.starts[row], rows.starts[row + 1]):
                if rarity:
                    if values[i] > 1:
                        values[i] = 1 + logf(values[i])
                    values[i] *= rarity[rows.columns[i]]
                total += <double> values[i] * values[i]
            if total > 0:
                total = 1 / sqrt(total)
                for i in range(rows.starts[row], rows.starts[row + 1]):
                    values[i] = values[i] * total


def project(Rows rows not None, table):
    """The product of sparse rows and a dense table."""
    cdef int width = table.shape[1]
    cdef const float *vectors = <float *> address(table, np.float32, (rows.width, width), False)
    cdef const Ops *ops = current_ops()
    cdef int64_t row, first
    if rows.values is None:
        raise ValueError("the rows have no values")
    result = np.empty((rows.count, width), np.float32)
    cdef float *out = <float *> address(result, np.float32, result.shape, True)
    with nogil:
        for row in range(rows.count):
            first = rows.starts[row]
            ops.combine(
                vectors, rows.columns + first, rows.entries + first,
                rows.starts[row + 1] - first, width, out + row * width,
            )
    return result


def add_to_labels(Rows tags not None, vectors, sums):
    """Add each document's vector to the row of `sums` of each of its labels."""
    cdef int width = sums.shape[1], d
    cdef const float *source = <float *> address(vectors, np.float32, (tags.count, width), False)
    cdef float *target = <float *> address(sums, np.float32, (tags.width, width), True)
    cdef int64_t row, i
    cdef int32_t label
    with nogil:
        for row in range(tags.count):
            for i in range(tags.starts[row], tags.starts[row + 1]):
                label = tags.columns[i]
                for d in range(width):
                    target[<int64_t> label * width + d] += source[row * width + d]
