/* Takes a row strip by strip, as if it had neither repeated digits nor noisy pads. If it turns out
 * to have some, they are dealt with and it starts again. */
#include "core/stages/clusters/row_avx2.h"

/* Moves on to the strip whose own time starts at `own_time`, or at the first digit in `left` if
 * that is later, and returns that time. Leaves in `left` the digits that later strips need. */
static int next_strip(tpcd_strip *s, tpcd_row_span left[TPCD_ROW_RUNS], int own_time)
{
    const uint32_t *cells = s->row->digits.cell;
    uint32_t first_digit_time = s->row->bins;
    for (int run = 0; run < TPCD_ROW_RUNS; run++)
        if (left[run].first < left[run].end)
            first_digit_time = TPCD_MIN(first_digit_time, cells[left[run].first] / TPCD_LINE_CELLS);
    own_time = TPCD_MAX(own_time, (int)first_digit_time);
    s->first_time = own_time - TPCD_FIRST_OWN_LINE;
    s->digit_count = 0;
    for (int run = 0; run < TPCD_ROW_RUNS; run++) {
        const int end_time = own_time + TPCD_STRIP_BINS;
        s->runs[run] = left[run];
        if (left[run].first == left[run].end)
            continue;
        left[run].first = tpcd_first_at(cells, left[run], end_time - TPCD_HALO_BINS);
        s->runs[run].end = tpcd_first_at(cells, left[run], end_time + TPCD_HALO_BINS);
        s->digit_count += s->runs[run].end - s->runs[run].first;
    }
    return own_time;
}

static size_t cluster_strip(tpcd_strip *s, tpcd_cluster_words found, size_t count)
{
    tpcd_find_peaks_avx2(s);
    if (s->row->detector->config.suppress_noise)
        tpcd_suppress_noise_avx2(s);
    return tpcd_build_clusters_avx2(s, found, count);
}

typedef enum { DONE, CELL_REPEATED, PADS_MASKED } attempt;

static attempt cluster_strips(tpcd_row_finder *f, tpcd_cluster_words found,
                              tpcd_row_outcome *outcome)
{
    tpcd_strip *s = &f->strip;
    const tpcd_row_digits *row = s->row;
    tpcd_row_span left[TPCD_ROW_RUNS] = {tpcd_run_of(row, 0), tpcd_run_of(row, 1)};
    bool watching = row->detector->config.mask_noisy_pads && !outcome->noisy_pads;
    tpcd_pad_watch watch = {0};
    attempt end = DONE;
    outcome->count = 0;
    for (int time = 0; end == DONE && (time = next_strip(s, left, time)) < (int)row->bins;
         time += TPCD_STRIP_BINS) {
        if (!tpcd_map_strip_avx2(s)) {
            end = CELL_REPEATED;
        } else if (watching && tpcd_watch_pads_avx2(&watch, s)) {
            watching = false;
            outcome->noisy_pads = tpcd_mask_noisy_pads_avx2(s, &f->fired);
            end = outcome->noisy_pads ? PADS_MASKED : DONE;
        }
        if (end == DONE)
            outcome->count = cluster_strip(s, found, outcome->count);
        tpcd_erase_strip_avx2(s);
    }
    if (end != DONE || !watching || !tpcd_any_pad_is_often_busy_avx2(&watch, row))
        return end;
    outcome->noisy_pads = tpcd_mask_noisy_pads_avx2(s, &f->fired);
    return outcome->noisy_pads ? PADS_MASKED : DONE;
}

tpcd_row_outcome tpcd_cluster_row_avx2(tpcd_row_finder *finder, tpcd_row_digits *row,
                                       tpcd_cluster_words found, tpcd_cluster_words ordered)
{
    finder->strip.row = row;
    tpcd_mask_listed_pads_avx2(&finder->strip);
    tpcd_row_outcome outcome = {0};
    for (attempt end; (end = cluster_strips(finder, found, &outcome)) != DONE;)
        if (end == CELL_REPEATED)
            tpcd_drop_repeats_avx2(row);
    outcome.count =
        tpcd_order_clusters_avx2(found, outcome.count, row->detector->least_qtot, ordered);
    return outcome;
}
