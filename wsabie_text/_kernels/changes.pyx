"""How the rows of a table have changed, as a byte for each number and a scale for each row."""

import numpy as np

from libc.stdint cimport int8_t, int32_t, int64_t
from libc.string cimport memcmp, memcpy

from wsabie_text._kernels.simd cimport Ahead, Ops, current_ops
from wsabie_text._kernels.tables cimport address


def take_changes(table, before):
    """The rows of `table` that differ from `before`, their scales and bytes. Undoes them."""
    cdef int64_t height = len(table), row, count = 0
    cdef int width = table.shape[1], d
    cdef float *now = <float *> address(table, np.float32, (height, width), True)
    cdef const float *old = <float *> address(before, np.float32, (height, width), False)
    rows, scales = np.empty(height, np.int32), np.empty(height, np.float32)
    codes = np.empty((height, width), np.int8)
    cdef int32_t[::1] row_view = rows
    cdef float[::1] scale_view = scales
    cdef int8_t *out = <int8_t *> address(codes, np.int8, (height, width), True)
    cdef int32_t most
    cdef float largest, factor
    with nogil:
        for row in range(height):
            if memcmp(now, old, width * sizeof(float)):
                most = 0
                for d in range(width):
                    now[d] -= old[d]
                for d in range(width):  # without their signs, floats are ordered like their bits
                    most = max(most, (<int32_t *> now)[d] & 0x7FFFFFFF)
                memcpy(&largest, &most, sizeof(float))
                factor = 127 / max(largest, <float> 1e-30)
                for d in range(width):  # a cast rounds down only what is positive
                    out[d] = <int8_t> (<int32_t> (now[d] * factor + <float> 128.5) - 128)
                memcpy(now, old, width * sizeof(float))
                row_view[count], scale_view[count] = row, 1 / factor
                count, out = count + 1, out + width
            now, old = now + width, old + width
    return rows[:count], scales[:count], codes[:count]


def add_changes(
    table, const int32_t[::1] rows, const float[::1] scales, codes, float bound, copy=None
):
    """Add what `take_changes` returned, keep the rows within `bound`, and put them in `copy`."""
    cdef int64_t height = len(table), count = rows.shape[0], i, start
    cdef int width = table.shape[1], d
    cdef float *target = <float *> address(table, np.float32, (height, width), True)
    cdef float *twin = NULL
    cdef const int8_t *source = <int8_t *> address(codes, np.int8, (count, width), False)
    cdef float[::1] direction = np.empty(width, np.float32)
    cdef const Ops *ops = current_ops()
    cdef Ahead nothing
    nothing.done = nothing.count = 0
    if copy is not None:
        twin = <float *> address(copy, np.float32, (height, width), True)
    if scales.shape[0] != count or (count and not 0 <= np.min(rows) <= np.max(rows) < height):
        raise ValueError("the changes belong to another table")
    with nogil:
        for i in range(count):
            for d in range(width):
                direction[d] = source[i * width + d]
            ops.steps(target, &rows[i], &scales[i], 1, &direction[0], bound, width, &nothing)
            if twin:
                start = <int64_t> rows[i] * width
                memcpy(twin + start, target + start, width * sizeof(float))


def take_entries(float[::1] values, const float[::1] before):
    """As `take_changes` for single numbers: a bit for each that differs, and the differences."""
    cdef int64_t size = values.shape[0], i, count = 0
    if before.shape[0] != size:
        raise ValueError("the changes belong to another table")
    marks, differences = np.empty(size, np.int8), np.empty(size + 1, np.float32)
    cdef int8_t[::1] changed = marks
    cdef float[::1] out = differences
    with nogil:
        for i in range(size):
            out[count], changed[i] = values[i] - before[i], values[i] != before[i]
            count += values[i] != before[i]
            values[i] = before[i]
    return np.packbits(marks), differences[:count]
