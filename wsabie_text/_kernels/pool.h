/* Choosing a document's hard negatives, and sharing a step out among them. Part of simd.h.
 * Here is what every instruction set has in common.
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
