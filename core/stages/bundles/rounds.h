/* A round fits each slot to its part of its hits, and then picks the nearest hit on every row, also
 * beyond its ends. Between two of the rounds, a strand with too much charge gets a twin. */
#ifndef TPCD_CORE_STAGES_BUNDLES_ROUNDS_H
#define TPCD_CORE_STAGES_BUNDLES_ROUNDS_H

#include "core/stages/bundles/sharing.h"

/* The variance of a primary's distance from the beam line. */
TPCD_INLINE float tpcd_origin_variance(const tpcd_detector *d, const tpcd_axis *axis)
{
    const float aside = tpcd_track_parameters.scattering_gev * axis->curvature /
                        d->curvature_per_qpt * tpcd_track_parameters.wall_radius_fraction *
                        d->row_x[0];
    return tpcd_bundle_parameters.beam_sigma_cm * tpcd_bundle_parameters.beam_sigma_cm +
           aside * aside * d->config.wall_thickness;
}

TPCD_FN void tpcd_fit_slot(const tpcd_strand_args *a, uint32_t number,
                           const tpcd_row_verdict *verdict, tpcd_slot *slot)
{
    const tpcd_strand_plan *plan = &a->plan[number / 2];
    const tpcd_row_crossing *crossing = a->crossing + tpcd_first_of_rows(a, number / 2);
    const float middle = crossing[(slot->rows.begin + slot->rows.end) / 2].path;
    tpcd_offset_sums sums[TPCD_COORDINATES];
    memset(sums, 0, sizeof sums);
    for (int row = slot->rows.begin; row < slot->rows.end; row++)
        for (int k = 0; k < TPCD_COORDINATES && verdict[row].sharers; k++)
            tpcd_add_to_offset(&sums[k], crossing[row].path - middle, verdict[row].target[k],
                               verdict[row].weight[k]);
    const float variance = tpcd_origin_variance(a->hits.detector, &a->axis[plan->list]);
    const float sigma = tpcd_bundle_parameters.origin_sigma_cm;
    slot->offset[TPCD_Y] =
        tpcd_solve_offset(&sums[TPCD_Y], middle, tpcd_bundle_parameters.start_sigma_cm);
    slot->offset[TPCD_Z] =
        tpcd_solve_offset(&sums[TPCD_Z], middle, tpcd_bundle_parameters.dip_bend_sigma_cm);
    tpcd_draw_to_origin(&slot->offset[TPCD_Y], 0, variance);
    tpcd_draw_to_origin(&slot->offset[TPCD_Z], plan->origin_z,
                        variance + sigma * sigma +
                            tpcd_bundle_parameters.origin_inflation * plan->origin_variance);
}

/* Measures a slot's excess of charge. Two particles' clusters scatter along the line between them,
 * and they part in proportion to the path. */
TPCD_FN void tpcd_measure_excess(const tpcd_row_crossing *crossing, const tpcd_row_verdict *verdict,
                                 tpcd_slot *slot)
{
    const float least_cm2 = 1e-4F;
    const tpcd_row_run run = tpcd_best_run(verdict, slot->rows.begin, slot->rows.end, true);
    float spread[TPCD_COORDINATES] = {0, 0}, product = 0, path = 0, hits = 0;
    for (int row = run.begin; row < run.end; row++) {
        const tpcd_row_verdict *v = &verdict[row];
        if (!v->sharers)
            continue;
        for (int k = 0; k < TPCD_COORDINATES; k++)
            spread[k] +=
                v->residual[k] * v->residual[k] -
                v->variance[k] * (v->sharers > 1 ? 1 : tpcd_bundle_parameters.merged_variance);
        product += v->residual[TPCD_Y] * v->residual[TPCD_Z];
        path += crossing[row].path;
        hits++;
    }
    slot->excess = run.sum;
    for (int k = 0; k < TPCD_COORDINATES && hits > 0; k++)
        slot->parting[k] = (k == TPCD_Z && product < 0 ? -hits : hits) / path *
                           tpcd_bundle_parameters.parting_sigmas *
                           sqrtf(TPCD_MAX(spread[k] / hits, least_cm2));
}

/* Charge alone proves no twin: the particle may be a helium nucleus, or the gain higher than
 * configured. So on some rows the two must each have a cluster of their own. */
