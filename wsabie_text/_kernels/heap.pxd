# Binary heaps of labels with the worst at the root, in two parallel arrays.

from libc.stdint cimport int32_t, int64_t


# Equal scores are ordered by label, so that the best k are always the first of the best k + 1.
cdef inline bint worse(float score, int32_t label, float other, int32_t rival) noexcept nogil:
    return score < other or (score == other and label > rival)


# Put a label at `at`, in place of the one there, and restore the order below it.
cdef inline void sink(
    float *scores, int32_t *labels, int64_t size, int64_t at, float score, int32_t label
) noexcept nogil:
    cdef int64_t child = 2 * at + 1
    while child < size:
        if child + 1 < size:
            child += worse(scores[child + 1], labels[child + 1], scores[child], labels[child])
        if not worse(scores[child], labels[child], score, label):
            break
        scores[at], labels[at] = scores[child], labels[child]
        at, child = child, 2 * child + 1
    scores[at], labels[at] = score, label


cdef inline void heapify(float *scores, int32_t *labels, int64_t size) noexcept nogil:
    cdef int64_t at
    for at in range(size // 2 - 1, -1, -1):
        sink(scores, labels, size, at, scores[at], labels[at])


# Sort best first.
cdef inline void order(float *scores, int32_t *labels, int64_t size) noexcept nogil:
    cdef int64_t last
    cdef float score
    cdef int32_t label
    heapify(scores, labels, size)
    for last in range(size - 1, 0, -1):
        score, label = scores[last], labels[last]
        scores[last], labels[last] = scores[0], labels[0]
        sink(scores, labels, last, 0, score, label)
