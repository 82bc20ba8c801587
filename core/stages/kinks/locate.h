/* Says which hits near a kink are the mother's and which the daughter's. A follower runs on through
 * a decay, so each leg's fit is pulled by the other's hits, and their vertex may lie many rows off.
 *
 * So each leg is filtered anew from its far end, and on through the other's hits. That leaves a
 * *trace*: its state and its cost, -2 ln of the likelihood, at every row of a window. A border
 * before row k then costs
 *
 *   lower leg's cost below k + upper leg's cost from k on + χ² between their positions there
 *
 * and has a probability that goes with exp(-cost / 2). */
#ifndef TPCD_CORE_STAGES_KINKS_LOCATE_H
#define TPCD_CORE_STAGES_KINKS_LOCATE_H

#include "core/stages/fit/passes.h"
#include "core/stages/kinks/vertex.h"

typedef struct {
    tpcd_state state; /* at the last hit that the filter reached */
    int32_t row;      /* of that hit */
    float cost;
} tpcd_trace_step;

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    const uint32_t *lower; /* by kink: the list at whose outer end it lies */
    /* By end. It comes as the first row beyond the legs' vertex. It leaves as the first row that
     * the lower leg gives up, and the first that the upper one keeps. */
    int32_t *border_row;
    tpcd_trace_step *trace; /* by kink, by the leg's end at it, and by border of the window */
    float *cost;            /* by kink and border */
} tpcd_locate_args;

/* The borders that are tried, as the first rows beyond them. There may be none. */
typedef struct {
    uint32_t list[TPCD_ENDS]; /* by their end at the kink, so the lower one is TPCD_OUTER */
    int first, count;
} tpcd_border_window;

TPCD_FN tpcd_border_window tpcd_window_of_kink(const tpcd_locate_args *a, uint32_t kink)
{
    const uint32_t lower = a->lower[kink], end = lower * TPCD_ENDS + TPCD_OUTER;
    const uint32_t upper = a->legs.kink[end] / TPCD_ENDS;
    const int rows = (int)tpcd_kink_parameters.min_part_hits;
    const int from = a->border_row[end] - TPCD_BORDER_ROWS / 2;
    const int first = TPCD_MAX(from, a->legs.fit[lower].row[TPCD_INNER] + rows);
    const int beyond =
        TPCD_MIN(from + TPCD_BORDER_ROWS, a->legs.fit[upper].row[TPCD_OUTER] + 2 - rows);
    const tpcd_border_window window = {{upper, lower}, first, beyond - first};
    return window;
}

TPCD_INLINE tpcd_trace_step *tpcd_trace_of(const tpcd_locate_args *a, size_t kink, size_t end)
{
    return a->trace + (kink * TPCD_ENDS + end) * TPCD_BORDER_ROWS;
}

/* Reads a list row by row, outward or inward. */
typedef struct {
    uint32_t entry, left;
} tpcd_row_reader;

TPCD_INLINE tpcd_row_reader tpcd_reader_of(tpcd_hit_list list, int direction)
{
    const tpcd_row_reader reader = {direction > 0 ? list.begin : list.begin + list.count - 1,
                                    list.count};
    return reader;
}

TPCD_INLINE uint32_t tpcd_listed_on_row(const tpcd_locate_args *a, tpcd_row_reader *reader, int row,
                                        int direction)
{
    for (; reader->left; reader->left--, reader->entry += (uint32_t)direction) {
        const uint32_t hit = a->legs.lists.hit[reader->entry];
        const int ahead = ((tpcd_place_of(&a->hits, hit) & 0xff) - row) * direction;
        if (ahead >= 0)
            return ahead ? TPCD_NO_HIT : hit;
    }
    return TPCD_NO_HIT;
}

TPCD_INLINE void tpcd_prefetch_ahead_of(const tpcd_locate_args *a, tpcd_row_reader reader,
                                        int direction)
{
    const int hits_ahead = 3;
    if (TPCD_LANES == 1 || reader.left <= (uint32_t)hits_ahead)
        return;
    const uint32_t hit = a->legs.lists.hit[reader.entry + (uint32_t)(hits_ahead * direction)];
    tpcd_prefetch_exact_hit(&a->hits, hit);
}

/* A leg on its way through the window. */
typedef struct {
    tpcd_row_reader own, other;
    int direction, row, rows_left;
    int border, borders; /* that lies just beyond `row`, counted within the window */
    tpcd_trace_step *trace;
} tpcd_tracer;

