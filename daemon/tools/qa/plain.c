#include "daemon/tools/qa/plain.h"

#include <math.h>
#include <stdlib.h>

#include "proto/truth/tracks.h"

void tpcd_qa_complete_cuts(tpcd_qa_cuts *cuts, const tpcd_conditions *conditions)
{
    const double row_share = 70.0 / 152;
    if (!cuts->min_clusters)
        cuts->min_clusters = tpcd_least_track_clusters(conditions);
    if (!cuts->min_rows)
        cuts->min_rows =
            (uint64_t)fmax(round(row_share * conditions->rows), (double)cuts->min_clusters);
}

double tpcd_qa_least_short_rows(const tpcd_qa_cuts *cuts)
{
    const double share = 40.0 / 70; /* of those that a central primary needs */
    return round(share * (double)cuts->min_rows);
}

tpcd_place tpcd_place_of_track(const tpcd_event_track *track)
{
    const double pt = tpcd_event_track_pt(track);
    return (tpcd_place){{pt, asinh((double)track->tgl), NAN, pt * hypot(1, track->tgl), NAN}};
}

static void describe_track(tpcd_report *r, const tpcd_event *event, const tpcd_event_track *t)
{
    const double measurable_pt = 10, mip_from = 0.4, mip_to = 0.6;
    const tpcd_place place = tpcd_place_of_track(t);
    const double pt = place.on[TPCD_QA_PT], p = place.on[TPCD_QA_MOMENTUM];
    const double chi2 = t->ndf > 0 ? t->chi2 / (double)t->ndf : NAN;
    const double dedx = t->dedx > 0 ? t->dedx : NAN;
    tpcd_report_add(r, TPCD_FIGURE_clusters_per_track, (double)t->size, &place);
    tpcd_report_add(r, TPCD_FIGURE_chi2_per_ndf, chi2, &place);
    if (pt < measurable_pt)
        tpcd_report_add(r, TPCD_FIGURE_mean_pt, pt, NULL);
    if (p > mip_from && p < mip_to)
        tpcd_report_add(r, TPCD_FIGURE_dedx_mip, dedx, NULL);
    if (event->lists_collisions)
        tpcd_report_add(r, TPCD_FIGURE_tracks_in_collisions, t->collision >= 0, &place);
    tpcd_report_fill(r, TPCD_HISTOGRAM_clusters_per_track, (double)t->size, 0);
    tpcd_report_fill(r, TPCD_HISTOGRAM_chi2_per_ndf, chi2, 0);
    tpcd_report_fill(r, TPCD_HISTOGRAM_pt, pt, 0);
    tpcd_report_fill(r, TPCD_HISTOGRAM_eta, place.on[TPCD_QA_ETA], 0);
    tpcd_report_fill(r, TPCD_HISTOGRAM_phi, tpcd_event_track_phi(t), 0);
    tpcd_report_fill(r, TPCD_HISTOGRAM_dedx, dedx, 0);
    tpcd_report_fill(r, TPCD_HISTOGRAM_dedx_by_momentum, p, dedx);
}

static void describe_clusters(tpcd_report *r, const tpcd_event *event)
{
    bool *used = calloc(event->clusters.count + 1, sizeof *used);
    if (!used) {
        r->short_of_memory = true;
        return;
    }
    for (size_t i = 0; i < event->members.count; i++)
        used[event->members.items[i]] = true;
    size_t own = 0;
    for (size_t i = 0; i < event->clusters.count; i++) {
        own += !(event->clusters.items[i].flags & TPCD_CLUSTER_BORROWED);
        r->all[TPCD_FIGURE_clusters_on_tracks].sum += used[i];
    }
    /* A cluster that was taken over is counted in its own frame, and used in this one. */
    r->all[TPCD_FIGURE_clusters_on_tracks].count += event->lacks ? 0 : own;
    tpcd_report_add(r, TPCD_FIGURE_clusters, (double)own, NULL);
    if (event->damaged_blocks > 0)
        tpcd_report_add(r, TPCD_FIGURE_packed_blocks_damaged, (double)event->damaged_blocks, NULL);
    free(used);
}

