/* What the rounds work on, and how it starts. Every strand has two *slots*: an even one for itself,
 * and an odd one for a *twin*, a second particle that its clusters may turn out to hold. A slot
 * *picks* one hit on each row. A round reads the last round's slots and picks, and writes new ones,
 * so strands do not wait for each other. */
#ifndef TPCD_CORE_STAGES_BUNDLES_STRANDS_H
#define TPCD_CORE_STAGES_BUNDLES_STRANDS_H

#include "core/runtime/kernel_list.h"
#include "core/stages/bundles/axes.h"
#include "core/stages/bundles/offset.h"
#include "core/stages/fit/dedx.h"
#include "core/stages/tracker/parameters.h"
#include "core/stages/tracker/row_crossing.h"
#include "core/track/nearest.h"

enum { TPCD_Y, TPCD_Z, TPCD_COORDINATES };

/* Where an axis crosses a row. */
typedef struct {
    int32_t all_row;                  /* of the detector; -1 if it cannot get there */
    float pad, lag;                   /* as read out; the lag is in bins after the axis's time */
    float cm_per_pad, cm_per_bin;     /* of y and of z, with their signs */
    float path;                       /* from the beam line, over the last row's radius */
    float secant;                     /* of its angle to x: y for each cm across the axis */
    float variance[TPCD_COORDINATES]; /* that its angles add to a hit's */
    float log_charge;                 /* ln of one stiff particle's typical qtot */
    bool over_pads;
} tpcd_row_crossing;

typedef struct {
    uint32_t hit;                     /* or TPCD_NO_HIT */
    float residual[TPCD_COORDINATES]; /* hit minus strand, in cm */
} tpcd_pick;

typedef struct {
    int32_t begin, end;
    float sum;
} tpcd_row_run;

typedef struct {
    bool alive;
    tpcd_offset offset[TPCD_COORDINATES];
    tpcd_row_run rows;               /* that the particle crossed, with their score */
    float excess;                    /* of charge over that of the known strands; see rounds.h */
    float parting[TPCD_COORDINATES]; /* where a twin would lie, in cm for each unit of path */
} tpcd_slot;

typedef struct {
    tpcd_slot *slot;
    tpcd_pick *pick; /* by slot and row */
} tpcd_bundle_state;

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    const tpcd_axis *axis;
    const tpcd_strand_plan *plan;
    tpcd_row_crossing *crossing; /* by strand and row */
    tpcd_bundle_state last, next;
    int round;
} tpcd_strand_args;

TPCD_INLINE size_t tpcd_first_of_rows(const tpcd_strand_args *a, uint32_t item)
{
    return (size_t)item * (size_t)a->hits.detector->rows;
}

/* The axis at the beam line, in the frame of the sector that holds the leg's outer end. */
TPCD_FN tpcd_track tpcd_start_of_axis(const tpcd_detector *d, const tpcd_axis *axis, int sector)
{
    float angle = axis->azimuth - d->alpha[sector];
    for (int turns = 0; turns < 2; turns++)
        angle += angle > TPCD_PI ? -2 * TPCD_PI : angle < -TPCD_PI ? 2 * TPCD_PI : 0;
    tpcd_track t;
    memset(&t, 0, sizeof t);
    t.x = vf_all(d->beam_x[sector]);
    t.y = vf_all(d->beam_y[sector]);
    t.z = vf_all(axis->z);
    t.snp = vf_clamp(vf_arc_sine(vf_all(angle)), -tpcd_fit_parameters.max_snp,
                     tpcd_fit_parameters.max_snp);
    t.tgl = vf_all(axis->tgl);
    t.qpt = vf_all(axis->curvature / d->curvature_per_qpt);
    t.time = vf_all(axis->time);
    t.sector = vi_all(sector);
    return t;
}

