#include "core/stages/conditions/conditions.h"

#include "core/stages/conditions/follow.h"
#include "core/stages/conditions/scale.h"
#include "core/stages/tracker/tracker.h"

/* About a full drift apart, over all the electrode times that the frame's tracks can have. */
static tpcd_scale_knots even_knots(const tpcd_detector *d, float first_time, float last_time,
                                   float scale)
{
    const float span = last_time - first_time + d->drift_bins;
    const int intervals = (int)tpcd_clamp(span / d->drift_bins + 0.5F, 1, TPCD_MAX_SCALE_KNOTS - 1);
    tpcd_scale_knots knots = {intervals, first_time, span / (float)intervals, {0}};
    for (int i = 0; i <= intervals; i++)
        knots.value[i] = scale;
    return knots;
}

tpcd_conditions_state tpcd_open_conditions(tpcd_work *work, float first_time, float last_time)
{
    const tpcd_frame *frame = work->frame;
    tpcd_detector *d = &work->detector;
    const tpcd_config *config = &d->config;
    const float scale = frame->has_scale ? frame->distortion_scale : config->distortion_scale;
    const bool own = config->follow || (d->correction_table && scale != config->distortion_scale);
    tpcd_conditions_state state = {.given = {.drift_velocity = {config->drift_velocity, 0},
                                             .gain = {config->gain, 0},
                                             .distortion_scale = {scale, 0}}};
    d->correction = own || scale != 0 ? d->correction_table : NULL;
    tpcd_detector *copy = own ? TPCD_TAKE(work, host, tpcd_detector, 1) : NULL;
    if (!copy)
        return state;
    *copy = *d;
    copy->rescaled = scale != d->table_scale;
    copy->scale = even_knots(d, first_time, last_time, scale);
    state.intervals = copy->scale.intervals;
    work->device_detector = state.detector = TPCD_TAKE(work, kept, tpcd_detector, 1);
    tpcd_upload(work, state.detector, copy, sizeof *copy);
    if (config->follow) {
        state.followed = TPCD_TAKE_ZEROED(work, kept, tpcd_frame_conditions, 1);
        state.changed = TPCD_TAKE_ZEROED(work, kept, uint32_t, 1);
    }
    return state;
}

/* In scratch memory. */
static tpcd_probe_args survey(tpcd_work *work, const tpcd_tracking *t)
{
    const tpcd_probe_args args = {.detector = work->device_detector,
                                  .legs = t->legs,
                                  .chains = t->chains,
                                  .estimate = tpcd_estimate_tracks(work, &t->legs, &t->chains),
                                  .triggered = work->frame->triggered,
                                  .trigger_time0 = work->frame->time0,
                                  .survey = TPCD_TAKE_ZEROED(work, scratch, tpcd_survey, 1)};
    TPCD_LAUNCH_ON(work, survey_tracks, &args, t->chains.count);
    return args;
}

static void measure_scale(tpcd_work *work, const tpcd_conditions_state *state,
                          const tpcd_tracking *t, const tpcd_probe_args *probes)
{
    const uint32_t tracks = t->chains.count.upper_bound;
    const size_t slices = (size_t)state->intervals * TPCD_SCALE_SLICES;
    tpcd_scale_args args = {.probes = *probes,
                            .hits = t->hits,
                            .probe = TPCD_TAKE(work, scratch, tpcd_scale_probe, tracks),
                            .key = TPCD_TAKE(work, scratch, uint64_t, tracks),
                            .order = TPCD_TAKE(work, scratch, uint32_t, tracks),
                            .sums = TPCD_TAKE(work, scratch, tpcd_scale_sums, slices),
                            .trial = TPCD_TAKE(work, scratch, float, TPCD_MAX_SCALE_KNOTS),
                            .width = tpcd_conditions_parameters.scale_start_width,
                            .detector = state->detector,
                            .conditions = state->followed,
                            .changed = state->changed};
    TPCD_LAUNCH_ON(work, make_scale_probes, &args, t->chains.count);
    tpcd_sort(work, args.key, args.order, t->chains.count, TPCD_KEY_TIME_BITS + 1);
    for (int i = 0; i < tpcd_conditions_parameters.scale_iterations; i++) {
        args.first = i == 0;
        args.last = i + 1 == tpcd_conditions_parameters.scale_iterations;
        TPCD_LAUNCH(work, sum_scale_probes, &args, slices);
        TPCD_LAUNCH(work, solve_scale, &args, 1);
        args.width *= tpcd_conditions_parameters.scale_narrowing;
    }
}