TPCD_FN bool tpcd_twin_is_apart(const tpcd_strand_args *a, uint32_t twin)
{
    const float near_cm = tpcd_bundle_parameters.max_shared_distance_cm;
    const tpcd_pick *own = a->last.pick + tpcd_first_of_rows(a, twin);
    const tpcd_pick *other = a->last.pick + tpcd_first_of_rows(a, twin - 1);
    const tpcd_row_run rows = a->last.slot[twin].rows;
    if (!a->last.slot[twin - 1].alive)
        return true;
    int apart = 0;
    for (int row = rows.begin; row < rows.end; row++)
        apart += own[row].hit != other[row].hit && own[row].hit != TPCD_NO_HIT &&
                 other[row].hit != TPCD_NO_HIT && tpcd_distance2_of(&own[row]) < near_cm * near_cm;
    return apart >= tpcd_bundle_parameters.min_twin_rows;
}

TPCD_INLINE int tpcd_count_shared(const tpcd_row_verdict *verdict, tpcd_row_run rows)
{
    int shared = 0;
    for (int row = rows.begin; row < rows.end; row++)
        shared += verdict[row].sharers > 1;
    return shared;
}

/* The first round has only the legs' own hits, so it leaves their ends. Later a slot dies if its
 * neighbours explain its hits without it. */
TPCD_FN void tpcd_renew_slot(const tpcd_strand_args *a, uint32_t number,
                             const tpcd_row_verdict *verdict)
{
    tpcd_slot *slot = &a->next.slot[number];
    *slot = a->last.slot[number];
    const tpcd_row_run best = tpcd_best_run(verdict, 0, a->hits.detector->rows, false);
    if (a->round > 0 && best.sum >= tpcd_bundle_parameters.min_score)
        slot->rows = best;
    else if (a->round > 1 &&
             2 * tpcd_count_shared(verdict, slot->rows) > slot->rows.end - slot->rows.begin)
        slot->alive = false;
    if (number % 2 && a->round >= tpcd_bundle_parameters.rounds - 2 &&
        !tpcd_twin_is_apart(a, number))
        slot->alive = false;
    tpcd_fit_slot(a, number, verdict, slot);
    if (a->round + 1 == tpcd_bundle_parameters.parting_round)
        tpcd_measure_excess(a->crossing + tpcd_first_of_rows(a, number / 2), verdict, slot);
}

TPCD_FN tpcd_pick tpcd_pick_nearest(const tpcd_hits *h, const tpcd_row_crossing *c, float time,
                                    const tpcd_slot *slot)
{
    const float window_cm = tpcd_bundle_parameters.window_cm;
    const tpcd_pick none = {TPCD_NO_HIT, {0, 0}};
    const float offset[TPCD_COORDINATES] = {tpcd_offset_at(&slot->offset[TPCD_Y], c->path) *
                                                c->secant,
                                            tpcd_offset_at(&slot->offset[TPCD_Z], c->path)};
    if (c->all_row < 0)
        return none;
    const tpcd_hit_range around = tpcd_hit_range_around(
        h, h->grid + (size_t)c->all_row * h->shape->cells, c->pad + offset[TPCD_Y] / c->cm_per_pad,
        window_cm / fabsf(c->cm_per_pad), time, c->lag + offset[TPCD_Z] / c->cm_per_bin,
        window_cm / fabsf(c->cm_per_bin));
    const tpcd_range range =
        tpcd_hits_to_search(h, around.hits.begin, around.hits.end, around.window);
    const uint32_t nearest =
        tpcd_nearest(h->packed + range.begin, range.end - range.begin, around.window);
    if (nearest >= (uint32_t)TPCD_WINDOW_RADIUS2 << TPCD_PLACE_BITS)
        return none;
    /* A packed hit may have wrapped round into the window. */
    const tpcd_pick pick =
        tpcd_pick_of(h, c, time, offset, range.begin + tpcd_place_in_range(nearest));
    return tpcd_distance2_of(&pick) < window_cm * window_cm ? pick : none;
}

enum { TPCD_PICKS_AHEAD = 5 };

/* A round mostly picks the last one's hit again. */
TPCD_INLINE void tpcd_prefetch_picked(const tpcd_strand_args *a, uint32_t slot, int row)
{
    if (TPCD_LANES == 1 || row >= a->hits.detector->rows)
        return;
    const int32_t hit = (int32_t)a->last.pick[tpcd_first_of_rows(a, slot) + (size_t)row].hit;
    TPCD_PREFETCH(a->hits.packed, hit); /* a hole is -1 */
    TPCD_PREFETCH(a->hits.clusters.qtot, hit);
    TPCD_PREFETCH(a->hits.clusters.pad, hit);
    TPCD_PREFETCH(a->hits.clusters.time, hit);
}

