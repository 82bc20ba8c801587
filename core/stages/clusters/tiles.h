/* The cluster finder as kernels. A block holds a *tile* in shared memory: one row's image over a
 * stretch of time, with a halo at each end and a *line* of cells for each time bin. A wide row is
 * cut into *spans* of pads, with halos too. The phases find the peaks, drop those that are noise,
 * and build a cluster from each survivor. Each lists its peaks for the next, whose threads so all
 * have work. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_TILES_H
#define TPCD_CORE_STAGES_CLUSTERS_TILES_H

#include "core/stages/clusters/order.h"

enum {
    TPCD_TILE_CELLS = 8192,
    TPCD_TILE_MAX_PADS = 160, /* with their halos */
    TPCD_HALO_PADS = 7,       /* as TPCD_HALO_BINS, with rivals 2 pads away */
    TPCD_SPAN_PADS = TPCD_TILE_MAX_PADS - 2 * TPCD_HALO_PADS,
    TPCD_TILE_MARGIN_PADS = 4, /* empty, between one line's last pad and the next one's first */
    TPCD_TILE_ROOM = TPCD_TILE_CELLS + 128, /* for the last margin, and for whole words */
    TPCD_TILE_PEAKS = TPCD_TILE_CELLS / 4,  /* no two are neighbours */

    /* A cell's *mark* counts the surviving peaks that share its charge: in its high half those
     * among its 8 neighbours, and in its low half those in the rest of its 5×5 that a cell with
     * charge connects it to. */
    TPCD_MARK_NEAR = 16,
};

typedef struct {
    tpcd_bucket_args buckets;
    uint32_t spans, tiles; /* in a row and in a span, at most */
    tpcd_found_clusters found;
} tpcd_tile_args;

typedef struct {
    uint32_t all_row, first_digit, end_digit;
    int row_pads, lines, stride;
    int first_time; /* of line 0, in the halo */
    int first_pad,
        pads; /* that it holds; a pad's column is its place among them, past the margin */
    int own_pad, own_pads;
} tpcd_tile_shape;

typedef struct __attribute__((aligned(16))) {
    uint64_t half[2];
} tpcd_wide_word;

typedef struct {
    uint16_t charge[TPCD_TILE_ROOM];
    uint32_t marks[TPCD_TILE_ROOM / 4];  /* a byte a cell */
    uint32_t peaks[TPCD_TILE_ROOM / 32]; /* a bit a cell */
    uint32_t peak_count, own_count;
} tpcd_tile_image;

typedef struct {
    union {
        tpcd_tile_image image;
        tpcd_wide_word wide[(sizeof(tpcd_tile_image) + 15) / 16];
    };
    bool masked[TPCD_TILE_MAX_PADS + 2 * TPCD_TILE_MARGIN_PADS]; /* by column */
    uint16_t peak[TPCD_TILE_PEAKS], own[TPCD_TILE_PEAKS];        /* as line : 8, column : 8 */
    tpcd_tile_shape shape;
} tpcd_cluster_tile_shared;

typedef struct {
    const tpcd_detector *detector;
    tpcd_cluster_tile_shared *s;
    tpcd_tile_shape shape;
} tpcd_tile;

enum {
    TPCD_TILE_SHAPE,
    TPCD_TILE_CLEAR,
    TPCD_TILE_FILL,
    TPCD_TILE_FIND_PEAKS,
    TPCD_TILE_SUPPRESS,
    TPCD_TILE_BUILD,
    tpcd_cluster_tile_phases
};

TPCD_FN int tpcd_row_spans(int row_pads)
{
    return row_pads <= TPCD_TILE_MAX_PADS ? 1 : (row_pads + TPCD_SPAN_PADS - 1) / TPCD_SPAN_PADS;
}

/* A narrow row's tiles are longer, and so lose less to their halos. */
TPCD_FN uint32_t tpcd_tile_slots(int row_pads)
{
    const int stride = TPCD_MIN(row_pads, (int)TPCD_TILE_MAX_PADS) + TPCD_TILE_MARGIN_PADS;
    const int lines = TPCD_MIN(TPCD_TILE_CELLS / stride, (int)TPCD_LOW_TIME_BINS);
    return (uint32_t)(lines - 2 * TPCD_HALO_BINS) / TPCD_SLOT_BINS;
}

