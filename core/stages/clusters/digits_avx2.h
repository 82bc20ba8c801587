/* One row's digits: collected from the chunks, checked, calibrated and put in order of time. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_DIGITS_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_DIGITS_AVX2_H

#include "core/stages/clusters/chunk_avx2.h"

enum {
    TPCD_LINE_CELLS = TPCD_MAX_PADS + 32, /* of one time bin; an odd number of cache lines */
    TPCD_SPARE_DIGITS = 32,               /* before and after each of a row's arrays */
    TPCD_ROW_RUNS = 2,                    /* see `second_run` */
};

typedef struct {
    uint8_t unused, pad;
    uint16_t charge;
} tpcd_signal;

typedef struct {
    uint32_t *cell; /* time * TPCD_LINE_CELLS + pad */
    tpcd_signal *signal;
} tpcd_digit_columns;

typedef struct {
    const tpcd_detector *detector;
    uint32_t bins, all_row, pads;
    size_t count;
    /* The digits before this one are in order of time, and so are the rest. Pages that are ordered
     * by card give two such runs, one from each of the row's endpoints. */
    size_t second_run;
    tpcd_digit_columns digits, spare;
    uint32_t *tallies; /* room for the greater of `bins` and TPCD_MAX_PADS */
    bool may_repeat;   /* two digits may share a cell */
    uint64_t out_of_range, on_dead_pads, repeated; /* dropped; counted on from row to row */
} tpcd_row_digits;

/* The columns have room for all of the row's digits in these chunks. */
void tpcd_collect_row_avx2(tpcd_row_digits *row, const tpcd_chunk *chunks, size_t chunk_count);

/* Leaves the largest digit of each cell. */
void tpcd_drop_repeats_avx2(tpcd_row_digits *row);

typedef struct {
    size_t first, end;
} tpcd_row_span;

static inline tpcd_row_span tpcd_run_of(const tpcd_row_digits *row, int run)
{
    return run ? (tpcd_row_span){row->second_run, row->count} : (tpcd_row_span){0, row->second_run};
}

/* The position of the run's first cell at `time` or later. Its cells are in order of time, and the
 * one that is sought is seldom far from the start. */
static inline size_t tpcd_first_at(const uint32_t *cells, tpcd_row_span run, int time)
{
    enum { STEP = 32 };
    static_assert(STEP <= (int)TPCD_SPARE_DIGITS, "the last step reads beyond the run");
    const uint32_t cell = (uint32_t)time * TPCD_LINE_CELLS;
    size_t first = run.first;
    while (first + STEP < run.end && cells[first + STEP] < cell)
        first += STEP;
    uint64_t earlier = 0;
    for (int i = 0; i < STEP; i += 8)
        earlier |= (uint64_t)tpcd_mask_of(_mm256_cmpgt_epi32(_mm256_set1_epi32((int)cell),
                                                             tpcd_load256(cells + first + i)))
                   << i;
    return TPCD_MIN(first + (size_t)tpcd_trailing_zeros64(~earlier), run.end);
}

#endif