/* The daughters' momentum across their sum, against how unevenly they share it. */
static void fill_armenteros(tpcd_report *r, const float *plus, const float *minus)
{
    double sum2 = 0, along = 0, plus2 = 0;
    for (int i = 0; i < 3; i++) {
        const double sum = (double)plus[i] + minus[i];
        sum2 += sum * sum;
        along += sum * plus[i];
        plus2 += (double)plus[i] * plus[i];
    }
    tpcd_report_fill(r, TPCD_HISTOGRAM_armenteros, 2 * along / sum2 - 1,
                     sqrt(fmax(plus2 - along * along / sum2, 0)));
}

static void describe_decays(tpcd_report *r, const tpcd_event *event)
{
    for (size_t i = 0; i < event->kinks.count; i++) {
        tpcd_report_add(r, TPCD_FIGURE_kinks, 1, NULL);
        tpcd_report_fill(r, TPCD_HISTOGRAM_kink_qt, event->kinks.items[i].qt, 0);
    }
    for (size_t i = 0; i < event->v0s.count; i++) {
        const tpcd_event_v0 *v0 = &event->v0s.items[i];
        tpcd_report_add(r, TPCD_FIGURE_v0s, 1, NULL);
        tpcd_report_fill(r, TPCD_HISTOGRAM_mass_k0s, v0->mass_k0s, 0);
        /* The faster daughter is the proton, which gives the lower mass. */
        tpcd_report_fill(r, TPCD_HISTOGRAM_mass_lambda, fminf(v0->mass_lambda, v0->mass_antilambda),
                         0);
        tpcd_report_fill(r, TPCD_HISTOGRAM_mass_photon, v0->mass_photon, 0);
        fill_armenteros(r, v0->positive_momentum, v0->negative_momentum);
    }
}

void tpcd_qa_describe(tpcd_report *r, const tpcd_qa_cuts *cuts, const tpcd_event *event)
{
    size_t counted = 0;
    for (size_t i = 0; i < event->tracks.count; i++)
        if (event->tracks.items[i].size >= cuts->min_clusters) {
            describe_track(r, event, &event->tracks.items[i]);
            counted++;
        }
    if (event->has_clusters)
        describe_clusters(r, event);
    tpcd_report_add(r, TPCD_FIGURE_frames, 1, NULL);
    const tpcd_conditions *c = &event->conditions;
    tpcd_report_add(r, TPCD_FIGURE_drift_velocity, c->drift_velocity, NULL);
    tpcd_report_add(r, TPCD_FIGURE_gain, c->gain, NULL);
    if (*c->distortions_checksum)
        tpcd_report_add(r, TPCD_FIGURE_distortion_scale, c->distortion_scale, NULL);
    tpcd_report_add(r, TPCD_FIGURE_frames_incomplete, event->missing_sectors > 0, NULL);
    if (!event->has_tracks)
        return;
    tpcd_report_add(r, TPCD_FIGURE_tracks, (double)counted, NULL);
    tpcd_report_add(r, TPCD_FIGURE_tracks_short, (double)(event->tracks.count - counted), NULL);
    if (event->lists_collisions)
        tpcd_report_add(r, TPCD_FIGURE_collisions, (double)event->collisions.count, NULL);
    describe_decays(r, event);
    for (size_t i = 0; i < event->collisions.count; i++)
        tpcd_report_fill(r, TPCD_HISTOGRAM_collision_z, event->collisions.items[i].z, 0);
}

void tpcd_qa_describe_maps(tpcd_report *r, const tpcd_map_summary *maps)
{
    const uint64_t hits = (uint64_t)maps->all.hits;
    for (int axis = 0; axis < 2; axis++) {
        const double rms = maps->all.value[TPCD_MAP_rms_y_mm + axis];
        if (isfinite(rms))
            r->all[TPCD_FIGURE_rms_y_mm + axis] =
                (tpcd_tally){.sum = rms * (double)hits, .count = hits};
    }
    tpcd_report_add(r, TPCD_FIGURE_hot_pads, (double)maps->hot.count, NULL);
    tpcd_report_add(r, TPCD_FIGURE_cold_pads, (double)maps->cold.count, NULL);
}
