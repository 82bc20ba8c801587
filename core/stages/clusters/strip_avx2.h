/* A *strip* is one row over a stretch of time, with a halo at each end, mapped while it is in the
 * cache. Its steps are those of tiles.h. Each works on a shorter list than the one before:
 *
 *   digits      are mapped
 *   candidates  top their neighbours in the list, and are checked against the map
 *   peaks       are compared with their rivals
 *   survivors   mark the cells that they have a share in, and are summed, 16 at a time
 *
 * The loops have few branches. They also load all that they can before they store to a computed
 * address, since on some machines later loads wait for that address. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_STRIP_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_STRIP_AVX2_H

#include "core/stages/clusters/digits_avx2.h"
#include "core/stages/clusters/order_avx2.h"

enum {
    TPCD_STRIP_BINS = 200,
    TPCD_EMPTY_LINES = 2, /* at each end, beyond the halo */
    TPCD_FIRST_OWN_LINE = TPCD_EMPTY_LINES + TPCD_HALO_BINS,
    TPCD_STRIP_LINES = TPCD_STRIP_BINS + 2 * TPCD_FIRST_OWN_LINE,
    TPCD_STRIP_MARGIN_PADS = 2,

    /* These lines follow in the maps, and never have charge. Lists are padded with their cells. */
    TPCD_QUIET_LINES = 5,
    TPCD_QUIET_CELL = (TPCD_STRIP_LINES + 2) * TPCD_LINE_CELLS + TPCD_STRIP_MARGIN_PADS,
    TPCD_STRIP_CELLS = (TPCD_STRIP_LINES + TPCD_QUIET_LINES) * TPCD_LINE_CELLS,

    TPCD_LIST_PADDING = 48,
    TPCD_STRIP_DIGITS = TPCD_STRIP_LINES * TPCD_MAX_PADS,
    TPCD_STRIP_PEAKS = TPCD_STRIP_DIGITS / 4 + TPCD_LIST_PADDING, /* no two are neighbours */
    TPCD_VECTOR_CELLS = 16,
};

static_assert(TPCD_STRIP_CELLS <= UINT16_MAX, "cells are listed in 16 bits");

/* A digit of the strip. As a 32-bit number, the greater of two on neighbouring pads is the one that
 * may be a peak. Its *level* is twice its charge plus 1, and so odd. A peak that is to make no
 * cluster gets an even level in the list. */
typedef struct {
    uint16_t cell, level;
} tpcd_strip_digit;

/* One thread's. Only the maps need a first value: they start as zeros, and each strip leaves them
 * so. */
typedef struct {
    uint16_t level[TPCD_STRIP_CELLS];
    uint8_t mark[TPCD_STRIP_CELLS]; /* the peaks that have a share in each cell */

    const tpcd_row_digits *row;
    uint16_t healthy[TPCD_LINE_CELLS]; /* by column: 1, or 0 on a masked pad */
    bool any_masked;

    int first_time;                    /* of line 0 */
    tpcd_row_span runs[TPCD_ROW_RUNS]; /* its digits among the row's */

    size_t digit_count, peak_count, survivor_count;
    tpcd_strip_digit digits[1 + TPCD_STRIP_DIGITS + TPCD_LIST_PADDING]; /* from 1 on */
    tpcd_strip_digit peaks[TPCD_STRIP_DIGITS + TPCD_LIST_PADDING];      /* at first, candidates */
    uint16_t survivors[TPCD_STRIP_PEAKS];                               /* their cells */

    /* For one step alone. */
    uint8_t are_peaks[TPCD_STRIP_DIGITS / 8];
    tpcd_strip_digit second_run[TPCD_STRIP_PEAKS];
    uint16_t places[TPCD_STRIP_PEAKS], rivals[TPCD_STRIP_PEAKS];
    uint32_t contested[TPCD_STRIP_PEAKS];
    uint16_t losers[6 * TPCD_STRIP_PEAKS]; /* by pair; a peak has at most 12 rivals */
} tpcd_strip;

/* False if two digits share a cell. The strip has to be erased in either case. */
bool tpcd_map_strip_avx2(tpcd_strip *s);
void tpcd_erase_strip_avx2(tpcd_strip *s);

/* Lists them in order of time. */
void tpcd_find_peaks_avx2(tpcd_strip *s);

/* The lower peak of two rivals is noise, unless a valley parts it from the other. */
void tpcd_suppress_noise_avx2(tpcd_strip *s);

/* Adds the clusters of the strip's own time to `count` earlier ones, and returns the sum. */
size_t tpcd_build_clusters_avx2(tpcd_strip *s, tpcd_cluster_words found, size_t count);

/* Whether a pass over all cells is quicker than one over the digits. */
static inline bool tpcd_strip_is_dense(const tpcd_strip *s, size_t most_cells_per_digit)
{
    return s->digit_count * most_cells_per_digit > (size_t)s->row->pads * TPCD_STRIP_LINES;
}

/* Eight cells, from two pads below the peak on. */
TPCD_INLINE __m128i tpcd_line_at(const uint16_t *peak, ptrdiff_t bins)
{
    return _mm_loadu_si128((const __m128i *)(peak + bins * TPCD_LINE_CELLS - 2));
}

/* The marks of those cells. */
TPCD_INLINE __m128i *tpcd_marks_at(const tpcd_strip *s, size_t peak, ptrdiff_t bins)
{
    return (__m128i *)(s->mark + peak + bins * TPCD_LINE_CELLS - 2);
}

/* Of sixteen cells. */
TPCD_INLINE __m256i tpcd_lines_of(__m256i cells)
{
    static_assert(TPCD_LINE_CELLS == 32 * 9, "a shift and a product divide by it");
    return _mm256_mulhi_epu16(_mm256_srli_epi16(cells, 5), _mm256_set1_epi16(65536 / 9 + 1));
}

#endif
