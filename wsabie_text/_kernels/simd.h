/* Arithmetic on rows of float32, once in portable C and once with AVX2 and FMA.
 *
 * The functions work on whole rows or lists of rows, so that calling them through a table
 * costs little. The two versions add in different orders and differ in the last bits. */
#ifndef WSABIE_SIMD_H
#define WSABIE_SIMD_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define PREFETCH(address) __builtin_prefetch(address)
#define PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2) /* into the second cache */
#define lowest_bit __builtin_ctzll
#else
#define PREFETCH(address) ((void)(address))
#define PREFETCH_FAR PREFETCH
static inline int lowest_bit(uint64_t bits)
{
    int place = 0;
    while (!(bits >> place & 1))
        place++;
    return place;
}
#endif

#if defined(__GNUC__) && defined(__x86_64__) && !defined(_MSC_VER)
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,fma")))
#define LOAD _mm256_loadu_ps

AVX2 static inline float sum_lanes(__m256 v)
{
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
}
#endif

#include "ahead.h"
#include "pool.h"
#include "screen.h"

typedef struct {
    const char *name;
    float (*dot)(const float *a, const float *b, int width);
    /* out[i] = table[ids[i]] . x */
    void (*dots)(const float *table, const int32_t *ids, int64_t count, const float *x,
                 int width, float *out);
    /* out = sum of weights[i] * table[ids[i]] */
    void (*combine)(const float *table, const int32_t *ids, const float *weights,
                    int64_t count, int width, float *out);
    /* table[ids[i]] += sizes[i] * direction, then scaled back if it is longer than bound */
    void (*steps)(float *table, const int32_t *ids, const float *sizes, int64_t count,
                  const float *direction, float bound, int width, Ahead *ahead);
    /* See pool.h. */
    int32_t (*highest)(const float *values, int64_t count, int32_t wanted, int32_t *places,
                       float *found, float *cutoff);
    float (*share)(const float *scores, const float *weights, int32_t count, float floor,
                   const float *rank_loss, float scale, float *push, float *loss);
    /* See screen.h. NULL where there is no quick way to multiply bytes. */
    void (*byte_products)(const uint8_t *panels, int64_t n_panels, const int8_t *documents,
                          int64_t count, int pairs, int16_t *out);
    int64_t (*next_above)(const int16_t *products, int16_t shift, float scale,
                          const float *offsets, int64_t start, int64_t end, float level);
} Ops;

static inline const float *row_of(const float *table, int32_t id, int width)
{
    return table + (int64_t)id * width;
}

static inline void prefetch_row(const float *row, int width)
{
    for (int d = 0; d < width; d += 16)
        PREFETCH(row + d);
}

static inline void shorten(float *row, float squared_length, float bound, int width)
{
    if (squared_length > bound * bound) {
        float scale = bound / sqrtf(squared_length);
        for (int d = 0; d < width; d++)
            row[d] *= scale;
    }
}

/* Separate sums let the compiler use whatever vector unit is the baseline (SSE2, NEON). */
static float portable_dot(const float *a, const float *b, int width)
{
    float sums[16] = {0}, total = 0;
    int d = 0;
    for (; d + 16 <= width; d += 16)
        for (int lane = 0; lane < 16; lane++)
            sums[lane] += a[d + lane] * b[d + lane];
    for (; d < width; d++)
        total += a[d] * b[d];
    for (int lane = 0; lane < 4; lane++)
        total += (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12]);
    return total;
}

static void portable_dots(const float *table, const int32_t *ids, int64_t count,
                          const float *x, int width, float *out)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = portable_dot(row_of(table, ids[i], width), x, width);
}

static void portable_combine(const float *table, const int32_t *ids, const float *weights,
                             int64_t count, int width, float *out)
{
    memset(out, 0, sizeof(float) * width);
    for (int64_t i = 0; i < count; i++) {
        const float *row = row_of(table, ids[i], width);
        float weight = weights[i];
        for (int d = 0; d < width; d++)
            out[d] += weight * row[d];
    }
}

static void portable_steps(float *table, const int32_t *ids, const float *sizes, int64_t count,
                           const float *direction, float bound, int width, Ahead *ahead)
{
    for (int64_t i = 0; i < count; i++) {
        float *row = table + (int64_t)ids[i] * width, size = sizes[i];
        fetch_some(ahead);
        for (int d = 0; d < width; d++)
            row[d] += size * direction[d];
        shorten(row, portable_dot(row, row, width), bound, width);
    }
}

static inline const Ops *portable_ops(void)
{
    static const Ops ops = {"portable", portable_dot, portable_dots, portable_combine,
                            portable_steps, portable_highest, portable_share, NULL, NULL};
    return &ops;
}

#ifdef AVX2
AVX2 static float avx2_dot(const float *a, const float *b, int width)
{
    __m256 even = _mm256_setzero_ps(), odd = even;
    int d = 0;
    for (; d + 16 <= width; d += 16) {
        even = _mm256_fmadd_ps(LOAD(a + d), LOAD(b + d), even);
        odd = _mm256_fmadd_ps(LOAD(a + d + 8), LOAD(b + d + 8), odd);
    }
    float total = sum_lanes(_mm256_add_ps(even, odd));
    for (; d < width; d++)
        total += a[d] * b[d];
    return total;
}

