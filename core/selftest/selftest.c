#include "core/selftest/selftest.h"

#include <math.h>
#include <stdlib.h>

#include "core/model/calibration.h"
#include "core/pipeline/pipeline.h"
#include "core/sim/sim.h"
#include "core/sim/species.h"

typedef enum { CALIBRATED, SHORT_DRIFT, USUAL, NO_FIELD, OTHER_OPTIONS, FOLLOWING } setting;

typedef struct {
    const char *name;
    double dndeta, rate_hz;
    uint32_t bins;
    setting setting;
    bool faulty;   /* aimed particles, dead rows and bad digits */
    bool decaying; /* with every process that the simulator has */
    bool triggered;
    bool from_clusters; /* the input is the clusters of the frame before */
    bool stitched;      /* it also runs between two copies of itself */
    bool refitted;      /* it also runs with some of its tracks as given lists */
    bool in_short;      /* together these launch every kernel */
    int repeats;
} trial;

enum { TRIGGER_BIN = 16 }; /* before the collision, so that some tracks seem to be pile-up */
enum { AIMED_PARTICLES = 36, CURLING_PARTICLES = 2 };
enum { UNSTABLE_PARTICLES = 36, CLOSE_PARTICLES = 12 };
enum { FIRST_DEAD_ROW = 84, END_DEAD_ROW = 112 };

static const trial TRIALS[] = {
    {"calibrated", .dndeta = 60, .bins = 96, .setting = CALIBRATED, .stitched = true,
     .refitted = true, .in_short = true, .repeats = 2},
    {"faulty readout", .bins = 96, .setting = SHORT_DRIFT, .faulty = true, .decaying = true,
     .in_short = true},
    {"following", .dndeta = 260, .bins = 128, .setting = FOLLOWING, .in_short = true, .repeats = 1},
    {"empty", .bins = 10, .setting = SHORT_DRIFT, .repeats = 1},
    {"one collision", .dndeta = 40, .bins = 520, .setting = USUAL, .decaying = true},
    {"given clusters", .bins = 520, .setting = USUAL, .from_clusters = true, .repeats = 1},
    {"pile-up", .dndeta = 7, .rate_hz = 200e3, .bins = 144, .setting = USUAL},
    {"no field", .dndeta = 50, .bins = 96, .setting = NO_FIELD},
    {"triggered", .dndeta = 80, .bins = 96, .setting = OTHER_OPTIONS, .triggered = true,
     .in_short = true, .repeats = 1},
};

/* Some noise digits, but not most of the frame. */
static const double NOISE_ADC = 0.8;
static const double COSMICS_HZ = 50e3; /* a few in a frame */
/* All settings but the usual one have a short chamber, whose frames are quick. */
static const float SHORT_DRIFT_CM = 35;

enum { CALIBRATED_ROWS = 40, KNOTS = 2 * 2 * 3 * 2 };

typedef struct {
    tpcd_calibration parts, map_alone;
    tpcd_field_map field;
    tpcd_distortion_map distortions;
    float shift[KNOTS * 3];
} flaws;

typedef struct {
    tpcd_backend *reference, *tested;
    tpcd_selftest_observer observer;
    tpcd_config config;
    flaws flaws;
    tpcd_pipeline *reference_pipeline, *tested_pipeline;
    tpcd_result expected;

    /* What the present frame is made of. */
    tpcd_sim *sim;
    tpcd_sim_origin gun[AIMED_PARTICLES + UNSTABLE_PARTICLES + CLOSE_PARTICLES];
    tpcd_piece pieces[TPCD_MAX_SECTORS + 1];
    tpcd_clusters clusters;
    void *memory;
} bench;

static void close_pipelines(bench *b)
{
    tpcd_pipeline_destroy(b->reference_pipeline);
    tpcd_pipeline_destroy(b->tested_pipeline);
    b->reference_pipeline = b->tested_pipeline = NULL;
}

