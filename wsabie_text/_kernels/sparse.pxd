from libc.stdint cimport int32_t, int64_t

from wsabie_text._kernels.tables cimport Rows


# scores += weight * table[row]. A row holds a label at most once, so loads can run ahead.
cdef inline void add_row(Rows table, int32_t row, float weight, float *scores) noexcept nogil:
    cdef const int32_t *labels = table.columns + table.starts[row]
    cdef const float *values = table.entries + table.starts[row]
    cdef int64_t count = table.starts[row + 1] - table.starts[row], i = 0
    cdef float a, b, c, d
    while i + 4 <= count:
        a = scores[labels[i]] + weight * values[i]
        b = scores[labels[i + 1]] + weight * values[i + 1]
        c = scores[labels[i + 2]] + weight * values[i + 2]
        d = scores[labels[i + 3]] + weight * values[i + 3]
        scores[labels[i]], scores[labels[i + 1]] = a, b
        scores[labels[i + 2]], scores[labels[i + 3]] = c, d
        i += 4
    while i < count:
        scores[labels[i]] += weight * values[i]
        i += 1
