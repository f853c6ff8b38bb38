from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from wsabie_text._kernels.stepper cimport mix

cdef struct Slot:
    uint64_t hash  # 0 marks a free slot
    int32_t value
    uint32_t extra


cdef inline uint64_t hash_of(uint8_t kind, const uint8_t *text, int64_t length) noexcept nogil:
    cdef uint64_t state = 0x9E3779B97F4A7C15ULL * (8 * length + kind + 1), word = 0
    cdef uint32_t head, tail
    while length > 8:
        memcpy(&word, text, 8)
        state = mix(state ^ word)
        text, length = text + 8, length - 8
    if length >= 4:  # the two reads overlap, and between them cover every byte
        memcpy(&head, text, 4)
        memcpy(&tail, text + length - 4, 4)
        word = <uint64_t> head << 32 | tail
    elif length:
        word = text[0] << 16 | text[length >> 1] << 8 | text[length - 1]
    return mix(state ^ word) | 1


cdef class Table:
    cdef object memory
    cdef Slot *slots
    cdef uint64_t mask
    cdef readonly int64_t size

    cdef reserve(self, int64_t keys)


cdef inline Slot *home(Table table, uint64_t key) noexcept nogil:
    return table.slots + ((key >> 1) & table.mask)


# The slot that holds `key`, or the free one where it belongs.
cdef inline Slot *find(Table table, uint64_t key) noexcept nogil:
    cdef uint64_t i = (key >> 1) & table.mask
    while table.slots[i].hash != key and table.slots[i].hash != 0:
        i = (i + 1) & table.mask
    return table.slots + i
