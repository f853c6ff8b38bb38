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


cdef inline int64_t count_entries(Rows table, Rows rows, int64_t row) noexcept nogil:
    cdef int64_t i, total = 0
    for i in range(rows.starts[row], rows.starts[row + 1]):
        total += table.starts[rows.columns[i] + 1] - table.starts[rows.columns[i]]
    return total


# Move what `add_rows` put in `scores` to a list with a place for each entry, and return its length.
# A label's second and later places get 0.
cdef inline int64_t collect_rows(
    Rows table, Rows rows, int64_t row, float *scores, int32_t *labels, float *values
) noexcept nogil:
    cdef int64_t i, entry, count = 0
    cdef int32_t label
    cdef const int32_t *columns = table.columns
    for i in range(rows.starts[row], rows.starts[row + 1]):
        for entry in range(table.starts[rows.columns[i]], table.starts[rows.columns[i] + 1]):
            label = columns[entry]
            labels[count], values[count] = label, scores[label]
            scores[label] = 0
            count += 1
    return count


# Whether there is a sparse term, for `count` documents and `n` labels.
cdef inline bint check_sparse(Rows rows, Rows sparse, int64_t count, int64_t n) except -1:
    if sparse is not None and (
        rows is None or rows.values is None or sparse.values is None
        or (rows.count, rows.width, sparse.width) != (count, sparse.count, n)
    ):
        raise ValueError("the sparse term does not fit these documents and labels")
    return sparse is not None
