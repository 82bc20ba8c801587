/* The cluster finder as kernels. A block holds a *tile* in shared memory: one row's image over a
 * stretch of time, with a halo at each end and a *line* of cells for each time bin. Its phases find
 * the peaks, drop those that are noise, and build a cluster from each survivor. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_TILES_H
#define TPCD_CORE_STAGES_CLUSTERS_TILES_H

#include "core/stages/clusters/buckets.h"

enum {
    TPCD_TILE_SLOTS = 6,
    TPCD_TILE_LINES = TPCD_TILE_SLOTS * TPCD_SLOT_BINS + 2 * TPCD_HALO_BINS,
    TPCD_TILE_MARGIN_PADS = 4, /* empty, between one line's last pad and the next one's first */
    TPCD_TILE_CELLS = TPCD_TILE_LINES * (TPCD_MAX_PADS + TPCD_TILE_MARGIN_PADS) + 32,
    TPCD_TILE_WORDS = TPCD_TILE_CELLS / 32 + 1,
};

typedef struct {
    tpcd_bucket_args buckets;
    uint32_t tiles; /* in a row */
    uint32_t capacity;
    uint32_t *found;         /* counts on past `capacity`, so that the host can retry with enough */
    uint64_t *key, *payload; /* in no fixed order, until the keys are sorted */
    uint32_t *order;         /* sorted along with the keys */
    tpcd_clusters columns;
} tpcd_tile_args;

typedef struct {
    union {
        uint16_t charge[TPCD_TILE_CELLS];
        uint64_t four_charges[(TPCD_TILE_CELLS + 3) / 4];
    };
    uint32_t peak[TPCD_TILE_WORDS], survivor[TPCD_TILE_WORDS]; /* a bit a cell */
} tpcd_cluster_tile_shared;

enum {
    TPCD_TILE_CLEAR,
    TPCD_TILE_FILL,
    TPCD_TILE_PEAKS,
    TPCD_TILE_SUPPRESS,
    TPCD_TILE_BUILD,
    tpcd_cluster_tile_phases
};

typedef struct {
    const tpcd_detector *detector;
    tpcd_cluster_tile_shared *s;
    const uint32_t *noisy;
    uint32_t all_row, first_digit, end_digit;
    int pads, stride;
    int first_time; /* of line 0, in the halo */
} tpcd_tile;

TPCD_FN bool tpcd_bit(const uint32_t *bits, int i)
{
    return bits[i / 32] >> i % 32 & 1;
}

/* Whether the pad was found noisy, or the calibration lists it. */
TPCD_FN bool tpcd_is_masked(const tpcd_tile *tile, int pad)
{
    const uint32_t *listed = tile->detector->flawed_pads;
    return tpcd_bit(tile->noisy, pad) ||
           (listed && tpcd_bit(listed + (size_t)tile->all_row * TPCD_PAD_WORDS, pad));
}

/* The bits of five successive cells. */
TPCD_FN uint32_t tpcd_five_bits(const uint32_t *bits, int first)
{
    const uint64_t pair = (uint64_t)bits[first / 32 + 1] << 32 | bits[first / 32];
    return (uint32_t)(pair >> first % 32) & 31;
}

TPCD_FN int tpcd_tile_line(const tpcd_tile *tile, tpcd_bucket_digit digit)
{
    return (uint8_t)(digit.low_time - tile->first_time);
}

TPCD_FN int tpcd_tile_cell(const tpcd_tile *tile, tpcd_bucket_digit digit)
{
    return tpcd_tile_line(tile, digit) * tile->stride + TPCD_TILE_MARGIN_PADS + digit.pad;
}

/* Whether the line lies at least `depth` inside the tile with its halo. */
TPCD_FN bool tpcd_line_inside(int line, int depth)
{
    return line >= depth && line < TPCD_TILE_LINES - depth;
}

