/* Claims the clusters around points of a track's path. The searches wait in a queue, so that their
 * windows are placed in lanes and their memory is fetched all at once. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_SEARCHES_H
#define TPCD_CORE_STAGES_ATTACHMENT_SEARCHES_H

#include "core/stages/attachment/claim.h"
#include "core/track/nearest.h"

/* A point as it is read out, in the row coordinates of core/model/rows.h. */
typedef struct {
    int sector, row;
    float x, y, time;
} tpcd_tube_point;

enum { TPCD_QUEUED_SEARCHES = TPCD_LANES > 1 ? 64 : 1 }; /* changes no result */

/* Each searches a row within `tube` cm of y, and of `time` plus `lag` bins. */
typedef struct {
    const tpcd_hits *hits;
    uint32_t claim, count;
    uint32_t place[TPCD_QUEUED_SEARCHES]; /* sector << 8 | row */
    float y[TPCD_QUEUED_SEARCHES], time[TPCD_QUEUED_SEARCHES], lag[TPCD_QUEUED_SEARCHES];
    float tube[TPCD_QUEUED_SEARCHES];
} tpcd_tube_searches;

/* Of a batch of the queue. */
typedef struct {
    tpcd_windows windows;
    tpcd_cell_spans cells;
    vf pad;
} tpcd_tube_windows;

/* A window that lies between two sectors' pads gets no cells. */
TPCD_INLINE void tpcd_place_tube_windows(const tpcd_tube_searches *q, uint32_t first,
                                         tpcd_tube_windows *w)
{
    const tpcd_hits *h = q->hits;
    const tpcd_detector *d = h->detector;
    const vm live = vm_before(first, q->count);
    const vi place = vi_where(live, vi_load(q->place + first));
    const vi sector = place >> 8, row = place & 0xff;
    const tpcd_row_lanes r = tpcd_rows_at(d, row);
    const vf tube = vf_load(q->tube + first), per_width = 1.0F / r.pad_width;
    const vf off = vf_load(q->y + first) * tpcd_side_sign(d, sector) * per_width;
    const vf reach = tube * per_width;
    w->pad = off + r.middle_pad;
    w->cells = tpcd_place_windows(
        h, &w->windows, sector * d->rows + row, w->pad * TPCD_STEPS_PER_PAD,
        reach * TPCD_STEPS_PER_PAD, vf_load(q->time + first), vf_load(q->lag + first),
        tube / d->cm_per_bin, live & vf_lt(vf_abs(off), r.middle_pad + reach + 1.0F));
    tpcd_prefetch_cells(h, w->cells);
}

/* Up to 32 successive hits, and those of them that a search has found. */
typedef struct {
    uint32_t first, bits;
    float pad; /* of the window's centre */
} tpcd_tube_finds;

TPCD_INLINE void tpcd_claim_finds(const tpcd_tube_searches *q, tpcd_tube_finds finds)
{
    for (; finds.bits; finds.bits &= finds.bits - 1) {
        const uint32_t hit = finds.first + (uint32_t)tpcd_trailing_zeros(finds.bits);
        if (!tpcd_is_alias(q->hits, hit, finds.pad))
            tpcd_atomic_max(&q->hits->owner[hit], q->claim);
    }
}

TPCD_FN void tpcd_claim_in_long_range(const tpcd_tube_searches *q, tpcd_range near,
                                      tpcd_search_window window, float pad)
{
    const uint32_t max_hits = tpcd_attachment_parameters.max_hits_per_search;
    const tpcd_hits *h = q->hits;
    if (near.end - near.begin > max_hits)
        near = tpcd_cap_range(tpcd_narrow_hit_range(h->packed, near, window), max_hits,
                              &h->counters[TPCD_COUNT_capped_tube_searches]);
    for (uint32_t i = near.begin; i < near.end; i += 32) {
        const tpcd_tube_finds finds = {
            i, tpcd_within_first(h->packed + i, near.end - i, window, 32), pad};
        tpcd_claim_finds(q, finds);
    }
}

/* The finds of a search's first look. A longer range is dealt with at once, and gives none. */
TPCD_INLINE tpcd_tube_finds tpcd_search_tube(const tpcd_tube_searches *q,
                                             const tpcd_tube_windows *w, int lane)
{
    const uint32_t begin = (uint32_t)TPCD_LANE(w->windows.begin, lane);
    const uint32_t count = (uint32_t)TPCD_LANE(w->windows.count, lane);
    const tpcd_search_window window = tpcd_window_in_lane(&w->windows, lane);
    tpcd_tube_finds finds = {begin, 0, TPCD_LANE(w->pad, lane)};
    if (count > TPCD_FIRST_LOOK_HITS) {
        const tpcd_range near = {begin, begin + count};
        tpcd_claim_in_long_range(q, near, window, finds.pad);
    } else {
        finds.bits =
            tpcd_within_first(q->hits->packed + begin, count, window, TPCD_FIRST_LOOK_HITS);
    }
    return finds;
}

TPCD_FN void tpcd_run_tube_searches(tpcd_tube_searches *q)
{
    tpcd_tube_windows batch[TPCD_QUEUED_SEARCHES / TPCD_LANES];
    tpcd_tube_finds finds[TPCD_QUEUED_SEARCHES];
    const uint32_t count = TPCD_MIN(q->count, (uint32_t)TPCD_QUEUED_SEARCHES);
    uint32_t found = 0;
    for (uint32_t i = 0; i * TPCD_LANES < count; i++)
        tpcd_place_tube_windows(q, i * TPCD_LANES, &batch[i]);
    for (uint32_t i = 0; i * TPCD_LANES < count; i++)
        tpcd_read_hit_ranges(q->hits, &batch[i].windows, &batch[i].cells);
    for (uint32_t i = 0; i < count; i++) {
        finds[found] = tpcd_search_tube(q, &batch[i / TPCD_LANES], (int)(i % TPCD_LANES));
        found += finds[found].bits != 0;
    }
    for (uint32_t i = 0; i < found; i++)
        TPCD_PREFETCH(q->hits->owner,
                      finds[i].first + (uint32_t)tpcd_trailing_zeros(finds[i].bits));
    for (uint32_t i = 0; i < found; i++)
        tpcd_claim_finds(q, finds[i]);
    q->count = 0;
}

TPCD_INLINE void tpcd_queue_tube_search(tpcd_tube_searches *q, tpcd_tube_point point, int row,
                                        float lag, float tube)
{
    const uint32_t i = q->count++ % TPCD_QUEUED_SEARCHES;
    q->place[i] = (uint32_t)(point.sector << 8 | row);
    q->y[i] = point.y;
    q->time[i] = point.time;
    q->lag[i] = lag;
    q->tube[i] = tube;
    if (q->count == TPCD_QUEUED_SEARCHES)
        tpcd_run_tube_searches(q);
}

#endif
