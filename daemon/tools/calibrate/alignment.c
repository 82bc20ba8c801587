/* Each chamber's shifts and turn, as changes to those that were given. Each of the four motions has
 * a Gaussian prior whose width τ the data choose, by MacKay's rule. The prior holds what tracks
 * cannot see, such as a motion of all chambers together, and a motion whose τ is not significant
 * is left alone. */
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/tools/calibrate/alignment_equations.h"
#include "daemon/tools/calibrate/alignment_parameters.h"
#include "daemon/tools/calibrate/calibrator.h"

typedef struct {
    tpcd_alignment_equations equations;
    int chambers; /* of all sectors */
    tpcd_chamber_alignment given[TPCD_MAX_CHAMBERS];
    double *applied, *solution, *covariance; /* of the unknowns; the first is 0 for the vertex's */
    double spread[TPCD_MOTIONS], error[TPCD_MOTIONS];
    bool moves[TPCD_MOTIONS], applied_before[TPCD_MOTIONS], solved;
    double first_chi2;
} aligner;

static size_t unknown_of(int chamber, int motion)
{
    return TPCD_VERTEX_UNKNOWNS + (size_t)chamber * TPCD_MOTIONS + (size_t)motion;
}

/* The errors are scaled so that χ² is 1 for each degree of freedom. To LAPACK, which goes by
 * columns, the matrix has its upper triangle. */
static bool solve(aligner *a)
{
    const tpcd_alignment_equations *e = &a->equations;
    const size_t n = (size_t)e->unknowns;
    const double scale = e->freedom / e->chi2;
    for (size_t i = 0; i < n * n; i++)
        a->covariance[i] = scale * e->matrix[i];
    for (size_t i = 0; i < n; i++) {
        double sigma = i == TPCD_VERTEX_LOSS ? tpcd_alignment_parameters.wall_loss_sigma_gev
                                             : tpcd_alignment_parameters.beam_sigma_cm;
        if (i >= TPCD_VERTEX_UNKNOWNS)
            sigma = a->spread[(i - TPCD_VERTEX_UNKNOWNS) % TPCD_MOTIONS];
        a->covariance[i * n + i] += 1 / (sigma * sigma);
        a->solution[i] = scale * e->vector[i] - a->applied[i] / (sigma * sigma);
    }
    /* A common dx changes the detector's size, to which the smallest flaw of the tracks' model
     * leads. So its sum is held at 0. */
    const double stiffness = pow(tpcd_alignment_parameters.size_sigma_cm * a->chambers, -2);
    for (int c = 0; c < a->chambers; c++)
        for (int other = 0; other <= c; other++)
            a->covariance[unknown_of(c, TPCD_MOTION_X) * n + unknown_of(other, TPCD_MOTION_X)] +=
                stiffness;
    if (LAPACKE_dposv(LAPACK_COL_MAJOR, 'U', e->unknowns, 1, a->covariance, e->unknowns,
                      a->solution, e->unknowns) != 0 ||
        LAPACKE_dpotri(LAPACK_COL_MAJOR, 'U', e->unknowns, a->covariance, e->unknowns) != 0)
        return false;
    for (size_t i = 0; i < n; i++)
        a->solution[i] += a->applied[i];
    return true;
}

static double variance_of(const aligner *a, size_t unknown)
{
    return a->covariance[unknown * (size_t)a->equations.unknowns + unknown];
}

static void update_spread(aligner *a, int motion)
{
    double squares = 0, variances = 0, chi2_drop = 0;
    const tpcd_alignment_equations *e = &a->equations;
    for (int c = 0; c < a->chambers; c++) {
        chi2_drop += a->solution[unknown_of(c, motion)] * e->vector[unknown_of(c, motion)] *
                     e->freedom / e->chi2;
        squares += pow(a->solution[unknown_of(c, motion)], 2);
        variances += variance_of(a, unknown_of(c, motion));
    }
    /* The share of the unknowns that the data fix. Chance alone makes τ² / error² this large: */
    const double fixed = 1 - variances / a->chambers / pow(a->spread[motion], 2);
    const double chance = tpcd_alignment_parameters.significance * sqrt(2.0 / a->chambers);
    const double spread = fixed > 0 ? sqrt(squares / a->chambers / fixed) : 0;
    const bool proven = a->applied_before[motion] || chi2_drop > a->chambers * (1 + 2 * chance);
    a->moves[motion] = spread > tpcd_alignment_parameters.spread_floor_cm &&
                       (proven || fixed > chance / (1 + chance));
    a->spread[motion] = fmax(spread, tpcd_alignment_parameters.spread_floor_cm / 2);
}

