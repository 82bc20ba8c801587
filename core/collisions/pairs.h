/* Pairs a peak of side A with one of side C whose edge agrees. The collision's time is the mean of
 * the two peaks, and its z half their distance. Then tracks join the collisions. */
#ifndef TPCD_CORE_COLLISIONS_PAIRS_H
#define TPCD_CORE_COLLISIONS_PAIRS_H

#include "core/collisions/peaks.h"

#define TPCD_NO_PEAK UINT32_MAX

typedef struct {
    uint32_t partner;
    float odds; /* the logarithm of those for this pair against chance */
} tpcd_choice;

typedef struct {
    float origin, time, variance; /* the electrode time is the sum of the first two */
    float z;
    uint32_t peak[TPCD_SIDES]; /* those that are its own, or TPCD_NO_PEAK */
} tpcd_vertex;

typedef struct {
    const tpcd_detector *detector;
    const tpcd_peak *peak; /* by side and time */
    const uint32_t *cell;  /* by peak */
    uint32_t peaks, cells;
    float first_time;
    float *offset; /* by which edges are late where the drift velocity is off, and its weight */
    bool offset_known;
    tpcd_choice *choice; /* by peak */
    tpcd_vertex *vertex; /* by peak, where it founds one */
    uint32_t *founds;    /* by peak */

    uint32_t *founder;       /* by collision: its peak */
    uint64_t *key;           /* by collision */
    int32_t *peak_collision; /* by peak: 1 + its collision, from 0 */
    tpcd_collisions collisions;

    const tpcd_vote *vote; /* by track */
    tpcd_legs legs;
    tpcd_chains chains;
    int32_t *track_collision;
    float *sigma_time0;
} tpcd_pair_args;

#define TPCD_PAIR_MAX_Z_SIGMAS 4.5F
#define TPCD_PAIR_LEAST_ODDS 3.0F
#define TPCD_PAIR_LEAST_LEAD 2.0F  /* over the second choice */
#define TPCD_DRIFT_DOUBT 0.02F     /* of the configured drift velocity */
#define TPCD_LONE_EDGE_TRACKS 3.0F /* that a peak needs to found a collision without a partner */
#define TPCD_LONE_EDGE_SHARE 0.12F /* of its tracks */

/* The peaks of one side between two times. */
TPCD_FN tpcd_range tpcd_peaks_between(const tpcd_pair_args *a, uint32_t side, float from, float to)
{
    const float times[] = {from, to};
    uint32_t found[2];
    for (int i = 0; i < 2; i++) {
        const float place =
            tpcd_clamp((times[i] - a->first_time) * TPCD_CELLS_PER_BIN, 0, (float)a->cells);
        const uint32_t cell = side * a->cells + (uint32_t)place;
        uint32_t low = 0, high = a->peaks;
        while (low < high) {
            const uint32_t middle = (low + high) / 2;
            if (a->cell[middle] < cell)
                low = middle + 1;
            else
                high = middle;
        }
        found[i] = low;
    }
    const tpcd_range range = {found[0], found[1]};
    return range;
}

/* The logarithm of the odds that an edge `off` from its place belongs there. */
TPCD_FN float tpcd_edge_odds(const tpcd_peak *peak, float off, float variance)
{
    const float chance_bins = 60, per_track = 2, least = -12;
    if (!(peak->edge_tracks > 0))
        return 0;
    variance += peak->edge_variance;
    const float odds =
        tpcd_log(chance_bins / sqrtf(2 * TPCD_PI * variance)) - 0.5F * off * off / variance;
    return TPCD_MAX(odds - per_track / peak->edge_tracks,
                    TPCD_MAX(-per_track * peak->edge_tracks, least));
}

/* The mean of two peaks, counted from the first's origin. */
TPCD_INLINE float tpcd_pair_time(const tpcd_peak *p, const tpcd_peak *q)
{
    return 0.5F * (q->origin - p->origin + q->time + p->time);
}

