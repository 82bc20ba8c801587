/* Each chamber's shifts and turn, as changes to those that were given. Each of the four motions has
 * a Gaussian prior whose width τ the data choose. The prior holds what tracks cannot see, such as a
 * motion of all chambers together. Chambers that differ only by their errors are left alone.
 *
 * A map that was fitted with the chambers held has taken up the smooth part of their motions. So
 * where they differ, the map is fitted again with them. Tracks can tell the two apart: a motion
 * has steps at its chamber's edges and is the same for any drift, while a map is smooth and
 * vanishes at the pads. */
#include <math.h>
#include <stdlib.h>

#include "daemon/tools/calibrate/alignment_parameters.h"
#include "daemon/tools/calibrate/map_fit.h"
#include "daemon/tools/calibrate/map_grid.h"
#include "daemon/tools/calibrate/map_parameters.h"

typedef struct {
    tpcd_map_fit *fit;
    int sides, ring, kinds, chambers; /* the last counts those of one side */
    tpcd_chamber_alignment given[TPCD_MAX_CHAMBERS];
    double first_chi2;
    bool with_map, solved, adopted;
} aligner;

/* All that was fitted. Chambers count through both sides here. */
static double change_of(const aligner *a, int chamber, int motion)
{
    const int side = chamber / a->chambers, k = chamber % a->chambers * TPCD_MOTIONS + motion;
    return a->fit->adopted.motion[side][k] + a->fit->model.motion[side][k];
}

/* The RMS error of one chamber, apart from the mean of its side's chambers at the same radius. */
static double error_of(const aligner *a, int motion)
{
    double sum = 0;
    for (const tpcd_map_equations *e = a->fit->equations; e < a->fit->equations + a->sides; e++)
        for (int c = 0; c < a->chambers; c++) {
            const int i = e->count + c * TPCD_MOTIONS + motion;
            sum += tpcd_map_covariance(e, i, i);
            for (int other = c % a->kinds; other < a->chambers; other += a->kinds)
                sum -= tpcd_map_covariance(e, i, i + (other - c) * TPCD_MOTIONS) / a->ring;
        }
    return tpcd_alignment_parameters.error_scale * sqrt(fmax(sum, 0) / (a->sides * a->chambers));
}

/* The RMS of the chambers' changes about their mean. Beside a map that is the mean of a side's
 * chambers at one radius, which the map's own errors can feign. */
static double spread_of(const aligner *a, int motion)
{
    const int all = a->sides * a->chambers;
    double sum[2 * TPCD_CHAMBERS] = {0}, squares = 0;
    for (int c = 0; c < all; c++) {
        sum[a->with_map ? c / a->chambers * a->kinds + c % a->kinds : 0] += change_of(a, c, motion);
        squares += pow(change_of(a, c, motion), 2);
    }
    for (size_t group = 0; group < TPCD_LENGTH(sum); group++)
        squares -= sum[group] * sum[group] / (a->with_map ? a->ring : all);
    return sqrt(fmax(squares, 0) / all);
}

static bool chambers_differ(const aligner *a)
{
    const double chance =
        tpcd_alignment_parameters.significance * sqrt(2.0 / (a->sides * a->chambers));
    for (int m = 0; m < TPCD_MOTIONS; m++)
        if (spread_of(a, m) >
            fmax(tpcd_alignment_parameters.spread_floor_cm, sqrt(1 + chance) * error_of(a, m)))
            return true;
    return false;
}

/* The RMS of the motions in this pass, less those of `from`, which may be NULL. */
static double motion_cm(const aligner *a, const tpcd_map_model *from)
{
    const tpcd_map_model *to = &a->fit->model;
    double sum = 0;
    for (int side = 0; side < a->sides; side++)
        for (int k = 0; k < to->motions; k++)
            sum += pow(to->motion[side][k] - (from ? from->motion[side][k] : 0), 2);
    return sqrt(sum / (a->sides * to->motions));
}

/* Returns whether the chambers differ. Until that is known, a step with the map held is a cheap
 * test. */
static bool fit_sample(aligner *a)
{
    tpcd_map_fit *fit = a->fit;
    if (!a->adopted) {
        a->solved = tpcd_map_fit_step(fit, TPCD_FIRST_TERM, false);
        if (!a->solved || !chambers_differ(a))
            return false;
    }
    const int unknowns = a->with_map ? fit->model.terms.all : TPCD_FIRST_TERM;
    double change = INFINITY;
    for (int step = 0; step < tpcd_alignment_parameters.max_steps && a->solved &&
                       change > tpcd_alignment_parameters.still_cm;
         step++) {
        const tpcd_map_model last = fit->model;
        if (step > 0 || !a->adopted)
            tpcd_map_fit_tracks(fit);
        a->solved = tpcd_map_fit_step(fit, unknowns, step > 0);
        change = motion_cm(a, &last);
    }
    return a->solved && chambers_differ(a);
}