/* The RMS error of one chamber, apart from the mean of its side's chambers at the same radius. */
static double error_of(const aligner *a, int motion)
{
    const tpcd_alignment_model *model = &a->equations.model;
    const int kinds = model->chambers.count, ring = model->config->sectors_per_side;
    double sum = 0;
    for (int c = 0; c < a->chambers; c++) {
        const size_t i = unknown_of(c, motion);
        sum += variance_of(a, i) * (ring > 1 ? 1 - 1.0 / ring : 1);
        for (int other = c - kinds; other >= c / (kinds * ring) * kinds * ring; other -= kinds)
            sum -= 2 *
                   a->covariance[i * (size_t)a->equations.unknowns + unknown_of(other, motion)] /
                   ring;
    }
    return tpcd_alignment_parameters.error_scale * sqrt(fmax(sum, 0) / a->chambers);
}

/* Returns the RMS change. */
static double fit(aligner *a)
{
    const tpcd_config *config = a->equations.model.config;
    for (int m = 0; m < TPCD_MOTIONS; m++)
        a->spread[m] = a->moves[m] ? a->spread[m] : tpcd_alignment_parameters.first_spread_cm;
    for (int i = 0; i < tpcd_alignment_parameters.spread_iterations; i++) {
        if (!(a->solved = solve(a)))
            return 0;
        for (int m = 0; m < TPCD_MOTIONS; m++) {
            a->error[m] = i == 0 ? error_of(a, m) : a->error[m];
            update_spread(a, m);
        }
    }
    /* Once one motion exceeds what a map's errors could feign, the others are believed too. */
    bool believed = !config->calibration || !config->calibration->distortions;
    for (int m = 0; m < TPCD_MOTIONS; m++)
        believed |=
            a->moves[m] && a->spread[m] > tpcd_alignment_parameters.spread_floor_with_map_cm;
    for (int m = 0; m < TPCD_MOTIONS; m++)
        a->moves[m] &= believed;
    memcpy(a->applied_before, a->moves, sizeof a->moves);
    double change = 0;
    for (int c = 0; c < a->chambers; c++)
        for (int m = 0; m < TPCD_MOTIONS; m++) {
            const size_t i = unknown_of(c, m);
            const double value = a->moves[m] ? a->solution[i] : 0;
            change += pow(value - a->applied[i], 2);
            a->applied[i] = value;
        }
    return sqrt(change / a->chambers / TPCD_MOTIONS);
}

static double within(double value, double limit)
{
    return fmax(fmin(value, limit), -limit);
}

