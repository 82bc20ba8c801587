/* The cluster finder's rules for one pad, one cell or one peak. Its two forms, tiles.h and
 * strip_avx2.h, both use them. A row is an image of pad against time: `cell` points into it, one
 * step is a pad and `stride` steps are a time bin. Charges are integers in 1/16 ADC count. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_RULES_H
#define TPCD_CORE_STAGES_CLUSTERS_RULES_H

#include <math.h>

#include "core/model/detector.h"
#include "core/model/frame.h"
#include "core/model/result.h"
#include "core/stages/clusters/parameters.h"

enum {
    TPCD_MAX_CHARGE = 1024 * TPCD_CHARGE_UNIT - 1,
    TPCD_NOISY_WINDOW_WORDS = TPCD_NOISY_WINDOW_BINS / 32,
    TPCD_POSITION_UNIT = 256, /* steps of a cluster's position in a pad or a bin */
    TPCD_WIDTH_UNIT = 64,     /* the same for its widths */
};

TPCD_FN bool tpcd_digit_in_range(const tpcd_detector *d, uint32_t bins, tpcd_any_digit digit)
{
    return digit.time < bins && digit.row < d->rows && digit.pad < d->pads[digit.row];
}

TPCD_INLINE bool tpcd_has_signal(const tpcd_detector *d, size_t all_row, tpcd_any_digit digit)
{
    return digit.charge >
           (d->level ? d->level[all_row * (size_t)d->config.pad_stride + digit.pad].threshold
                     : d->pedestal);
}

/* The charge of a digit with a signal, less the pedestal and after the pad's gain: at least 1, or
 * 0 on a dead pad. */
TPCD_INLINE uint16_t tpcd_calibrated_charge(const tpcd_detector *d, size_t all_row,
                                            tpcd_any_digit digit)
{
    const int pedestal = d->level
                             ? d->level[all_row * (size_t)d->config.pad_stride + digit.pad].pedestal
                             : d->pedestal;
    const uint32_t charge = (uint32_t)TPCD_MIN(digit.charge - pedestal, (int)TPCD_MAX_CHARGE);
    if (!d->gain_factor)
        return (uint16_t)charge;
    const uint32_t factor = d->gain_factor[all_row * (size_t)d->config.pad_stride + digit.pad];
    const uint32_t scaled = TPCD_MIN(charge * factor / TPCD_GAIN_UNIT, (uint32_t)TPCD_MAX_CHARGE);
    return (uint16_t)(scaled + (factor && !scaled));
}

TPCD_FN int tpcd_noisy_window_words(uint32_t bins)
{
    return (int)(TPCD_MIN(bins, (uint32_t)TPCD_NOISY_WINDOW_BINS) + 31) / 32;
}

/* Bit t % 32 of fired[t / 32 * stride] says whether the pad has charge in bin t. The caller
 * exempts a pad that saturates: that is a large pulse with a long tail. */
TPCD_FN bool tpcd_pad_is_noisy(const uint32_t *fired, int stride, uint32_t bins)
{
    int total = 0, run = 0;
    for (int i = 0; i < tpcd_noisy_window_words(bins); i++, fired += stride) {
        const uint32_t silent = ~*fired;
        total += tpcd_popcount(*fired);
        run += silent ? tpcd_trailing_zeros(silent) : 32;
        if (run >= tpcd_cluster_parameters.noisy_run_bins)
            return true;
        run = silent ? tpcd_leading_zeros(silent) : run;
    }
    return total >= tpcd_cluster_parameters.noisy_min_bins &&
           2 * (uint32_t)total >= TPCD_MIN(bins, (uint32_t)TPCD_NOISY_WINDOW_BINS);
}

/* Of equal neighbours, the one on the higher pad is the peak, then the later one. */
TPCD_FN bool tpcd_is_maximum(const uint16_t *cell, ptrdiff_t stride)
{
    const int q = cell[0];
    return (q >= cell[-stride - 1]) & (q >= cell[-1]) & (q >= cell[stride - 1]) &
           (q >= cell[-stride]) & (q > cell[stride]) & (q > cell[-stride + 1]) & (q > cell[1]) &
           (q > cell[stride + 1]);
}

TPCD_FN int tpcd_sign(int value)
{
    return (value > 0) - (value < 0);
}

TPCD_FN bool tpcd_is_valley(int peak, int between)
{
    const int depth = peak - between;
    return (depth > tpcd_cluster_parameters.valley_depth) &
           (depth * 255 > peak * tpcd_cluster_parameters.valley_depth_255ths);
}

/* Whether a valley parts the peak from its rival at (pads, bins) from it. The valley is the next
 * cell toward the rival, or for a rival 3 bins away also the cell one bin beyond that. */
TPCD_FN bool tpcd_parted_from(const uint16_t *peak, ptrdiff_t stride, int pads, int bins)
{
    const ptrdiff_t onward = tpcd_sign(bins) * stride;
    const uint16_t *between = peak + tpcd_sign(pads) + onward;
    const uint16_t *second =
        between + (onward & -(ptrdiff_t)(bins * bins == TPCD_RIVAL_BINS * TPCD_RIVAL_BINS));
    return tpcd_is_valley(*peak, TPCD_MIN(*between, *second));
}

