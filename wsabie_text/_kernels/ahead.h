/* A queue of cache lines that will be needed soon. Part of simd.h.
 *
 * A core has few loads in flight, so a burst of prefetches stalls it like the misses themselves.
 * Asking for a few lines beside each row's arithmetic lets the two overlap. */

enum { AHEAD_LINES = 4096, AHEAD_BURST = 4 };

typedef struct {
    int32_t done, count;
    const char *lines[AHEAD_LINES + AHEAD_BURST]; /* stale ones are fetched too, harmlessly */
} Ahead;

/* What does not fit the queue would not fit the cache either, and is dropped. */
static inline void fetch_later(Ahead *ahead, const void *start, int64_t size)
{
    uintptr_t line = (uintptr_t)start & ~(uintptr_t)63, end = (uintptr_t)start + size;
    int32_t count = ahead->count;
    if (count + size / 64 + 2 > AHEAD_LINES)
        return;
    for (; line < end; line += 64)
        ahead->lines[count++] = (const char *)line;
    ahead->count = count;
}

static inline void fetch_some(Ahead *ahead)
{
    if (ahead->done < ahead->count) {
        for (int i = 0; i < AHEAD_BURST; i++)
            PREFETCH_FAR(ahead->lines[ahead->done + i]);
        ahead->done += AHEAD_BURST;
    }
}

static inline void fetch_rest(Ahead *ahead)
{
    for (int32_t i = ahead->done; i < ahead->count; i++)
        PREFETCH_FAR(ahead->lines[i]);
    ahead->done = ahead->count = 0;
}
