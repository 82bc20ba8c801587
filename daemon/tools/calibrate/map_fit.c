#include "daemon/tools/calibrate/map_fit.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/tools/calibrate/map_parameters.h"
#include "daemon/tools/calibrate/median.h"

enum { LEAST_VERTEX_TRACKS = 3 }; /* on a side, for a median */

/* The medians that a track has with the right errors: 19 degrees of freedom, and one. */
static const double IDEAL_CHI2 = 18.3, IDEAL_PULL2 = 0.455;

tpcd_map_fit *tpcd_map_fit_create(const tpcd_config *given, double omega_tau)
{
    tpcd_map_fit *fit = calloc(1, sizeof *fit);
    if (!fit)
        return NULL;
    fit->model.given = given;
    fit->model.detector = &fit->sample.detector;
    fit->model.chambers = &fit->sample.chambers;
    tpcd_map_terms_init(&fit->model.terms, given, omega_tau);
    return fit;
}

void tpcd_map_fit_destroy(tpcd_map_fit *fit)
{
    if (!fit)
        return;
    free(fit->sample.tracks.items);
    free(fit->scratch);
    free(fit);
}

bool tpcd_map_fit_collect(tpcd_map_fit *fit, tpcd_calibrator *calibrator, size_t limit,
                          tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config, given = *config;
    config->attach = config->to_reference = false;
    config->find_collisions = fit->uses_collisions = true;
    const bool collected = tpcd_map_sample_collect(&fit->sample, calibrator, limit, error);
    *config = given;
    free(fit->scratch);
    fit->scratch = calloc(fit->sample.tracks.count + 1, sizeof *fit->scratch);
    return collected && (fit->scratch || TPCD_FAIL_NO_MEMORY(error, "the sample of tracks"));
}

static void transfer(double *from, double *to, int count)
{
    for (int k = 0; k < count; k++) {
        to[k] += from[k];
        from[k] = 0;
    }
}

