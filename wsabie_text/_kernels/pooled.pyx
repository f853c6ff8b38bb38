"""The pooled step: one set of mostly hard negatives for a document, and a sparse term."""

import numpy as np

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from wsabie_text._kernels.simd cimport PREFETCH, lowest_bit, prefetch_row
from wsabie_text._kernels.sparse cimport add_row
from wsabie_text._kernels.stepper cimport Stepper, draw
from wsabie_text._kernels.tables cimport Rows

cdef enum:
    RUN = 16  # values tested together; the list of them is padded to a multiple
    BISECTIONS = 12


cdef class PooledStepper(Stepper):
    cdef Rows sparse
    cdef int32_t n_hard, n_frequent, n_uniform
    cdef int32_t *sampled
    cdef float importance, sparse_share, least_push, solo, solo_gain

    # For every label: its sparse score, later its push, and 0 between documents.
    cdef float *by_label
    cdef uint8_t *moving

    # Labels that the document's features point at, with their sparse scores. A label's
    # second and later mentions have a score of 0.
    cdef int32_t *reached
    cdef float *reached_scores

    # For each active label.
    cdef float *scores
    cdef float *dense_scores
    cdef float *weights
    cdef float *shares

    def __init__(self, state, recipe, Rows features not None, Rows tags not None, rank_loss):
        super().__init__(state, recipe, features, tags, rank_loss)
        self.sparse = <Rows?> state.sparse
        if (self.sparse.count, self.sparse.width) != (features.width, tags.width):
            raise ValueError("the sparse term belongs to other features or labels")
        f4 = np.float32
        self.hold(self.sparse.values, f4, (len(self.sparse.ids),), True)
        self.n_hard, self.n_frequent, self.n_uniform = recipe.negatives
        if min(recipe.negatives) < 0:
            raise ValueError("the numbers of negatives cannot be negative")
        self.importance, self.sparse_share = recipe.importance, recipe.sparse_share
        self.least_push = recipe.least_push
        self.solo, self.solo_gain = recipe.solo, recipe.solo_gain

        self.sampled = <int32_t *> self.scratch(self.n_frequent + self.n_uniform, np.int32)
        self.reached = <int32_t *> self.scratch(tags.width + RUN, np.int32)
        self.reached_scores = <float *> self.scratch(tags.width + RUN, f4)
        self.by_label = <float *> self.scratch(tags.width, f4)
        self.moving = <uint8_t *> self.scratch(tags.width, np.uint8)
        self.scores = <float *> self.scratch(tags.width, f4)
        self.dense_scores = <float *> self.scratch(tags.width, f4)
        self.weights = <float *> self.scratch(tags.width, f4)
        self.shares = <float *> self.scratch(tags.width, f4)

    cdef float learn(self, float alpha) noexcept nogil:
        cdef int64_t i, entry, end, entries = 0
        for i in range(self.n_kept):
            entry = self.sparse.starts[self.kept_ids[i]]
            end = self.sparse.starts[self.kept_ids[i] + 1]
            entries += end - entry
            while entry < end:
                PREFETCH(self.sparse.columns + entry)
                PREFETCH(self.sparse.entries + entry)
                entry += 16
        self.sample_negatives()
        for i in range(self.n_kept):
            add_row(self.sparse, self.kept_ids[i], self.kept_values[i], self.by_label)
        self.add_hard_negatives(entries)
        self.ops.dots(
            self.label_vectors, self.active, self.n_active, self.vector, self.width,
            self.dense_scores,
        )
        for i in range(self.n_active):
            self.scores[i] += self.dense_scores[i] + self.biases[self.active[i]]
        cdef float loss = self.share_out(1)
        if loss > 0:
            self.step_sparse(alpha * self.sparse_share)
        # Left alone, the sparse term explains the training documents and starves the embedding.
        if self.solo > 0:
            for i in range(self.n_active):
                self.scores[i] = self.solo_gain * self.dense_scores[i] + self.biases[self.active[i]]
            self.share_out(self.solo)
        self.descend(alpha)
        return loss

    cdef inline int32_t admit(self, int32_t label, float weight) noexcept nogil:
        cdef int32_t index = self.activate(label)
        self.weights[index] = weight
        prefetch_row(self.label_vectors + <int64_t> label * self.width, self.width)
        return index

    cdef void sample_negatives(self) noexcept nogil:
        # Picking one of the corpus's tags is drawing a label by its frequency.
        cdef uint32_t n_tags = min(self.tags.starts[self.tags.count], 0xFFFFFFFFLL)
        cdef int32_t i
        for i in range(self.n_frequent):  # read first and used later, so the cache misses overlap
            self.sampled[i] = self.tags.columns[draw(&self.random, n_tags)]
        for i in range(self.n_frequent, self.n_frequent + self.n_uniform):
            self.sampled[i] = draw(&self.random, self.n_labels)
        for i in range(self.n_frequent + self.n_uniform):
            if not self.place[self.sampled[i]]:
                self.admit(self.sampled[i], self.importance)

    cdef int64_t collect(self, int64_t entries) noexcept nogil:
        """Move what is left in `by_label` to the `reached` list, and return its padded length."""
        cdef int64_t i, entry, start, length, count = 0
        cdef const int32_t *labels
        cdef float *values = self.reached_scores
        cdef float *by_label = self.by_label
        if entries >= self.n_labels:  # listing every label is less work
            count = self.n_labels
            for i in range(count):
                self.reached[i], values[i], by_label[i] = i, by_label[i], 0
        else:
            for i in range(self.n_kept):
                start = self.sparse.starts[self.kept_ids[i]]
                labels = self.sparse.columns + start
                length = self.sparse.starts[self.kept_ids[i] + 1] - start
                memcpy(self.reached + count, labels, length * sizeof(int32_t))
                for entry in range(length):
                    values[count + entry] = by_label[labels[entry]]
                    by_label[labels[entry]] = 0
                count += length
        while count % RUN:
            values[count] = 0
            count += 1
        return count

    cdef void add_hard_negatives(self, int64_t entries) noexcept nogil:
        """Bring the labels with the highest sparse scores into play, and clear `by_label`."""
        cdef int64_t i, entry, start, run
        cdef float *values = self.reached_scores
        cdef int above
        for i in range(self.n_active):
            self.scores[i] = self.by_label[self.active[i]]
            self.by_label[self.active[i]] = 0
        cdef int64_t count = self.collect(entries)
        cdef float cutoff = cutoff_for(values, count, self.n_hard)
        for i in range(self.n_true, self.n_active):
            if self.scores[i] > cutoff:  # it would have been chosen anyway, so stands for itself
                self.weights[i] = 1
        cdef int64_t most = self.n_active + 2 * self.n_hard
        for run in range(count // RUN):
            start, above = run * RUN, 0
            for i in range(start, start + RUN):
                above |= values[i] > cutoff
            if above:
                for i in range(start, start + RUN):
                    if values[i] > cutoff and self.n_active < most:
                        entry = self.admit(self.reached[i], 1)
                        self.scores[entry] = values[i]

    cdef float share_out(self, float strength) noexcept nogil:
        """Add to `push`, and return the loss: each true label's weight times its mean hinge."""
        cdef int32_t true, i, violators
        cdef float floor, hinge, total, hinges, weight, loss = 0
        # Without this, a document with many tags would count for many documents.
        cdef float scale = strength / sqrtf(self.n_true)
        for true in range(self.n_true):
            floor, violators, total, hinges = self.scores[true] - self.margin, 0, 0, 0
            for i in range(self.n_true, self.n_active):
                hinge = max(self.scores[i] - floor, <float> 0)
                violators += hinge > 0
                hinges += hinge
                self.shares[i] = self.weights[i] * hinge * hinge
                total += self.shares[i]
            if total > 1e-20:
                weight = self.rank_loss[violators] * scale
                self.push[true] += weight
                loss += weight * hinges / violators
                weight /= total
                for i in range(self.n_true, self.n_active):
                    self.push[i] -= weight * self.shares[i]
        for i in range(self.n_true, self.n_active):
            if fabsf(self.push[i]) < self.least_push:  # not worth a row's update
                self.push[i] = 0
        return loss

    cdef void step_sparse(self, float rate) noexcept nogil:
        cdef int64_t i, start, end, entry
        cdef uint64_t found
        cdef const int32_t *labels = self.sparse.columns
        cdef float *values = self.sparse.entries
        cdef float size
        for i in range(self.n_active):
            self.by_label[self.active[i]] = self.push[i]
            self.moving[self.active[i]] = self.push[i] != 0
        for i in range(self.n_kept):
            size = rate * self.kept_values[i]
            start = self.sparse.starts[self.kept_ids[i]]
            end = self.sparse.starts[self.kept_ids[i] + 1]
            while start < end:
                found = marked(self.moving, labels + start, min(64, end - start))
                while found:
                    entry = start + lowest_bit(found)
                    values[entry] += size * self.by_label[labels[entry]]
                    found &= found - 1
                start += 64
        for i in range(self.n_active):
            self.by_label[self.active[i]] = 0
            self.moving[self.active[i]] = 0


# Bit i is the flag of labels[i]. Few are set, and a branch on each would be mispredicted.
cdef inline uint64_t marked(const uint8_t *flags, const int32_t *labels, int64_t n) noexcept nogil:
    cdef uint64_t bits = 0
    while n & 3:
        n -= 1
        bits = 2 * bits + flags[labels[n]]
    while n:
        n -= 4
        bits = 16 * bits + (
            4 * (2 * flags[labels[n + 3]] + flags[labels[n + 2]])
            + (2 * flags[labels[n + 1]] + flags[labels[n]])
        )
    return bits


# A level, never negative, that `wanted` of the values exceed, give or take an eighth. Counting
# vectorises, so a few bisections are several times faster than a heap.
cdef float cutoff_for(const float *values, int64_t count, int32_t wanted) noexcept nogil:
    cdef int64_t i
    cdef int32_t above, highest = 0, _
    cdef float low = 0, high, level
    for i in range(count):  # positive floats are ordered like their bits, and this vectorises
        highest = max(highest, (<const int32_t *> values)[i])
    memcpy(&high, &highest, sizeof(float))
    level = high / 4
    for _ in range(BISECTIONS):
        above = 0
        for i in range(count):
            above += values[i] > level
        if above > wanted + wanted // 8:
            low = level
        elif above < wanted - wanted // 8:
            high = level
        else:
            break
        level = (low + high) / 2
    return level
