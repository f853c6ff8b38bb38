"""Selection of each document's best labels from a block of scores."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from wsabie_text._kernels.simd cimport Ops, current_ops
from wsabie_text._kernels.tables cimport address

cdef enum:
    RUN = 32  # scores tested together against the worst that is kept


cdef inline bint worse(float score, int32_t label, float other, int32_t rival) noexcept nogil:
    # Equal scores are ordered by label, so that results do not depend on k.
    return score < other or (score == other and label > rival)


cdef void sink(
    float *scores, int32_t *labels, int64_t size, int64_t at, float score, int32_t label
) noexcept nogil:
    """Put a label at `at` in a heap whose root is its worst, and restore the order below."""
    cdef int64_t child = 2 * at + 1
    while child < size:
        if child + 1 < size and worse(
            scores[child + 1], labels[child + 1], scores[child], labels[child]
        ):
            child += 1
        if not worse(scores[child], labels[child], score, label):
            break
        scores[at], labels[at] = scores[child], labels[child]
        at, child = child, 2 * child + 1
    scores[at], labels[at] = score, label


cdef void heapify(float *scores, int32_t *labels, int64_t size) noexcept nogil:
    cdef int64_t at
    for at in range(size // 2 - 1, -1, -1):
        sink(scores, labels, size, at, scores[at], labels[at])


cdef void choose(
    const float *products, const float *offsets, int64_t n, int64_t k,
    float *scores, int32_t *labels,
) noexcept nogil:
    """Leave the k labels with the largest product plus offset in a heap. Needs k <= n."""
    cdef int64_t start = k, end, i
    cdef int above
    cdef float worst
    for i in range(k):
        scores[i], labels[i] = products[i] + offsets[i], i
    heapify(scores, labels, k)
    while start < n:
        end, worst, above = min(start + RUN, n), scores[0], 0
        for i in range(start, end):  # no branch, so the compiler vectorises it
            above |= products[i] + offsets[i] > worst
        if above:
            for i in range(start, end):
                if products[i] + offsets[i] > scores[0]:
                    sink(scores, labels, k, 0, products[i] + offsets[i], i)
        start = end


cdef void order(float *scores, int32_t *labels, int64_t k) noexcept nogil:
    """Sort best first."""
    cdef int64_t last
    cdef float score
    cdef int32_t label
    heapify(scores, labels, k)
    for last in range(k - 1, 0, -1):
        score, label = scores[last], labels[last]
        scores[last], labels[last] = scores[0], labels[0]
        sink(scores, labels, last, 0, score, label)


def top_labels(products, vectors, label_vectors, biases, int64_t k):
    """The ids and scores of each document's k best labels, best first.

    `products` is ``vectors @ label_vectors.T``. It only selects: the chosen labels are scored
    again here, because a BLAS rounds differently with the batch's size and its own threads.
    """
    cdef int64_t count = len(vectors), n = len(biases), document, i
    cdef int width = label_vectors.shape[1]
    if not 0 < k <= n:
        raise ValueError(f"k must be from 1 to {n}")
    f4 = np.float32
    result = np.empty((count, k), np.int32), np.empty((count, k), f4)
    cdef const float *block = <float *> address(products, f4, (count, n), False)
    cdef const float *documents = <float *> address(vectors, f4, (count, width), False)
    cdef const float *table = <float *> address(label_vectors, f4, (n, width), False)
    cdef const float *offsets = <float *> address(biases, f4, (n,), False)
    cdef int32_t *labels = <int32_t *> address(result[0], np.int32, (count, k), True)
    cdef float *scores = <float *> address(result[1], f4, (count, k), True)
    cdef const Ops *ops = current_ops()
    with nogil:
        for document in range(count):
            choose(block + document * n, offsets, n, k, scores, labels)
            for i in range(k):
                scores[i] = offsets[labels[i]] + ops.dot(
                    table + <int64_t> labels[i] * width, documents + document * width, width
                )
            order(scores, labels, k)
            scores += k
            labels += k
    return result