/* Four rows at a time share each load of x, and their cache misses overlap. */
AVX2 static void avx2_dots(const float *table, const int32_t *ids, int64_t count,
                           const float *x, int width, float *out)
{
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const float *a = row_of(table, ids[i], width), *b = row_of(table, ids[i + 1], width);
        const float *c = row_of(table, ids[i + 2], width), *e = row_of(table, ids[i + 3], width);
        __m256 sa = _mm256_setzero_ps(), sb = sa, sc = sa, se = sa;
        int d = 0;
        for (; d + 8 <= width; d += 8) {
            __m256 part = LOAD(x + d);
            sa = _mm256_fmadd_ps(LOAD(a + d), part, sa);
            sb = _mm256_fmadd_ps(LOAD(b + d), part, sb);
            sc = _mm256_fmadd_ps(LOAD(c + d), part, sc);
            se = _mm256_fmadd_ps(LOAD(e + d), part, se);
        }
        __m256 folded = _mm256_hadd_ps(_mm256_hadd_ps(sa, sb), _mm256_hadd_ps(sc, se));
        __m128 four = _mm_add_ps(_mm256_castps256_ps128(folded), _mm256_extractf128_ps(folded, 1));
        for (; d < width; d++)
            four = _mm_fmadd_ps(_mm_setr_ps(a[d], b[d], c[d], e[d]), _mm_set1_ps(x[d]), four);
        _mm_storeu_ps(out + i, four);
    }
    for (; i < count; i++)
        out[i] = avx2_dot(row_of(table, ids[i], width), x, width);
}

/* Sixty-four sums at a time stay in registers. */
AVX2 static void avx2_combine(const float *table, const int32_t *ids, const float *weights,
                              int64_t count, int width, float *out)
{
    int d = 0;
    for (; d + 64 <= width; d += 64) {
        __m256 sums[8];
        for (int part = 0; part < 8; part++)
            sums[part] = _mm256_setzero_ps();
        for (int64_t i = 0; i < count; i++) {
            const float *row = row_of(table, ids[i], width) + d;
            __m256 weight = _mm256_set1_ps(weights[i]);
            for (int part = 0; part < 8; part++)
                sums[part] = _mm256_fmadd_ps(weight, LOAD(row + 8 * part), sums[part]);
        }
        for (int part = 0; part < 8; part++)
            _mm256_storeu_ps(out + d + 8 * part, sums[part]);
    }
    for (; d + 32 <= width; d += 32) {
        __m256 sums[4];
        for (int part = 0; part < 4; part++)
            sums[part] = _mm256_setzero_ps();
        for (int64_t i = 0; i < count; i++) {
            const float *row = row_of(table, ids[i], width) + d;
            __m256 weight = _mm256_set1_ps(weights[i]);
            for (int part = 0; part < 4; part++)
                sums[part] = _mm256_fmadd_ps(weight, LOAD(row + 8 * part), sums[part]);
        }
        for (int part = 0; part < 4; part++)
            _mm256_storeu_ps(out + d + 8 * part, sums[part]);
    }
    memset(out + d, 0, sizeof(float) * (width - d));
    for (int64_t i = 0; i < count && d < width; i++) {
        const float *row = row_of(table, ids[i], width);
        float weight = weights[i];
        for (int rest = d; rest < width; rest++)
            out[rest] += weight * row[rest];
    }
}

AVX2 static inline void avx2_step(float *row, const float *direction, float size, float bound,
                                  int width)
{
    __m256 scale = _mm256_set1_ps(size), even = _mm256_setzero_ps(), odd = even;
    int d = 0;
    for (; d + 16 <= width; d += 16) {
        __m256 low = _mm256_fmadd_ps(scale, LOAD(direction + d), LOAD(row + d));
        __m256 high = _mm256_fmadd_ps(scale, LOAD(direction + d + 8), LOAD(row + d + 8));
        _mm256_storeu_ps(row + d, low);
        _mm256_storeu_ps(row + d + 8, high);
        even = _mm256_fmadd_ps(low, low, even);
        odd = _mm256_fmadd_ps(high, high, odd);
    }
    float squared_length = sum_lanes(_mm256_add_ps(even, odd));
    for (; d < width; d++) {
        row[d] += size * direction[d];
        squared_length += row[d] * row[d];
    }
    shorten(row, squared_length, bound, width);
}

AVX2 static void avx2_steps(float *table, const int32_t *ids, const float *sizes, int64_t count,
                            const float *direction, float bound, int width, Ahead *ahead)
{
    for (int64_t i = 0; i < count; i++) {
        fetch_some(ahead);
        avx2_step(table + (int64_t)ids[i] * width, direction, sizes[i], bound, width);
    }
}

static inline const Ops *fastest_ops(void)
{
    static const Ops ops = {"avx2", avx2_dot, avx2_dots, avx2_combine, avx2_steps,
                            avx2_highest, avx2_share, avx2_byte_products, avx2_next_above};
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &ops : portable_ops();
}
#else
static inline const Ops *fastest_ops(void) { return portable_ops(); }
#endif

#endif