static double worst_error(const aligner *a)
{
    double worst = 0;
    for (int m = 0; m < TPCD_MOTIONS; m++)
        worst = fmax(worst, error_of(a, m));
    return worst;
}

/* A small sample brings the chambers near their places, and shows how many tracks they need. */
static size_t tracks_needed(const aligner *a, size_t limit)
{
    const double more = pow(worst_error(a) / tpcd_alignment_parameters.aim_cm, 2);
    if (!a->fit->sample.full || more < tpcd_alignment_parameters.least_growth)
        return limit;
    return (size_t)fmin(more * (double)limit, (double)tpcd_alignment_parameters.max_tracks);
}

static double within(double value, double limit)
{
    return fmax(fmin(value, limit), -limit);
}

static bool adopt_chambers(aligner *a, tpcd_calibrator *calibrator, tpcd_error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        return TPCD_FAIL_NO_MEMORY(error, "the alignment");
    const int kinds = a->kinds;
    const double shift = TPCD_GREATEST_CHAMBER_SHIFT_CM;
    fputs("sector,chamber,dx,dy,dz,turn\n", file);
    for (int c = 0; c < a->sides * a->chambers; c++) {
        const tpcd_chamber_alignment given = a->given[c / kinds * TPCD_CHAMBERS + c % kinds];
        fprintf(file, "%d,%d,%.5f,%.5f,%.5f,%.7f\n", c / kinds, c % kinds,
                within(given.dx + change_of(a, c, TPCD_MOTION_X), shift),
                within(given.dy + change_of(a, c, TPCD_MOTION_Y), shift),
                within(given.dz + change_of(a, c, TPCD_MOTION_Z), shift),
                within(given.turn +
                           change_of(a, c, TPCD_MOTION_TURN) / tpcd_map_parameters.turn_lever_cm,
                       TPCD_GREATEST_CHAMBER_TURN));
    }
    const bool printed = !ferror(file);
    const bool adopted =
        ((fclose(file) == 0 && printed) || TPCD_FAIL_NO_MEMORY(error, "the alignment")) &&
        tpcd_calibrator_adopt(calibrator, &calibrator->settings.files.alignment, "alignment.csv",
                              text, size, error);
    free(text);
    return adopted;
}

/* Neither is adopted if the map is not sound. */
static bool adopt_both(aligner *a, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_distortion_map grid = {0};
    bool done = tpcd_map_grid_fill(&grid, &a->fit->model, error);
    a->solved = done && tpcd_map_grid_is_sound(&grid, &calibrator->settings.config);
    if (a->solved)
        done =
            tpcd_map_grid_adopt(&grid, calibrator, error) && adopt_chambers(a, calibrator, error);
    free((void *)grid.shift);
    return done;
}

static bool iterate(aligner *a, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_map_fit *fit = a->fit;
    size_t limit =
        tpcd_alignment_parameters.first_tracks_per_chamber * (size_t)(a->sides * a->chambers);
    bool settled = false;
    for (int pass = 0; pass < tpcd_alignment_parameters.max_passes && !settled; pass++) {
        if (!tpcd_map_fit_collect(fit, calibrator, limit, error))
            return false;
        fit->model.count = TPCD_FIRST_TERM;
        tpcd_map_fit_tracks(fit);
        tpcd_map_fit_tracks(fit); /* the shifts start from 0 */
        if (fit->sample.tracks.count < tpcd_alignment_parameters.min_tracks)
            return true;
        a->first_chi2 = pass == 0 ? tpcd_map_fit_chi2(fit) : a->first_chi2;
        const bool differ = fit_sample(a);
        if (!a->solved)
            return true;
        const size_t needed = pass == 0 ? tracks_needed(a, limit) : limit;
        settled = needed <= limit &&
                  (!differ || motion_cm(a, NULL) < tpcd_alignment_parameters.retrack_cm);
        limit = TPCD_MAX(limit, needed);
        if (!differ && !a->adopted) {
            memset(fit->model.motion, 0, sizeof fit->model.motion);
            memset(fit->model.unknown, 0, sizeof fit->model.unknown);
            continue;
        }
        const bool done =
            a->with_map ? adopt_both(a, calibrator, error) : adopt_chambers(a, calibrator, error);
        if (!done)
            return false;
        if (!a->solved)
            return true;
        calibrator->moved_chambers = a->adopted = true;
        tpcd_map_fit_rebase(fit);
    }
    return true;
}

