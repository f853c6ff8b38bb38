from libc.stdint cimport int32_t, int64_t

from wsabie_text._kernels.simd cimport PREFETCH
from wsabie_text._kernels.tables cimport Rows


# scores += weight * table[row]. A row holds a label at most once, so loads can run ahead.
cdef inline void add_row(Rows table, int32_t row, float weight, float *scores) noexcept nogil:
    cdef const int32_t *labels = table.columns + table.starts[row]
    cdef const float *values = table.entries + table.starts[row]
    cdef int64_t count = table.starts[row + 1] - table.starts[row], i = 0
    cdef int64_t[8] places
    cdef float[8] sums
    cdef int j
    while i + 8 <= count:
        for j in range(8):
            places[j] = labels[i + j]
        for j in range(8):
            sums[j] = scores[places[j]] + weight * values[i + j]
        for j in range(8):
            scores[places[j]] = sums[j]
        i += 8
    while i < count:
        scores[labels[i]] += weight * values[i]
        i += 1


cdef inline void prefetch_entries(Rows table, int32_t row) noexcept nogil:
    cdef int64_t entry = table.starts[row]
    while entry < table.starts[row + 1]:
        PREFETCH(table.columns + entry)
        PREFETCH(table.entries + entry)
        entry += 16


# scores += rows[row] @ table
cdef inline void add_rows(Rows table, Rows rows, int64_t row, float *scores) noexcept nogil:
    cdef int64_t i, end = rows.starts[row + 1], total = rows.starts[rows.count]
    for i in range(rows.starts[row], end):
        if i + 12 < total:
            PREFETCH(table.starts + rows.columns[i + 12])
            prefetch_entries(table, rows.columns[i + 4])
        add_row(table, rows.columns[i], rows.entries[i], scores)


# Whether there is a sparse term, for `count` documents and `n` labels.
cdef inline bint check_sparse(Rows rows, Rows sparse, int64_t count, int64_t n) except -1:
    if sparse is not None and (
        rows is None or rows.values is None or sparse.values is None
        or (rows.count, rows.width, sparse.width) != (count, sparse.count, n)
    ):
        raise ValueError("the sparse term does not fit these documents and labels")
    return sparse is not None
