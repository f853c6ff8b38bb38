"""Token streams to features: counting them in a corpus, and looking them up.

A feature is a kind (see `Kind`) and a piece of text. Tables hold a
64-bit hash of the two and never compare the text: among ten million features, the chance that
any two are confused is three in a million. Models store the text, so the hash is free to change.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from wsabie_text._kernels.simd cimport PREFETCH
from wsabie_text._kernels.tokens cimport GLUE, SPACE, STOP


cpdef enum Kind:
    WORD
    PAIR
    NGRAM
    DIGRAM  # two characters of an unspaced script, which stand in for its words

cdef enum:
    LOOKAHEAD = 12  # slots fetched ahead of their use

cdef struct Piece:
    uint64_t hash
    int32_t start
    int32_t length
    uint8_t kind

cdef struct Slot:
    uint64_t hash  # 0 marks a free slot
    int32_t value  # a count of documents, or a feature's id
    uint32_t document  # the last one counted


cdef inline uint64_t hash_of(uint8_t kind, const uint8_t *text, int64_t length) noexcept nogil:
    cdef uint64_t state = 0x9E3779B97F4A7C15ULL * (kind + 1)
    cdef int64_t i
    for i in range(length):
        state = (state ^ text[i]) * 0xBF58476D1CE4E5B9ULL
        state ^= state >> 29
    return state | 1


cdef inline bint starts_character(uint8_t byte) noexcept nogil:
    return (byte & 0xC0) != 0x80


cdef class Cutter:
    """Scratch space for cutting the documents of one stream into pieces."""

    cdef const uint8_t[::1] stream
    cdef const int64_t[::1] offsets
    cdef bint pairs
    cdef int ngram
    cdef object memory
    cdef uint8_t *text  # the document with a space before it and after each token
    cdef Piece *pieces
    cdef int64_t count, documents

    def __cinit__(self, stream, offsets, bint pairs, int ngram):
        cdef int64_t longest = 0, i
        self.stream, self.offsets, self.pairs, self.ngram = stream, offsets, pairs, ngram
        self.documents = self.offsets.shape[0] - 1
        for i in range(self.documents):
            if not 0 <= self.offsets[i] <= self.offsets[i + 1] <= self.stream.shape[0]:
                raise ValueError("the offsets do not fit the stream")
            longest = max(longest, self.offsets[i + 1] - self.offsets[i])
        if longest >= 1 << 29:
            raise ValueError("a document has more than 512 MB of text")
        cdef uint8_t[::1] text = np.empty(longest + 1, np.uint8)
        cdef uint8_t[::1] pieces = np.empty((most_pieces(longest) + 1) * sizeof(Piece), np.uint8)
        self.memory = text, pieces
        self.text, self.pieces = &text[0], <Piece *> &pieces[0]

    cdef inline void add(self, uint8_t kind, int64_t start, int64_t end) noexcept nogil:
        cdef Piece *piece = self.pieces + self.count
        piece.hash = hash_of(kind, self.text + start, end - start)
        piece.start, piece.length, piece.kind = start, end - start, kind
        self.count += 1

    cdef void add_ngrams(self, int64_t start, int64_t end) noexcept nogil:
        """Add the n-grams of text[start:end], a word with its two spaces, if it has several."""
        cdef int64_t head = start, tail = start
        cdef int characters = 0
        while head < end:
            head += 1
            while head < end and not starts_character(self.text[head]):
                head += 1
            characters += 1
            if characters >= self.ngram and not (tail == start and head == end):
                self.add(NGRAM, tail, head)
                tail += 1
                while tail < head and not starts_character(self.text[tail]):
                    tail += 1

    cdef void cut(self, int64_t document) noexcept nogil:
        cdef int64_t first = self.offsets[document], i, start = 1, previous = 0
        cdef uint8_t byte, link = STOP
        self.count = 0
        self.text[0] = 32
        for i in range(1, self.offsets[document + 1] - first + 1):
            byte = self.stream[first + i - 1]
            self.text[i] = byte if byte < STOP else 32
            if byte < STOP:
                continue
            if i > start:
                self.add(WORD, start, i)
                if link == GLUE:
                    self.add(DIGRAM, previous, i)
                elif link == SPACE and self.pairs:
                    self.add(PAIR, previous, i)
                if self.ngram:
                    self.add_ngrams(start - 1, i + 1)
            previous, start, link = start, i + 1, byte


cdef inline int64_t most_pieces(int64_t size) noexcept nogil:
    """A token of n bytes and its end mark give a word, a pair and at most n + 2 n-grams."""
    return 3 * size


cdef class Table:
    """Open addressing over hashes, never more than half full."""

    cdef object memory
    cdef Slot *slots
    cdef uint64_t mask
    cdef readonly int64_t size

    def __cinit__(self, *_):
        self.reserve(8)

    cdef inline Slot *home(self, uint64_t key) noexcept nogil:
        return self.slots + ((key >> 1) & self.mask)

    cdef inline Slot *find(self, uint64_t key) noexcept nogil:
        """The slot that holds `key`, or the free one where it belongs."""
        cdef uint64_t i = (key >> 1) & self.mask
        while self.slots[i].hash != key and self.slots[i].hash != 0:
            i = (i + 1) & self.mask
        return self.slots + i

    cdef reserve(self, int64_t keys):
        cdef uint64_t old_capacity = self.mask + 1 if self.slots else 0, capacity = 16, i
        if 2 * <uint64_t> keys <= old_capacity:
            return
        while capacity < 2 * <uint64_t> keys:
            capacity *= 2
        cdef uint8_t[::1] memory = np.zeros(capacity * sizeof(Slot), np.uint8)
        cdef Slot *old = self.slots
        self.slots, self.mask = <Slot *> &memory[0], capacity - 1
        for i in range(old_capacity):
            if old[i].hash:
                self.find(old[i].hash)[0] = old[i]
        self.memory = memory

    cdef fill(
        self, const uint8_t[::1] text, const int64_t[::1] offsets, const uint8_t[::1] kinds,
        const int32_t[::1] values,
    ):
        cdef int64_t i
        cdef uint64_t key
        if not offsets.shape[0] - 1 == kinds.shape[0] == values.shape[0]:
            raise ValueError("the vocabulary's arrays differ in length")
        self.reserve(kinds.shape[0])
        for i in range(kinds.shape[0]):
            if not 0 <= offsets[i] < offsets[i + 1] <= text.shape[0] or kinds[i] > DIGRAM:
                raise ValueError("the vocabulary's offsets do not fit its text")
            key = hash_of(kinds[i], &text[offsets[i]], offsets[i + 1] - offsets[i])
            self.find(key)[0] = Slot(key, values[i], 0)
        self.size = kinds.shape[0]


cdef class Counter(Table):
    """The number of documents that hold each feature, starting from the given features."""

    cdef bytearray text, kinds
    cdef bytearray offsets  # of int64
    cdef uint32_t document

    def __init__(self, text, offsets, kinds, counts):
        self.fill(text, offsets, kinds, counts)
        self.text, self.offsets, self.kinds = bytearray(text), bytearray(offsets), bytearray(kinds)

    def add(self, stream, offsets, bint pairs, int ngram):
        cdef Cutter cutter = Cutter(stream, offsets, pairs, ngram)
        cdef int64_t document, i, end
        cdef Piece *piece
        cdef Slot *slot
        for document in range(cutter.documents):
            cutter.cut(document)
            self.reserve(self.size + cutter.count)
            self.document += 1
            for i in range(min(LOOKAHEAD, cutter.count)):
                PREFETCH(self.home(cutter.pieces[i].hash))
            for i in range(cutter.count):
                if i + LOOKAHEAD < cutter.count:
                    PREFETCH(self.home(cutter.pieces[i + LOOKAHEAD].hash))
                piece = cutter.pieces + i
                slot = self.find(piece.hash)
                if slot.hash == 0:
                    slot.hash = piece.hash
                    self.size += 1
                    self.text += (<char *> cutter.text)[piece.start:piece.start + piece.length]
                    end = len(self.text)
                    self.offsets += (<char *> &end)[:8]
                    self.kinds.append(piece.kind)
                if slot.document != self.document:
                    slot.document = self.document
                    slot.value += 1

    def features(self):
        """Text, offsets, kinds and counts of the features, in the order they were first met."""
        arrays = (
            np.frombuffer(bytes(self.text), np.uint8),
            np.frombuffer(bytes(self.offsets), np.int64),
            np.frombuffer(bytes(self.kinds), np.uint8),
            np.empty(self.size, np.int32),
        )
        cdef const uint8_t[::1] text = arrays[0], kinds = arrays[2]
        cdef const int64_t[::1] offsets = arrays[1]
        cdef int32_t[::1] counts = arrays[3]
        cdef int64_t i
        for i in range(self.size):
            counts[i] = self.find(
                hash_of(kinds[i], &text[offsets[i]], offsets[i + 1] - offsets[i])
            ).value
        return arrays


cdef class Index(Table):
    """Finds the ids of a fixed list of features. Safe to share between threads."""

    def __init__(self, text, offsets, kinds):
        self.fill(text, offsets, kinds, np.arange(len(kinds), dtype=np.int32))

    def count(self, stream, offsets, bint pairs, int ngram):
        """Each document's known features and how often it has them, as CSR arrays.

        A document without a known word is empty, whatever n-grams it shares with known ones.
        """
        cdef Cutter cutter = Cutter(stream, offsets, pairs, ngram)
        cdef int64_t room = most_pieces(len(stream)) + 1, document, used = 0
        indptr = np.zeros(cutter.documents + 1, np.int64)
        ids, counts = np.empty(room, np.int32), np.empty(room, np.float32)
        cdef int64_t[::1] ends = indptr
        cdef int32_t[::1] id_view = ids
        cdef float[::1] count_view = counts
        cdef int32_t[::1] seen = np.empty(4 * room + 16, np.int32)
        with nogil:
            for document in range(cutter.documents):
                cutter.cut(document)
                used += self.tally(cutter, &seen[0], &id_view[used], &count_view[used])
                ends[document + 1] = used
        return indptr, ids[:used].copy(), counts[:used].copy()

    cdef int64_t tally(
        self, Cutter cutter, int32_t *seen, int32_t *ids, float *counts
    ) noexcept nogil:
        # `seen` is a small hash table from a feature to its place in `ids`, plus one.
        cdef int64_t used = 0, i
        cdef uint64_t capacity = 16, at
        cdef bint has_word = False
        cdef Slot *slot
        while capacity < 2 * <uint64_t> cutter.count:
            capacity *= 2
        memset(seen, 0, capacity * sizeof(int32_t))
        for i in range(min(LOOKAHEAD, cutter.count)):
            PREFETCH(self.home(cutter.pieces[i].hash))
        for i in range(cutter.count):
            if i + LOOKAHEAD < cutter.count:
                PREFETCH(self.home(cutter.pieces[i + LOOKAHEAD].hash))
            slot = self.find(cutter.pieces[i].hash)
            if slot.hash == 0:
                continue
            has_word |= cutter.pieces[i].kind == WORD
            at = (slot.hash >> 32) & (capacity - 1)
            while seen[at] and ids[seen[at] - 1] != slot.value:
                at = (at + 1) & (capacity - 1)
            if not seen[at]:
                ids[used], counts[used] = slot.value, 0
                used += 1
                seen[at] = used
            counts[seen[at] - 1] += 1
        return used if has_word else 0


def select(const uint8_t[::1] text, const int64_t[::1] offsets, chosen):
    """The text and offsets of the chosen features, in the order given."""
    bounds = np.asarray(offsets)
    cdef const int64_t[::1] starts = bounds[:len(bounds) - 1][chosen]
    new_offsets = np.concatenate([[0], np.cumsum(np.diff(bounds)[chosen])]).astype(np.int64)
    cdef const int64_t[::1] ends = new_offsets
    new_text = np.empty(ends[starts.shape[0]], np.uint8)
    cdef uint8_t[::1] out = new_text
    cdef int64_t i
    for i in range(starts.shape[0]):
        memcpy(&out[ends[i]], &text[starts[i]], ends[i + 1] - ends[i])
    return new_text, new_offsets