/* Every kind of calibration, on few rows, since its tables take time to make. */
static bool calibrate(flaws *f, tpcd_config *config, tpcd_error *error)
{
    enum { DEAD_EVERY = 53, NOISY_EVERY = 1009, GAINS = 11, SHIFTS = 7 };
    config->rows = CALIBRATED_ROWS;
    config->pedestal = 20;
    const size_t pads = tpcd_pad_index(config, tpcd_config_sectors(config), 0, 0);
    float *gain = calloc(pads, sizeof *gain);
    uint8_t *status = calloc(pads, sizeof *status);
    f->parts = (tpcd_calibration){gain, status, &f->field, .distortions = &f->distortions};
    if (!gain || !status)
        return TPCD_FAIL_NO_MEMORY(error, "the self-test");
    for (size_t i = 0; i < pads; i++) {
        gain[i] = 0.75F + 0.05F * (float)(i % GAINS);
        if (i % DEAD_EVERY == 0 || i % NOISY_EVERY == 0)
            status[i] = i % DEAD_EVERY ? TPCD_PAD_NOISY : TPCD_PAD_DEAD;
    }
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < TPCD_FIELD_TERMS; i++)
            f->field.coefficient[axis][i] = 0.002F * (float)(i - 3 * axis);
    f->field.coefficient[2][0] = 1;
    for (int i = 0; i < KNOTS * 3; i++)
        f->shift[i] = 0.2F * (float)(i % SHIFTS - 2);
    f->distortions = (tpcd_distortion_map){
        2, 3, 2, config->row[0].x, config->row[CALIBRATED_ROWS - 1].x, f->shift};
    config->calibration = &f->parts;
    return true;
}

/* Electrons are pushed outward and sideways, most at the first row and the electrode. */
static void distort(flaws *f, tpcd_config *config)
{
    enum { ROWS = 64 };
    static const float shift[] = {3, -1, 0.5F,  0, 0, 0, -1, 0.3F, 0, 0, 0, 0,
                                  3, -1, -0.5F, 0, 0, 0, -1, 0.3F, 0, 0, 0, 0};
    config->rows = ROWS;
    config->drift_length = 50; /* so that enough tracks leave through the end plates */
    f->distortions =
        (tpcd_distortion_map){2, 1, 2, config->row[0].x, config->row[ROWS - 1].x, shift};
    f->map_alone = (tpcd_calibration){.distortions = &f->distortions};
    config->calibration = &f->map_alone;
    config->follow = true;
}

/* What the pipelines are told. With following, that is not what is simulated. */
static tpcd_config as_told(tpcd_config config)
{
    if (config.follow) {
        config.distortion_scale *= 0.8F;
        config.drift_velocity *= 1.025F;
        config.gain *= 1.2F;
    }
    return config;
}

static bool open_pipelines(bench *b, setting chosen, tpcd_error *error)
{
    close_pipelines(b);
    tpcd_config_preset(&b->config, chosen == OTHER_OPTIONS ? "alice-run1" : "alice");
    if (chosen != USUAL)
        b->config.drift_length = SHORT_DRIFT_CM;
    if (chosen == NO_FIELD)
        b->config.bz = 0;
    if (chosen == OTHER_OPTIONS) {
        b->config.bz = 2;
        b->config.share_charge = false;
        b->config.extrapolate = false;
        b->config.to_reference = true;
        b->config.pileup = true;
        b->config.row_shape = TPCD_ROWS_ARC;
        b->config.beam_x = 0.5F;
    }
    if (chosen == CALIBRATED && !calibrate(&b->flaws, &b->config, error))
        return false;
    if (chosen == FOLLOWING)
        distort(&b->flaws, &b->config);
    tpcd_config told = as_told(b->config);
    told.output.messages |= TPCD_OUTPUT_PACKED;
    told.precision = (tpcd_precision)(chosen % (TPCD_PRECISION_COARSE + 1));
    told.drop_loopers = chosen == SHORT_DRIFT;
    b->reference_pipeline = tpcd_pipeline_create(b->reference, &told, error);
    if (!b->reference_pipeline || !b->tested)
        return b->reference_pipeline != NULL;
    b->tested_pipeline = tpcd_pipeline_create(b->tested, &told, error);
    return b->tested_pipeline != NULL;
}