TPCD_FN float tpcd_pair_odds(const tpcd_pair_args *a, const tpcd_peak *p, const tpcd_peak *q)
{
    const float asymmetry = 0.1F, worst_size_chi2 = 12;
    const tpcd_detector *d = a->detector;
    const float time = tpcd_pair_time(p, q),
                z_sigmas = (time - p->time) * d->cm_per_bin / d->config.vertex_sigma_z;
    const float both = p->tracks + q->tracks + 1, unequal = p->tracks - q->tracks;
    const float size_chi2 = unequal * unequal / (both + asymmetry * asymmetry * both * both);
    const float p_off = p->edge - time, q_off = q->origin - p->origin + q->edge - time;
    const float prior = -0.5F * (z_sigmas * z_sigmas + TPCD_MIN(size_chi2, worst_size_chi2));
    if (a->offset_known) {
        const float variance = 0.25F * (p->variance + q->variance) + 1 / a->offset[1];
        return prior + tpcd_edge_odds(p, p_off - a->offset[0], variance) +
               tpcd_edge_odds(q, q_off - a->offset[0], variance);
    }
    const float doubt = TPCD_DRIFT_DOUBT * d->drift_bins;
    if (!(p->edge_tracks > 0 && q->edge_tracks > 0))
        return 0;
    return prior + tpcd_edge_odds(p, p_off - q_off, q->edge_variance) +
           tpcd_edge_odds(q, q_off, doubt * doubt);
}

TPCD_FN void tpcd_choose_peaks(const tpcd_pair_args *a, uint32_t item)
{
    const tpcd_detector *d = a->detector;
    const tpcd_peak *p = &a->peak[item];
    const float reach = 2 * TPCD_PAIR_MAX_Z_SIGMAS * d->config.vertex_sigma_z / d->cm_per_bin;
    const tpcd_range near = tpcd_peaks_between(a, !p->side, p->origin - reach, p->origin + reach);
    tpcd_choice best = {TPCD_NO_PEAK, 0};
    float second = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        /* Side A first, so that both peaks find the same odds. */
        const float odds =
            p->side ? tpcd_pair_odds(a, &a->peak[i], p) : tpcd_pair_odds(a, p, &a->peak[i]);
        second = TPCD_MAX(second, TPCD_MIN(odds, best.odds));
        if (odds > best.odds) {
            best.partner = i;
            best.odds = odds;
        }
    }
    if (best.odds < TPCD_PAIR_LEAST_ODDS || best.odds < second + TPCD_PAIR_LEAST_LEAD)
        best.partner = TPCD_NO_PEAK;
    a->choice[item] = best;
}

TPCD_INLINE bool tpcd_is_paired(const tpcd_pair_args *a, uint32_t peak)
{
    return a->choice[peak].partner != TPCD_NO_PEAK &&
           a->choice[a->choice[peak].partner].partner == peak;
}

/* One item. A robust mean, over the pairs, of how late their edges are: first the place where
 * most weight gathers, then the mean around it. */
TPCD_FN void tpcd_measure_offset(const tpcd_pair_args *a, uint32_t item)
{
    const float doubt = TPCD_DRIFT_DOUBT * a->detector->drift_bins, trust = 0.5F, narrowing = 0.75F;
    const int steps = 12;
    float offset = 0, weights = 0, width = doubt;
    (void)item;
    for (int step = 0; step < steps; step++) {
        float sum = 0;
        weights = 0;
        for (uint32_t i = 0; i < a->peaks; i++) {
            const tpcd_peak *p = &a->peak[i];
            if (!tpcd_is_paired(a, i) || !(p->edge_tracks > 0))
                continue;
            const tpcd_peak *q = &a->peak[a->choice[i].partner];
            const float off = p->edge - tpcd_pair_time(p, q) - offset;
            const float variance = p->edge_variance + 0.25F * (p->variance + q->variance);
            const float weight = tpcd_bell(off * off / (variance + width * width)) / variance;
            sum += weight * off;
            weights += weight;
        }
        offset += weights > 0 ? sum / weights : 0;
        width *= narrowing;
    }
    /* Without evidence the configured velocity stands. */
    a->offset[0] = offset * weights / (weights + trust);
    a->offset[1] = weights + trust;
    a->offset[2] = offset;
    a->offset[3] = weights;
}

