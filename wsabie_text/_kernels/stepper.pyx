"""What every WARP trainer does with one document: project it, then step on the embedding.

Each thread has its own stepper, and all write to one model without locks: a stale row costs
one slightly wrong step, which is cheaper than waiting.
"""

import numpy as np

from libc.math cimport sqrtf

from wsabie_text._kernels.simd cimport PREFETCH, current_ops
from wsabie_text._kernels.tables cimport address


cdef class Stepper:
    def __init__(self, state, recipe, Rows features not None, Rows tags not None, rank_loss):
        if features.count != tags.count or features.values is None:
            raise ValueError("features and tags do not describe the same documents")
        self.ops, self.features, self.tags, self.arrays = current_ops(), features, tags, []
        self.width, self.n_labels = state.label_vectors.shape[1], tags.width
        self.n_vectors = len(state.feature_vectors)
        f4, labels = np.float32, (tags.width,)
        self.feature_vectors = <float *> self.hold(
            state.feature_vectors, f4, (self.n_vectors, self.width), True
        )
        self.label_vectors = <float *> self.hold(
            state.label_vectors, f4, (tags.width, self.width), True
        )
        self.biases = <float *> self.hold(state.biases, f4, labels, True)
        self.feature_squares = <float *> self.hold(
            state.feature_squares, f4, (self.n_vectors,), True
        )
        self.label_squares = <float *> self.hold(state.label_squares, f4, labels, True)
        self.bias_squares = <float *> self.hold(state.bias_squares, f4, labels, True)
        self.rank_loss = <float *> self.hold(rank_loss, f4, (tags.width + 1,), False)

        self.gain, self.margin, self.bound = state.gain, recipe.margin, recipe.max_norm
        self.dropout, self.adagrad = recipe.dropout, recipe.optimizer == "adagrad"
        self.feature_share, self.bias_share = recipe.feature_share, recipe.bias_share

        self.kept_ids = <int32_t *> self.scratch(features.longest, np.int32)
        self.kept_values = <float *> self.scratch(features.longest, f4)
        self.embedded_ids = <int32_t *> self.scratch(features.longest, np.int32)
        self.embedded_values = <float *> self.scratch(features.longest, f4)
        self.vector = <float *> self.scratch(self.width, f4)
        self.pull = <float *> self.scratch(self.width, f4)
        self.active = <int32_t *> self.scratch(tags.width, np.int32)
        self.push = <float *> self.scratch(tags.width, f4)
        self.place = <int32_t *> self.scratch(tags.width, np.int32)

    cdef void *hold(self, object array, object dtype, tuple shape, bint writable) except? NULL:
        self.arrays.append(array)
        return address(array, dtype, shape, writable)

    cdef void *scratch(self, int64_t count, object dtype) except NULL:
        # The padding keeps two threads' scratch space off the same cache line.
        return self.hold(np.zeros(count + 16, dtype), dtype, (count + 16,), True)

    def run(self, const int64_t[::1] documents, float first_alpha, float last_alpha, uint64_t seed):
        """Step on each document in turn and return the summed loss.

        The learning rate moves evenly between the two given.
        A document's random draws depend only on its number and the seed.
        """
        cdef int64_t i, document, count = documents.shape[0]
        cdef double loss = 0
        for i in range(count):
            if not 0 <= documents[i] < self.features.count:
                raise IndexError(f"no document {documents[i]}")
        with nogil:
            for i in range(count):
                if i + 2 < count:
                    PREFETCH(self.features.starts + documents[i + 2])
                    PREFETCH(self.tags.starts + documents[i + 2])
                    document = documents[i + 1]
                    PREFETCH(self.features.columns + self.features.starts[document])
                    PREFETCH(self.features.entries + self.features.starts[document])
                    PREFETCH(self.tags.columns + self.tags.starts[document])
                self.random = mix(seed + documents[i])
                self.begin(documents[i])
                if self.n_kept and 0 < self.n_true < self.n_labels:
                    loss += self.learn(first_alpha + (last_alpha - first_alpha) * i / count)
                self.finish()
        return loss

    cdef void begin(self, int64_t document) noexcept nogil:
        cdef int64_t i, kept = 0, embedded = 0
        cdef uint32_t cut = <uint32_t> (self.dropout * 65536)
        cdef float scale = 1 / (1 - self.dropout)
        for i in range(self.features.starts[document], self.features.starts[document + 1]):
            self.kept_ids[kept] = self.features.columns[i]
            self.kept_values[kept] = self.features.entries[i] * scale
            kept += cut == 0 or draw(&self.random, 65536) >= cut
        for i in range(kept):
            self.embedded_ids[embedded] = self.kept_ids[i]
            self.embedded_values[embedded] = self.kept_values[i] * self.gain
            embedded += self.kept_ids[i] < self.n_vectors
        self.n_kept, self.n_embedded = kept, embedded
        self.ops.combine(
            self.feature_vectors, self.embedded_ids, self.embedded_values, embedded, self.width,
            self.vector,
        )
        for i in range(self.tags.starts[document], self.tags.starts[document + 1]):
            self.activate(self.tags.columns[i])
        self.n_true = self.n_active

    cdef int32_t activate(self, int32_t label) noexcept nogil:
        """Bring a label into play, and return its index in `active`."""
        if not self.place[label]:
            self.active[self.n_active], self.push[self.n_active] = label, 0
            self.n_active += 1
            self.place[label] = self.n_active
        return self.place[label] - 1

    cdef float learn(self, float alpha) noexcept nogil:
        """Choose negatives, fill `push`, descend, and return the loss. Subclasses do this."""
        return 0

    cdef void descend(self, float alpha) noexcept nogil:
        """Move each row once, along the gradient that `push` describes."""
        cdef int64_t i, row
        cdef float size, squared
        cdef int width = self.width
        self.ops.combine(
            self.label_vectors, self.active, self.push, self.n_active, width, self.pull
        )
        squared = self.ops.dot(self.vector, self.vector, width)
        for i in range(self.n_active):
            if self.push[i] == 0:
                continue
            row = self.active[i]
            size = scaled(self.push[i], squared, self.label_squares + row, self.adagrad)
            self.ops.step(
                self.label_vectors + row * width, self.vector,
                alpha * size, self.bound, width,
            )
            size = scaled(self.push[i], 1, self.bias_squares + row, self.adagrad)
            self.biases[row] += alpha * self.bias_share * size
        squared = self.ops.dot(self.pull, self.pull, width)
        for i in range(self.n_embedded):
            row = self.embedded_ids[i]
            size = self.embedded_values[i]
            size = scaled(size, squared, self.feature_squares + row, self.adagrad)
            self.ops.step(
                self.feature_vectors + row * width, self.pull,
                alpha * self.feature_share * size, self.bound, width,
            )

    cdef void finish(self) noexcept nogil:
        cdef int32_t i
        for i in range(self.n_active):
            self.place[self.active[i]] = 0
        self.n_active = 0


cdef inline float scaled(
    float factor, float squared, float *squares, bint adagrad
) noexcept nogil:
    """Adagrad's version of `factor`, for a gradient of `factor` times a vector."""
    if not adagrad:
        return factor
    cdef float total = squares[0] + factor * factor * squared
    squares[0] = total
    return factor / sqrtf(total)
