/* Cache lines that later work will need. A core can wait for only some twenty at once, so they are
 * listed first, and then fetched one by one from within loops that compute. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_FETCHES_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_FETCHES_AVX2_H

#include "core/base/picks_avx2.h"

enum {
    TPCD_CACHE_LINE_BYTES = 64,
    TPCD_MAX_FETCHES = 1024,
    TPCD_FETCH_STEP = 4, /* lines are fetched at most so many at a time */
    TPCD_LISTING_STEP = 16,
};

typedef struct {
    uintptr_t line[TPCD_MAX_FETCHES + TPCD_LISTING_STEP];
    size_t count;
} tpcd_fetch_list;

/* What is left of a list. A loop works on a copy, which stays in registers. */
typedef struct {
    const uintptr_t *next, *end;
} tpcd_fetches;

/* Leaves out what the list has no room for. */
static inline void tpcd_list_fetches(tpcd_fetch_list *list, const void *memory, size_t bytes)
{
    const uintptr_t first = (uintptr_t)memory / TPCD_CACHE_LINE_BYTES * TPCD_CACHE_LINE_BYTES;
    const size_t lines =
        ((uintptr_t)memory + bytes - first + TPCD_CACHE_LINE_BYTES - 1) / TPCD_CACHE_LINE_BYTES;
    const size_t count = TPCD_MIN(lines, TPCD_MAX_FETCHES - list->count);
    const long long line = TPCD_CACHE_LINE_BYTES;
    uintptr_t *to = list->line + list->count;
    __m256i four = _mm256_add_epi64(_mm256_set1_epi64x((long long)first),
                                    _mm256_setr_epi64x(0, line, 2 * line, 3 * line));
    for (size_t i = 0; i < count; i += TPCD_LISTING_STEP) {
        for (size_t k = 0; k < TPCD_LISTING_STEP; k += 4) {
            tpcd_store256(to + i + k, four);
            four = _mm256_add_epi64(four, _mm256_set1_epi64x(4 * line));
        }
    }
    list->count += count;
}

/* The list is followed by a line that is in the cache, so that fetching needs no branch. */
static inline tpcd_fetches tpcd_start_fetches(tpcd_fetch_list *list)
{
    for (size_t i = 0; i < TPCD_FETCH_STEP; i++)
        list->line[list->count + i] = (uintptr_t)&list->line[list->count];
    return (tpcd_fetches){list->line, list->line + list->count};
}

TPCD_INLINE void tpcd_fetch_lines(tpcd_fetches *f, ptrdiff_t lines)
{
    for (ptrdiff_t i = 0; i < lines; i++)
        TPCD_PREFETCH((const char *)f->next[i], 0); /* NOLINT(performance-no-int-to-ptr) */
    f->next = TPCD_MIN(f->next + lines, f->end);
}

static inline void tpcd_finish_fetches(tpcd_fetches f)
{
    while (f.next < f.end)
        tpcd_fetch_lines(&f, TPCD_FETCH_STEP);
}

#endif