TPCD_FN tpcd_tracer tpcd_start_tracer(const tpcd_locate_args *a, uint32_t item, int lane,
                                      tpcd_track *t, vf *time, vi *species)
{
    (void)lane;
    const uint32_t end = item % TPCD_ENDS;
    const tpcd_border_window w = tpcd_window_of_kink(a, item / TPCD_ENDS);
    const tpcd_hit_list *lists = a->legs.lists.list;
    const tpcd_fit *fit = &a->legs.fit[w.list[end]];
    const int direction = end == TPCD_OUTER ? 1 : -1, row = fit->row[end ^ 1];
    const int border = row - w.first + (direction > 0);
    const int timed = lists[w.list[TPCD_INNER]].sides == TPCD_BOTH_SIDES ? TPCD_INNER : TPCD_OUTER;
    tpcd_load_lane(t, lane, &fit->state[end ^ 1]);
    TPCD_LANE(*time, lane) = a->legs.fit[w.list[timed]].state[TPCD_INNER].time;
    TPCD_LANE(*species, lane) = lists[w.list[end]].species;
    const tpcd_tracer tracer = {tpcd_reader_of(lists[w.list[end]], direction),
                                tpcd_reader_of(lists[w.list[end ^ 1]], direction),
                                direction,
                                row,
                                w.count <= 0    ? 0
                                : direction > 0 ? w.count - border
                                                : border + 1,
                                border,
                                w.count,
                                tpcd_trace_of(a, item / TPCD_ENDS, end)};
    return tracer;
}

/* Filters in the lanes' hits, and returns their cost. */
TPCD_INLINE vf tpcd_trace_hits(const tpcd_detector *d, tpcd_track *t, const tpcd_material *material,
                               tpcd_placed_hit hit, vm *wanted)
{
    const vf most = vf_all(tpcd_fit_parameters.break_max_hit_chi2);
    const vm reached =
        tpcd_move_to(d, t, material, hit.sector, hit.x, tpcd_fit_parameters.max_snp, *wanted);
    tpcd_add_fit_variance(d, t, &hit);
    const tpcd_residual r = tpcd_residual_of(t, hit.point);
    const vf chi2 = r.chi2_y + r.chi2_z;
    const vf width = -vf_log(r.y_weight * hit.point.vy * r.z_weight * hit.point.vz);
    tpcd_update(t, &r, reached & vf_below(chi2, tpcd_fit_parameters.outward_max_chi2));
    const vf cost = vf_select(reached, vf_min(chi2, most) + width, vf_where(*wanted, most));
    *wanted = reached;
    return cost;
}

/* An item is a kink's leg. On a row where both legs have a hit, it takes its own. */
TPCD_FN void tpcd_trace_kinked_legs(const tpcd_locate_args *a, uint32_t first, uint32_t count)
{
    const tpcd_detector *d = a->hits.detector;
    tpcd_tracer tracer[TPCD_LANES];
    tpcd_track t;
    vf time = vf_all(0), cost = vf_all(0);
    vi species = vi_all(0), last_row = vi_all(0), hit = vi_all(0);
    int steps = 0;
    TPCD_EACH_LANE (lane) {
        const bool live = first + (uint32_t)lane < count;
        tracer[lane] =
            tpcd_start_tracer(a, live ? first + (uint32_t)lane : first, lane, &t, &time, &species);
        tracer[lane].rows_left *= live;
        TPCD_LANE(last_row, lane) = tracer[lane].row;
        steps = TPCD_MAX(steps, tracer[lane].rows_left);
    }
    tpcd_count_from(d, &t, time);
    const tpcd_material material = tpcd_fit_material(d, t, tpcd_mass_of(species));
    tpcd_set_start_errors(d, &t, tpcd_kink_parameters.trace_angle_sigma);
    for (int step = 0; step < steps; step++) {
        TPCD_EACH_LANE (lane) {
            tpcd_tracer *leg = &tracer[lane];
            uint32_t found = TPCD_NO_HIT;
            tpcd_prefetch_ahead_of(a, leg->own, leg->direction);
            if (step < leg->rows_left)
                found = tpcd_listed_on_row(a, &leg->own, leg->row, leg->direction);
            if (step < leg->rows_left && found == TPCD_NO_HIT)
                found = tpcd_listed_on_row(a, &leg->other, leg->row, leg->direction);
            TPCD_LANE(hit, lane) = (int32_t)found;
        }
        vm taken = vi_lt(vi_all(-1), hit);
        const tpcd_placed_hit placed = tpcd_place_hit(&a->hits, vi_where(taken, hit), time, true);
        cost = cost + tpcd_trace_hits(d, &t, &material, placed, &taken);
        last_row = vi_select(taken, placed.row, last_row);
        TPCD_EACH_LANE (lane) {
            tpcd_tracer *leg = &tracer[lane];
            if (step < leg->rows_left && leg->border >= 0 && leg->border < leg->borders) {
                tpcd_trace_step *to = &leg->trace[leg->border];
                tpcd_store_lane(&to->state, &t, lane);
                to->row = TPCD_LANE(last_row, lane);
                to->cost = TPCD_LANE(cost, lane);
            }
            leg->row += leg->direction;
            leg->border += leg->direction;
        }
    }
}

