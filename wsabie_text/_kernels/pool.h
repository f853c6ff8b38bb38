/* Choosing a document's hard negatives, and sharing a step out among them. Part of simd.h.
 *
 * highest: finds a cutoff, never negative, that `wanted` values exceed, give or take an eighth.
 *   Writes those values to `found` and their indices to `places`, and returns their number.
 *   `values` is padded with zeros to a multiple of GROUPS; `found` has room for 8 more than it.
 * share: for a true label whose score less the margin is `floor`, takes its weight from `push`,
 *   in proportion to `weights` times the squared hinges. Adds to `loss` and returns the weight.
 *   `scores` is padded with minus infinity to a multiple of 8. */

enum { GROUPS = 64, BISECTIONS = 12 };

/* Counting vectorises, so a few bisections are several times faster than a heap. */
static inline float cutoff_for(const float *values, int32_t count, int32_t wanted, float high,
                               int32_t *above)
{
    float low = 0, level = high / 4;
    for (int round = 1;; round++) {
        int32_t n = 0;
        for (int32_t i = 0; i < count; i++)
            n += values[i] > level;
        *above = n;
        if (round > BISECTIONS || (n <= wanted + wanted / 8 && n >= wanted - wanted / 8))
            return level;
        low = n > wanted ? level : low;
        high = n > wanted ? high : level;
        level = (low + high) / 2;
    }
}

/* From the groups' maxima: the highest value, and a level that too many values still exceed. */
static inline float lower_bound(const float *maxima, int32_t wanted, float *high)
{
    int32_t above, bits[GROUPS], most = 0;
    memcpy(bits, maxima, sizeof bits); /* positive floats are ordered like their bits */
    for (int group = 0; group < GROUPS; group++)
        most = bits[group] > most ? bits[group] : most;
    memcpy(high, &most, sizeof most);
    float level = cutoff_for(maxima, GROUPS, wanted + wanted / 3 + 1, *high, &above);
    return above > wanted + wanted / 8 ? level : 0;
}

static inline int32_t keep_highest(int32_t count, int32_t wanted, float high, int32_t *places,
                                   float *found, float *cutoff)
{
    int32_t kept;
    memset(found + count, 0, 8 * sizeof(float));
    float level = *cutoff = cutoff_for(found, (count + 7) & ~7, wanted, high, &kept);
    kept = 0;
    for (int32_t i = 0; i < count; i++) {
        float value = found[i];
        places[kept] = places[i], found[kept] = value;
        kept += value > level;
    }
    return kept;
}

static int32_t portable_highest(const float *values, int64_t count, int32_t wanted,
                                int32_t *places, float *found, float *cutoff)
{
    float maxima[GROUPS] = {0}, high;
    int32_t n = 0;
    for (int64_t start = 0; start < count; start += GROUPS)
        for (int i = 0; i < GROUPS; i++)
            maxima[i] = values[start + i] > maxima[i] ? values[start + i] : maxima[i];
    float level = lower_bound(maxima, wanted, &high);
    for (int64_t start = 0; start < count; start += 16) {
        int any = 0;
        for (int i = 0; i < 16; i++)
            any |= values[start + i] > level;
        for (int i = 0; any && i < 16; i++) {
            places[n] = (int32_t)start + i, found[n] = values[start + i];
            n += values[start + i] > level;
        }
    }
    return keep_highest(n, wanted, high, places, found, cutoff);
}

static float portable_share(const float *scores, const float *weights, int32_t count, float floor,
                            const float *rank_loss, float scale, float *push, float *loss)
{
    float total = 0, hinges = 0;
    int32_t violators = 0;
    for (int32_t i = 0; i < count; i++) {
        float hinge = scores[i] > floor ? scores[i] - floor : 0;
        violators += hinge > 0, hinges += hinge, total += weights[i] * hinge * hinge;
    }
    if (!(total > 1e-20f))
        return 0;
    float weight = rank_loss[violators] * scale, part = weight / total;
    *loss += weight * hinges / violators;
    for (int32_t i = 0; i < count; i++) {
        float hinge = scores[i] > floor ? scores[i] - floor : 0;
        push[i] -= part * weights[i] * hinge * hinge;
    }
    return weight;
}

#ifdef AVX2
AVX2 static int32_t avx2_highest(const float *values, int64_t count, int32_t wanted,
                                 int32_t *places, float *found, float *cutoff)
{
    float maxima[GROUPS], high;
    int32_t n = 0;
    __m256 most[GROUPS / 8];
    for (int part = 0; part < GROUPS / 8; part++)
        most[part] = _mm256_setzero_ps();
    for (int64_t start = 0; start < count; start += GROUPS)
        for (int part = 0; part < GROUPS / 8; part++)
            most[part] = _mm256_max_ps(LOAD(values + start + 8 * part), most[part]);
    for (int part = 0; part < GROUPS / 8; part++)
        _mm256_storeu_ps(maxima + 8 * part, most[part]);
    __m256 level = _mm256_set1_ps(lower_bound(maxima, wanted, &high));
    for (int64_t start = 0; start < count; start += GROUPS) {
        uint64_t bits = 0;
        for (int part = 0; part < GROUPS / 8; part++) {
            __m256 above = _mm256_cmp_ps(LOAD(values + start + 8 * part), level, _CMP_GT_OQ);
            bits |= (uint64_t)_mm256_movemask_ps(above) << 8 * part;
        }
        for (; bits; bits &= bits - 1, n++) {
            places[n] = (int32_t)start + lowest_bit(bits);
            found[n] = values[places[n]];
        }
    }
    return keep_highest(n, wanted, high, places, found, cutoff);
}

AVX2 static float avx2_share(const float *scores, const float *weights, int32_t count,
                             float floor, const float *rank_loss, float scale, float *push,
                             float *loss)
{
    __m256 zero = _mm256_setzero_ps(), low = _mm256_set1_ps(floor), totals = zero, hinges = zero;
    int32_t violators = 0;
    for (int32_t i = 0; i < count; i += 8) {
        __m256 hinge = _mm256_max_ps(_mm256_sub_ps(LOAD(scores + i), low), zero);
        violators += __builtin_popcount(_mm256_movemask_ps(_mm256_cmp_ps(hinge, zero, _CMP_GT_OQ)));
        hinges = _mm256_add_ps(hinges, hinge);
        totals = _mm256_fmadd_ps(_mm256_mul_ps(hinge, hinge), LOAD(weights + i), totals);
    }
    float total = sum_lanes(totals);
    if (!(total > 1e-20f))
        return 0;
    float weight = rank_loss[violators] * scale;
    __m256 part = _mm256_set1_ps(weight / total);
    *loss += weight * sum_lanes(hinges) / violators;
    for (int32_t i = 0; i < count; i += 8) {
        __m256 hinge = _mm256_max_ps(_mm256_sub_ps(LOAD(scores + i), low), zero);
        __m256 share = _mm256_mul_ps(_mm256_mul_ps(hinge, hinge), LOAD(weights + i));
        _mm256_storeu_ps(push + i, _mm256_fnmadd_ps(part, share, LOAD(push + i)));
    }
    return weight;
}
#endif
