#include "core/cpu/primitives.h"

#include <stdlib.h>

enum {
    MAX_SLICES = 256,
    LEAST_SLICE = 1 << 15, /* elements that are worth handing to another thread */
    RADIX_BITS = 11,
    RADIX = 1 << RADIX_BITS,
};

typedef struct {
    size_t count, slices;
} slicing;

static slicing slice(const tpcd_pool *pool, size_t count)
{
    const size_t limit = TPCD_MIN((size_t)tpcd_pool_threads(pool), (size_t)MAX_SLICES);
    return (slicing){count, TPCD_MIN(count / LEAST_SLICE + 1, limit)};
}

static size_t slice_begin(slicing s, size_t index)
{
    return s.count * index / s.slices;
}

typedef struct {
    slicing slices;
    char *memory;
} zeroing;

static void zero_slice(void *context, size_t index, int worker)
{
    (void)worker;
    const zeroing *z = context;
    const size_t begin = slice_begin(z->slices, index);
    memset(z->memory + begin, 0, slice_begin(z->slices, index + 1) - begin);
}

void tpcd_cpu_zero(tpcd_pool *pool, void *memory, size_t bytes)
{
    zeroing z = {slice(pool, bytes), memory};
    tpcd_pool_run(pool, zero_slice, &z, z.slices.slices);
}

typedef struct {
    slicing slices;
    uint32_t *values;
    uint32_t total[MAX_SLICES];
} scanning;

static void sum_slice(void *context, size_t index, int worker)
{
    (void)worker;
    scanning *s = context;
    uint32_t sum = 0;
    for (size_t i = slice_begin(s->slices, index), end = slice_begin(s->slices, index + 1); i < end;
         i++)
        sum += s->values[i];
    s->total[index] = sum;
}

static void scan_slice(void *context, size_t index, int worker)
{
    (void)worker;
    const scanning *s = context;
    uint32_t sum = 0;
    for (size_t i = 0; i < index; i++)
        sum += s->total[i];
    for (size_t i = slice_begin(s->slices, index), end = slice_begin(s->slices, index + 1); i < end;
         i++) {
        const uint32_t value = s->values[i];
        s->values[i] = sum;
        sum += value;
    }
}

void tpcd_cpu_scan(tpcd_pool *pool, uint32_t *values, uint32_t count)
{
    scanning s = {.slices = slice(pool, count)};
    s.values = values;
    tpcd_pool_run(pool, sum_slice, &s, s.slices.slices - 1);
    tpcd_pool_run(pool, scan_slice, &s, s.slices.slices);
}

/* One pass of a radix sort, from side `from` of the arrays to the other. */
typedef struct {
    slicing slices;
    uint64_t *keys[2];
    uint32_t *values[2];
    uint32_t (*next)[RADIX]; /* by slice */
    int from, shift;
} sorting;

static void count_slice(void *context, size_t index, int worker)
{
    (void)worker;
    const sorting *s = context;
    const uint64_t *keys = s->keys[s->from];
    uint32_t *counts = memset(s->next[index], 0, sizeof s->next[index]);
    const int shift = s->shift;
    for (size_t i = slice_begin(s->slices, index), end = slice_begin(s->slices, index + 1); i < end;
         i++)
        counts[keys[i] >> shift & (RADIX - 1)]++;
}

static void move_slice(void *context, size_t index, int worker)
{
    (void)worker;
    const sorting s = *(const sorting *)context;
    for (size_t i = slice_begin(s.slices, index), end = slice_begin(s.slices, index + 1); i < end;
         i++) {
        const uint64_t key = s.keys[s.from][i];
        const uint32_t place = s.next[index][key >> s.shift & (RADIX - 1)]++;
        s.keys[!s.from][place] = key;
        s.values[!s.from][place] = s.values[s.from][i];
    }
}

static void sort_pass(tpcd_pool *pool, sorting *s)
{
    tpcd_pool_run(pool, count_slice, s, s->slices.slices);
    uint32_t place = 0;
    for (size_t digit = 0; digit < RADIX; digit++) {
        for (size_t i = 0; i < s->slices.slices; i++) {
            const uint32_t count = s->next[i][digit];
            s->next[i][digit] = place;
            place += count;
        }
    }
    tpcd_pool_run(pool, move_slice, s, s->slices.slices);
    s->from = !s->from;
}

bool tpcd_cpu_sort(tpcd_pool *pool, uint64_t *keys, uint32_t *values, uint32_t count, int key_bits)
{
    sorting s = {.slices = slice(pool, count),
                 .keys = {keys, malloc(count * sizeof *keys)},
                 .values = {values, malloc(count * sizeof *values)}};
    s.next = malloc(s.slices.slices * sizeof *s.next);
    const bool has_room = s.keys[1] && s.values[1] && s.next;
    for (; has_room && s.shift < key_bits; s.shift += RADIX_BITS)
        sort_pass(pool, &s);
    if (has_room && s.from) {
        memcpy(keys, s.keys[1], count * sizeof *keys);
        memcpy(values, s.values[1], count * sizeof *values);
    }
    free(s.next);
    free(s.values[1]);
    free(s.keys[1]);
    return has_room;
}
