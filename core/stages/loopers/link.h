/* Finds which legs continue each other, without comparing all pairs. The end helices are sorted by
 * the cell of their centre and by time. Each end that faces the electrode searches the nearby cells
 * over the next turns' drift time, and bids for its likeliest partner if that is far likelier than
 * a chance match. Two ends that prefer each other are linked. See docs/loopers.md. */
#ifndef TPCD_CORE_STAGES_LOOPERS_LINK_H
#define TPCD_CORE_STAGES_LOOPERS_LINK_H

#include "core/stages/loopers/connection.h"
#include "core/track/bids.h"
#include "core/track/shortlist.h"
#include "core/track/sorted.h"

/* The search reads copies of an end helix's values, packed in fours for vf_load_fours. The first
 * cut needs only the summary. */
enum {
    TPCD_HELIX_CENTRE_X,
    TPCD_HELIX_CENTRE_Y,
    TPCD_HELIX_CURVATURE,
    TPCD_HELIX_TGL,
    TPCD_HELIX_SUMMARY
};

/* The first four details serve the cut on the legs' order, and the others the ranking. */
enum {
    TPCD_HELIX_TIME,
    TPCD_HELIX_MEAN_LAG,
    TPCD_HELIX_SIDE,
    TPCD_HELIX_FACES_ELECTRODE,
    TPCD_HELIX_X,
    TPCD_HELIX_Y,
    TPCD_HELIX_LAG,
    TPCD_HELIX_DETAILS = 8
};

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    bool triggered;
    tpcd_grouped ends;     /* sorted by tpcd_helix_group, then by time */
    uint32_t *end_of;      /* in that order: list * TPCD_ENDS + end */
    tpcd_end_helix *helix; /* likewise */
    float *summary;        /* likewise, TPCD_HELIX_SUMMARY values each */
    float *details;        /* likewise, TPCD_HELIX_DETAILS values each */
    bool *seeks;           /* likewise: whether it may still bid */
    uint64_t *best;        /* by end: the best bid, zeroed for each round */
    uint32_t *partner;     /* by end: the end that it is linked to, or TPCD_NO_END */
    uint32_t *counters;
} tpcd_link_args;

enum {
    TPCD_CENTRE_CELLS = 32, /* in x and in y, across the detector's diameter */
    TPCD_NO_CENTRE =
        2 * TPCD_CENTRE_CELLS * TPCD_CENTRE_CELLS, /* the group of ends that cannot loop */
    TPCD_HELIX_KEY_BITS = TPCD_KEY_TIME_BITS + 12,
};

TPCD_INLINE uint32_t tpcd_centre_cell(const tpcd_detector *d, float position)
{
    const float fraction = 0.5F + 0.5F * position / d->row_x[d->rows - 1];
    return (uint32_t)tpcd_clamp(fraction * TPCD_CENTRE_CELLS, 0, TPCD_CENTRE_CELLS - 1);
}

/* Partners turn in opposite senses, so each cell has a group for either. */
TPCD_INLINE uint32_t tpcd_helix_group(uint32_t x_cell, uint32_t y_cell, bool anticlockwise)
{
    return (anticlockwise * TPCD_CENTRE_CELLS + x_cell) * TPCD_CENTRE_CELLS + y_cell;
}

TPCD_FN void tpcd_key_end_helices(const tpcd_link_args *a, uint32_t item)
{
    const tpcd_end_helix helix = tpcd_end_helix_of(a->detector, &a->legs, item);
    const uint32_t group =
        tpcd_helix_group(tpcd_centre_cell(a->detector, helix.centre_x),
                         tpcd_centre_cell(a->detector, helix.centre_y), helix.curvature > 0);
    a->ends.key[item] = tpcd_time_key(helix.curvature != 0 ? group : (uint32_t)TPCD_NO_CENTRE,
                                      helix.time + helix.lag);
    a->end_of[item] = item;
    a->partner[item] = TPCD_NO_END;
}

TPCD_FN void tpcd_make_end_helices(const tpcd_link_args *a, uint32_t item)
{
    a->seeks[item] = false;
    if (a->ends.key[item] >> TPCD_KEY_TIME_BITS == TPCD_NO_CENTRE)
        return;
    const tpcd_end_helix helix = a->helix[item] =
        tpcd_end_helix_of(a->detector, &a->legs, a->end_of[item]);
    const float summary[TPCD_HELIX_SUMMARY] = {helix.centre_x, helix.centre_y, helix.curvature,
                                               helix.tgl};
    tpcd_copy_floats(a->summary + (size_t)item * TPCD_HELIX_SUMMARY, summary, TPCD_HELIX_SUMMARY);
    a->seeks[item] = tpcd_faces_electrode(a->detector, &a->legs, a->end_of[item]);
    const float details[TPCD_HELIX_DETAILS] = {
        helix.time, helix.mean_lag, helix.side, a->seeks[item] ? 1.0F : 0,
        helix.x,    helix.y,        helix.lag,  0};
    tpcd_copy_floats(a->details + (size_t)item * TPCD_HELIX_DETAILS, details, TPCD_HELIX_DETAILS);
}