TPCD_INLINE tpcd_tile_shape tpcd_shape_of_tile(const tpcd_tile_args *a, uint32_t block)
{
    const tpcd_bucket_args *b = &a->buckets;
    tpcd_tile_shape tile;
    tile.all_row = block / a->tiles / a->spans;
    tile.row_pads = b->detector->pads[tile.all_row % (uint32_t)b->detector->rows];

    const int span = (int)(block / a->tiles % a->spans);
    tile.own_pads = tile.row_pads <= TPCD_TILE_MAX_PADS ? TPCD_TILE_MAX_PADS : TPCD_SPAN_PADS;
    tile.own_pad = span * tile.own_pads;
    tile.first_pad = TPCD_MAX(tile.own_pad - TPCD_HALO_PADS, 0);
    tile.pads =
        TPCD_MIN(tile.own_pad + tile.own_pads + TPCD_HALO_PADS, tile.row_pads) - tile.first_pad;
    tile.stride = tile.pads + TPCD_TILE_MARGIN_PADS;

    const uint32_t slots = tpcd_tile_slots(tile.row_pads), slot = block % a->tiles * slots;
    const uint32_t *begin = b->begin + (size_t)tile.all_row * b->slots;
    const bool exists = slot < b->slots && tile.own_pad < tile.row_pads;
    tile.lines = (int)slots * TPCD_SLOT_BINS + 2 * TPCD_HALO_BINS;
    tile.first_time = (int)slot * TPCD_SLOT_BINS - TPCD_HALO_BINS;
    tile.first_digit = exists ? begin[slot ? slot - 1 : 0] : 0;
    tile.end_digit = exists ? begin[TPCD_MIN(slot + slots + 1, b->slots)] : 0;
    return tile;
}

typedef struct {
    int line, column;
} tpcd_tile_place;

TPCD_INLINE int tpcd_tile_cell(const tpcd_tile *tile, tpcd_tile_place at)
{
    return at.line * tile->shape.stride + at.column;
}

TPCD_INLINE int tpcd_tile_pad(const tpcd_tile *tile, int column)
{
    return column - TPCD_TILE_MARGIN_PADS + tile->shape.first_pad;
}

/* False for a digit of another span. */
TPCD_INLINE bool tpcd_place_digit(const tpcd_tile *tile, tpcd_bucket_digit digit,
                                  tpcd_tile_place *at)
{
    const int pad = tpcd_bucketed_pad(digit) - tile->shape.first_pad;
    at->line = tpcd_bucketed_bins_after(digit, tile->shape.first_time);
    at->column = pad + TPCD_TILE_MARGIN_PADS;
    return (unsigned)pad < (unsigned)tile->shape.pads;
}

/* Whether the line lies at least `depth` inside the tile with its halo. */
TPCD_INLINE bool tpcd_line_inside(const tpcd_tile *tile, int line, int depth)
{
    return (unsigned)(line - depth) < (unsigned)(tile->shape.lines - 2 * depth);
}

TPCD_INLINE bool tpcd_tile_owns(const tpcd_tile *tile, tpcd_tile_place at)
{
    return tpcd_line_inside(tile, at.line, TPCD_HALO_BINS) &&
           (unsigned)(tpcd_tile_pad(tile, at.column) - tile->shape.own_pad) <
               (unsigned)tile->shape.own_pads;
}

TPCD_INLINE uint16_t tpcd_peak_entry(tpcd_tile_place at)
{
    return (uint16_t)(at.line << 8 | at.column);
}

TPCD_INLINE tpcd_tile_place tpcd_listed_place(uint16_t entry)
{
    const tpcd_tile_place at = {entry >> 8, entry & 255};
    return at;
}

/* Two words, of which the result has the bits from `shift` on. */
TPCD_INLINE uint64_t tpcd_bits_from(const uint32_t *words, uint32_t shift)
{
    return ((uint64_t)words[1] << 32 | words[0]) >> shift;
}

/* A pad is masked if it was found noisy, or the calibration lists it. */
TPCD_INLINE void tpcd_clear_tile(const tpcd_tile_args *a, const tpcd_tile *tile,
                                 tpcd_block_thread t)
{
    const tpcd_wide_word zero = {{0, 0}};
    for (uint32_t i = t.thread; i < TPCD_LENGTH(tile->s->wide); i += t.threads)
        tile->s->wide[i] = zero;
    const uint32_t *listed = tile->detector->flawed_pads;
    for (uint32_t column = t.thread; column < TPCD_LENGTH(tile->s->masked); column += t.threads) {
        const uint32_t pad = (uint32_t)tpcd_tile_pad(tile, (int)column);
        const size_t word = (size_t)tile->shape.all_row * tile->detector->pad_words + pad / 32;
        tile->s->masked[column] =
            pad < (uint32_t)tile->shape.row_pads &&
            (a->buckets.noisy[word] | (listed ? listed[word] : 0)) >> pad % 32 & 1;
    }
}