/* Moves a track to a row of its sector, and gives the distortion and alignment there. */
TPCD_FN vm tpcd_meet_row(const tpcd_detector *d, tpcd_track *t, vi row, vf row_x, tpcd_shift *shift,
                         vm wanted)
{
    const tpcd_material vacuum = tpcd_vacuum();
    const float max_snp = tpcd_fit_parameters.max_snp;
    *shift = tpcd_no_shift();
    wanted = tpcd_transport(d, t, &vacuum, tpcd_x_on_row(d, t, row_x, *shift), max_snp, wanted);
    for (int i = 0; i < tpcd_tracker_parameters.distortion_iterations && d->correction; i++)
        *shift = tpcd_distortion_on_row(d, t, row, row_x, *shift);
    if (d->alignment)
        *shift = tpcd_shift_plus(*shift, vf_all(1), tpcd_alignment_at(d, t->sector, row, t->y));
    return tpcd_transport(d, t, &vacuum, tpcd_x_on_row(d, t, row_x, *shift), max_snp, wanted);
}

/* The qtot that gives the typical sample of dE/dx. */
TPCD_INLINE vf tpcd_typical_charge(const tpcd_detector *d, const tpcd_track *t,
                                   const tpcd_row_lanes *r)
{
    const float max_snp = tpcd_fit_parameters.max_snp, least_adc = 1;
    const float wanted = tpcd_bundle_parameters.typical_sample_mips * d->config.gain /
                         tpcd_dedx_parameters.nominal_gain *
                         tpcd_dedx_parameters.qtot_per_ionisation * tpcd_pulse_bins(&d->config);
    const vf drift = vf_clamp(d->config.drift_length - vf_abs(t->z), 0, d->config.drift_length);
    const tpcd_passage p =
        tpcd_passage_of(d, r->pitch, r->pad_width,
                        vf_clamp(tpcd_incidence(d, t), -max_snp, max_snp), t->tgl, drift);
    const vf unseen = tpcd_whole_charge(d, &p, vf_all(0));
    return vf_max((wanted / tpcd_sample_scale(d, &p, drift, vf_all(0)) - unseen) /
                      (tpcd_whole_charge(d, &p, vf_all(1)) - unseen),
                  vf_all(least_adc));
}

/* Each lane takes one of the rows from `first` on. */
TPCD_FN void tpcd_cross_rows(const tpcd_detector *d, const tpcd_axis *axis, int sector,
                             uint32_t first, tpcd_row_crossing *to)
{
    vm live;
    const vi items = vi_items(first, (uint32_t)d->rows, &live), row = vi_where(live, items);
    const tpcd_row_lanes r = tpcd_rows_at(d, row);
    tpcd_track t = tpcd_start_of_axis(d, axis, sector);
    tpcd_shift shift, beyond;
    const vm reached = tpcd_meet_row(d, &t, row, r.x, &shift, live);
    const vm outside = reached & vm_all(d->has_neighbours) &
                       vf_gt(vf_abs(t.y - shift.y), r.x * d->boundary_on_row);
    if (vm_any(outside)) {
        tpcd_track turned = t;
        vm crosses =
            tpcd_rotate(d, &turned, tpcd_neighbour(d, t.sector, vf_gt(t.y, shift.y)), outside);
        crosses = tpcd_meet_row(d, &turned, row, r.x, &beyond, crosses);
        tpcd_copy_where(crosses, &t, &turned);
        tpcd_take_shift(crosses, &shift, beyond);
    }
    const float side = tpcd_side_of(d, sector);
    vf along = t.y - shift.y, projection = vf_all(1), vy = vf_all(0), vz = vy, x, y;
    if (tpcd_has_arcs(d)) {
        along = tpcd_along_arc(r.x, along);
        projection = vf_sqrt(tpcd_arc_projection2(&t, tpcd_incidence(d, &t)));
    }
    tpcd_add_track_variance(d, &t, r.pitch, &vy, &vz);
    tpcd_place_from_beam(d, &t, &x, &y);
    const vf pad = side * along / r.pad_width + r.middle_pad, distance = vf_sqrt(x * x + y * y);
    const vf lag = (t.z - shift.z) * (-side / d->cm_per_bin), secant = 1.0F / vf_cosine_of(t.snp);
    const vf cm_per_pad = side * r.pad_width * projection;
    const vf log_charge = vf_log(tpcd_typical_charge(d, &t, &r));
    const vm over_pads = tpcd_over_live_pads(d, t.sector, row, &r, along);
    TPCD_EACH_LANE_OF (live, lane) {
        const tpcd_row_crossing crossing = {
            vm_lane(reached, lane) ? TPCD_LANE(t.sector, lane) * d->rows + TPCD_LANE(row, lane)
                                   : -1,
            TPCD_LANE(pad, lane),
            TPCD_LANE(lag, lane),
            TPCD_LANE(cm_per_pad, lane),
            -side * d->cm_per_bin,
            tpcd_path_to(axis->curvature, TPCD_LANE(distance, lane)) / d->row_x[d->rows - 1],
            TPCD_LANE(secant, lane),
            {TPCD_LANE(vy, lane), TPCD_LANE(vz, lane)},
            TPCD_LANE(log_charge, lane),
            vm_lane(over_pads, lane)};
        to[TPCD_LANE(row, lane)] = crossing;
    }
}