/* Noise suppression: a peak survives if a valley parts it from each of its rivals. */
TPCD_FN bool tpcd_survives(const tpcd_tile *tile, int cell)
{
    const uint16_t *charge = &tile->s->charge[cell];
    for (int j = -TPCD_RIVAL_BINS; j <= TPCD_RIVAL_BINS; j++) {
        uint32_t peaks = tpcd_five_bits(tile->s->peak, cell + j * tile->stride - TPCD_RIVAL_PADS);
        for (; peaks; peaks &= peaks - 1) {
            const int i = tpcd_trailing_zeros(peaks) - TPCD_RIVAL_PADS;
            if (charge[j * tile->stride + i] > *charge &&
                !tpcd_parted_from(charge, tile->stride, i, j))
                return false;
        }
    }
    return true;
}

/* The number of peaks that share a cell's charge: those among its 8 neighbours, which makes it
 * `near`, or else those in the rest of its 5×5 that a cell with charge connects it to. */
TPCD_FN int tpcd_sharing_peaks(const tpcd_tile *tile, int cell, int pad, bool *near)
{
    int inner = 0, outer = 0;
    for (int j = -2; j <= 2; j++) {
        uint32_t peaks = tpcd_five_bits(tile->s->survivor, cell + j * tile->stride - 2);
        for (; peaks; peaks &= peaks - 1) {
            const int i = tpcd_trailing_zeros(peaks) - 2;
            if (i * i <= 1 && j * j <= 1)
                inner++;
            else
                outer += tile->s->charge[cell + j / 2 * tile->stride + i / 2] &&
                         !tpcd_is_masked(tile, pad + i / 2);
        }
    }
    *near = inner > 0;
    return inner ? inner : outer;
}

TPCD_FN tpcd_cluster_sums tpcd_sum_cluster(const tpcd_tile *tile, int peak, int pad)
{
    const uint16_t *charge = &tile->s->charge[peak];
    tpcd_cluster_sums sums = {0, 0, 0, 0, 0, 0, 0, *charge};
    for (int j = -2; j <= 2; j++) {
        for (int i = -2; i <= 2; i++) {
            int q = charge[j * tile->stride + i];
            if (!q || !charge[tpcd_sign(j) * tile->stride + tpcd_sign(i)])
                continue;
            bool near;
            const int peaks = tpcd_sharing_peaks(tile, peak + j * tile->stride + i, pad + i, &near);
            if (near && (i * i > 1 || j * j > 1))
                continue;
            if (peaks > 1) {
                q = tile->detector->config.share_charge ? q / peaks : q;
                sums.split_pad |= i;
                sums.split_time |= j;
            }
            sums.q += q;
            sums.qi += q * i;
            sums.qj += q * j;
            sums.qii += q * i * i;
            sums.qjj += q * j * j;
        }
    }
    return sums;
}

TPCD_FN void tpcd_build_cluster(const tpcd_tile_args *a, const tpcd_tile *tile, int cell)
{
    const int line = cell / tile->stride, pad = cell % tile->stride - TPCD_TILE_MARGIN_PADS;
    if (!tpcd_line_inside(line, TPCD_HALO_BINS))
        return;
    const tpcd_cluster_sums sums = tpcd_sum_cluster(tile, cell, pad);
    if (sums.q < tile->detector->least_qtot)
        return;
    const uint32_t place = tpcd_atomic_add(a->found, 1);
    if (place < a->capacity) {
        const tpcd_packed_cluster packed =
            tpcd_pack_cluster(&sums, tile->all_row, tile->pads, pad, tile->first_time + line);
        a->key[place] = packed.key;
        a->payload[place] = packed.payload;
        a->order[place] = place;
    }
}