static void refit(tpcd_work *work, const tpcd_conditions_state *state, const tpcd_tracking *t,
                  const tpcd_probe_args *probes, bool probes_only)
{
    const uint32_t lists = t->legs.lists.count.upper_bound;
    const tpcd_renewal_args args = {*probes, probes_only, state->changed,
                                    tpcd_take_counts(work, lists)};
    TPCD_LAUNCH_ON(work, plan_renewal, &args, t->chains.count);
    tpcd_book_time(work, TPCD_STAGE_collisions);
    tpcd_refit_tracks(work, t, tpcd_list_where(work, args.needs_refit, lists));
}

static tpcd_follow_args follow_args(const tpcd_conditions_state *state,
                                    const tpcd_probe_args *probes, const tpcd_drift_offset *offset)
{
    return (tpcd_follow_args){
        {*probes, offset, NULL}, state->detector, state->followed, state->changed};
}

/* Each fitted list as a track of its own, in scratch memory. */
static tpcd_chains unlinked(tpcd_work *work, const tpcd_legs *legs)
{
    const uint32_t lists = legs->lists.count.upper_bound;
    const tpcd_fitted_args args = {*legs, tpcd_take_counts(work, lists)};
    TPCD_LAUNCH_ON(work, flag_fitted, &args, legs->lists.count);
    const tpcd_list fitted = tpcd_list_where(work, args.is_fitted, lists);
    return (tpcd_chains){NULL, fitted.items, fitted.count, fitted.count};
}

/* The responses are only approximate, so each pass takes up what the one before has left. */
void tpcd_follow_pilots(tpcd_work *work, const tpcd_conditions_state *state, const tpcd_hits *hits,
                        const tpcd_hit_lists *given)
{
    const tpcd_arena_mark stage_mark = work->stage.top, mark = work->scratch.top;
    const uint32_t seeds = tpcd_conditions_parameters.pilot_seeds * (uint32_t)state->intervals;
    const tpcd_hit_lists lists = given ? *given : tpcd_sample_segments(work, hits, seeds);
    tpcd_tracking pilots = {.hits = *hits, .legs = tpcd_fit_all(work, hits, &lists)};
    pilots.chains = unlinked(work, &pilots.legs);
    tpcd_probe_args probes = survey(work, &pilots);
    for (int pass = 0; work->detector.correction && pass < tpcd_conditions_parameters.scale_passes;
         pass++) {
        measure_scale(work, state, &pilots, &probes);
        if (pass + 1 < tpcd_conditions_parameters.scale_passes) {
            refit(work, state, &pilots, &probes, true);
            probes = survey(work, &pilots);
        }
    }
    const tpcd_follow_args args = follow_args(state, &probes, NULL);
    TPCD_LAUNCH(work, adopt_gain, &args, 1);
    tpcd_zero(work, state->changed, sizeof *state->changed);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_arena_rewind(&work->stage, stage_mark);
    tpcd_book_time(work, TPCD_STAGE_collisions);
}

void tpcd_follow_tracks(tpcd_work *work, const tpcd_conditions_state *state,
                        const tpcd_tracking *tracking)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_probe_args probes = survey(work, tracking);
    const tpcd_follow_args args = follow_args(state, &probes, NULL);
    TPCD_LAUNCH(work, adopt_drift_velocity, &args, 1);
    refit(work, state, tracking, &probes, false);
    tpcd_arena_rewind(&work->scratch, mark);
}