enum { TPCD_OFFSET_VALUES = 4 };

/* A pair's peak on side A founds its collision. A peak whose partner is hidden in another
 * collision's peak, or too small to be seen, founds one from its edge. */
TPCD_FN void tpcd_found_collisions(const tpcd_pair_args *a, uint32_t item)
{
    const tpcd_peak *p = &a->peak[item];
    tpcd_vertex vertex = {p->origin,
                          p->edge - a->offset[0],
                          p->edge_variance + 1 / a->offset[1],
                          0,
                          {TPCD_NO_PEAK, TPCD_NO_PEAK}};
    vertex.peak[p->side] = item;
    if (tpcd_is_paired(a, item)) {
        const tpcd_peak *q = &a->peak[a->choice[item].partner];
        vertex.peak[q->side] = a->choice[item].partner;
        vertex.time = tpcd_pair_time(p, q);
        vertex.variance = 0.25F * (p->variance + q->variance);
        a->founds[item] = !p->side;
    } else {
        a->founds[item] =
            p->edge_tracks >= TPCD_MAX(TPCD_LONE_EDGE_TRACKS, TPCD_LONE_EDGE_SHARE * p->tracks);
    }
    vertex.z = (p->side ? p->time - vertex.time : vertex.time - p->time) * a->detector->cm_per_bin;
    if (fabsf(vertex.z) > TPCD_PAIR_MAX_Z_SIGMAS * a->detector->config.vertex_sigma_z)
        a->founds[item] = 0;
    a->vertex[item] = vertex;
}

TPCD_FN void tpcd_key_collisions(const tpcd_pair_args *a, uint32_t item)
{
    const tpcd_vertex *v = &a->vertex[a->founder[item]];
    const float steps =
        (v->origin - a->first_time + v->time + TPCD_EDGE_CELLS) / TPCD_TIME_STEP_BINS;
    a->key[item] = (uint32_t)tpcd_clamp(steps, 0, 1 << 26);
}

enum { TPCD_COLLISION_KEY_BITS = 27 };

TPCD_INLINE float tpcd_vertex_time(const tpcd_vertex *v)
{
    const vf lag = tpcd_whole_steps(vf_all(v->time));
    return v->origin + TPCD_LANE(lag, 0);
}

TPCD_FN void tpcd_write_collisions(const tpcd_pair_args *a, uint32_t item)
{
    const float beam_weight_per_cm2 = 1; /* keeps x and y finite with few tracks */
    const tpcd_detector *d = a->detector;
    const tpcd_vertex *v = &a->vertex[a->founder[item]];
    float s[] = {beam_weight_per_cm2, 0, beam_weight_per_cm2, 0, 0};
    for (int side = 0; side < TPCD_SIDES; side++) {
        if (v->peak[side] == TPCD_NO_PEAK)
            continue;
        a->peak_collision[v->peak[side]] = (int32_t)item + 1;
        for (size_t k = 0; k < TPCD_LENGTH(s); k++)
            s[k] += a->peak[v->peak[side]].sums[k];
    }
    const float determinant = TPCD_MAX(s[0] * s[2] - s[1] * s[1], beam_weight_per_cm2);
    const tpcd_collisions *to = &a->collisions;
    to->time[item] = tpcd_vertex_time(v) - d->delay_bins;
    to->sigma_time[item] = sqrtf(v->variance);
    to->z[item] = v->z;
    to->sigma_z[item] = sqrtf(v->variance) * d->cm_per_bin;
    to->x[item] = (s[2] * s[3] - s[1] * s[4]) / determinant;
    to->y[item] = (s[0] * s[4] - s[1] * s[3]) / determinant;
    to->sigma_x[item] = sqrtf(s[2] / determinant);
    to->sigma_y[item] = sqrtf(s[0] / determinant);
    to->tracks[item] = 0;
}