/* Pions from soft to stiff, in threes: one changes sector over the dead rows, one wherever it
 * happens to, and one crosses the central electrode. The first few curl instead. */
static void aim(tpcd_sim_origin *gun, const tpcd_config *config)
{
    static const float least_pt_gev = 0.25F, pt_step_gev = 0.03F, eta = 0.1F, crossing_z_cm = -12;
    static const float curling_pt_gev = 0.11F;
    static const float curvature_per_kg = -2.99792458e-4F; /* 1/cm, at 1 GeV/c */
    const float sector_angle = 2 * (float)M_PI / (float)config->sectors_per_side;
    const float dead_radius_cm =
        config->row[(FIRST_DEAD_ROW + END_DEAD_ROW) / 2].x / cosf(sector_angle / 2);
    for (int i = 0; i < AIMED_PARTICLES; i++) {
        const int charge = i % 2 ? 1 : -1, kind = i % 3;
        const float pt = least_pt_gev + pt_step_gev * (float)i;
        const float curvature = curvature_per_kg * config->bz * (float)charge / pt;
        const float bend = kind == 0 ? (float)asin((double)curvature * dead_radius_cm / 2) : 0;
        gun[i] = (tpcd_sim_origin){.pdg = charge * TPCD_PDG_PION,
                                   .pt = pt,
                                   .eta = kind == 1 ? -eta : eta,
                                   .phi = sector_angle * (float)i * 4 / 3 - bend,
                                   .z = kind == 2 ? crossing_z_cm : 0};
    }
    for (int i = 0; i < CURLING_PARTICLES; i++) {
        gun[i].pt = curling_pt_gev;
        gun[i].eta /= 4;
    }
}

/* Slow kaons, of which some make a kink in the gas, and V0s whose daughters stay in a short
 * chamber. */
static void aim_unstable(tpcd_sim_origin *gun)
{
    static const struct {
        int32_t pdg;
        float pt;
    } kinds[] = {{TPCD_PDG_KAON, 0.4F},   {TPCD_PDG_K0S, 1.5F},  {-TPCD_PDG_KAON, 0.5F},
                 {TPCD_PDG_LAMBDA, 2.5F}, {TPCD_PDG_KAON, 0.6F}, {TPCD_PDG_K0S, 2.5F}};
    static const float golden_angle = 2.39996F, eta = 0.05F;
    for (size_t i = 0; i < UNSTABLE_PARTICLES; i++)
        gun[i] = (tpcd_sim_origin){.pdg = kinds[i % TPCD_LENGTH(kinds)].pdg,
                                   .pt = kinds[i % TPCD_LENGTH(kinds)].pt,
                                   .eta = i % 4 < 2 ? eta : -eta,
                                   .phi = golden_angle * (float)i};
}

/* Pairs of stiff pions whose clusters merge on many rows. */
static void aim_close(tpcd_sim_origin *gun)
{
    static const float pt_gev = 8, eta = 0.08F, least_angle = 0.002F, angle_step = 0.0003F;
    for (int i = 0; i < CLOSE_PARTICLES; i++)
        gun[i] = (tpcd_sim_origin){.pdg = TPCD_PDG_PION,
                                   .pt = pt_gev,
                                   .eta = -eta,
                                   .phi = 0.2F + 0.7F * (float)(i >> 1) +
                                          (i % 2 ? least_angle + angle_step * (float)i : 0)};
}