void tpcd_map_fit_rebase(tpcd_map_fit *fit)
{
    tpcd_map_model *model = &fit->model;
    for (int side = 0; side < 2; side++) {
        transfer(&model->unknown[side][TPCD_FIRST_TERM],
                 &fit->adopted.unknown[side][TPCD_FIRST_TERM], model->count - TPCD_FIRST_TERM);
        transfer(model->motion[side], fit->adopted.motion[side], model->motions);
    }
}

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
                fit->scratch[count++] = (float)tpcd_map_z_at_beam(&fit->model, t);
        z[side] = count >= LEAST_VERTEX_TRACKS ? tpcd_median(fit->scratch, count) : NAN;
    }
    for (tpcd_sample_track *t = begin; t < end; t++) {
        t->miss_along = (float)(z[t->side] - tpcd_map_z_at_beam(&fit->model, t));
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
            lower(&fit->model, &tracks[i], tpcd_map_z_at_beam(&fit->model, &tracks[i]));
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

static double typical_misfit(tpcd_map_fit *fit, int which)
{
    const double least = 0.5;
    size_t known = 0;
    for (size_t i = 0; i < fit->sample.tracks.count; i++)
        known += !isnan(fit->scratch[known] = (float)misfit(&fit->sample.tracks.items[i], which));
    return fmax(tpcd_median(fit->scratch, known), least);
}

double tpcd_map_fit_chi2(tpcd_map_fit *fit)
{
    return typical_misfit(fit, 0);
}

/* Every `step`th unknown from `first` to `end`. */
typedef struct {
    int first, end, step;
} selection;

/* Moves the solutions, at the least cost in χ², until the selection's sum on side A plus `sign`
 * times that on side C is 0. */
static void tie_sides(const tpcd_map_fit *fit, double total[2][TPCD_MAX_SIDE_UNKNOWNS], selection s,
                      double sign)
{
    const int sides = fit->sample.detector.config.sides, all = fit->equations->all;
    double response[2][TPCD_MAX_SIDE_UNKNOWNS] = {0}, sum = 0, variance = 0;
    for (int side = 0; side < sides; side++) {
        for (int k = s.first; k < s.end; k += s.step)
            for (int i = 0; i < all; i++)
                response[side][i] += tpcd_map_covariance(&fit->equations[side], i, k);
        for (int k = s.first; k < s.end; k += s.step) {
            sum += (side ? sign : 1) * total[side][k];
            variance += response[side][k];
        }
    }
    for (int side = 0; side < sides; side++)
        for (int i = 0; i < all; i++)
            total[side][i] -= (side ? sign : 1) * response[side][i] * sum / variance;
}

static bool solve(tpcd_map_fit *fit)
{
    tpcd_map_model *model = &fit->model;
    const int sides = fit->sample.detector.config.sides, count = model->count;
    double total[2][TPCD_MAX_SIDE_UNKNOWNS];
    for (int side = 0; side < sides; side++) {
        for (int k = 0; k < count; k++)
            total[side][k] = fit->adopted.unknown[side][k] + model->unknown[side][k];
        for (int k = 0; k < model->motions; k++)
            total[side][count + k] = fit->adopted.motion[side][k] + model->motion[side][k];
        tpcd_map_equations_finish(&fit->equations[side], &model->terms);
        if (!tpcd_map_equations_solve(&fit->equations[side], &model->terms, total[side]))
            return false;
    }
    if (model->motions > 0) {
        for (int k = TPCD_BEAM_X; sides > 1 && k <= TPCD_BEAM_Y; k++)
            tie_sides(fit, total, (selection){k, k + 1, 1}, -1);
        /* A common dx changes the detector's size, to which the smallest flaw of the tracks' model
         * leads. */
        tie_sides(fit, total,
                  (selection){count + TPCD_MOTION_X, count + model->motions, TPCD_MOTIONS}, 1);
    }
    for (int side = 0; side < sides; side++) {
        for (int k = 0; k < count; k++)
            model->unknown[side][k] = total[side][k] - fit->adopted.unknown[side][k];
        for (int k = 0; k < model->motions; k++)
            model->motion[side][k] = total[side][count + k] - fit->adopted.motion[side][k];
    }
    return true;
}

bool tpcd_map_fit_step(tpcd_map_fit *fit, int unknowns, bool keeps_normal)
{
    const double least_weight = 0.05;
    const tpcd_sample_track *tracks = fit->sample.tracks.items;
    const size_t count = fit->sample.tracks.count;
    const tpcd_calibration *given = fit->model.given->calibration;
    /* Without a vertex a track's drift length is too uncertain for the last steps with a map. */
    const bool needs_vertex =
        fit->uses_collisions && (unknowns > TPCD_FIRST_TERM || (given && given->distortions));
    double typical[MISFITS];
    for (int which = 0; which < MISFITS; which++)
        typical[which] = typical_misfit(fit, which);
    fit->chi2 = keeps_normal ? fit->chi2 : typical[0];
    fit->model.count = unknowns;
    for (int side = 0; side < fit->sample.detector.config.sides; side++)
        tpcd_map_equations_clear(&fit->equations[side], unknowns, fit->model.motions, keeps_normal);
    for (const tpcd_sample_track *t = tracks; t < tracks + count; t++) {
        tpcd_map_equations *sums = &fit->equations[t->side];
        const double weight = weight_of(t, typical);
        const bool on_vertex = !isnan(t->miss_along);
        if (weight > least_weight && (on_vertex || !needs_vertex)) {
            tpcd_track_equations equations;
            tpcd_map_track_equations(&fit->model, t, on_vertex, &equations);
            tpcd_map_equations_add(sums, &fit->model.terms, &equations, weight / fit->chi2);
        }
        if (t + 1 == tracks + count || t[1].collision != t->collision || t[1].side != t->side)
            tpcd_map_equations_end_vertex(sums);
    }
    return solve(fit);
}