static bool adopt(const aligner *a, tpcd_calibrator *calibrator, tpcd_error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        return TPCD_FAIL_NO_MEMORY(error, "the alignment");
    const int kinds = a->equations.model.chambers.count;
    const double shift = TPCD_GREATEST_CHAMBER_SHIFT_CM;
    fputs("sector,chamber,dx,dy,dz,turn\n", file);
    for (int c = 0; c < a->chambers; c++) {
        const tpcd_chamber_alignment given = a->given[c / kinds * TPCD_CHAMBERS + c % kinds];
        const double *change = &a->applied[unknown_of(c, 0)];
        fprintf(
            file, "%d,%d,%.5f,%.5f,%.5f,%.7f\n", c / kinds, c % kinds,
            within(given.dx + change[TPCD_MOTION_X], shift),
            within(given.dy + change[TPCD_MOTION_Y], shift),
            within(given.dz + change[TPCD_MOTION_Z], shift),
            within(given.turn + change[TPCD_MOTION_TURN] / tpcd_alignment_parameters.turn_lever_cm,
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

static bool iterate(aligner *a, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_alignment_equations *e = &a->equations;
    const size_t n = (size_t)e->unknowns;
    const tpcd_pass pass = {.name = "alignment",
                            .result = tpcd_alignment_add_frame,
                            .context = e,
                            .enough = &e->enough};
    double change = INFINITY;
    for (int i = 0;
         i < tpcd_alignment_parameters.max_passes && change > tpcd_alignment_parameters.settled_cm;
         i++) {
        memset(e->matrix, 0, n * n * sizeof *e->matrix);
        memset(e->vector, 0, n * sizeof *e->vector);
        e->chi2 = e->freedom = 0;
        e->tracks = 0;
        e->enough = false;
        if (!tpcd_calibrator_pass(calibrator, &pass, error))
            return false;
        if (e->tracks < tpcd_alignment_parameters.min_tracks)
            return true;
        a->first_chi2 = i == 0 ? e->chi2 / e->freedom : a->first_chi2;
        change = fit(a);
        if (change > 0 && !adopt(a, calibrator, error))
            return false;
    }
    return true;
}

static void report(const aligner *a, tpcd_json *section)
{
    static const char *const names[TPCD_MOTIONS] = {"dx", "dy", "dz", "turn"};
    const tpcd_alignment_equations *e = &a->equations;
    if (!a->solved) {
        tpcd_report_lack(section, "The alignment stays as given: there are too few tracks.");
        return;
    }
    const int kinds = e->model.chambers.count, sectors = a->chambers / kinds;
    const double mm_per_cm = 10, mrad_per_cm = 1e3 / tpcd_alignment_parameters.turn_lever_cm;
    tpcd_report_note(section,
                     "From %zu tracks. The errors leave out what a side's chambers at one radius "
                     "share. A motion is left alone unless the chambers differ beyond its errors.",
                     e->tracks);
    tpcd_report_figure(section, "the tracks' weighted χ² for each degree of freedom", "",
                       a->first_chi2, e->chi2 / e->freedom, NAN);
    double worst = 0;
    for (int m = 0; m < TPCD_MOTIONS; m++) {
        const double unit = m == TPCD_MOTION_TURN ? mrad_per_cm : mm_per_cm;
        const char *unit_name = m == TPCD_MOTION_TURN ? "mrad" : "mm";
        char text[TPCD_ERROR_BYTES];
        snprintf(text, sizeof text, "spread of the changes of %s, and one's error", names[m]);
        tpcd_report_figure(section, text, unit_name, NAN, a->moves[m] ? unit * a->spread[m] : NAN,
                           unit * a->error[m]);
        worst = fmax(worst, a->error[m]);
        float map[TPCD_MAX_CHAMBERS];
        for (int c = 0; c < a->chambers; c++)
            map[c % kinds * sectors + c / kinds] = (float)(unit * a->applied[unknown_of(c, m)]);
        snprintf(text, sizeof text, "Change of %s, %s", names[m], unit_name);
        if (a->moves[m])
            tpcd_report_map(section, text, (tpcd_report_axis){"sector", 0, sectors, sectors},
                            (tpcd_report_axis){"chamber", 0, kinds, kinds}, map);
    }
    if (worst > tpcd_alignment_parameters.goal_cm)
        tpcd_report_lack(section, "An alignment to %g mm needs at least %.1f times the data.",
                         mm_per_cm * tpcd_alignment_parameters.goal_cm,
                         pow(worst / tpcd_alignment_parameters.goal_cm, 2));
}

bool tpcd_measure_alignment(tpcd_calibrator *calibrator, tpcd_error *error)
{
    const tpcd_config *config = &calibrator->settings.config;
    aligner a = {.equations.model = {config, .chambers = tpcd_chambers_of(config)}};
    tpcd_alignment_equations *e = &a.equations;
    tpcd_detector_init(&e->model.detector, config);
    a.chambers = tpcd_config_sectors(config) * e->model.chambers.count;
    tpcd_json *section = tpcd_report_section(calibrator->report, "Alignment");
    if (!e->model.detector.has_neighbours || a.chambers > tpcd_alignment_parameters.max_chambers) {
        tpcd_report_note(
            section,
            "It stays as given: the fit is for a ring of sectors, with up to %d chambers in all.",
            tpcd_alignment_parameters.max_chambers);
        return true;
    }
    if (config->calibration && config->calibration->alignment)
        memcpy(a.given, config->calibration->alignment, sizeof a.given);
    const size_t n = unknown_of(a.chambers, 0);
    e->unknowns = (int)n;
    e->matrix = calloc(2 * n * n + 3 * n, sizeof *e->matrix);
    if (!e->matrix)
        return TPCD_FAIL_NO_MEMORY(error, "the alignment's equations");
    a.covariance = e->matrix + n * n;
    e->vector = a.covariance + n * n;
    a.applied = e->vector + n;
    a.solution = a.applied + n;
    const bool sound = iterate(&a, calibrator, error);
    report(&a, section);
    free(e->matrix);
    return sound;
}
