/* What a slot makes of its hit on one row, given the neighbours that picked it too.
 *
 * A cluster of n particles lies at their centre of charge. Their charges fluctuate, so about their
 * plain centre it has, in y and in z, the variance
 *
 *   C = merged_variance V + fraction_variance S
 *
 * where V is its own, and S their mean squared distance from that centre. With r the cluster's
 * residual from the centre and u the slot's own distance from it, the likelihood rises if the slot
 * moves by
 *
 *   r + fraction_variance (r² / C - 1) u,   with the weight 1 / (n C).
 *
 * The second term parts strands whose clusters scatter too much, and closes those that are one. */
#ifndef TPCD_CORE_STAGES_BUNDLES_SHARING_H
#define TPCD_CORE_STAGES_BUNDLES_SHARING_H

#include "core/stages/bundles/strands.h"

typedef struct {
    int sharers;  /* with the slot itself; 0 for a hole */
    float score;  /* for the particle's having crossed this row */
    float excess; /* for there being one more particle than the sharers */
    float chi2;
    float share;                      /* of the charge */
    float residual[TPCD_COORDINATES]; /* r */
    float variance[TPCD_COORDINATES]; /* V */
    float split[TPCD_COORDINATES];    /* from the cluster to the slot's own part of it */
    float target[TPCD_COORDINATES], weight[TPCD_COORDINATES]; /* for the slot's offset */
} tpcd_row_verdict;

/* The other slots that may share a slot's hits. */
TPCD_INLINE uint32_t tpcd_count_others(const tpcd_strand_plan *plan)
{
    return 2 * plan->neighbours + 1;
}

TPCD_INLINE uint32_t tpcd_other_slot(const tpcd_strand_plan *plan, uint32_t slot, uint32_t i)
{
    return i < 2 * plan->neighbours ? 2 * plan->neighbour[i / 2] + i % 2 : slot ^ 1;
}

TPCD_INLINE float tpcd_distance2_of(const tpcd_pick *pick)
{
    return pick->residual[TPCD_Y] * pick->residual[TPCD_Y] +
           pick->residual[TPCD_Z] * pick->residual[TPCD_Z];
}

/* The height of a slot's cloud of charge at its hit. */
TPCD_INLINE float tpcd_cloud_at(const tpcd_pick *pick)
{
    const float sigma = tpcd_bundle_parameters.cloud_sigma_cm;
    return vf_first(vf_exp(vf_all(tpcd_distance2_of(pick) * (-0.5F / (sigma * sigma)))));
}

/* Sums over the slots that picked one hit. */
typedef struct {
    int count;
    bool strongest; /* whether no other has a higher score */
    float residual[TPCD_COORDINATES], square[TPCD_COORDINATES], others_cloud;
} tpcd_sharers;

TPCD_INLINE void tpcd_add_sharer(tpcd_sharers *sharers, const tpcd_pick *pick)
{
    sharers->count++;
    for (int k = 0; k < TPCD_COORDINATES; k++) {
        sharers->residual[k] += pick->residual[k];
        sharers->square[k] += pick->residual[k] * pick->residual[k];
    }
}

TPCD_INLINE tpcd_sharers tpcd_find_sharers(const tpcd_strand_args *a, uint32_t slot, int row,
                                           const tpcd_pick *own)
{
    const tpcd_strand_plan *plan = &a->plan[slot / 2];
    const float score = a->last.slot[slot].rows.sum;
    tpcd_sharers sharers = {0, true, {0, 0}, {0, 0}, 0};
    tpcd_add_sharer(&sharers, own);
    for (uint32_t i = 0; i < tpcd_count_others(plan); i++) {
        const uint32_t number = tpcd_other_slot(plan, slot, i);
        const tpcd_slot *other = &a->last.slot[number];
        const tpcd_pick *pick = a->last.pick + tpcd_first_of_rows(a, number) + row;
        if (!other->alive || pick->hit != own->hit || row < other->rows.begin ||
            row >= other->rows.end)
            continue;
        tpcd_add_sharer(&sharers, pick);
        sharers.others_cloud += tpcd_cloud_at(pick);
        sharers.strongest &= other->rows.sum < score || (other->rows.sum == score && number > slot);
    }
    return sharers;
}

/* A shared hit speaks for the slot as far as its charge is that of n particles rather than n - 1.
 * The strongest sharer needs no such proof, so that of two strands of one particle one stays. */