TPCD_INLINE void tpcd_fill_tile(const tpcd_tile_args *a, const tpcd_tile *tile,
                                tpcd_bucket_digit digit)
{
    tpcd_tile_place at;
    if (tpcd_place_digit(tile, digit, &at) &&
        tpcd_atomic_max16(&tile->s->image.charge[tpcd_tile_cell(tile, at)],
                          tpcd_bucketed_charge(digit)) &&
        tpcd_tile_owns(tile, at))
        tpcd_atomic_add(&a->buckets.counters[TPCD_COUNT_digits_repeated], 1);
}

TPCD_INLINE void tpcd_note_peak(const tpcd_tile *tile, tpcd_bucket_digit digit)
{
    tpcd_tile_image *image = &tile->s->image;
    tpcd_tile_place at;
    if (!tpcd_place_digit(tile, digit, &at) || !tpcd_line_inside(tile, at.line, 1))
        return;
    const uint32_t cell = (uint32_t)tpcd_tile_cell(tile, at), bit = 1U << cell % 32;
    const bool peak = tpcd_is_maximum(&image->charge[cell], tile->shape.stride) &
                      (image->charge[cell] > tile->detector->peak_above) &
                      !tile->s->masked[at.column];
    /* Of a cell's repeated digits, one lists it. */
    if (peak && !(tpcd_atomic_or(&image->peaks[cell / 32], bit) & bit) &&
        tpcd_line_inside(tile, at.line, 1 + TPCD_RIVAL_BINS))
        tile->s->peak[tpcd_atomic_add(&image->peak_count, 1)] = tpcd_peak_entry(at);
}

/* Noise suppression: a peak survives if a valley parts it from each of its rivals. */
TPCD_INLINE bool tpcd_survives(const tpcd_tile *tile, int cell)
{
    const uint16_t *charge = &tile->s->image.charge[cell];
    uint64_t others = 0; /* a byte for each line, and a bit for each pad */
    for (int line = 0; line <= 2 * TPCD_RIVAL_BINS; line++) {
        const uint32_t first =
            (uint32_t)(cell + (line - TPCD_RIVAL_BINS) * tile->shape.stride - TPCD_RIVAL_PADS);
        const uint64_t bits = tpcd_bits_from(&tile->s->image.peaks[first / 32], first % 32);
        others |= (bits & ((2U << 2 * TPCD_RIVAL_PADS) - 1)) << 8 * line;
    }
    others ^= (uint64_t)1 << (8 * TPCD_RIVAL_BINS + TPCD_RIVAL_PADS);
    for (; others; others &= others - 1) {
        const int bit = tpcd_trailing_zeros64(others);
        const int i = bit % 8 - TPCD_RIVAL_PADS, j = bit / 8 - TPCD_RIVAL_BINS;
        if (charge[j * tile->shape.stride + i] > *charge &&
            !tpcd_parted_from(charge, tile->shape.stride, i, j))
            return false;
    }
    return true;
}

/* Adds five bytes to the marks of the cells around `middle`. */
TPCD_INLINE void tpcd_add_marks(const tpcd_tile *tile, int middle, uint64_t five)
{
    const uint32_t first = (uint32_t)middle - 2;
    uint32_t *words = &tile->s->image.marks[first / 4];
    five <<= first % 4 * 8;
    tpcd_atomic_add(&words[0], (uint32_t)five);
    tpcd_atomic_add(&words[1], (uint32_t)(five >> 32));
}

TPCD_INLINE void tpcd_mark_shared_cells(const tpcd_tile *tile, tpcd_tile_place at)
{
    const uint64_t neighbours = 0x01010100ULL * TPCD_MARK_NEAR;
    const int peak = tpcd_tile_cell(tile, at);
    const bool *masked = &tile->s->masked[at.column];
    for (int j = -1; j <= 1; j++) {
        const uint16_t *charge = &tile->s->image.charge[peak + j * tile->shape.stride];
        const uint64_t low = (charge[-1] != 0) & !masked[-1], high = (charge[1] != 0) & !masked[1];
        tpcd_add_marks(tile, peak + j * tile->shape.stride, low | neighbours | high << 32);
        if (j)
            tpcd_add_marks(tile, peak + 2 * j * tile->shape.stride,
                           low * 0x0101 | (uint64_t)(*charge != 0) << 16 | high * 0x0101000000);
    }
}

