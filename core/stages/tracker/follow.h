/* Track following: a Kalman filter takes the followers' tracks from row to row, by the steps of
 * step.h. Tracks differ in length, so after every few rows the caller gives idle lanes new ones.
 *
 * A step is one long chain of dependent operations, and waits for memory twice: for the grid and
 * for the hits. So on a CPU several followers take turns. One's advance is interleaved with
 * another's pick, and the memory of those between is fetched meanwhile. */
#ifndef TPCD_CORE_STAGES_TRACKER_FOLLOW_H
#define TPCD_CORE_STAGES_TRACKER_FOLLOW_H

#include "core/stages/tracker/step.h"

enum {
    TPCD_TURNS_PER_FETCH = TPCD_LANES > 1 ? 2 : 0,
    TPCD_FOLLOWERS = 2 * TPCD_TURNS_PER_FETCH + 1
};

TPCD_INLINE bool tpcd_aims_at_step(const tpcd_detector *d, int step)
{
    return d->correction && step % tpcd_tracker_parameters.rows_per_distortion == 0;
}

#if TPCD_LANES == 1

/* Moves the track on by up to TPCD_ROWS_PER_REFILL rows. */
TPCD_FN void tpcd_follow(const tpcd_hits *h, tpcd_follower *f, bool crosses_sectors)
{
    const tpcd_detector *d = h->detector;
    if (f->active)
        f->material = tpcd_search_material(d, &f->track);
    TPCD_ROLLED
    for (int step = 0; step < TPCD_ROWS_PER_REFILL && f->active; step++) {
        tpcd_advance a;
        tpcd_search s;
        tpcd_hit_pick p;
        if (tpcd_aims_at_step(d, step))
            tpcd_renew_distortion(d, f, true);
        tpcd_look_up_rows(d, f, &a);
        tpcd_move_to_rows(d, f, &a);
        tpcd_arrive_on_rows(d, f, &a, crosses_sectors);
        tpcd_size_windows(d, &f->track, &a, &s);
        tpcd_open_windows(h, f, &a, &s);
        tpcd_read_hit_ranges(h, &s.windows, &s.cells);
        tpcd_find_nearest_hits(h, &s, &p);
        tpcd_compare_hits(h, &f->track, &s, &p);
        tpcd_filter_hits(h, f, &s, &p);
        if (f->active)
            f->path[0][f->row] = p.found ? (uint32_t)p.hit : TPCD_NO_HIT;
        tpcd_score_hits(d, f, &s, &p);
    }
}

#else

/* A follower between two refills. Its hits go to the paths only at the end, since a path's line of
 * cache would not last from one step to the next. */
typedef struct {
    tpcd_follower *follower;
    tpcd_search search;
    tpcd_distortion_aim aim;
    vi first_row, rows; /* of each lane */
    vi hit[TPCD_ROWS_PER_REFILL];
    int steps;
} tpcd_stint;

TPCD_INLINE void tpcd_note_hits(tpcd_stint *s, const tpcd_hit_pick *p)
{
    s->hit[s->steps++] = vi_select(p->found, p->hit, vi_all((int32_t)TPCD_NO_HIT));
    s->rows = s->rows + vi_count(s->follower->active);
}

TPCD_INLINE void tpcd_write_path(const tpcd_stint *s, int lane, int rows)
{
    uint32_t *first = s->follower->path[lane] + TPCD_LANE(s->first_row, lane);
    const ptrdiff_t direction = TPCD_LANE(s->follower->direction, lane);
    for (int i = 0; i < rows; i++)
        first[i * direction] = (uint32_t)TPCD_LANE(s->hit[i], lane);
}