TPCD_INLINE float tpcd_score_of_shared(const tpcd_sharers *sharers, float log_charge)
{
    const float most = tpcd_bundle_parameters.score_max_shared;
    const float all = tpcd_log((float)sharers->count),
                others = tpcd_log((float)(sharers->count - 1));
    return tpcd_clamp(tpcd_bundle_parameters.score_per_log_charge * (all - others) *
                          (log_charge - 0.5F * (all + others)),
                      sharers->strongest ? tpcd_bundle_parameters.score_min_strongest : -most,
                      most);
}

TPCD_FN void tpcd_judge_row(const tpcd_strand_args *a, uint32_t slot, int row, tpcd_row_verdict *v)
{
    const tpcd_hits *h = &a->hits;
    const tpcd_row_crossing *c = a->crossing + tpcd_first_of_rows(a, slot / 2) + row;
    const tpcd_pick *pick = a->last.pick + tpcd_first_of_rows(a, slot) + row;
    v->sharers = 0;
    v->excess = 0;
    v->score = c->over_pads ? -tpcd_tracker_parameters.score_hole
                            : -tpcd_tracker_parameters.score_blind_hole;
    if (pick->hit == TPCD_NO_HIT)
        return;
    const tpcd_sharers sharers = tpcd_find_sharers(a, slot, row, pick);
    const bool shared = sharers.count > 1;
    const float per_sharer = 1 / (float)sharers.count,
                fraction = tpcd_bundle_parameters.fraction_variance;
    float chi2 = 0, area2 = 1;
    for (int k = 0; k < TPCD_COORDINATES; k++) {
        const tpcd_offset *offset = &a->last.slot[slot].offset[k];
        const float stretch = k == TPCD_Y ? c->secant : 1;
        const vf packed = tpcd_unpack_variance(
            h, vi_all((int32_t)(h->packed[pick->hit] >> (k == TPCD_Y ? 16 : 0) & 0xffff)));
        const float own = (vf_first(packed) + c->variance[k]) *
                          (shared ? tpcd_bundle_parameters.merged_variance : 1);
        const float r = sharers.residual[k] * per_sharer, u = r - pick->residual[k];
        const float variance = own + fraction * fabsf(sharers.square[k] * per_sharer - r * r);
        const float spread = TPCD_MIN(r * r / variance, tpcd_bundle_parameters.max_spread_chi2) - 1;
        const float predicted = tpcd_offset_variance_at(offset, c->path);
        chi2 += r * r / (variance + predicted);
        area2 *= predicted;
        v->residual[k] = r;
        v->variance[k] = own;
        v->split[k] = r * own / variance - pick->residual[k];
        v->target[k] = tpcd_offset_at(offset, c->path) +
                       (r + tpcd_bundle_parameters.spread_gain * fraction * spread * u) / stretch;
        v->weight[k] = per_sharer * stretch * stretch / variance;
    }
    for (int k = 0; k < TPCD_COORDINATES; k++)
        v->weight[k] /= 1 + chi2 / tpcd_bundle_parameters.half_weight_chi2;
    const float log_charge =
        tpcd_log(tpcd_clamp(h->clusters.qtot[pick->hit], tpcd_tracker_parameters.min_qtot,
                            tpcd_tracker_parameters.max_qtot)) -
        c->log_charge;
    const float alone = tpcd_bundle_parameters.score_own -
                        chi2 * tpcd_tracker_parameters.score_per_chi2 -
                        TPCD_MIN(sqrtf(area2) * tpcd_tracker_parameters.score_per_cm2,
                                 tpcd_tracker_parameters.score_max_area_cost);
    const float cloud = shared ? tpcd_cloud_at(pick) : 1;
    v->sharers = sharers.count;
    v->chi2 = chi2;
    v->share = cloud / (cloud + sharers.others_cloud);
    v->score = shared ? tpcd_score_of_shared(&sharers, log_charge) : TPCD_MAX(alone, v->score);
    v->excess =
        tpcd_clamp(log_charge - (shared ? tpcd_log((float)sharers.count) : 0) -
                       tpcd_bundle_parameters.excess_above_log_charge,
                   -tpcd_bundle_parameters.max_row_excess, tpcd_bundle_parameters.max_row_excess);
}

/* The rows with the greatest sum of scores, or of excesses, by Kadane's algorithm. */
TPCD_FN tpcd_row_run tpcd_best_run(const tpcd_row_verdict *verdict, int begin, int end,
                                   bool of_excess)
{
    tpcd_row_run best = {begin, begin, 0}, run = best;
    for (int row = begin; row < end; row++) {
        run.sum += of_excess ? verdict[row].excess : verdict[row].score;
        run.end = row + 1;
        if (run.sum > best.sum)
            best = run;
        if (!(run.sum > 0)) {
            run.begin = row + 1;
            run.sum = 0;
        }
    }
    return best;
}

#endif