typedef struct {
    tpcd_row_verdict verdict[TPCD_MAX_ROWS];
} tpcd_follow_strands_shared;

enum { TPCD_ROUND_JUDGE, TPCD_ROUND_FIT, TPCD_ROUND_PICK, tpcd_follow_strands_phases };

/* A block is a slot, and its threads share the rows. */
TPCD_FN void tpcd_follow_strands(const tpcd_strand_args *a, tpcd_follow_strands_shared *shared,
                                 tpcd_block_thread t, int phase)
{
    const int rows = a->hits.detector->rows;
    if (!a->last.slot[t.block].alive) {
        if (t.thread == 0)
            a->next.slot[t.block].alive = false;
    } else if (phase == TPCD_ROUND_JUDGE) {
        for (int row = (int)t.thread; row < rows; row += (int)t.threads) {
            tpcd_prefetch_picked(a, t.block, row + TPCD_PICKS_AHEAD);
            tpcd_judge_row(a, t.block, row, &shared->verdict[row]);
        }
    } else if (phase == TPCD_ROUND_PICK) {
        const tpcd_row_crossing *crossing = a->crossing + tpcd_first_of_rows(a, t.block / 2);
        const float time = a->axis[a->plan[t.block / 2].list].time;
        tpcd_pick *pick = a->next.pick + tpcd_first_of_rows(a, t.block);
        for (int row = (int)t.thread; row < rows; row += (int)t.threads)
            pick[row] = tpcd_pick_nearest(&a->hits, &crossing[row], time, &a->next.slot[t.block]);
    } else if (t.thread == 0) {
        tpcd_renew_slot(a, t.block, shared->verdict);
    }
}

/* Strands that share their hits see the same excess. Only the one with the most gets the twin. */
TPCD_FN bool tpcd_has_rival(const tpcd_strand_args *a, uint32_t strand)
{
    const tpcd_strand_plan *plan = &a->plan[strand];
    const tpcd_slot *own = &a->last.slot[2 * (size_t)strand];
    const tpcd_pick *pick = a->last.pick + tpcd_first_of_rows(a, 2 * strand);
    for (uint32_t i = 0; i < plan->neighbours; i++) {
        const uint32_t number = 2 * plan->neighbour[i];
        const tpcd_slot *other = &a->last.slot[number];
        if (!other->alive || other->excess < own->excess ||
            (other->excess == own->excess && number > 2 * strand))
            continue;
        const tpcd_pick *others = a->last.pick + tpcd_first_of_rows(a, number);
        int shared = 0;
        for (int row = other->rows.begin; row < other->rows.end; row++)
            shared += pick[row].hit != TPCD_NO_HIT && pick[row].hit == others[row].hit;
        if (shared > tpcd_bundle_parameters.min_rival_rows)
            return true;
    }
    return false;
}

/* An item is a strand. It changes `last` in place, but for what tpcd_has_rival reads. */
TPCD_FN void tpcd_part_strands(const tpcd_strand_args *a, uint32_t item)
{
    tpcd_slot *own = &a->last.slot[2 * (size_t)item], *twin = own + 1;
    if (!own->alive || !(own->excess > tpcd_bundle_parameters.min_excess) ||
        tpcd_has_rival(a, item))
        return;
    *twin = *own;
    for (int k = 0; k < TPCD_COORDINATES; k++) {
        own->offset[k].term[0] -= own->parting[k] * own->offset[k].middle;
        own->offset[k].term[1] -= own->parting[k];
        twin->offset[k].term[0] += own->parting[k] * own->offset[k].middle;
        twin->offset[k].term[1] += own->parting[k];
    }
    const int rows = a->hits.detector->rows;
    const tpcd_row_crossing *crossing = a->crossing + tpcd_first_of_rows(a, item);
    tpcd_pick *pick = a->last.pick + tpcd_first_of_rows(a, 2 * item);
    for (int row = 0; row < rows; row++) {
        pick[rows + row] = pick[row];
        for (int k = 0; k < TPCD_COORDINATES; k++) {
            const float moved =
                own->parting[k] * crossing[row].path * (k == TPCD_Y ? crossing[row].secant : 1);
            pick[row].residual[k] += moved;
            pick[rows + row].residual[k] -= moved;
        }
    }
}

#endif