/* Whether the ends with details `b` may follow `a`, which faces the electrode. On the same side the
 * partner must face away from it, and its leg must arrive later on average. On the other side the
 * partner must face the electrode too. A leg has at most one end that faces the electrode, so these
 * rules keep a chain from closing on itself. */
TPCD_INLINE vm tpcd_may_follow(const tpcd_detector *d, const tpcd_end_helix *a, const vf *b)
{
    const vm same_side = vf_above(b[TPCD_HELIX_SIDE] * a->side, 0);
    const vm faces = vf_above(b[TPCD_HELIX_FACES_ELECTRODE], 0);
    return (same_side & vm_not(faces) &
            vf_above(b[TPCD_HELIX_TIME] - a->time + b[TPCD_HELIX_MEAN_LAG], a->mean_lag)) |
           (vm_not(same_side) & faces & vm_all(d->config.merge_electrode));
}

/* A cheap estimate of the squared distance, in cm², of other ends from this helix. It ranks the
 * candidates where they are too many for the full comparison. */
TPCD_INLINE vf tpcd_distance_from_end_helix(const tpcd_detector *d, const tpcd_end_helix *helix,
                                            const vf *summary, const vf *details)
{
    const float overlap = tpcd_looper_parameters.helix_overlap_rad, full_turn = 2 * TPCD_PI;
    const float epsilon_cm2 = 1e-6F; /* keeps the division finite */
    const float radius = 1 / fabsf(helix->curvature), z_per_rad = fabsf(helix->tgl) * radius;
    const float ax = helix->x - helix->centre_x, ay = helix->y - helix->centre_y;
    const vf bx = details[TPCD_HELIX_X] - helix->centre_x,
             by = details[TPCD_HELIX_Y] - helix->centre_y;
    const vf cosine = (ax * bx + ay * by) / (radius * vf_sqrt(bx * bx + by * by + epsilon_cm2));
    const vf half_sine = vf_sqrt(vf_clamp(0.5F - 0.5F * cosine, 0, 1));
    const vf angle = 2.0F * half_sine * vf_arc_ratio(half_sine);
    const vm behind =
        vf_below((ax * by - ay * bx) * helix->curvature, 0) & vf_above(angle, overlap);
    const vf seen =
        (details[TPCD_HELIX_TIME] - helix->time + details[TPCD_HELIX_LAG] - helix->lag) *
        d->cm_per_bin;
    const vf late = vf_abs(seen) - z_per_rad * vf_select(behind, full_turn - angle, angle);
    const vf dz = vf_select(vf_above(details[TPCD_HELIX_SIDE] * helix->side, 0),
                            vf_min(vf_abs(late), vf_abs(late - z_per_rad * full_turn)),
                            vf_max(late, vf_all(0)));
    return vf_square(summary[TPCD_HELIX_CENTRE_X] - helix->centre_x) +
           vf_square(summary[TPCD_HELIX_CENTRE_Y] - helix->centre_y) +
           vf_square((summary[TPCD_HELIX_TGL] + helix->tgl) * radius) + dz * dz;
}

/* -2 ln of the probability density of each other end's five values, if it continues the item:
 * χ² + ln det V + 5 ln 2π, plus the costs of the rarer kinds of link. Infinite if a cut fails. */