TPCD_INLINE void tpcd_judge_peak(const tpcd_tile *tile, uint16_t entry)
{
    const tpcd_tile_place at = tpcd_listed_place(entry);
    if (tile->detector->config.suppress_noise && !tpcd_survives(tile, tpcd_tile_cell(tile, at)))
        return;
    tpcd_mark_shared_cells(tile, at);
    if (tpcd_tile_owns(tile, at))
        tile->s->own[tpcd_atomic_add(&tile->s->image.own_count, 1)] = entry;
}

/* Adds the line j bins from the peak. Its neighbours go to the peaks that they touch; an outer cell
 * counts only if it touches none, and if the cell toward the peak has charge. */
TPCD_INLINE void tpcd_sum_line(const tpcd_tile *tile, int peak, int j, bool shares,
                               tpcd_cluster_sums *sums)
{
    const tpcd_tile_image *image = &tile->s->image;
    const uint32_t first = (uint32_t)(peak + j * tile->shape.stride - 2);
    const uint64_t marks = tpcd_bits_from(&image->marks[first / 4], first % 4 * 8);
    const uint16_t *inward = &image->charge[peak + tpcd_sign(j) * tile->shape.stride];
    TPCD_UNROLLED
    for (int i = -2; i <= 2; i++) {
        const uint32_t mark = (uint32_t)(marks >> 8 * (i + 2)) & 255;
        const bool inner = i * i <= 1 && j * j <= 1;
        const bool counts = inner | ((inward[tpcd_sign(i)] != 0) & (mark < TPCD_MARK_NEAR));
        const uint32_t peaks = inner ? mark / TPCD_MARK_NEAR : mark;
        int q = counts ? image->charge[peak + j * tile->shape.stride + i] : 0;
        if ((q != 0) & (peaks > 1)) {
            q = shares ? (int)((uint32_t)q / peaks) : q;
            sums->split_pad |= i;
            sums->split_time |= j;
        }
        sums->q += q;
        sums->qi += q * i;
        sums->qj += q * j;
        sums->qii += q * i * i;
        sums->qjj += q * j * j;
    }
}

TPCD_INLINE void tpcd_build_cluster(const tpcd_tile_args *a, const tpcd_tile *tile, uint16_t entry)
{
    const tpcd_tile_place at = tpcd_listed_place(entry);
    const int peak = tpcd_tile_cell(tile, at);
    const bool shares = tile->detector->config.share_charge;
    tpcd_cluster_sums sums = {0, 0, 0, 0, 0, 0, 0, tile->s->image.charge[peak]};
    TPCD_UNROLLED
    for (int j = -2; j <= 2; j++)
        tpcd_sum_line(tile, peak, j, shares, &sums);
    if (sums.q >= tile->detector->least_qtot)
        tpcd_keep_cluster(&a->found,
                          tpcd_pack_cluster(&sums, tile->shape.all_row, tile->shape.row_pads,
                                            tpcd_tile_pad(tile, at.column),
                                            tile->shape.first_time + at.line));
}

TPCD_INLINE void tpcd_run_tile_phase(const tpcd_tile_args *a, const tpcd_tile *tile,
                                     tpcd_block_thread t, int phase)
{
    const tpcd_cluster_tile_shared *s = tile->s;
    if (phase == TPCD_TILE_CLEAR) {
        tpcd_clear_tile(a, tile, t);
    } else if (phase == TPCD_TILE_FILL) {
        for (uint32_t i = tile->shape.first_digit + t.thread; i < tile->shape.end_digit;
             i += t.threads)
            tpcd_fill_tile(a, tile, a->buckets.bucketed[i]);
    } else if (phase == TPCD_TILE_FIND_PEAKS) {
        for (uint32_t i = tile->shape.first_digit + t.thread; i < tile->shape.end_digit;
             i += t.threads)
            tpcd_note_peak(tile, a->buckets.bucketed[i]);
    } else if (phase == TPCD_TILE_SUPPRESS) {
        for (uint32_t i = t.thread; i < s->image.peak_count; i += t.threads)
            tpcd_judge_peak(tile, s->peak[i]);
    } else {
        for (uint32_t i = t.thread; i < s->image.own_count; i += t.threads)
            tpcd_build_cluster(a, tile, s->own[i]);
    }
}

TPCD_INLINE void tpcd_cluster_tile(const tpcd_tile_args *a, tpcd_cluster_tile_shared *s,
                                   tpcd_block_thread t, int phase)
{
    if (phase == TPCD_TILE_SHAPE) {
        if (t.thread == 0)
            s->shape = tpcd_shape_of_tile(a, t.block);
        return;
    }
    const tpcd_tile tile = {a->buckets.detector, s, s->shape};
    if (tile.shape.first_digit != tile.shape.end_digit)
        tpcd_run_tile_phase(a, &tile, t, phase);
}

#endif
