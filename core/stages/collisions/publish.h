/* Turns the finished mixture into results: the collisions' columns in order of time, and for each
 * track its collision, its time and that time's error. It also runs where no collisions are sought,
 * since every track needs the error. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_PUBLISH_H
#define TPCD_CORE_STAGES_COLLISIONS_PUBLISH_H

#include "core/stages/collisions/choices.h"

typedef struct {
    tpcd_mixture_args mixture;
    uint32_t *is_collision; /* by vertex */
    uint32_t *vertex_of;    /* by collision */
    uint64_t *key;          /* by collision */
    int32_t *collision_of;  /* by vertex: 1 + its collision, or 0 */
    tpcd_origins origins;
    float trigger_time0;

    const uint32_t *track_of; /* by estimate */
    tpcd_legs legs;
    tpcd_chains chains;
    int32_t *track_collision;
    float *sigma_time0;
} tpcd_collision_args;

TPCD_FN void tpcd_flag_collisions(const tpcd_collision_args *a, uint32_t item)
{
    a->is_collision[item] = tpcd_is_collision(&a->mixture.vertex[item]);
}

/* A collision's T in the readout's bins: a multiple of TPCD_TIME_STEP_BINS, or the trigger's. */
TPCD_INLINE float tpcd_collision_time(const tpcd_collision_args *a, uint32_t collision)
{
    const tpcd_detector *d = a->mixture.detector;
    const tpcd_vertex *v = &a->mixture.vertex[a->vertex_of[collision]];
    const vf lag = tpcd_whole_steps(vf_all(v->time * d->rebinning));
    return v->triggered ? a->trigger_time0 + d->delay_bins
                        : v->origin * d->rebinning + vf_first(lag);
}

enum { TPCD_COLLISION_KEY_BITS = 27 };

/* The key is T in steps, from one longest frame before the start to three after it. */
TPCD_FN void tpcd_key_collisions(const tpcd_collision_args *a, uint32_t item)
{
    const float frame_steps = (float)TPCD_MAX_BINS / TPCD_TIME_STEP_BINS;
    const float steps = tpcd_collision_time(a, item) / TPCD_TIME_STEP_BINS;
    a->key[item] = (uint32_t)((int32_t)tpcd_clamp(steps, -frame_steps, 3 * frame_steps) +
                              (int32_t)frame_steps);
}

/* The fit's variance of z is too large for a collision that stands alone, and too small where
 * collisions are so frequent that others hide in its peaks. The factor that corrects it is
 * z_variance_scale_alone + (z_crowded_spacing_bins / the local spacing of collisions)². */
TPCD_FN float tpcd_z_variance_scale(const tpcd_collision_args *a, uint32_t item)
{
    const uint32_t neighbours = tpcd_collision_parameters.z_spacing_neighbours;
    const float min_span = tpcd_collision_parameters.z_spacing_min_span_bins;
    const float max_scale = tpcd_collision_parameters.z_max_variance_scale;
    const uint32_t first = item - TPCD_MIN(item, neighbours);
    const uint32_t last = TPCD_MIN(item + neighbours, tpcd_counted(a->origins.count) - 1);
    const float span = tpcd_collision_time(a, last) - tpcd_collision_time(a, first);
    const float crowding = tpcd_collision_parameters.z_crowded_spacing_bins *
                           (float)(last - first) /
                           TPCD_MAX(span / a->mixture.detector->rebinning, min_span);
    const float scale = tpcd_collision_parameters.z_variance_scale_alone + crowding * crowding;
    return TPCD_MIN(scale, max_scale);
}

TPCD_FN void tpcd_write_collisions(const tpcd_collision_args *a, uint32_t item)
{
    const float prior = tpcd_collision_parameters.xy_prior_per_cm2;
    const tpcd_detector *d = a->mixture.detector;
    const tpcd_vertex *v = &a->mixture.vertex[a->vertex_of[item]];
    const float *s = v->xy_sums;
    const float xx = s[TPCD_SUM_XX] + prior, xy = s[TPCD_SUM_XY], yy = s[TPCD_SUM_YY] + prior;
    const float determinant = TPCD_MAX(xx * yy - xy * xy, prior * prior);
    const tpcd_collisions *to = &a->origins.collisions;
    a->collision_of[a->vertex_of[item]] = (int32_t)item + 1;
    const float time = a->origins.electrode_time[item] = tpcd_collision_time(a, item);
    const float variance = v->time_variance + tpcd_collision_parameters.shaping_variance_bins2;
    to->time[item] = v->triggered ? a->trigger_time0 : time - d->delay_bins;
    to->sigma_time[item] = v->triggered ? 0 : sqrtf(variance) * d->rebinning;
    to->z[item] = v->z_bins * tpcd_coarse_bin_cm(d);
    to->sigma_z[item] =
        sqrtf(v->z_variance * tpcd_z_variance_scale(a, item)) * tpcd_coarse_bin_cm(d);
    to->x[item] = (yy * s[TPCD_SUM_X] - xy * s[TPCD_SUM_Y]) / determinant + d->config.beam_x;
    to->y[item] = (xx * s[TPCD_SUM_Y] - xy * s[TPCD_SUM_X]) / determinant + d->config.beam_y;
    to->sigma_x[item] = sqrtf(yy / determinant);
    to->sigma_y[item] = sqrtf(xx / determinant);
    to->tracks[item] = 0;
}

/* Some secondaries point to the beam line by chance, with estimates that lie anywhere within a full
 * drift of their collision. Between large collisions they are most of the estimates. */