TPCD_FN vf tpcd_link_costs(const tpcd_link_args *a, uint32_t item, vi others)
{
    const float five_ln_2_pi = 9.19F;
    const tpcd_detector *d = a->detector;
    const tpcd_end_helix *helix = &a->helix[item];
    const tpcd_end_helices other = tpcd_gather_end_helices(a->helix, others);
    const tpcd_connecting_helix connection = tpcd_connect_ends(d, helix, &other);
    const vf turns = vf_abs(connection.turn) / (2 * TPCD_PI);
    const vm crossing = vm_not(tpcd_on_same_side(helix, &other));
    vm fails = vf_above(turns, tpcd_looper_parameters.link_max_turns) |
               (crossing & vf_above(turns, tpcd_looper_parameters.link_max_crossing_turns));
    if (a->triggered)
        fails = fails | (crossing & vf_above(vf_abs(tpcd_electrode_lag_of(d, helix, connection)),
                                             tpcd_looper_parameters.link_trigger_tolerance_bins));
    const tpcd_end_comparison comparison = tpcd_compare_ends(d, helix, &other, connection);
    const vf cost =
        comparison.chi2 + comparison.log_determinant + five_ln_2_pi +
        vf_where(crossing, vf_all(tpcd_looper_parameters.link_crossing_cost)) +
        vf_where(vf_above(turns, 1), vf_all(tpcd_looper_parameters.link_missed_turn_cost));
    return vf_select(vm_not(fails) & vf_below(comparison.chi2, d->config.merge_chi2), cost,
                     vf_all(INFINITY));
}

/* The window in which an end seeks its partner. */
typedef struct {
    float centre, curvature, tgl; /* half widths, in cm, 1/cm and 1 */
    float from, to;               /* arrival times, in bins */
} tpcd_link_window;

TPCD_FN tpcd_link_window tpcd_link_window_of(const tpcd_detector *d, const tpcd_end_helix *helix)
{
    const float radius = 1 / fabsf(helix->curvature), time = helix->time + helix->lag;
    const float tgl = fabsf(helix->tgl), slack = tpcd_looper_parameters.window_slack_bins;
    const float turn_bins =
        2 * TPCD_PI * radius * (tgl + tpcd_looper_parameters.window_extra_tgl) / d->cm_per_bin;
    const float gap_bins = tpcd_looper_parameters.link_max_turns * turn_bins;
    const tpcd_link_window window = {
        .centre = tpcd_looper_parameters.window_centre_cm +
                  tpcd_looper_parameters.window_centre_per_radius * radius,
        .curvature = tpcd_looper_parameters.window_curvature_fraction / radius,
        .tgl = tpcd_looper_parameters.window_tgl_fraction * (1 + tgl),
        .from = time - slack,
        .to = time + slack + TPCD_MIN(gap_bins, d->drift_bins)};
    return window;
}

/* Lists those of a cell's unlinked ends that lie in the item's window. Returns the number of all
 * ends in the window, linked or not, which measures the density of chance matches. */
TPCD_INLINE uint32_t tpcd_search_centre_cell(const tpcd_link_args *a, uint32_t item,
                                             tpcd_link_window w, tpcd_range near,
                                             tpcd_shortlist *list)
{
    const tpcd_end_helix *helix = &a->helix[item];
    uint32_t candidates = 0;
    for (uint32_t first = near.begin; first < near.end; first += TPCD_LANES) {
        vf seen[TPCD_HELIX_SUMMARY], details[TPCD_HELIX_DETAILS];
        vf_load_fours(a->summary + (size_t)first * TPCD_HELIX_SUMMARY, TPCD_HELIX_SUMMARY, seen);
        const vf off = vf_max(vf_abs(seen[TPCD_HELIX_CENTRE_X] - helix->centre_x),
                              vf_abs(seen[TPCD_HELIX_CENTRE_Y] - helix->centre_y));
        const vm opposite =
            vf_below(vf_abs(seen[TPCD_HELIX_TGL] + helix->tgl), w.tgl) &
            vf_below(vf_abs(seen[TPCD_HELIX_CURVATURE] + helix->curvature), w.curvature);
        vm wanted = opposite & vf_below(off, w.centre);
        if (!vm_any(wanted))
            continue;
        vm live;
        const vi end = vi_gather(a->end_of, vi_items(first, near.end, &live));
        const float *batch_details = a->details + (size_t)first * TPCD_HELIX_DETAILS;
        vf_load_fours(batch_details, TPCD_HELIX_DETAILS, details);
        wanted = wanted & live & tpcd_may_follow(a->detector, helix, details) &
                 vi_ne(end >> 1, vi_all((int32_t)(a->end_of[item] / TPCD_ENDS)));
        if (!vm_any(wanted))
            continue;
        candidates += (uint32_t)tpcd_popcount(vm_bits(wanted));
        vf distance = vf_all(0);
        if (list->ranked) {
            vf_load_fours(batch_details + TPCD_HELIX_X, TPCD_HELIX_DETAILS, details + TPCD_HELIX_X);
            distance = tpcd_distance_from_end_helix(a->detector, helix, seen, details);
        }
        tpcd_shortlist_offer(list, first, wanted & vi_lt(vi_gather(a->partner, end), vi_all(0)),
                             distance);
        if (!tpcd_shortlist_is_open(list))
            break;
    }
    return candidates;
}