void tpcd_follow_collisions(tpcd_work *work, const tpcd_conditions_state *state,
                            const tpcd_tracking *tracking, const tpcd_found_collisions *collisions)
{
    const tpcd_arena_mark mark = work->scratch.top;
    tpcd_probe_args probes = survey(work, tracking);
    if (work->detector.correction && tpcd_seeks_times(work)) {
        refit(work, state, tracking, &probes, true); /* their times place them in the map */
        probes = survey(work, tracking);
    }
    if (work->detector.correction)
        measure_scale(work, state, tracking, &probes);
    const tpcd_follow_args args = follow_args(state, &probes, collisions->device_offset);
    TPCD_LAUNCH(work, adopt_drift_velocity, &args, 1);
    TPCD_LAUNCH(work, adopt_gain, &args, 1);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_collisions);
}

void tpcd_watch_conditions(tpcd_work *work, tpcd_conditions_state *state,
                           const tpcd_tracking *tracking, const tpcd_found_collisions *collisions)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_watch_args args = {survey(work, tracking), collisions->device_offset,
                                  TPCD_TAKE_ZEROED(work, kept, tpcd_calibration_check, 1)};
    TPCD_LAUNCH(work, judge_calibration, &args, 1);
    state->check = tpcd_fetch_result(work, TPCD_STAGE_collisions, args.check, sizeof *args.check);
    if (state->followed)
        state->fetched = tpcd_fetch_result(work, TPCD_STAGE_collisions, state->followed,
                                           sizeof *state->followed);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_collisions);
}

static float in_quadrature(float a, float b)
{
    return sqrtf(a * a + b * b);
}

/* Distortions move the tracks of a collision together, so their number does not help. A trigger's
 * time stays exact. */
static void widen_errors(tpcd_result *result, bool triggered, float cm, float bins)
{
    const tpcd_collisions *c = &result->collisions;
    const tpcd_tracks *tracks = &result->tracks;
    for (uint32_t i = 0; i < c->count; i++) {
        if (!triggered)
            c->sigma_time[i] = in_quadrature(c->sigma_time[i], bins);
        c->sigma_x[i] = in_quadrature(c->sigma_x[i], cm);
        c->sigma_y[i] = in_quadrature(c->sigma_y[i], cm);
        c->sigma_z[i] = in_quadrature(c->sigma_z[i], cm);
    }
    for (uint32_t i = 0; tracks->sigma_time0 && i < tracks->count; i++) /* if they were fetched */
        if (tracks->time0_source[i] != TPCD_TIME0_TRIGGER)
            tracks->sigma_time0[i] = in_quadrature(tracks->sigma_time0[i], bins);
}

static tpcd_measured measured_or(tpcd_measured measured, tpcd_measured given)
{
    return measured.sigma > 0 ? measured : given;
}

void tpcd_finish_conditions(const tpcd_work *work, const tpcd_conditions_state *state,
                            tpcd_result *result)
{
    const tpcd_config *config = &work->detector.config;
    tpcd_frame_conditions *c = &result->conditions;
    *c = state->fetched ? *state->fetched : state->given;
    c->drift_velocity = measured_or(c->drift_velocity, state->given.drift_velocity);
    c->gain = measured_or(c->gain, state->given.gain);
    c->distortion_scale = measured_or(c->distortion_scale, state->given.distortion_scale);
    const tpcd_calibration_check check = result->check = *state->check;

    const float cm_per_bin = c->drift_velocity.value * config->bin_us;
    const float drift_bins = config->drift_length / cm_per_bin;
    if (result->collisions.drift_weight > 0) /* it is relative to the configured drift */
        result->collisions.drift_bins += drift_bins - work->detector.drift_bins;
    if (check.verdict == TPCD_CHECK_off) {
        const float expected = check.dca_width / TPCD_MAX(check.dca_pull, 1);
        const float excess = sqrtf(check.dca_width * check.dca_width - expected * expected);
        widen_errors(result, work->frame->triggered, excess,
                     in_quadrature(excess / cm_per_bin, check.drift_error * drift_bins));
    } else if (c->drift_velocity.value != config->drift_velocity) {
        widen_errors(result, work->frame->triggered, 0,
                     drift_bins * c->drift_velocity.sigma / c->drift_velocity.value);
    }
}
