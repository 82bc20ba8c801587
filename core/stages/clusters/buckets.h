/* Digits come in any order, and a tile needs those of one row and time. These kernels check them,
 * sort them into *buckets*, one for each row and *slot* of 8 time bins, and find the noisy pads. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_BUCKETS_H
#define TPCD_CORE_STAGES_CLUSTERS_BUCKETS_H

#include "core/base/count.h"
#include "core/runtime/kernel_list.h"
#include "core/stages/clusters/rules.h"

enum {
    TPCD_SLOT_BINS = TPCD_HALO_BINS,
    TPCD_LOW_TIME_BINS = 128, /* a digit in a bucket knows its time up to a multiple of this */

    /* The threads of a warp take turns through a batch of digits, so that each finds its sector
     * once, and they read side by side. */
    TPCD_BATCH_DIGITS = 8 * TPCD_WARP_THREADS,
};

/* A digit in its bucket, which gives the row and the rest of the time. */
typedef uint32_t tpcd_bucket_digit; /* pad : 11, low time : 7, charge : 14 */

static_assert(TPCD_MAX_CHARGE < 1 << 14 && TPCD_MAX_WIDE_PADS <= 1 << 11,
              "they fit a bucket's digit");

TPCD_INLINE tpcd_bucket_digit tpcd_bucket_digit_of(uint32_t pad, uint32_t time, uint32_t charge)
{
    return pad << 21 | time % TPCD_LOW_TIME_BINS << 14 | charge;
}

TPCD_INLINE int tpcd_bucketed_pad(tpcd_bucket_digit digit)
{
    return (int)(digit >> 21);
}

/* How long after `time` it lies, which must be under TPCD_LOW_TIME_BINS. */
TPCD_INLINE int tpcd_bucketed_bins_after(tpcd_bucket_digit digit, int time)
{
    return (int)(((digit >> 14) - (uint32_t)time) % TPCD_LOW_TIME_BINS);
}

TPCD_INLINE uint16_t tpcd_bucketed_charge(tpcd_bucket_digit digit)
{
    return (uint16_t)(digit & TPCD_MAX_CHARGE);
}

/* A frame's digits of one encoding, or those decoded from its pages. */
typedef struct {
    const tpcd_digit *digits;     /* all sectors', one after the other */
    const uint32_t *sector_begin; /* by sector */
    tpcd_count count;
    bool wide; /* the records are tpcd_wide_digit */
} tpcd_digit_source;

typedef struct {
    const tpcd_detector *detector;
    tpcd_digit_source source;
    uint32_t bins, slots;        /* in the frame */
    uint32_t *begin;             /* by row and slot: counts, then offsets */
    uint32_t *filled;            /* by row and slot, from 0 */
    tpcd_bucket_digit *bucketed; /* in no fixed order within a bucket */
    uint32_t *noisy;             /* by row: `pad_words` of bits, from 0 */
    uint32_t *sector_noisy_pads; /* from 0 */
    uint32_t *counters;
} tpcd_bucket_args;

TPCD_FN size_t tpcd_batch_threads(size_t digits)
{
    return (digits + TPCD_BATCH_DIGITS - 1) / TPCD_BATCH_DIGITS * TPCD_WARP_THREADS;
}

