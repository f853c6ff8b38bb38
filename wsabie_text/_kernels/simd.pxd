from libc.stdint cimport int32_t, int64_t, uint64_t

cdef extern from "simd.h" nogil:
    ctypedef struct Ops:
        const char *name
        float (*dot)(const float *, const float *, int) noexcept nogil
        void (*dots)(
            const float *, const int32_t *, int64_t, const float *, int, float *
        ) noexcept nogil
        void (*combine)(
            const float *, const int32_t *, const float *, int64_t, int, float *
        ) noexcept nogil
        void (*step)(float *, const float *, float, float, int) noexcept nogil

    const Ops *portable_ops()
    const Ops *fastest_ops()
    void prefetch_row(const float *row, int width)
    int lowest_bit(uint64_t bits)
    void PREFETCH(const void *address)


cdef const Ops *current_ops() noexcept nogil