/* The moments of a cluster's charge: Σq, Σq i, Σq j, Σq i² and Σq j² over its cells, which lie i
 * pads and j bins from its peak. */
typedef struct {
    int32_t q, qi, qj, qii;
    int32_t qjj, split_pad, split_time; /* the last two are 0 or not */
    int32_t qmax;
} tpcd_cluster_sums;

/* A cluster in two words. The keys are distinct, and their order is that of the output. */
typedef struct {
    uint64_t key;     /* row of the detector : 16, time : 24, pad : 19, the peak's place : 5 */
    uint64_t payload; /* qtot : 20, qmax : 16, sigma_pad : 8, sigma_time : 8, flags : 8 */
} tpcd_packed_cluster;

enum { TPCD_KEY_PAD_SHIFT = 5, TPCD_KEY_TIME_SHIFT = 24, TPCD_KEY_ROW_SHIFT = 48 };
enum { TPCD_PAYLOAD_QTOT_SHIFT = 40 };

/* Rounds an offset of -2 to 2 cells to fixed point. It is made positive first, since a conversion
 * to int rounds toward zero. */
TPCD_INLINE int tpcd_fixed_offset(float cells)
{
    return (int)(cells * (float)TPCD_POSITION_UNIT + (2.0F * TPCD_POSITION_UNIT + 0.5F)) -
           2 * TPCD_POSITION_UNIT;
}

TPCD_INLINE uint32_t tpcd_fixed_width(float mean, float mean_square)
{
    /* A negative variance becomes 0 by its sign bit: a comparison would prevent vectorising. */
    const uint32_t bits = tpcd_float_bits(mean_square - mean * mean);
    const float variance = tpcd_bits_float(bits & ((bits >> 31) - 1));
    return (uint32_t)(int)(sqrtf(variance) * (float)TPCD_WIDTH_UNIT + 0.5F);
}

TPCD_INLINE tpcd_packed_cluster tpcd_pack_cluster(const tpcd_cluster_sums *s, uint32_t all_row,
                                                  int pads_in_row, int peak_pad, int peak_time)
{
    const float per_charge = 1.0F / (float)s->q;
    const float mean_i = (float)s->qi * per_charge, mean_j = (float)s->qj * per_charge;
    const int low_edge = peak_pad < tpcd_cluster_parameters.edge_pads;
    const int high_edge = peak_pad >= pads_in_row - tpcd_cluster_parameters.edge_pads;

    /* At an edge the charge beyond the row is lost, which pulls the mean inward. */
    int pad_offset = tpcd_fixed_offset(mean_i);
    pad_offset &= ((low_edge & (pad_offset > 0)) | (high_edge & (pad_offset < 0))) - 1;
    const uint32_t pad = (uint32_t)(peak_pad * TPCD_POSITION_UNIT + pad_offset);
    const uint32_t time = (uint32_t)(peak_time * TPCD_POSITION_UNIT + tpcd_fixed_offset(mean_j));
    const uint32_t place = ((uint32_t)peak_time + 2 - time / TPCD_POSITION_UNIT) * 5 +
                           ((uint32_t)peak_pad + 2 - pad / TPCD_POSITION_UNIT);
    const uint32_t flags = (uint32_t)((s->split_pad != 0) * TPCD_CLUSTER_SPLIT_PAD |
                                      (s->split_time != 0) * TPCD_CLUSTER_SPLIT_TIME |
                                      (low_edge | high_edge) * TPCD_CLUSTER_EDGE |
                                      ((s->qii == 0) | (s->qjj == 0)) * TPCD_CLUSTER_SINGLE);
    const uint32_t shape = tpcd_fixed_width(mean_i, (float)s->qii * per_charge) << 16 |
                           tpcd_fixed_width(mean_j, (float)s->qjj * per_charge) << 8 | flags;
    const tpcd_packed_cluster packed = {
        (uint64_t)all_row << TPCD_KEY_ROW_SHIFT | (uint64_t)time << TPCD_KEY_TIME_SHIFT |
            pad << TPCD_KEY_PAD_SHIFT | place,
        (uint64_t)s->q << TPCD_PAYLOAD_QTOT_SHIFT | (uint64_t)s->qmax << 24 | shape};
    return packed;
}

/* Writes all columns but sector and row. */
TPCD_INLINE void tpcd_unpack_cluster(const tpcd_clusters *to, size_t i, tpcd_packed_cluster from)
{
    const float per_position = 1.0F / TPCD_POSITION_UNIT, per_width = 1.0F / TPCD_WIDTH_UNIT;
    const float per_charge = 1.0F / TPCD_CHARGE_UNIT;
    to->time[i] = (float)(int32_t)(from.key >> TPCD_KEY_TIME_SHIFT & 0xffffff) * per_position;
    to->pad[i] = (float)(int32_t)(from.key >> TPCD_KEY_PAD_SHIFT & 0x7ffff) * per_position;
    to->qtot[i] = (float)(int32_t)(from.payload >> TPCD_PAYLOAD_QTOT_SHIFT) * per_charge;
    to->qmax[i] = (float)(uint16_t)(from.payload >> 24) * per_charge;
    to->sigma_pad[i] = (float)(uint8_t)(from.payload >> 16) * per_width;
    to->sigma_time[i] = (float)(uint8_t)(from.payload >> 8) * per_width;
    to->flags[i] = (uint8_t)from.payload;
}

#endif