/* The χ² between the positions of two states, at `fraction` of the way from the lower one to the
 * upper. The vertex may lie anywhere within a row's `pitch` of there. */
TPCD_INLINE vf tpcd_meeting_chi2(const tpcd_detector *d, tpcd_track *lower, tpcd_track *upper,
                                 vf fraction, vf pitch)
{
    const float max_snp = tpcd_fit_parameters.max_snp;
    const vf most = vf_all(tpcd_kink_parameters.max_meeting_chi2);
    const tpcd_material vacuum = tpcd_vacuum();
    const vm elsewhere = vi_ne(lower->sector, upper->sector);
    vm meet = vm_not(elsewhere) | tpcd_rotate(d, lower, upper->sector, elsewhere);
    const vf x = vf_fma(fraction, upper->x - lower->x, lower->x);
    meet = tpcd_transport(d, lower, &vacuum, x, max_snp, meet) &
           tpcd_transport(d, upper, &vacuum, x, max_snp, meet);
    const vf depth2 = pitch * pitch * (1.0F / 12);
    const vf vy = depth2 * vf_square(tpcd_y_slope(lower) - tpcd_y_slope(upper));
    const vf vz = depth2 * vf_square(tpcd_z_slope(lower) - tpcd_z_slope(upper));
    const vf chi2 = vf_square(lower->y - upper->y) / (lower->cyy + upper->cyy + vy) +
                    vf_square(lower->z - upper->z) / (lower->czz + upper->czz + vz);
    return vf_select(meet & vf_lt(chi2, most), chi2, most);
}

/* The members share a kink's borders. */
TPCD_FN void tpcd_cost_borders(const tpcd_locate_args *a, uint32_t item, tpcd_team team)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_border_window w = tpcd_window_of_kink(a, item);
    for (int first = (int)team.member * TPCD_LANES; first < w.count;
         first += (int)team.members * TPCD_LANES) {
        tpcd_track lower, upper;
        vf fraction = vf_all(0), pitch = fraction, cost = fraction;
        TPCD_EACH_LANE (lane) {
            const int border = TPCD_MIN(first + lane, w.count - 1), row = w.first + border;
            const tpcd_trace_step *below = tpcd_trace_of(a, item, TPCD_OUTER) + border;
            const tpcd_trace_step *above = tpcd_trace_of(a, item, TPCD_INNER) + border;
            tpcd_load_lane(&lower, lane, &below->state);
            tpcd_load_lane(&upper, lane, &above->state);
            TPCD_LANE(pitch, lane) = d->row_x[row] - d->row_x[row - 1];
            TPCD_LANE(fraction, lane) =
                (0.5F * (d->row_x[row - 1] + d->row_x[row]) - d->row_x[below->row]) /
                (d->row_x[above->row] - d->row_x[below->row]);
            TPCD_LANE(cost, lane) = below->cost + above->cost;
        }
        cost = cost + tpcd_meeting_chi2(d, &lower, &upper, fraction, pitch);
        TPCD_EACH_LANE (lane)
            if (first + lane < w.count)
                a->cost[(size_t)item * TPCD_BORDER_ROWS + (size_t)(first + lane)] =
                    TPCD_LANE(cost, lane);
    }
}

/* A leg keeps the rows that are at least `min_row_probability` likely to be its own. The few
 * between go to neither fit. */
TPCD_FN void tpcd_choose_borders(const tpcd_locate_args *a, uint32_t item)
{
    const tpcd_border_window w = tpcd_window_of_kink(a, item);
    float *value = a->cost + (size_t)item * TPCD_BORDER_ROWS;
    float least = INFINITY, sum = 0;
    for (int i = 0; i < w.count; i++)
        least = value[i] < least ? value[i] : least;
    for (int i = 0; i < w.count; i++) {
        const vf odds = vf_exp(vf_all(0.5F * (least - value[i])));
        value[i] = sum += vf_first(odds);
    }
    if (!(sum >= 0.5F))
        return;
    const float sure = tpcd_kink_parameters.min_row_probability;
    int lower = w.first, upper = w.first;
    for (int i = 0; i < w.count; i++) {
        lower += value[i] < (1 - sure) * sum;
        upper += value[i] < sure * sum;
    }
    a->border_row[w.list[TPCD_OUTER] * TPCD_ENDS + TPCD_OUTER] = lower;
    a->border_row[w.list[TPCD_INNER] * TPCD_ENDS + TPCD_INNER] = upper;
}

#endif
