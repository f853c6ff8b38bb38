/* Rough scores from bytes, at four times the rate of float32. Part of simd.h; see screen.pyx.
 *
 * byte_products: a panel holds PANEL labels as unsigned bytes, two dimensions at a time: `pairs`
 *   runs of PANEL x 2 bytes. `documents` are `count` rows of signed bytes, each pair twice, from
 *   -64 to 64 so that no two products overflow. `out` gets a row of n_panels * PANEL sums for
 *   each document, modulo 2^16.
 * next_above: the first index from `start` up to `end` at which
 *   scale * (int16_t)(products[i] - shift) + offsets[i] exceeds `level`, or else `end` or more.
 *   It may read 16 past `end`. */

enum { PANEL = 32, TILE = 6 };

#ifdef AVX2
#define LOAD_BYTES(address) _mm256_loadu_si256((const __m256i *)(address))

/* A document's pair of bytes comes twice over in 32 bits, which load without a shuffle. */
AVX2 static inline __attribute__((always_inline)) void
byte_tile(const uint8_t *panel, const int32_t *documents, const int rows, int64_t pairs,
          int16_t *out, int64_t stride)
{
    __m256i sums[TILE][PANEL / 16];
    for (int row = 0; row < rows; row++)
        for (int part = 0; part < PANEL / 16; part++)
            sums[row][part] = _mm256_setzero_si256();
    for (int64_t pair = 0; pair < pairs; pair++, panel += 2 * PANEL, documents++) {
        __m256i low = LOAD_BYTES(panel), high = LOAD_BYTES(panel + 32);
        __asm__("" : "+x"(low), "+x"(high)); /* or the compiler loads them again for each row */
        for (int row = 0; row < rows; row++) {
            __m256i document = _mm256_set1_epi32(documents[row * pairs]);
            sums[row][0] = _mm256_add_epi16(sums[row][0], _mm256_maddubs_epi16(low, document));
            sums[row][1] = _mm256_add_epi16(sums[row][1], _mm256_maddubs_epi16(high, document));
            __asm__("" : "+x"(sums[row][0]), "+x"(sums[row][1])); /* keeps them in registers */
        }
    }
    for (int row = 0; row < rows; row++)
        for (int part = 0; part < PANEL / 16; part++)
            _mm256_storeu_si256((__m256i *)(out + row * stride + 16 * part), sums[row][part]);
}

AVX2 static void avx2_byte_products(const uint8_t *panels, int64_t n_panels,
                                    const int8_t *documents, int64_t count, int pairs,
                                    int16_t *out)
{
    const int32_t *doubled = (const int32_t *)documents;
    int64_t stride = n_panels * PANEL;
    for (int64_t p = 0; p < n_panels; p++, panels += 2 * PANEL * pairs, out += PANEL) {
        int64_t row = 0;
        for (; row + TILE <= count; row += TILE)
            byte_tile(panels, doubled + row * pairs, TILE, pairs, out + row * stride, stride);
        for (; row < count; row++)
            byte_tile(panels, doubled + row * pairs, 1, pairs, out + row * stride, stride);
    }
}

AVX2 static int64_t avx2_next_above(const int16_t *products, int16_t shift, float scale,
                                    const float *offsets, int64_t start, int64_t end, float level)
{
    __m256 scales = _mm256_set1_ps(scale), levels = _mm256_set1_ps(level);
    for (; start < end; start += 16) {
        __m256i sums = _mm256_sub_epi16(LOAD_BYTES(products + start), _mm256_set1_epi16(shift));
        uint32_t bits = 0;
        for (int half = 0; half < 2; half++) {
            __m128i part = half ? _mm256_extracti128_si256(sums, 1) : _mm256_castsi256_si128(sums);
            __m256 scores = _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(part)), scales,
                                            LOAD(offsets + start + 8 * half));
            bits |= _mm256_movemask_ps(_mm256_cmp_ps(scores, levels, _CMP_GT_OQ)) << 8 * half;
        }
        if (bits)
            return start + lowest_bit(bits);
    }
    return start;
}
#endif
