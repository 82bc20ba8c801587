/* Digits come in any order, and a tile needs those of one row and time. These kernels check them,
 * sort them into *buckets*, one for each row and *slot* of 8 time bins, and find the noisy pads. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_BUCKETS_H
#define TPCD_CORE_STAGES_CLUSTERS_BUCKETS_H

#include "core/base/count.h"
#include "core/runtime/kernel_list.h"
#include "core/stages/clusters/rules.h"

enum { TPCD_SLOT_BINS = TPCD_HALO_BINS };

/* A digit in its bucket, which gives the row and the rest of the time. */
typedef struct {
    uint16_t charge;
    uint8_t pad, low_time;
} tpcd_bucket_digit;

/* A frame's plain digits, or those decoded from its pages. */
typedef struct {
    const tpcd_digit *digits;     /* all sectors', one after the other */
    const uint32_t *sector_begin; /* by sector */
    tpcd_count count;
} tpcd_digit_source;

typedef struct {
    const tpcd_detector *detector;
    tpcd_digit_source source;
    uint32_t bins, slots;        /* in the frame */
    uint32_t *begin;             /* by row and slot: counts, then offsets */
    uint32_t *filled;            /* by row and slot, from 0 */
    tpcd_bucket_digit *bucketed; /* in no fixed order within a bucket */
    uint32_t *noisy;             /* by row: TPCD_PAD_WORDS of bits, from 0 */
    uint32_t *sector_noisy_pads; /* from 0 */
    uint32_t *counters;
} tpcd_bucket_args;

TPCD_FN size_t tpcd_bucket_of(const tpcd_bucket_args *a, uint32_t item, tpcd_digit digit)
{
    int low = 0, high = a->detector->sectors;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (a->source.sector_begin[middle] <= item)
            low = middle;
        else
            high = middle;
    }
    return (size_t)(low * a->detector->rows + digit.row) * a->slots + digit.time / TPCD_SLOT_BINS;
}

TPCD_FN void tpcd_count_digits(const tpcd_bucket_args *a, uint32_t item)
{
    const tpcd_digit digit = a->source.digits[item];
    if (!tpcd_digit_in_range(a->detector, a->bins, digit)) {
        tpcd_atomic_add(&a->counters[TPCD_COUNT_digits_out_of_range], 1);
        return;
    }
    const size_t bucket = tpcd_bucket_of(a, item, digit);
    if (tpcd_has_signal(a->detector, bucket / a->slots, digit)) {
        const bool dead = !tpcd_calibrated_charge(a->detector, bucket / a->slots, digit);
        tpcd_atomic_add(dead ? &a->counters[TPCD_COUNT_digits_on_dead_pads] : &a->begin[bucket], 1);
    }
}

TPCD_FN void tpcd_bucket_digits(const tpcd_bucket_args *a, uint32_t item)
{
    const tpcd_digit digit = a->source.digits[item];
    if (!tpcd_digit_in_range(a->detector, a->bins, digit))
        return;
    const size_t bucket = tpcd_bucket_of(a, item, digit);
    if (!tpcd_has_signal(a->detector, bucket / a->slots, digit))
        return;
    const tpcd_bucket_digit kept = {tpcd_calibrated_charge(a->detector, bucket / a->slots, digit),
                                    digit.pad, (uint8_t)digit.time};
    if (kept.charge)
        a->bucketed[a->begin[bucket] + tpcd_atomic_add(&a->filled[bucket], 1)] = kept;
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
    const uint32_t *begin = a->begin + (size_t)(t.block / TPCD_PAD_WORDS) * a->slots;
    const uint32_t slots = TPCD_MIN(a->slots, (uint32_t)TPCD_NOISY_WINDOW_BINS / TPCD_SLOT_BINS);
    for (uint32_t slot = t.thread; slot < slots; slot += t.threads) {
        for (uint32_t i = begin[slot]; i < begin[slot + 1]; i++) {
            const tpcd_bucket_digit digit = a->bucketed[i];
            if (digit.pad / 32U != t.block % TPCD_PAD_WORDS)
                continue;
            tpcd_atomic_or(&s->fired[slot * TPCD_SLOT_BINS / 32][digit.pad % 32],
                           1U << digit.low_time % 32);
            if (digit.charge >= tpcd_cluster_parameters.saturated_charge)
                tpcd_atomic_or(&s->saturated, 1U << digit.pad % 32);
        }
    }
}

TPCD_FN void tpcd_find_noisy_pads(const tpcd_bucket_args *a, tpcd_find_noisy_pads_shared *s,
                                  tpcd_block_thread t, int phase)
{
    const uint32_t row = t.block / TPCD_PAD_WORDS % (uint32_t)a->detector->rows;
    if ((int)(t.block % TPCD_PAD_WORDS * 32) >= a->detector->pads[row])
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
                tpcd_atomic_add(
                    &a->sector_noisy_pads[t.block / TPCD_PAD_WORDS / (uint32_t)a->detector->rows],
                    1);
            }
        }
    }
}

#endif