/* A hit, as seen from the place `offset` beside the axis. */
TPCD_INLINE tpcd_pick tpcd_pick_of(const tpcd_hits *h, const tpcd_row_crossing *c, float time,
                                   const float *offset, uint32_t hit)
{
    const tpcd_pick pick = {
        hit,
        {(h->clusters.pad[hit] - c->pad) * c->cm_per_pad - offset[TPCD_Y],
         (h->clusters.time[hit] - time - c->lag) * c->cm_per_bin - offset[TPCD_Z]}};
    return pick;
}

typedef struct {
    char unused;
} tpcd_start_strands_shared;

enum { TPCD_START_CROSSINGS, TPCD_START_PICKS, tpcd_start_strands_phases };

/* A block is a strand. It starts on its axis, with its leg's hits. */
TPCD_FN void tpcd_start_strands(const tpcd_strand_args *a, tpcd_start_strands_shared *shared,
                                tpcd_block_thread t, int phase)
{
    (void)shared;
    const tpcd_detector *d = a->hits.detector;
    const uint32_t index = a->plan[t.block].list, rows = (uint32_t)d->rows;
    const tpcd_fit *fit = &a->legs.fit[index];
    tpcd_row_crossing *crossing = a->crossing + tpcd_first_of_rows(a, t.block);
    tpcd_pick *pick = a->next.pick + tpcd_first_of_rows(a, 2 * t.block);
    if (phase == TPCD_START_CROSSINGS) {
        const tpcd_pick none = {TPCD_NO_HIT, {0, 0}};
        for (uint32_t row = t.thread * TPCD_LANES; row < rows; row += t.threads * TPCD_LANES)
            tpcd_cross_rows(d, &a->axis[index], fit->state[TPCD_OUTER].sector, row, crossing);
        for (uint32_t row = t.thread; row < rows; row += t.threads)
            pick[row] = none;
        return;
    }
    const tpcd_hit_list list = a->legs.lists.list[index];
    const uint32_t *hit = a->legs.lists.hit + list.begin;
    const tpcd_clusters *c = &a->hits.clusters;
    const float on_axis[TPCD_COORDINATES] = {0, 0};
    for (uint32_t i = t.thread; i < list.count; i += t.threads) {
        const int row = c->row[hit[i]];
        if ((i == 0 || c->row[hit[i - 1]] != row) &&
            crossing[row].all_row == c->sector[hit[i]] * d->rows + row)
            pick[row] =
                tpcd_pick_of(&a->hits, &crossing[row], a->axis[index].time, on_axis, hit[i]);
    }
    if (t.thread > 0)
        return;
    tpcd_slot *slot = a->next.slot + 2 * (size_t)t.block;
    memset(slot, 0, 2 * sizeof *slot);
    slot->alive = true;
    slot->rows.begin = fit->row[TPCD_INNER];
    slot->rows.end = fit->row[TPCD_OUTER] + 1;
    slot->rows.sum = (float)fit->points;
}

#endif
