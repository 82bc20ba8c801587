/* Writes the result's columns from the tracks, each a chain of fitted legs. */
#ifndef TPCD_CORE_STAGES_FIT_PUBLISH_H
#define TPCD_CORE_STAGES_FIT_PUBLISH_H

#include "core/stages/fit/passes.h"

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    tpcd_chains chains;
    float trigger_time0;
    const uint32_t *new_conditions; /* or NULL */
    uint32_t *needs_refit;          /* by list, zeroed */
    bool to_reference;              /* whether inner states move to the reference x */
    tpcd_tracks tracks;
    uint32_t *counters;
} tpcd_publish_args;

/* A track's first leg is fitted again if its species is not the one that was assumed, or if its
 * time has changed and the calibration depends on z, or if the frame has new conditions. */
TPCD_FN void tpcd_plan_refits(const tpcd_publish_args *a, uint32_t item)
{
    const float same_time_bins = tpcd_fit_parameters.refit_above_shift_bins;
    const tpcd_detector *d = a->hits.detector;
    const uint32_t index = a->chains.first[item];
    tpcd_hit_list *list = &a->legs.lists.list[index];
    const tpcd_fit *fit = &a->legs.fit[index];
    /* With a map or following this runs twice, and the second species is mostly the first. */
    const int32_t fitted_as = d->config.follow || d->correction
                                  ? TPCD_MAX(list->species, (int)TPCD_SPECIES_pion)
                                  : TPCD_SPECIES_pion;
    const bool other_mass = d->config.fit_mass && d->config.fit_material &&
                            TPCD_MAX(fit->species, (int)TPCD_SPECIES_pion) != fitted_as;
    const bool moved = tpcd_depends_on_z(d) && list->source != TPCD_TIME0_ASSUMED &&
                       fabsf(list->time - fit->state[TPCD_INNER].time) > same_time_bins;
    list->species = (uint16_t)(d->config.fit_mass ? fit->species : 0);
    const uint32_t concerns =
        TPCD_RENEW_ALL | (list->source != TPCD_TIME0_ASSUMED ? TPCD_RENEW_TIMED : 0);
    const bool renewed = a->new_conditions && *a->new_conditions & concerns;
    if (renewed && list->source == TPCD_TIME0_TRIGGER)
        list->time = a->trigger_time0 + d->delay_bins;
    a->needs_refit[index] = other_mass || moved || renewed;
}

/* The number of a leg's hits with that fate. A first leg has no repeated hits, so there the fit's
 * own count serves. */
TPCD_INLINE uint32_t tpcd_count_fate(const tpcd_legs *legs, uint32_t index, bool first,
                                     uint8_t fate)
{
    const tpcd_hit_list list = legs->lists.list[index];
    const uint8_t *fates = legs->fate + list.begin;
    const uint32_t fitted = (uint32_t)legs->fit[index].hits;
    if (first)
        return fate == TPCD_HIT_FITTED ? fitted : list.count - fitted;
    uint32_t count = 0;
    for (uint32_t i = 0; i < list.count; i++)
        count += fates[i] == fate;
    return count;
}

/* The next places in the result's lists. */
typedef struct {
    uint32_t fitted, rejected;
} tpcd_list_places;

/* Lists a leg's hits in order of flight. */
TPCD_FN tpcd_list_places tpcd_list_leg(const tpcd_publish_args *a, uint32_t index,
                                       tpcd_list_places next)
{
    const tpcd_hit_list list = a->legs.lists.list[index];
    const bool inward = a->chains.link[index].inward;
    const uint32_t step = inward ? UINT32_MAX : 1, *hit = a->legs.lists.hit;
    const uint8_t *fate = a->legs.fate;
    uint32_t *fitted = a->tracks.cluster, *rejected = a->tracks.rejected;
    for (uint32_t i = 0, entry = list.begin + (inward ? list.count - 1 : 0); i < list.count;
         i++, entry += step) {
        if (fate[entry] == TPCD_HIT_FITTED)
            fitted[next.fitted++] = hit[entry];
        else if (fate[entry] == TPCD_HIT_REJECTED)
            rejected[next.rejected++] = hit[entry];
    }
    return next;
}