TPCD_FN void tpcd_tile_digit(const tpcd_tile_args *a, const tpcd_tile *tile,
                             tpcd_bucket_digit digit, int phase)
{
    tpcd_cluster_tile_shared *s = tile->s;
    const int line = tpcd_tile_line(tile, digit), cell = tpcd_tile_cell(tile, digit);
    if (phase == TPCD_TILE_FILL) {
        if (tpcd_atomic_max16(&s->charge[cell], digit.charge) &&
            tpcd_line_inside(line, TPCD_HALO_BINS))
            tpcd_atomic_add(&a->buckets.counters[TPCD_COUNT_digits_repeated], 1);
    } else if (phase == TPCD_TILE_PEAKS) {
        if (tpcd_line_inside(line, 1) && s->charge[cell] > tile->detector->peak_above &&
            !tpcd_is_masked(tile, digit.pad) && tpcd_is_maximum(&s->charge[cell], tile->stride))
            tpcd_atomic_or(&s->peak[cell / 32], 1U << cell % 32);
    } else if (tpcd_line_inside(line, 1 + TPCD_RIVAL_BINS) && tpcd_bit(s->peak, cell) &&
               (!tile->detector->config.suppress_noise || tpcd_survives(tile, cell))) {
        tpcd_atomic_or(&s->survivor[cell / 32], 1U << cell % 32);
    }
}

TPCD_FN tpcd_tile tpcd_tile_of(const tpcd_tile_args *a, tpcd_cluster_tile_shared *s, uint32_t block)
{
    const tpcd_bucket_args *b = &a->buckets;
    const uint32_t all_row = block / a->tiles, slot = block % a->tiles * TPCD_TILE_SLOTS;
    const uint32_t *begin = b->begin + (size_t)all_row * b->slots;
    const int pads = b->detector->pads[all_row % (uint32_t)b->detector->rows];
    const tpcd_tile tile = {b->detector,
                            s,
                            b->noisy + (size_t)all_row * TPCD_PAD_WORDS,
                            all_row,
                            begin[slot ? slot - 1 : 0],
                            begin[TPCD_MIN(slot + TPCD_TILE_SLOTS + 1, b->slots)],
                            pads,
                            pads + TPCD_TILE_MARGIN_PADS,
                            (int)slot * TPCD_SLOT_BINS - TPCD_HALO_BINS};
    return tile;
}

TPCD_FN void tpcd_cluster_tile(const tpcd_tile_args *a, tpcd_cluster_tile_shared *s,
                               tpcd_block_thread t, int phase)
{
    const tpcd_tile tile = tpcd_tile_of(a, s, t.block);
    const uint32_t cells = (uint32_t)(TPCD_TILE_LINES * tile.stride + TPCD_TILE_MARGIN_PADS);
    const uint32_t words = cells / 32 + 2;
    if (tile.first_digit == tile.end_digit)
        return;
    if (phase == TPCD_TILE_CLEAR) {
        for (uint32_t i = t.thread; i < (cells + 3) / 4; i += t.threads)
            s->four_charges[i] = 0;
        for (uint32_t i = t.thread; i < words; i += t.threads)
            s->peak[i] = s->survivor[i] = 0;
    } else if (phase == TPCD_TILE_BUILD) {
        for (uint32_t i = t.thread; i < words; i += t.threads)
            for (uint32_t bits = s->survivor[i]; bits; bits &= bits - 1)
                tpcd_build_cluster(a, &tile, (int)i * 32 + tpcd_trailing_zeros(bits));
    } else {
        for (uint32_t i = tile.first_digit + t.thread; i < tile.end_digit; i += t.threads)
            tpcd_tile_digit(a, &tile, a->buckets.bucketed[i], phase);
    }
}

TPCD_FN void tpcd_write_clusters(const tpcd_tile_args *a, uint32_t item)
{
    const tpcd_packed_cluster packed = {a->key[item], a->payload[a->order[item]]};
    const uint32_t all_row = (uint32_t)(packed.key >> TPCD_KEY_ROW_SHIFT);
    const uint32_t rows = (uint32_t)a->buckets.detector->rows;
    a->columns.sector[item] = (uint8_t)(all_row / rows);
    a->columns.row[item] = (uint8_t)(all_row % rows);
    tpcd_unpack_cluster(&a->columns, item, packed);
}

#endif