/* The collision of the peak that explains a vote far better than all others, or -1. */
TPCD_FN int32_t tpcd_collision_for(const tpcd_pair_args *a, const tpcd_vote *v)
{
    const float certainty = 0.85F, stray = 0.1F, tail = 8;
    const float time = v->time + v->lag, reach = 4 * sqrtf(v->variance) + 1;
    const tpcd_range near = tpcd_peaks_between(a, v->side, time - reach, time + reach);
    float best = 0, total = stray;
    int32_t collision = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_peak *p = &a->peak[i];
        const float off = v->time - p->origin + v->lag - p->time;
        const float chi2 = off * off / (v->variance + p->variance), fall = 1 / (1 + chi2 / tail);
        const float likelihood = p->tracks * fall * fall * fall * fall;
        total += likelihood;
        if (likelihood > best && chi2 < TPCD_VOTE_MAX_CHI2) {
            best = likelihood;
            collision = a->peak_collision[i];
        }
    }
    return best > certainty * total ? collision - 1 : -1;
}

/* The error of a time that no collision confirms. */
TPCD_FN float tpcd_own_time_sigma(const tpcd_pair_args *a, uint32_t track)
{
    const float crossing_cm = 0.15F, uniform = 0.288675F, least_bins = 0.5F;
    const tpcd_detector *d = a->detector;
    const tpcd_fit *fit = &a->legs.fit[a->chains.first[track]];
    const uint8_t source = a->legs.lists.list[a->chains.first[track]].source;
    if (source != TPCD_TIME0_ASSUMED)
        return source == TPCD_TIME0_TRIGGER ? 0 : crossing_cm / d->cm_per_bin;
    const float span = fabsf(fit->state[TPCD_OUTER].z - fit->state[TPCD_INNER].z) / d->cm_per_bin;
    const float slack = TPCD_MAX(uniform * (d->drift_bins - span), least_bins);
    const float beam = d->config.vertex_sigma_z / d->cm_per_bin, variance = a->vote[track].variance;
    return variance > 0 ? TPCD_MIN(sqrtf(beam * beam + variance), slack) : slack;
}

TPCD_FN void tpcd_join_collisions(const tpcd_pair_args *a, uint32_t item)
{
    const float slack_bins = 4;
    const tpcd_detector *d = a->detector;
    tpcd_hit_list *list = &a->legs.lists.list[a->chains.first[item]];
    const tpcd_fit *fit = &a->legs.fit[a->chains.first[item]];
    const int32_t collision =
        a->peaks && a->vote[item].variance > 0 ? tpcd_collision_for(a, &a->vote[item]) : -1;
    if (list->source == TPCD_TIME0_COLLISION) /* by an earlier search */
        list->source = list->sides == TPCD_BOTH_SIDES ? TPCD_TIME0_ELECTRODE : TPCD_TIME0_ASSUMED;
    a->track_collision[item] = -1;
    a->sigma_time0[item] = tpcd_own_time_sigma(a, item);
    if (collision < 0)
        return;
    const float time = tpcd_vertex_time(&a->vertex[a->founder[collision]]);
    if (list->source == TPCD_TIME0_ELECTRODE && fabsf(time - list->time) > slack_bins)
        return;
    for (int end = 0; end < TPCD_ENDS; end++) {
        const float depth = time - tpcd_state_arrival(d, &fit->state[end]);
        if (depth < -slack_bins || depth > d->drift_bins * (1 + TPCD_DRIFT_DOUBT) + slack_bins)
            return;
    }
    list->time = time;
    list->source = TPCD_TIME0_COLLISION;
    a->track_collision[item] = collision;
    a->sigma_time0[item] = a->collisions.sigma_time[collision];
    tpcd_atomic_add(&a->collisions.tracks[collision], 1);
}

#endif
