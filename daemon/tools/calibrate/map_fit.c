#include "daemon/tools/calibrate/map_fit.h"

#include <math.h>

#include "daemon/tools/calibrate/map_parameters.h"
#include "daemon/tools/calibrate/median.h"

enum { LEAST_VERTEX_TRACKS = 3 }; /* on a side, for a median */

/* The medians that a track has with the right errors: 19 degrees of freedom, and one. */
static const double IDEAL_CHI2 = 18.3, IDEAL_PULL2 = 0.455;

static void refit(const tpcd_map_model *model, tpcd_sample_track *track)
{
    tpcd_map_correct_track(model, track);
    tpcd_map_correct_track(model, track);
    tpcd_map_fit_track(model, track, NULL);
}

/* Moves the track toward the electrode by changing its time. */
static void lower(const tpcd_map_model *model, tpcd_sample_track *track, double cm)
{
    track->electrode_time -= cm / model->detector->cm_per_bin;
    track->z -= cm;
}

/* The vertex is where the tracks of each side meet, and its time makes those two one place. */
static void place_vertex(tpcd_map_fit *fit, tpcd_sample_track *begin, tpcd_sample_track *end)
{
    double z[2];
    for (int side = 0; side < 2; side++) {
        size_t count = 0;
        for (const tpcd_sample_track *t = begin; t < end; t++)
            if (t->side == side)
                fit->scratch[count++] = (float)t->z;
        z[side] = count >= LEAST_VERTEX_TRACKS ? tpcd_median(fit->scratch, count) : NAN;
    }
    for (tpcd_sample_track *t = begin; t < end; t++) {
        t->miss_along = (float)(z[t->side] - t->z);
        if (isfinite(z[0] + z[1]))
            lower(&fit->model, t, (z[0] + z[1]) / 2);
    }
}

void tpcd_map_fit_tracks(tpcd_map_fit *fit)
{
    tpcd_sample_track *tracks = fit->sample.tracks.items;
    size_t count = 0;
    for (size_t i = 0; i < fit->sample.tracks.count; i++) {
        refit(&fit->model, &tracks[i]);
        if (isfinite(tracks[i].chi2 + tracks[i].z))
            tracks[count++] = tracks[i];
    }
    fit->sample.tracks.count = count;
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && tracks[end].collision == tracks[begin].collision)
            end++;
        if (fit->uses_collisions && tracks[begin].collision != TPCD_NO_COLLISION) {
            place_vertex(fit, tracks + begin, tracks + end);
            continue;
        }
        for (size_t i = begin; i < end; i++) {
            tracks[i].miss_along = NAN;
            lower(&fit->model, &tracks[i], tracks[i].z);
        }
    }
}

/* How badly a track fits: its helix, the beam line, and its vertex's z. The last may be NAN. */
enum { MISFITS = 3 };

static double misfit(const tpcd_sample_track *t, int which)
{
    return which == 0   ? t->chi2 / IDEAL_CHI2
           : which == 1 ? t->miss_across * t->miss_across / t->dca_variance / IDEAL_PULL2
                        : t->miss_along * t->miss_along / t->z_variance / IDEAL_PULL2;
}

/* The cuts follow the medians, and so tighten as the map gets better. */
static double weight_of(const tpcd_sample_track *t, const double typical[MISFITS])
{
    const double chi2 = misfit(t, 0) / (typical[0] * tpcd_map_parameters.chi2_cut_medians);
    const double along = isnan(t->miss_along) ? 0 : misfit(t, 2) / typical[2];
    const double pulls = (misfit(t, 1) / typical[1] + along) * IDEAL_PULL2 /
                         (2 * tpcd_map_parameters.pull_cut_medians);
    return 1 / ((1 + chi2 * chi2 * chi2 * chi2) * (1 + pulls * pulls * pulls));
}

bool tpcd_map_fit_step(tpcd_map_fit *fit, int unknowns, bool keeps_normal)
{
    const double least_weight = 0.05, least_typical = 0.5;
    const tpcd_sample_track *tracks = fit->sample.tracks.items;
    const size_t count = fit->sample.tracks.count;
    const int sides = fit->sample.detector.config.sides;
    double typical[MISFITS];
    for (int which = 0; which < MISFITS; which++) {
        size_t known = 0;
        for (size_t i = 0; i < count; i++)
            known += !isnan(fit->scratch[known] = (float)misfit(&tracks[i], which));
        typical[which] = fmax(tpcd_median(fit->scratch, known), least_typical);
    }
    fit->model.count = unknowns;
    for (int side = 0; side < sides; side++)
        tpcd_map_equations_clear(&fit->equations[side], unknowns, keeps_normal);
    for (const tpcd_sample_track *t = tracks; t < tracks + count; t++) {
        tpcd_map_equations *sums = &fit->equations[t->side];
        const double weight = weight_of(t, typical);
        /* Without a vertex its drift length is too uncertain for the last steps. */
        const bool on_vertex = !isnan(t->miss_along);
        if (weight > least_weight && (on_vertex || !fit->uses_collisions)) {
            tpcd_track_equations equations;
            tpcd_map_track_equations(&fit->model, t, on_vertex, &equations);
            tpcd_map_equations_add(sums, &equations, weight / typical[0]);
        }
        if (t + 1 == tracks + count || t[1].collision != t->collision || t[1].side != t->side)
            tpcd_map_equations_end_vertex(sums);
    }
    for (int side = 0; side < sides; side++)
        if (!tpcd_map_equations_solve(&fit->equations[side], &fit->model.terms,
                                      fit->model.unknown[side]))
            return false;
    return true;
}