static void report(const aligner *a, tpcd_json *section)
{
    static const char *const names[TPCD_MOTIONS] = {"dx", "dy", "dz", "turn"};
    if (!a->solved) {
        tpcd_report_lack(section, a->fit->sample.tracks.count < tpcd_alignment_parameters.min_tracks
                                      ? "The alignment stays as given: there are too few tracks."
                                      : "The alignment is unfinished: its fit does not settle.");
        return;
    }
    const int kinds = a->kinds, sectors = a->sides * a->ring;
    const double mm_per_cm = 10, mrad_per_cm = 1e3 / tpcd_map_parameters.turn_lever_cm;
    tpcd_report_note(section,
                     "From %zu tracks. The errors leave out what a side's chambers at one radius "
                     "share. They are left alone unless they differ beyond their errors.",
                     a->fit->sample.tracks.count);
    if (a->adopted && a->with_map)
        tpcd_report_note(section,
                         "The distortion map was fitted again, together with the chambers.");
    tpcd_report_figure(section, "the tracks' median χ², over that of exact helices", "",
                       a->first_chi2, tpcd_map_fit_chi2(a->fit), NAN);
    for (int m = 0; m < TPCD_MOTIONS; m++) {
        const double unit = m == TPCD_MOTION_TURN ? mrad_per_cm : mm_per_cm;
        const char *unit_name = m == TPCD_MOTION_TURN ? "mrad" : "mm";
        const double error = error_of(a, m);
        char text[TPCD_ERROR_BYTES];
        snprintf(text, sizeof text, "spread of the changes of %s, and one's error", names[m]);
        tpcd_report_figure(section, text, unit_name, NAN, a->adopted ? unit * spread_of(a, m) : NAN,
                           unit * error);
        float map[TPCD_MAX_CHAMBERS];
        for (int c = 0; c < sectors * kinds; c++)
            map[c % kinds * sectors + c / kinds] = (float)(unit * change_of(a, c, m));
        snprintf(text, sizeof text, "Change of %s, %s", names[m], unit_name);
        if (a->adopted)
            tpcd_report_map(section, text, (tpcd_report_axis){"sector", 0, sectors, sectors},
                            (tpcd_report_axis){"chamber", 0, kinds, kinds}, map);
    }
    const double worst = worst_error(a);
    if (worst > tpcd_alignment_parameters.goal_cm && !a->fit->sample.full)
        tpcd_report_lack(section, "An alignment to %g mm needs at least %.1f times the data.",
                         mm_per_cm * tpcd_alignment_parameters.goal_cm,
                         pow(worst / tpcd_alignment_parameters.goal_cm, 2));
}

bool tpcd_measure_alignment(tpcd_calibrator *calibrator, tpcd_error *error)
{
    const tpcd_config *config = &calibrator->settings.config;
    aligner a = {.sides = config->sides,
                 .ring = config->sectors_per_side,
                 .kinds = tpcd_chambers_of(config).count};
    a.chambers = a.ring * a.kinds;
    a.with_map = config->calibration && config->calibration->distortions;
    tpcd_detector detector;
    tpcd_detector_init(&detector, config);
    tpcd_json *section = tpcd_report_section(calibrator->report, "Alignment");
    if (!detector.has_neighbours || a.chambers > TPCD_MAX_FITTED_CHAMBERS) {
        tpcd_report_note(section,
                         "It stays as given: the fit is for a ring of sectors, with up to %d "
                         "chambers on a side.",
                         TPCD_MAX_FITTED_CHAMBERS);
        return true;
    }
    if (config->calibration && config->calibration->alignment)
        memcpy(a.given, config->calibration->alignment, sizeof a.given);
    if (!(a.fit = tpcd_map_fit_create(config, calibrator->settings.node.omega_tau)))
        return TPCD_FAIL_NO_MEMORY(error, "the alignment's fit");
    a.fit->model.motions = a.chambers * TPCD_MOTIONS;
    for (int side = 0; side < a.sides; side++)
        for (int k = TPCD_FIRST_TERM; k < TPCD_MAX_UNKNOWNS; k++)
            a.fit->adopted.unknown[side][k] = calibrator->map_terms[side][k];
    const bool done = iterate(&a, calibrator, error);
    if (done)
        report(&a, section);
    tpcd_map_fit_destroy(a.fit);
    return done;
}