TPCD_FN int tpcd_sector_of_digit(const tpcd_bucket_args *a, uint32_t digit)
{
    int low = 0, high = a->detector->sectors;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (a->source.sector_begin[middle] <= digit)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* In one load, which the struct's own alignment would not allow. */
TPCD_INLINE tpcd_any_digit tpcd_read_digit(const tpcd_digit_source *source, uint32_t i)
{
    return tpcd_digit_in(__builtin_assume_aligned(source->digits + i, sizeof(tpcd_digit)),
                         source->wide);
}

/* The first pass counts each bucket's digits, and the second `places` them. */
TPCD_INLINE void tpcd_deal_digit(const tpcd_bucket_args *a, uint32_t sector_row,
                                 tpcd_any_digit digit, bool places)
{
    const tpcd_detector *d = a->detector;
    if (!tpcd_digit_in_range(d, a->bins, digit)) {
        if (!places)
            tpcd_atomic_add(&a->counters[TPCD_COUNT_digits_out_of_range], 1);
        return;
    }
    const uint32_t all_row = sector_row + digit.row;
    if (!tpcd_has_signal(d, all_row, digit))
        return;
    const uint32_t bucket = all_row * a->slots + digit.time / TPCD_SLOT_BINS;
    const uint16_t charge = tpcd_calibrated_charge(d, all_row, digit);
    if (!places)
        tpcd_atomic_add(charge ? &a->begin[bucket] : &a->counters[TPCD_COUNT_digits_on_dead_pads],
                        1);
    else if (charge)
        a->bucketed[a->begin[bucket] + tpcd_atomic_add(&a->filled[bucket], 1)] =
            tpcd_bucket_digit_of(digit.pad, digit.time, charge);
}

TPCD_INLINE void tpcd_deal_digits(const tpcd_bucket_args *a, uint32_t thread, bool places)
{
    const uint32_t batch = thread / TPCD_WARP_THREADS * TPCD_BATCH_DIGITS;
    const uint32_t end = TPCD_MIN(batch + TPCD_BATCH_DIGITS, tpcd_counted(a->source.count));
    for (uint32_t i = batch + thread % TPCD_WARP_THREADS; i < end;) {
        const int sector = tpcd_sector_of_digit(a, i);
        const uint32_t sector_row = (uint32_t)(sector * a->detector->rows);
        const uint32_t stop = sector + 1 < a->detector->sectors
                                  ? TPCD_MIN(end, a->source.sector_begin[sector + 1])
                                  : end;
        for (; i < stop; i += TPCD_WARP_THREADS)
            tpcd_deal_digit(a, sector_row, tpcd_read_digit(&a->source, i), places);
    }
}

TPCD_FN void tpcd_count_digits(const tpcd_bucket_args *a, uint32_t thread)
{
    tpcd_deal_digits(a, thread, false);
}

TPCD_FN void tpcd_bucket_digits(const tpcd_bucket_args *a, uint32_t thread)
{
    tpcd_deal_digits(a, thread, true);
}

/* A block takes 32 pads of a row. */
typedef struct {
    uint32_t fired[TPCD_NOISY_WINDOW_WORDS][32];
    uint32_t saturated;
} tpcd_find_noisy_pads_shared;

enum { TPCD_NOISY_CLEAR, TPCD_NOISY_FILL, TPCD_NOISY_JUDGE, tpcd_find_noisy_pads_phases };

TPCD_FN void tpcd_note_fired(const tpcd_bucket_args *a, tpcd_find_noisy_pads_shared *s,
                             tpcd_block_thread t)
{
    const uint32_t *begin = a->begin + (size_t)(t.block / a->detector->pad_words) * a->slots;
    const uint32_t slots = TPCD_MIN(a->slots, (uint32_t)TPCD_NOISY_WINDOW_BINS / TPCD_SLOT_BINS);
    const uint32_t step = TPCD_LOW_TIME_BINS / TPCD_SLOT_BINS,
                   word = t.block % a->detector->pad_words;
    for (uint32_t slot = 0; slot < slots; slot += step) {
        const uint32_t end = begin[TPCD_MIN(slot + step, slots)];
        for (uint32_t i = begin[slot] + t.thread; i < end; i += t.threads) {
            const tpcd_bucket_digit digit = a->bucketed[i];
            const uint32_t pad = (uint32_t)tpcd_bucketed_pad(digit);
            if (pad / 32 != word)
                continue;
            const uint32_t time =
                slot * TPCD_SLOT_BINS + (uint32_t)tpcd_bucketed_bins_after(digit, 0);
            tpcd_atomic_or(&s->fired[time / 32][pad % 32], 1U << time % 32);
            if (tpcd_bucketed_charge(digit) >= tpcd_cluster_parameters.saturated_charge)
                tpcd_atomic_or(&s->saturated, 1U << pad % 32);
        }
    }
}

TPCD_FN void tpcd_find_noisy_pads(const tpcd_bucket_args *a, tpcd_find_noisy_pads_shared *s,
                                  tpcd_block_thread t, int phase)
{
    const uint32_t row = t.block / a->detector->pad_words % (uint32_t)a->detector->rows;
    if ((int)(t.block % a->detector->pad_words * 32) >= a->detector->pads[row])
        return;
    if (phase == TPCD_NOISY_CLEAR) {
        const uint32_t words = 32 * (uint32_t)tpcd_noisy_window_words(a->bins);
        for (uint32_t i = t.thread; i < words; i += t.threads)
            s->fired[i / 32][i % 32] = 0;
        if (t.thread == 0)
            s->saturated = 0;
    } else if (phase == TPCD_NOISY_FILL) {
        tpcd_note_fired(a, s, t);
    } else {
        for (uint32_t pad = t.thread; pad < 32; pad += t.threads) {
            /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): the first phase has cleared it */
            if (!(s->saturated >> pad & 1) &&
                tpcd_pad_is_noisy((const uint32_t *)s->fired + pad, 32, a->bins)) {
                tpcd_atomic_or(&a->noisy[t.block], 1U << pad);
                tpcd_atomic_add(&a->sector_noisy_pads[t.block / a->detector->pad_words /
                                                      (uint32_t)a->detector->rows],
                                1);
            }
        }
    }
}

#endif