TPCD_FN void tpcd_count_track_clusters(const tpcd_publish_args *a, uint32_t item)
{
    const uint32_t first = a->chains.first[item];
    uint32_t fitted = 0, rejected = 0, doubled = 0;
    for (uint32_t leg = first; leg != TPCD_NO_LIST; leg = a->chains.link[leg].next) {
        fitted += tpcd_count_fate(&a->legs, leg, leg == first, TPCD_HIT_FITTED);
        rejected += tpcd_count_fate(&a->legs, leg, leg == first, TPCD_HIT_REJECTED);
        doubled += (uint32_t)(a->legs.fit[leg].hits - a->legs.fit[leg].points);
    }
    a->tracks.first_cluster[item] = fitted;
    a->tracks.first_rejected[item] = rejected;
    if (doubled)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_fit_double_rows], doubled);
}

TPCD_FN void tpcd_write_legs(const tpcd_publish_args *a, uint32_t item)
{
    const tpcd_tracks *to = &a->tracks;
    tpcd_list_places next = {to->first_cluster[item], to->first_rejected[item]};
    uint32_t sides = 0;
    int32_t ndf = 0;
    float chi2 = 0;
    const uint32_t first = a->chains.first[item];
    for (uint32_t leg = first; leg != TPCD_NO_LIST; leg = a->chains.link[leg].next) {
        const uint32_t begin = next.fitted;
        next = tpcd_list_leg(a, leg, next);
        memset(to->leg + begin, a->chains.link[leg].number, next.fitted - begin);
        sides |= a->legs.lists.list[leg].sides;
        chi2 += a->legs.fit[leg].chi2;
        ndf += 2 * a->legs.fit[leg].points - (a->hits.detector->has_field ? 5 : 4);
        to->legs[item] = (uint8_t)(a->chains.link[leg].number + 1);
    }
    to->sides[item] = (uint8_t)sides;
    to->chi2[item] = chi2;
    to->ndf[item] = (int16_t)TPCD_MIN(ndf, INT16_MAX);
}

/* Moves a state to the reference x, in the frame of the sector in which it arrives there. A state
 * that cannot get there stays where it is. */
TPCD_FN void tpcd_move_to_reference(const tpcd_detector *d, tpcd_track *t, vf mass, vm wanted)
{
    const tpcd_material material = tpcd_fit_material(d, *t, mass);
    const vf x = vf_all(d->config.reference_x);
    tpcd_track moved = *t;
    vi sector = t->sector;
    for (int i = 0; i < tpcd_fit_parameters.reference_max_sectors; i++) {
        wanted = tpcd_move_to(d, &moved, &material, sector, x, tpcd_fit_parameters.max_snp, wanted);
        tpcd_copy_where(wanted & tpcd_is_sound(&moved), t, &moved);
        wanted = wanted & vf_gt(vf_abs(moved.y), x * d->boundary_slope);
        sector = tpcd_neighbour(d, moved.sector, vf_above(moved.y, 0));
    }
}

TPCD_FN void tpcd_write_covariance(float *to, const tpcd_state *s)
{
    const float cov[TPCD_COV_SIZE] = {s->cyy, 0,      s->czz, s->cys, 0,      s->css, 0,     s->czt,
                                      0,      s->ctt, s->cyq, 0,      s->csq, 0,      s->cqq};
    tpcd_copy_floats(to, cov, TPCD_COV_SIZE);
}

