/* The kernels that serve every stage. */
#ifndef TPCD_CORE_RUNTIME_UTILITY_KERNELS_H
#define TPCD_CORE_RUNTIME_UTILITY_KERNELS_H

#include "core/base/count.h"
#include "core/runtime/kernel_list.h"

typedef struct {
    const uint32_t *place; /* the scanned flags, one more than there are items */
    uint32_t *list;
} tpcd_list_args;

TPCD_FN void tpcd_list_flagged(const tpcd_list_args *a, uint32_t item)
{
    if (a->place[item + 1] != a->place[item])
        a->list[a->place[item]] = item;
}

typedef struct {
    tpcd_count terms[2];
    uint32_t upper_bound;
    uint32_t *sum, *halted;
} tpcd_note_args;

/* One item. It reads the flag itself: in its extent, all threads would read what it writes. */
TPCD_FN void tpcd_note_count(const tpcd_note_args *a, uint32_t item)
{
    (void)item;
    if (*a->halted)
        return;
    *a->sum = tpcd_counted(a->terms[0]) + tpcd_counted(a->terms[1]);
    *a->halted = *a->sum > a->upper_bound;
}

typedef struct {
    uint64_t *keys, greatest;
    tpcd_extent used;
} tpcd_pad_args;

/* A sort covers the whole capacity. It is stable, so these keys stay last. */
TPCD_FN void tpcd_pad_keys(const tpcd_pad_args *a, uint32_t item)
{
    if (item >= tpcd_items_in(a->used))
        a->keys[item] = a->greatest;
}

/* The next two stand for a back end's own calls, which frames cannot share. */
typedef struct {
    uint32_t *values;
    uint32_t count;
} tpcd_word_args;

TPCD_FN void tpcd_clear_words(const tpcd_word_args *a, uint32_t item)
{
    a->values[item] = 0;
}

typedef struct {
    uint32_t sum[TPCD_BLOCK_THREADS]; /* of each thread's stretch */
} tpcd_scan_words_shared;

enum { TPCD_SCAN_ADD, TPCD_SCAN_WRITE, tpcd_scan_words_phases };

/* One block. */
TPCD_FN void tpcd_scan_words(const tpcd_word_args *a, tpcd_scan_words_shared *s,
                             tpcd_block_thread t, int phase)
{
    const uint32_t stretch = a->count / t.threads + 1, begin = t.thread * stretch;
    const uint32_t end = TPCD_MIN(begin + stretch, a->count);
    uint32_t sum = 0;
    if (phase == TPCD_SCAN_ADD) {
        for (uint32_t i = begin; i < end; i++)
            sum += a->values[i];
        s->sum[t.thread] = sum;
        return;
    }
    for (uint32_t i = 0; i < t.thread; i++)
        sum += s->sum[i];
    for (uint32_t i = begin; i < end; i++) {
        const uint32_t value = a->values[i];
        a->values[i] = sum;
        sum += value;
    }
}

#endif