typedef struct {
    uint32_t candidates;
    bool capped;
} tpcd_link_search;

TPCD_FN tpcd_link_search tpcd_search_link_window(const tpcd_link_args *a, uint32_t item,
                                                 tpcd_link_window w, tpcd_shortlist *list)
{
    const tpcd_detector *d = a->detector;
    const tpcd_end_helix *helix = &a->helix[item];
    const uint32_t last_i = tpcd_centre_cell(d, helix->centre_x + w.centre),
                   last_j = tpcd_centre_cell(d, helix->centre_y + w.centre);
    const uint32_t max_ends = tpcd_looper_parameters.window_max_ends_per_cell;
    tpcd_link_search search = {0, false};
    for (uint32_t i = tpcd_centre_cell(d, helix->centre_x - w.centre); i <= last_i; i++)
        for (uint32_t j = tpcd_centre_cell(d, helix->centre_y - w.centre);
             j <= last_j && tpcd_shortlist_is_open(list); j++) {
            tpcd_range near = tpcd_group_between(
                &a->ends, tpcd_helix_group(i, j, helix->curvature < 0), w.from, w.to);
            search.capped |= near.end - near.begin > max_ends;
            near.end = TPCD_MIN(near.end, near.begin + max_ends);
            search.candidates += tpcd_search_centre_cell(a, item, w, near, list);
        }
    return search;
}

typedef struct {
    uint32_t end;
    float cost;
    float candidates; /* the ends in the window */
} tpcd_link_choice;

/* The unlinked end of least cost in the window. If the shortlist overflows, the search runs again
 * and keeps the nearest. */
TPCD_FN tpcd_link_choice tpcd_choose_link(const tpcd_link_args *a, uint32_t item,
                                          tpcd_link_window w)
{
    tpcd_shortlist list;
    tpcd_shortlist_start(&list, false);
    tpcd_link_search search = tpcd_search_link_window(a, item, w, &list);
    if (list.overflowed) {
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_leg_pairs], 1);
        tpcd_shortlist_start(&list, true);
        search = tpcd_search_link_window(a, item, w, &list);
    }
    if (search.capped)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_leg_searches], 1);
    tpcd_link_choice choice = {TPCD_NO_END, INFINITY, (float)search.candidates};
    for (int i = 0; i < list.count; i++)
        TPCD_PREFETCH(a->helix, list.item[i]);
    for (uint32_t first = 0; first < (uint32_t)list.count; first += TPCD_LANES) {
        vm live;
        const vi other = vi_gather(list.item, vi_items(first, (uint32_t)list.count, &live));
        const vf cost = tpcd_link_costs(a, item, other);
        TPCD_EACH_LANE_OF (live &vf_below(cost, choice.cost), lane)
            if (TPCD_LANE(cost, lane) < choice.cost) {
                choice.cost = TPCD_LANE(cost, lane);
                choice.end = a->end_of[TPCD_LANE(other, lane)];
            }
    }
    return choice;
}

/* An end bids for its likeliest partner if cost + 2 ln ρ is below link_max_cost, where ρ is the
 * number of candidates over the window's volume in the five values that the cost compares. */
TPCD_FN void tpcd_match_leg_ends(const tpcd_link_args *a, uint32_t item)
{
    const float min_cost = -100; /* subtracted, because a bid must not be negative */
    const tpcd_detector *d = a->detector;
    const tpcd_end_helix *helix = &a->helix[item];
    if (!a->seeks[item] || a->partner[a->end_of[item]] != TPCD_NO_END)
        return;
    a->seeks[item] = false;
    const tpcd_link_window w = tpcd_link_window_of(d, helix);
    const tpcd_link_choice choice = tpcd_choose_link(a, item, w);
    if (choice.end == TPCD_NO_END)
        return;
    const float volume = 16 * w.centre * w.centre * w.curvature / fabsf(helix->curvature) * w.tgl *
                         (w.to - w.from) * d->cm_per_bin;
    a->seeks[item] = choice.cost + 2 * tpcd_log(choice.candidates / volume) <
                     tpcd_looper_parameters.link_max_cost;
    if (a->seeks[item])
        tpcd_bid(a->best, a->end_of[item], choice.end, TPCD_MAX(choice.cost - min_cost, 0));
}

TPCD_FN void tpcd_settle_links(const tpcd_link_args *a, uint32_t item)
{
    if (a->partner[item] == TPCD_NO_END)
        a->partner[item] = tpcd_mutual_choice(a->best, item);
}

#endif
