/* Measures the distortion map from the tracks alone: they are helices, and those of a collision
 * meet on the beam line. What is fitted is the difference from the map that was given.
 *
 * With a map that is centimetres off, or a drift velocity that is percents off, the collisions that
 * the pipeline finds are wrong. So the first round uses only the beam line, and only the terms
 * without φ, and a rough velocity follows it. The input is tracked anew whenever either has moved
 * far. */
#include <math.h>
#include <stdlib.h>

#include "daemon/tools/calibrate/map_grid.h"
#include "daemon/tools/calibrate/map_parameters.h"
#include "daemon/tools/calibrate/map_report.h"
#include "daemon/tools/calibrate/rough_drift.h"

enum { PROBES = 500, MM_PER_CM = 10 }; /* places at which the map's size and error are taken */
enum { COARSE_ROUNDS = 2 };            /* with the beam line, and then with the collisions */

typedef struct {
    tpcd_map_fit *fit;
    tpcd_config given;
    tpcd_map_model tracked; /* with which the sample was found */
    tpcd_distortion_map grid;
    tpcd_calibration trial; /* with that grid, once there is one */
    tpcd_map_residuals before;
    size_t tracks; /* on the side that has fewer */
    bool thinned, settled;
} measurement;

static const tpcd_sample_track *probe(const tpcd_map_fit *fit, size_t i, double place[3])
{
    const tpcd_sample_track *track =
        &fit->sample.tracks.items[i * fit->sample.tracks.count / PROBES];
    tpcd_map_place_of(&fit->model, track, (int)(i % TPCD_SAMPLE_POINTS), place);
    return track;
}

/* The RMS over the tracks' points of the fitted shift minus that of `from`, which may be NULL. */
static double change_cm(const tpcd_map_fit *fit, const tpcd_map_model *from)
{
    const tpcd_map_model *to = &fit->model;
    double sum = 0;
    for (size_t i = 0; i < PROBES; i++) {
        double place[3], ours[3], theirs[3] = {0, 0, 0};
        const int side = probe(fit, i, place)->side;
        tpcd_map_shift_at(&to->terms, to->count, to->unknown[side], place, ours);
        if (from)
            tpcd_map_shift_at(&from->terms, from->count, from->unknown[side], place, theirs);
        for (int axis = 0; axis < 3; axis++)
            sum += (ours[axis] - theirs[axis]) * (ours[axis] - theirs[axis]);
    }
    return sqrt(sum / PROBES);
}

static double error_cm(const tpcd_map_fit *fit)
{
    double sum = 0;
    for (size_t i = 0; i < PROBES; i++) {
        double place[3];
        const int side = probe(fit, i, place)->side;
        sum += tpcd_map_variance_at(&fit->equations[side], &fit->model.terms, place);
    }
    return sqrt(sum / PROBES);
}

/* Puts the map so far in force, until the configuration is set back to the given one. */
static void try_map(measurement *m, tpcd_config *config)
{
    config->attach = config->to_reference = false;
    config->find_collisions = true;
    if (!m->grid.shift)
        return;
    if (config->calibration)
        m->trial = *config->calibration;
    m->trial.distortions = &m->grid;
    config->calibration = &m->trial;
    config->distortion_scale = 1;
    config->distortions_as_o2 = false;
}

static bool collect(measurement *m, tpcd_calibrator *calibrator, int round, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    try_map(m, config);
    const bool collected =
        tpcd_map_fit_collect(m->fit, calibrator, tpcd_map_parameters.most_tracks, error);
    *config = m->given;
    if (!collected)
        return false;
    m->thinned = round < COARSE_ROUNDS &&
                 tpcd_map_sample_thin(&m->fit->sample, tpcd_map_parameters.coarse_tracks);
    m->tracked = m->fit->model;
    tpcd_map_fit_tracks(m->fit);
    tpcd_map_fit_tracks(m->fit); /* the shifts start from 0 */
    size_t on_side[2] = {0, 0};
    for (size_t i = 0; i < m->fit->sample.tracks.count; i++)
        on_side[m->fit->sample.tracks.items[i].side]++;
    m->tracks = TPCD_MIN(on_side[0], on_side[config->sides - 1]);
    return true;
}

static bool fit_steps(tpcd_map_fit *fit, int unknowns, int steps)
{
    double change = INFINITY;
    for (int step = 0; step < steps && change > tpcd_map_parameters.still_cm; step++) {
        const tpcd_map_model last = fit->model;
        if (!tpcd_map_fit_step(fit, unknowns, change < tpcd_map_parameters.retrack_cm))
            return false;
        tpcd_map_fit_tracks(fit);
        if (fit->sample.tracks.count == 0)
            return false;
        change = change_cm(fit, &last);
    }
    return true;
}

static bool has_moved(const measurement *m, double cm)
{
    return change_cm(m->fit, &m->tracked) > fmax(cm, error_cm(m->fit));
}

static bool fit_to_beam_line(tpcd_map_fit *fit)
{
    fit->uses_collisions = false;
    tpcd_map_fit_tracks(fit);
    return fit_steps(fit, fit->model.terms.even, tpcd_map_parameters.coarse_steps);
}

