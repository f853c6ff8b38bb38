"""Stemming token streams (see tokens.pxd) through a bounded cache."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from wsabie_text._kernels.hashes cimport Slot, Table, find, hash_of, home
from wsabie_text._kernels.simd cimport PREFETCH
from wsabie_text._kernels.tokens cimport STOP

cdef enum:
    LONGEST = 100  # bytes; nothing longer is a word of a language that has a stemmer
    LOOKAHEAD = 8
    PREFIX = -1


cdef class Stems(Table):
    """A slot has a stem's length, and its place in `text` unless it is the token's PREFIX.

    The GIL guards the table, so that threads can share it and a fork leaves no lock held.
    """

    cdef object stem
    cdef bytearray text
    cdef int64_t most

    def __init__(self, stem, int64_t most):
        """`stem` maps a token to its stem, both UTF-8. After `most` tokens, all are forgotten."""
        self.stem, self.most, self.text = stem, most, bytearray()

    cdef Slot *learn(self, uint64_t key, bytes token) except NULL:
        cdef bytes stem = self.stem(token) or token  # other threads may run meanwhile
        if self.size >= self.most:
            memset(self.slots, 0, (self.mask + 1) * sizeof(Slot))  # NumPy would let go of the GIL
            self.size, self.text = 0, bytearray()
        self.reserve(self.size + 1)
        cdef Slot *slot = find(self, key)
        self.size += slot.hash == 0
        slot[0] = Slot(key, PREFIX, len(stem))
        if not token.startswith(stem):
            slot.value = len(self.text)
            self.text += stem
        return slot

    def replace(self, const uint8_t[::1] stream, const int64_t[::1] offsets):
        """The stream with a stem in each token's place, and the new offsets."""
        cdef int64_t size = stream.shape[0], count = 0, document = 0, start = 0, used = 0, i, length
        cdef int64_t[::1] stops = np.empty(size + 1, np.int64)
        cdef uint64_t[::1] keys = np.empty(size + LOOKAHEAD, np.uint64)
        with nogil:
            for i in range(size):
                stops[count] = i
                count += stream[i] >= STOP
            for i in range(count):
                keys[i], start = hash_of(0, &stream[start], stops[i] - start), stops[i] + 1
        new_offsets = np.zeros(len(offsets), np.int64)
        cdef int64_t[::1] ends = new_offsets
        cdef uint8_t[::1] out = np.empty(size + 1, np.uint8)
        cdef const char *source
        cdef Slot *slot
        start = i = 0
        for document in range(1, offsets.shape[0]):
            while i < count and stops[i] < offsets[document]:
                PREFETCH(home(self, keys[i + LOOKAHEAD]))
                source, length = <const char *> &stream[start], stops[i] - start
                if length <= LONGEST:
                    slot = find(self, keys[i])
                    if slot.hash == 0:
                        slot = self.learn(keys[i], source[:length])
                    if slot.value == PREFIX:
                        length = min(length, <int64_t> slot.extra)
                    else:
                        source, length = <char *> self.text + slot.value, slot.extra
                if used + length >= out.shape[0]:  # NumPy may let other threads move `text`
                    kept = source[:length]
                    out, source = np.resize(out, 2 * (used + length + 1)), kept
                memcpy(&out[used], source, length)
                used += length + 1
                out[used - 1], start = stream[stops[i]], stops[i] + 1
                i += 1
            ends[document] = used
        return np.asarray(out)[:used], new_offsets