static bool simulate(bench *b, const trial *t, tpcd_frame *frame, tpcd_error *error)
{
    tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PBPB);
    options.seed = (uint64_t)(t - TRIALS);
    options.dndeta = t->dndeta;
    options.rate_hz = t->rate_hz;
    options.bins = t->bins;
    options.noise = NOISE_ADC;
    options.portable = true; /* the results are pinned */
    options.decays = options.v0s = options.conversions = options.delta_electrons = t->decaying;
    options.cosmics_hz = t->decaying ? COSMICS_HZ : 0;
    if (t->faulty) {
        aim(b->gun, &b->config);
        aim_unstable(b->gun + AIMED_PARTICLES);
        aim_close(b->gun + AIMED_PARTICLES + UNSTABLE_PARTICLES);
        options.gun = b->gun;
        options.gun_count = TPCD_LENGTH(b->gun);
    }
    tpcd_sim_frame made;
    b->sim = tpcd_sim_create(&b->config, &options, NULL, error);
    if (!b->sim || !tpcd_sim_next(b->sim, &made, error))
        return false;
    for (uint32_t sector = 0; sector < (uint32_t)tpcd_config_sectors(&b->config); sector++)
        b->pieces[frame->piece_count++] = (tpcd_piece){
            made.digits[sector], made.digit_count[sector], sector, NULL, TPCD_ENCODING_PLAIN, 0};
    return true;
}

/* Drops a band of rows, which leaves two segments of each track for the merger. Returns the end of
 * the digits that it has copied to `to`. */
static tpcd_digit *kill_rows(tpcd_piece *piece, tpcd_digit *to)
{
    const tpcd_digit *from = piece->digits;
    size_t kept = 0;
    for (size_t i = 0; i < piece->count; i++)
        if (from[i].row < FIRST_DEAD_ROW || from[i].row >= END_DEAD_ROW)
            to[kept++] = from[i];
    piece->digits = to;
    piece->count = kept;
    return to + kept;
}

/* Dead rows, and a further piece of sector 0, with a pad that always fires, a patch where every pad
 * does, cells given twice, and digits outside the frame and the detector. */
static bool add_faults(bench *b, tpcd_frame *frame, tpcd_error *error)
{
    enum { ROW = 30, PAD = 20, PATCH = 40, STRAYS = 5, CHARGE = 30 * TPCD_CHARGE_UNIT };
    size_t capacity = frame->bins + PATCH * PATCH + STRAYS;
    for (size_t i = 0; i < frame->piece_count; i++)
        capacity += b->pieces[i].count;
    tpcd_digit *digits = calloc(capacity, sizeof *digits);
    b->memory = digits;
    if (!digits)
        return TPCD_FAIL_NO_MEMORY(error, "the self-test");
    for (size_t i = 0; i < frame->piece_count; i++)
        digits = kill_rows(&b->pieces[i], digits);
    size_t count = 0;
    for (uint32_t time = frame->bins; time-- > 0;)
        digits[count++] = (tpcd_digit){time, ROW, PAD, (uint16_t)(CHARGE + time % 7)};
    for (uint32_t i = 0; i < PATCH * PATCH; i++)
        digits[count++] = (tpcd_digit){i / PATCH, ROW + 1, i % PATCH, (uint16_t)(i * i % 9973)};
    const tpcd_digit strays[STRAYS] = {{0, ROW + 1, 1, UINT16_MAX},
                                       {0, ROW, PAD, 1},
                                       {frame->bins, ROW, PAD, CHARGE},
                                       {0, UINT8_MAX, PAD, CHARGE},
                                       {0, ROW, UINT8_MAX, CHARGE}};
    memcpy(digits + count, strays, sizeof strays);
    b->pieces[frame->piece_count++] =
        (tpcd_piece){digits, count + STRAYS, 0, NULL, TPCD_ENCODING_PLAIN, 0};
    return true;
}