TPCD_FN void tpcd_write_first_leg(const tpcd_publish_args *a, size_t track, const tpcd_state *ends)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_tracks *to = &a->tracks;
    const tpcd_state *inner = &ends[TPCD_INNER], *outer = &ends[TPCD_OUTER];
    const tpcd_fit *fit = &a->legs.fit[a->chains.first[track]];
    float *const columns[TPCD_ENDS][6] = {
        {to->x, to->y, to->z, to->snp, to->tgl, to->qpt},
        {to->outer_x, to->outer_y, to->outer_z, to->outer_snp, to->outer_tgl, to->outer_qpt}};
    for (int end = 0; end < TPCD_ENDS; end++) {
        const tpcd_state *s = &ends[end];
        const float values[] = {s->x, s->y, s->z, s->snp, s->tgl, s->qpt};
        for (size_t i = 0; i < TPCD_LENGTH(values); i++)
            columns[end][i][track] = values[i];
    }
    to->alpha[track] = d->alpha[inner->sector];
    to->outer_alpha[track] = d->alpha[outer->sector];
    tpcd_write_covariance(to->cov + track * TPCD_COV_SIZE, inner);
    tpcd_write_covariance(to->outer_cov + track * TPCD_COV_SIZE, outer);
    to->time0_source[track] = a->legs.lists.list[a->chains.first[track]].source;
    to->time0[track] = to->time0_source[track] == TPCD_TIME0_TRIGGER ? a->trigger_time0
                                                                     : inner->time - d->delay_bins;
    to->species[track] = tpcd_pdg_code(fit->species);
    to->dedx[track] = fit->dedx[TPCD_QTOT][0];
    to->sigma_dedx[track] = fit->sigma_dedx;
    to->dedx_qmax[track] = fit->dedx[TPCD_QMAX][0];
    for (size_t i = 0; i < TPCD_CHAMBERS; i++) {
        to->dedx_chambers[track * TPCD_CHAMBERS + i] = fit->dedx[TPCD_QTOT][1 + i];
        to->dedx_qmax_chambers[track * TPCD_CHAMBERS + i] = fit->dedx[TPCD_QMAX][1 + i];
    }
}

/* Both ends of the lists `index`, with z and x as they are published. Returns the masses. */
TPCD_FN vf tpcd_load_published_ends(const tpcd_publish_args *a, vi index, vm live, tpcd_track *end)
{
    const tpcd_detector *d = a->hits.detector;
    vi species = vi_all(0);
    vf time = vf_all(0);
    TPCD_EACH_LANE (lane) {
        tpcd_prefetch_bytes(&a->legs.fit[TPCD_LANE(index, lane)], sizeof(tpcd_fit));
        tpcd_prefetch_list(&a->legs, a->legs.lists.list[TPCD_LANE(index, lane)]);
    }
    TPCD_EACH_LANE (lane) {
        const tpcd_hit_list list = a->legs.lists.list[TPCD_LANE(index, lane)];
        const tpcd_state *state = a->legs.fit[TPCD_LANE(index, lane)].state;
        for (int i = 0; i < TPCD_ENDS; i++)
            tpcd_load_lane(&end[i], lane, &state[i]);
        TPCD_LANE(species, lane) = list.species;
        TPCD_LANE(time, lane) =
            tpcd_track_time(d, &a->legs, &a->chains, (uint32_t)TPCD_LANE(index, lane));
    }
    for (int i = 0; i < TPCD_ENDS; i++)
        tpcd_count_from(d, &end[i], time);
    if (a->to_reference)
        tpcd_move_to_reference(d, &end[TPCD_INNER], tpcd_mass_of(species), live);
    return tpcd_mass_of(species);
}

TPCD_FN void tpcd_publish_tracks(const tpcd_publish_args *a, uint32_t first, uint32_t count)
{
    vm live;
    const vi index = vi_gather(a->chains.first, vi_items(first, count, &live));
    tpcd_track end[TPCD_ENDS];
    tpcd_load_published_ends(a, index, live, end);
    TPCD_EACH_LANE (lane) {
        if (!vm_lane(live, lane))
            continue;
        tpcd_state ends[TPCD_ENDS];
        for (int i = 0; i < TPCD_ENDS; i++)
            tpcd_store_lane(&ends[i], &end[i], lane);
        tpcd_write_first_leg(a, first + (size_t)lane, ends);
        tpcd_write_legs(a, first + (uint32_t)lane);
    }
}

#endif