TPCD_FN bool tpcd_points_by_chance(const tpcd_mixture_args *m, uint32_t estimate)
{
    const tpcd_t0_estimate *e = &m->estimates.estimate[estimate];
    const float reach = tpcd_coarse_drift_bins(m->detector);
    const tpcd_range near =
        tpcd_all_estimates_near(&m->estimates, e->side, e->time + e->lag, reach);
    const float by_chance =
        tpcd_collision_parameters.chance_fraction * (float)(near.end - near.begin) / (2 * reach);
    const tpcd_t0_estimates alone = tpcd_gather_estimates(e, vi_all(0));
    return 2 * by_chance * vf_first(tpcd_untimed_exit_density(m, &alone)) > m->total[estimate];
}

/* The error of a track's time, in bins, if it has no collision. The track may lie anywhere in the
 * drift volume, but many come from an end plate or end in it. The assumed place need not be the
 * mean of all these. For a track from the beam line, whose estimate has `variance`, the luminous
 * region may limit the error further. */
TPCD_FN float tpcd_own_time_sigma(const tpcd_collision_args *a, uint32_t track, float variance)
{
    const float at_plate = tpcd_collision_parameters.end_plate_fraction;
    const float min_sigma =
        tpcd_collision_parameters.min_time_sigma_bins * a->mixture.detector->rebinning;
    const tpcd_detector *d = a->mixture.detector;
    const tpcd_fit *fit = &a->legs.fit[a->chains.first[track]];
    const uint8_t source = a->legs.lists.list[a->chains.first[track]].source;
    if (source != TPCD_TIME0_ASSUMED)
        return source == TPCD_TIME0_TRIGGER
                   ? 0
                   : tpcd_collision_parameters.crossing_sigma_cm / d->cm_per_bin;
    const float inner = fabsf(fit->state[TPCD_INNER].z) / d->cm_per_bin;
    const float outer = fabsf(fit->state[TPCD_OUTER].z) / d->cm_per_bin;
    const float room = d->drift_bins - fabsf(outer - inner);
    const float to_plate = d->drift_bins - TPCD_MAX(inner, outer), to_middle = to_plate - room / 2;
    const float mean_square = (1 - at_plate) * (room * room / 12 + to_middle * to_middle) +
                              at_plate * to_plate * to_plate;
    const float in_volume = TPCD_MAX(sqrtf(mean_square), min_sigma);
    const float beam_bins = d->config.vertex_sigma_z / d->cm_per_bin;
    return variance > 0 ? TPCD_MIN(sqrtf(beam_bins * beam_bins + variance), in_volume) : in_volume;
}

/* In coarse bins: the times that agree with the track's own crossing of the electrode, and that
 * keep its ends in the drift volume. In a triggered frame, only the trigger's tracks allow any. */
TPCD_FN tpcd_time_range tpcd_allowed_times(const tpcd_collision_args *a, uint32_t index)
{
    const float slack = tpcd_collision_parameters.join_slack_bins;
    const tpcd_detector *d = a->mixture.detector;
    const tpcd_hit_list *list = &a->legs.lists.list[index];
    const tpcd_state *state = a->legs.fit[index].state;
    const float inner = tpcd_state_arrival(d, &state[TPCD_INNER]) / d->rebinning,
                outer = tpcd_state_arrival(d, &state[TPCD_OUTER]) / d->rebinning;
    const float drift =
        tpcd_coarse_drift_bins(d) * (1 + tpcd_collision_parameters.drift_uncertainty);
    tpcd_time_range range = {TPCD_MAX(inner, outer) - slack,
                             TPCD_MIN(inner, outer) + drift + slack};
    if (list->source == TPCD_TIME0_ELECTRODE) {
        range.earliest = TPCD_MAX(range.earliest, list->time / d->rebinning - slack);
        range.latest = TPCD_MIN(range.latest, list->time / d->rebinning + slack);
    }
    if (a->mixture.vertex->triggered && list->source != TPCD_TIME0_TRIGGER)
        range.latest = -INFINITY;
    return range;
}

/* An item is a sorted estimate, whose track takes its collision's time. */
TPCD_FN void tpcd_join_collisions(const tpcd_collision_args *a, uint32_t item)
{
    const tpcd_detector *d = a->mixture.detector;
    const uint32_t track = a->track_of[item], index = a->chains.first[track];
    const tpcd_t0_estimate *e = &a->mixture.estimates.estimate[item];
    tpcd_hit_list *list = &a->legs.lists.list[index];
    /* With a distortion map the stage runs twice, and the second run decides anew. */
    if (list->source == TPCD_TIME0_COLLISION)
        list->source = list->sides == TPCD_BOTH_SIDES ? TPCD_TIME0_ELECTRODE : TPCD_TIME0_ASSUMED;
    tpcd_collision_choices choices;
    memset(&choices, 0, sizeof choices);
    const bool near_beam =
        fabsf(e->dca) < tpcd_collision_parameters.choice_max_dca_radii * d->row_x[0];
    const int32_t collision = tpcd_counted(a->origins.count) && near_beam
                                  ? tpcd_weigh_collisions(&a->mixture, a->collision_of, item,
                                                          tpcd_allowed_times(a, index), &choices)
                                  : -1;
    a->origins.choices[track] = choices;
    a->track_collision[track] = collision;
    if (collision < 0) {
        const bool by_chance = tpcd_counted(a->origins.count) && e->variance > 0 &&
                               tpcd_points_by_chance(&a->mixture, item);
        a->sigma_time0[track] = tpcd_own_time_sigma(
            a, track, by_chance ? 0 : e->variance * d->rebinning * d->rebinning);
        return;
    }
    a->sigma_time0[track] = tpcd_join_collision(&a->origins, (uint32_t)collision, list);
}

#endif