TPCD_FN void tpcd_write_paths(const tpcd_stint *s)
{
    const vm whole = vi_eq(s->rows, vi_all(TPCD_ROWS_PER_REFILL));
    TPCD_EACH_LANE_OF (whole, lane)
        tpcd_write_path(s, lane, TPCD_ROWS_PER_REFILL);
    TPCD_EACH_LANE_OF (vm_not(whole) & vi_lt(vi_all(0), s->rows), lane)
        tpcd_write_path(s, lane, TPCD_LANE(s->rows, lane));
}

/* What the parts within a turn hand to each other. */
typedef struct {
    tpcd_advance advance;
    tpcd_hit_pick pick;
} tpcd_turn;

/* One stint advances to its rows, one reads the grid, and one picks its hits. Any may be NULL. */
TPCD_INLINE void tpcd_take_turn(const tpcd_hits *h, tpcd_turn *turn, tpcd_stint *advancing,
                                tpcd_stint *reading, tpcd_stint *picking, bool crosses_sectors)
{
    const tpcd_detector *d = h->detector;
    tpcd_advance *a = &turn->advance;
    tpcd_hit_pick *p = &turn->pick;
    if (advancing)
        tpcd_look_up_rows(d, advancing->follower, a);
    if (picking)
        tpcd_find_nearest_hits(h, &picking->search, p);
    if (advancing)
        tpcd_move_to_rows(d, advancing->follower, a);
    if (reading)
        tpcd_read_hit_ranges(h, &reading->search.windows, &reading->search.cells);
    if (picking)
        tpcd_compare_hits(h, &picking->follower->track, &picking->search, p);
    if (advancing) {
        tpcd_arrive_on_rows(d, advancing->follower, a, crosses_sectors);
        tpcd_size_windows(d, &advancing->follower->track, a, &advancing->search);
    }
    if (picking)
        tpcd_filter_hits(h, picking->follower, &picking->search, p);
    if (advancing)
        tpcd_open_windows(h, advancing->follower, a, &advancing->search);
    if (picking) {
        tpcd_note_hits(picking, p);
        tpcd_score_hits(d, picking->follower, &picking->search, p);
    }
    if (advancing)
        tpcd_prefetch_cells(h, advancing->search.cells);
}

/* Moves all active lanes on by up to TPCD_ROWS_PER_REFILL rows. */
TPCD_FN void tpcd_follow(const tpcd_hits *h, tpcd_follower *followers, bool crosses_sectors)
{
    enum { TURNS = TPCD_ROWS_PER_REFILL * TPCD_FOLLOWERS, LAG = 2 * TPCD_TURNS_PER_FETCH };
    tpcd_stint stints[TPCD_FOLLOWERS];
    for (int i = 0; i < TPCD_FOLLOWERS; i++) {
        stints[i].follower = &followers[i];
        stints[i].first_row = followers[i].row;
        stints[i].rows = vi_all(0);
        stints[i].steps = 0;
        if (vm_any(followers[i].active))
            followers[i].material = tpcd_search_material(h->detector, &followers[i].track);
    }
    tpcd_turn parts;
    memset(&parts, 0, sizeof parts);
    tpcd_stint *queue[LAG + TURNS + LAG] = {NULL}; /* by turn, after LAG empty ones */
    for (int turn = 0; turn < TURNS + LAG; turn++) {
        tpcd_stint **now = queue + LAG + turn, *next = &stints[turn % TPCD_FOLLOWERS];
        if (turn < TURNS && vm_any(next->follower->active)) {
            *now = next;
            if (tpcd_aims_at_step(h->detector, next->steps))
                tpcd_aim_distortion(h->detector, next->follower, next->follower->active,
                                    &next->aim);
            else if (tpcd_aims_at_step(h->detector, next->steps - 1))
                tpcd_slope_distortion(h->detector, next->follower, &next->aim);
        }
        tpcd_take_turn(h, &parts, *now, now[-TPCD_TURNS_PER_FETCH], now[-LAG], crosses_sectors);
    }
    for (int i = 0; i < TPCD_FOLLOWERS; i++)
        tpcd_write_paths(&stints[i]);
}

#endif

#endif