/* Backwards, with only the columns that are needed, and one cluster invalid. */
static bool copy_clusters(bench *b, tpcd_frame *frame, tpcd_error *error)
{
    const tpcd_clusters *from = &b->expected.clusters;
    const size_t n = from->count;
    float *floats = calloc(n + 1, 4 * sizeof(float) + 2);
    b->memory = floats;
    if (!floats)
        return TPCD_FAIL_NO_MEMORY(error, "the self-test");
    tpcd_clusters *to = &b->clusters;
    *to = (tpcd_clusters){.count = from->count,
                          .pad = floats,
                          .time = floats + n,
                          .qmax = floats + 2 * n,
                          .qtot = floats + 3 * n,
                          .sector = (uint8_t *)(floats + 4 * n),
                          .row = (uint8_t *)(floats + 4 * n) + n};
    for (size_t i = 0, j = n - 1; i < n; i++, j--) {
        to->sector[i] = from->sector[j];
        to->row[i] = from->row[j];
        to->pad[i] = from->pad[j];
        to->time[i] = i ? from->time[j] : NAN;
        to->qmax[i] = from->qmax[j];
        to->qtot[i] = from->qtot[j];
    }
    frame->clusters = to;
    return true;
}

static bool make_frame(bench *b, const trial *t, tpcd_frame *frame, tpcd_error *error)
{
    *frame = (tpcd_frame){
        .bins = t->bins, .triggered = t->triggered, .time0 = TRIGGER_BIN, .pieces = b->pieces};
    if (t->from_clusters)
        return copy_clusters(b, frame, error);
    if ((t->dndeta > 0 || t->faulty) && !simulate(b, t, frame, error))
        return false;
    return !t->faulty || add_faults(b, frame, error);
}

bool tpcd_selftest_frame(tpcd_pipeline *reference, tpcd_pipeline *tested, const tpcd_frame *frame,
                         int repeats, tpcd_result *expected, tpcd_error *error)
{
    if (!tested)
        return tpcd_pipeline_run(reference, frame, expected, error);
    tpcd_frame_run runs[TPCD_MAX_FRAMES_TOGETHER];
    tpcd_pipeline_keep_digests(reference, true);
    tpcd_pipeline_keep_digests(tested, true);
    bool agrees = tpcd_pipeline_run(reference, frame, expected, error) &&
                  tpcd_pipeline_run(tested, frame, &runs->result, error) &&
                  tpcd_same_results(expected, &runs->result, error);
    if (!agrees || !repeats)
        return agrees;
    tpcd_pipeline_keep_digests(tested, false);
    for (int i = 0; i < repeats; i++)
        runs[i] = (tpcd_frame_run){.frame = *frame};
    tpcd_pipeline_run_together(tested, runs, repeats);
    memset(expected->digest, 0, sizeof expected->digest);
    for (tpcd_frame_run *run = runs; agrees && run < runs + repeats; run++)
        agrees = (run->done && tpcd_same_results(expected, &run->result, &run->error)) ||
                 tpcd_fail(error, "on a forecast: %s", run->error.text);
    return agrees;
}

static bool run_stitched(tpcd_pipeline *pipeline, const tpcd_frame *frame, tpcd_result *result,
                         tpcd_error *error)
{
    tpcd_stitch *stitch = tpcd_stitch_create(3, error);
    tpcd_pipeline_keep_digests(pipeline, false);
    tpcd_held_clusters *held =
        stitch ? tpcd_pipeline_find_clusters(pipeline, frame, result, error) : NULL;
    bool done = held != NULL;
    if (done) {
        for (size_t i = 0; i < stitch->count; i++)
            stitch->frames[i] = tpcd_held_clusters_share(held);
        stitch->own = 1;
        stitch->margin_bins = frame->bins / 4;
        done = tpcd_pipeline_find_tracks(pipeline, stitch, result, error);
    }
    tpcd_held_clusters_release(held);
    tpcd_stitch_destroy(stitch);
    return done;
}