/* Goes on to the terms in φ if the sample still suits the map. */
static bool fit_to_collisions(measurement *m, int round)
{
    tpcd_map_fit *fit = m->fit;
    const tpcd_map_terms *terms = &fit->model.terms;
    if (round < COARSE_ROUNDS) {
        if (!fit_steps(fit, terms->even, tpcd_map_parameters.coarse_steps))
            return false;
        if (m->thinned || has_moved(m, tpcd_map_parameters.retrack_cm))
            return true;
    }
    if (!fit_steps(fit, terms->all, tpcd_map_parameters.fine_steps))
        return false;
    /* The innermost clusters join their tracks only once the map is nearly right there. */
    const bool last = round + 1 == tpcd_map_parameters.max_rounds;
    m->settled =
        !has_moved(m, last ? tpcd_map_parameters.retrack_cm : tpcd_map_parameters.settled_cm);
    return true;
}

static bool find_velocity(measurement *m, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    try_map(m, config);
    const bool done = tpcd_find_rough_drift(calibrator, error);
    m->given.drift_velocity = config->drift_velocity;
    *config = m->given;
    return done;
}

static bool iterate(measurement *m, tpcd_calibrator *calibrator, tpcd_error *error)
{
    bool sound = true;
    for (int round = 0; round < tpcd_map_parameters.max_rounds && sound && !m->settled; round++) {
        if (!collect(m, calibrator, round, error))
            return false;
        if (round == 0)
            m->before = tpcd_map_residuals_of(m->fit);
        sound = m->tracks >= tpcd_map_parameters.least_tracks &&
                (round == 0 ? fit_to_beam_line(m->fit) : fit_to_collisions(m, round));
        if (sound && !tpcd_map_grid_fill(&m->grid, &m->fit->model, error))
            return false;
        sound = sound && tpcd_map_grid_is_sound(&m->grid, &m->given);
        if (!sound) {
            free((void *)m->grid.shift);
            m->grid.shift = NULL;
            m->settled = false;
        }
        if (round == 0 && !find_velocity(m, calibrator, error))
            return false;
    }
    return true;
}

static void report_references(const tpcd_map_sample *sample, tpcd_json *section)
{
    size_t matched = 0;
    for (size_t i = 0; i < sample->tracks.count; i++)
        matched += sample->tracks.items[i].reference != NULL;
    if (matched > 0)
        tpcd_report_note(section, "%zu of the %zu reference tracks are matched.", matched,
                         sample->references->count);
    else if (sample->references->count > 0)
        tpcd_report_lack(
            section,
            "None of the %zu reference tracks matches a track. Check their frames and times.",
            sample->references->count);
}

/* Reports, and says whether the map is to replace the given one. */
static bool judge(measurement *m, tpcd_json *section)
{
    tpcd_map_fit *fit = m->fit;
    if (m->tracks < tpcd_map_parameters.least_tracks) {
        tpcd_report_lack(section,
                         "The distortion map is left alone: a side has %zu long tracks from the "
                         "beam line, and a first fit needs %zu.",
                         m->tracks, tpcd_map_parameters.least_tracks);
        return false;
    }
    if (!m->settled) {
        tpcd_report_lack(section, "The distortion map is left alone: its fit does not settle. "
                                  "Check field.bz and gas.omega_tau, or give a rough map.");
        return false;
    }
    const double change = change_cm(fit, NULL), sigma = error_cm(fit);
    const bool adopts = change > fmax(tpcd_map_parameters.least_significance * sigma,
                                      tpcd_map_parameters.least_change_cm);
    tpcd_report_note(section, "From %zu tracks, with ωτ = %.3g. %s", fit->sample.tracks.count,
                     fit->model.terms.omega_tau,
                     adopts ? "The map is in distortions.npy."
                            : "The fit below is too near the given map to replace it.");
    report_references(&fit->sample, section);
    if (sigma > tpcd_map_parameters.wanted_error_cm && !fit->sample.full)
        tpcd_report_lack(section,
                         "The distortion map is known to %.2g mm. For %.2g mm it needs at least "
                         "%.1f times as much data.",
                         MM_PER_CM * sigma, MM_PER_CM * tpcd_map_parameters.wanted_error_cm,
                         pow(sigma / tpcd_map_parameters.wanted_error_cm, 2));
    tpcd_report_figure(section, "RMS change of the map at the tracks", "mm", NAN,
                       MM_PER_CM * change, MM_PER_CM * sigma);
    const tpcd_map_residuals after = tpcd_map_residuals_of(fit);
    tpcd_map_report_maps(section, fit);
    tpcd_map_report_residuals(section, fit, &m->before, &after);
    return adopts;
}

bool tpcd_measure_distortions(tpcd_calibrator *calibrator, tpcd_error *error)
{
    measurement *m = calloc(1, sizeof *m);
    if (m)
        m->given = calibrator->settings.config;
    if (!m || !(m->fit = tpcd_map_fit_create(&m->given, calibrator->settings.node.omega_tau))) {
        free(m);
        return TPCD_FAIL_NO_MEMORY(error, "the distortion map's fit");
    }
    m->fit->model.count = m->fit->model.terms.even;

    bool done = iterate(m, calibrator, error);
    if (done && judge(m, tpcd_report_section(calibrator->report, "Distortions"))) {
        done = tpcd_map_grid_adopt(&m->grid, calibrator, error);
        memcpy(calibrator->map_terms, m->fit->model.unknown, sizeof calibrator->map_terms);
    }
    free((void *)m->grid.shift);
    tpcd_map_fit_destroy(m->fit);
    free(m);
    return done;
}