static bool stitches_alike(bench *b, const tpcd_frame *frame, tpcd_error *error)
{
    tpcd_result found;
    tpcd_error cause;
    return (run_stitched(b->reference_pipeline, frame, &b->expected, &cause) &&
            run_stitched(b->tested_pipeline, frame, &found, &cause) &&
            tpcd_same_results(&b->expected, &found, &cause)) ||
           tpcd_fail(error, "stitched: %s", cause.text);
}

/* The lists are the expected tracks that have one leg. */
static bool refits_alike(bench *b, const tpcd_frame *frame, tpcd_error *error)
{
    const tpcd_tracks *t = &b->expected.tracks;
    uint32_t *first = calloc((size_t)t->count + 1 + t->first_cluster[t->count], sizeof *first);
    if (!first)
        return TPCD_FAIL_NO_MEMORY(error, "the self-test");
    uint32_t *cluster = first + t->count + 1, lists = 0;
    for (uint32_t i = 0; i < t->count; i++) {
        const uint32_t length = t->first_cluster[i + 1] - t->first_cluster[i];
        if (t->legs[i] > 1)
            continue;
        memcpy(cluster + first[lists], t->cluster + t->first_cluster[i], length * sizeof *cluster);
        first[lists + 1] = first[lists] + length;
        lists++;
    }
    tpcd_frame given = *frame;
    given.given_tracks = &(tpcd_given_tracks){lists, first, cluster};
    tpcd_error cause;
    const bool agrees = tpcd_selftest_frame(b->reference_pipeline, b->tested_pipeline, &given, 0,
                                            &b->expected, &cause);
    free(first);
    return agrees || tpcd_fail(error, "refitted: %s", cause.text);
}

/* Frames of one setting share their pipelines, so that reused memory is tried too. */
static bool run_trial(bench *b, const trial *t, tpcd_error *error)
{
    tpcd_frame frame;
    tpcd_error cause;
    const bool ready = t > TRIALS && t->setting == t[-1].setting;
    const int repeats = b->tested && !b->tested->host_is_device ? t->repeats : 0;
    const bool agrees =
        (ready || open_pipelines(b, t->setting, &cause)) && make_frame(b, t, &frame, &cause) &&
        tpcd_selftest_frame(b->reference_pipeline, b->tested_pipeline, &frame, repeats,
                            &b->expected, &cause) &&
        (!b->observer.see ||
         b->observer.see(b->observer.context, &b->config, &frame, &b->expected, &cause)) &&
        (!t->refitted || !b->tested || refits_alike(b, &frame, &cause)) &&
        (!t->stitched || !b->tested || stitches_alike(b, &frame, &cause));
    tpcd_sim_destroy(b->sim);
    free(b->memory);
    b->sim = b->memory = NULL;
    return agrees || tpcd_fail(error, "frame '%s': %s", t->name, cause.text);
}

bool tpcd_selftest_observed(tpcd_backend *reference, tpcd_backend *tested,
                            tpcd_selftest_length length, tpcd_selftest_observer observer,
                            tpcd_error *error)
{
    bench b = {.reference = reference, .tested = tested, .observer = observer};
    bool agrees = true;
    for (size_t i = 0; agrees && i < TPCD_LENGTH(TRIALS); i++)
        if (length == TPCD_SELFTEST_FULL || TRIALS[i].in_short)
            agrees = run_trial(&b, &TRIALS[i], error);
    close_pipelines(&b);
    free((void *)b.flaws.parts.gain);
    free((void *)b.flaws.parts.status);
    return agrees && tpcd_selftest_pages(reference, tested, observer, error);
}

bool tpcd_selftest(tpcd_backend *reference, tpcd_backend *tested, tpcd_selftest_length length,
                   tpcd_error *error)
{
    return tpcd_selftest_observed(reference, tested, length, (tpcd_selftest_observer){0}, error);
}
