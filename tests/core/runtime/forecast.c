/* Frames that run on a forecast, alone and together, against the CPU's results. */
#include "core/cpu/cpu.h"
#include "core/runtime/utility_kernels.h"
#include "core/runtime/work.h"
#include "core/selftest/selftest.h"
#include "core/sim/sim.h"
#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

enum { SECTORS = 12, ROWS = 40, BINS = 64, FRAMES = TPCD_MAX_FRAMES_TOGETHER };

typedef struct {
    tpcd_sim *sim;
    tpcd_piece pieces[SECTORS];
    tpcd_frame frame;
} sample;

static tpcd_error error;
static tpcd_config config;
static tpcd_backend *cpu, *strict;
static tpcd_pipeline *reference, *tested;
static sample samples[FRAMES];
static int sample_count, pieces_done;

static void open_all(void)
{
    tpcd_config_preset(&config, "alice");
    config.rows = ROWS;
    config.sectors_per_side = SECTORS / 2;
    config.drift_length = 30;
    config.output.messages |= TPCD_OUTPUT_PACKED;
    cpu = tpcd_cpu_create(1, 0, &error);
    strict = strict_create((strict_options){.seed = 3}, &error);
    reference = tpcd_pipeline_create(cpu, &config, &error);
    tested = tpcd_pipeline_create(strict, &config, &error);
    ck_assert_msg(reference && tested, "%s", error.text);
    sample_count = 0;
}

static void close_all(void)
{
    for (int i = 0; i < sample_count; i++)
        tpcd_sim_destroy(samples[i].sim);
    tpcd_pipeline_destroy(reference);
    tpcd_pipeline_destroy(tested);
    strict->ops->destroy(strict);
    cpu->ops->destroy(cpu);
}

static tpcd_frame simulate(double dndeta, double noise)
{
    sample *s = &samples[sample_count++];
    tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PBPB);
    options.seed = (uint64_t)sample_count;
    options.rate_hz = 0;
    options.bins = BINS;
    options.dndeta = dndeta;
    options.noise = noise;
    tpcd_sim_frame made = {0};
    s->sim = tpcd_sim_create(&config, &options, NULL, &error);
    ck_assert_msg(s->sim && tpcd_sim_next(s->sim, &made, &error), "%s", error.text);
    for (uint32_t i = 0; i < SECTORS; i++)
        s->pieces[i] = (tpcd_piece){made.digits[i], made.digit_count[i], .sector = i};
    return (tpcd_frame){.bins = BINS, .pieces = s->pieces, .piece_count = SECTORS};
}

static void assert_right(const tpcd_frame_run *run)
{
    tpcd_result expected;
    tpcd_frame frame = run->frame;
    frame.piece_done = NULL;
    ck_assert_msg(run->done, "%s", run->error.text);
    ck_assert(tpcd_pipeline_run(reference, &frame, &expected, &error));
    ck_assert_msg(tpcd_same_results(&expected, &run->result, &error), "%s", error.text);
    ck_assert_mem_eq(expected.sector_digits, run->result.sector_digits,
                     sizeof expected.sector_digits);
}

static void count_piece(const tpcd_piece *piece)
{
    (void)piece;
    pieces_done++;
}

static tpcd_result run_alone(tpcd_frame frame)
{
    tpcd_frame_run run = {.frame = frame};
    run.frame.piece_done = count_piece;
    pieces_done = 0;
    tpcd_pipeline_run_together(tested, &run, 1);
    assert_right(&run);
    ck_assert_int_eq(pieces_done, frame.piece_count);
    return run.result;
}

START_TEST(the_host_waits_once_for_a_frame_like_the_last)
{
    const tpcd_frame first = simulate(100, 0.7);
    ck_assert_uint_gt(run_alone(first).calls.waits, 10);
    const tpcd_result again = run_alone(first);
    ck_assert_uint_eq(again.calls.waits, 1);
    ck_assert_uint_gt(again.tracks.count, 10);
    for (int stage = 0; stage < TPCD_STAGE_COUNT; stage++) /* a GPU extrapolates as it tracks */
        ck_assert_int_eq(again.seconds[stage] > 0, stage != TPCD_STAGE_extrapolation);
    ck_assert_uint_eq(run_alone((tpcd_frame){.bins = BINS}).calls.waits, 1);
}

START_TEST(large_columns_come_down_at_their_own_size)
{
    const tpcd_frame frame = simulate(100, 0.7);
    const uint64_t cluster_bytes =
        run_alone(frame).clusters.count * TPCD_ROW_BYTES(TPCD_CLUSTER_COLUMNS);
    const tpcd_calls early = run_alone(frame).calls;
    strict->late_download_bytes = 1;
    const tpcd_calls late = run_alone(frame).calls;
    ck_assert_uint_eq(late.waits, 2);
    ck_assert_uint_lt(late.downloaded_bytes, early.downloaded_bytes - cluster_bytes / 4);
}

START_TEST(a_frames_own_scale_costs_no_table_and_no_forecast)
{
    static const float shift[2 * 2 * 2 * 3] = {1, -0.3F, 0.2F};
    const tpcd_distortion_map map = {2, 1, 2, config.row[0].x, config.row[ROWS - 1].x, shift};
    const tpcd_calibration calibration = {.distortions = &map};
    config.calibration = &calibration;
    config.follow = _i;
    ck_assert(tpcd_pipeline_configure(reference, &config, &error) &&
              tpcd_pipeline_configure(tested, &config, &error));
    tpcd_frame frame = simulate(100, 0);
    const tpcd_calls first = run_alone(frame).calls;
    frame.has_scale = true;
    frame.distortion_scale = 0.5F;
    const tpcd_result scaled = run_alone(frame);
    ck_assert_float_eq(scaled.conditions.distortion_scale.value, 0.5F);
    ck_assert_uint_eq(scaled.calls.waits, 1);
    ck_assert_uint_le(scaled.calls.uploaded_bytes, first.uploaded_bytes + sizeof(tpcd_detector));
}

static uint64_t waits_after_reload(tpcd_frame frame)
{
    ck_assert(tpcd_pipeline_configure(reference, &config, &error) &&
              tpcd_pipeline_reload(tested, &config, &error));
    return run_alone(frame).calls.waits;
}

/* The reloaded pipeline knows the map by its checksum, so a changed copy would show in new tables.
 */
START_TEST(a_reload_of_conditions_costs_no_table_and_no_forecast)
{
    static const float shift[2 * 2 * 2 * 3] = {1, -0.3F, 0.2F}, other_shift[2 * 2 * 2 * 3] = {-1};
    tpcd_distortion_map map = {2, 1, 2, config.row[0].x, config.row[ROWS - 1].x, shift};
    tpcd_calibration calibration = {.distortions = &map, .checksum = {"a"}};
    config.calibration = &calibration;
    const tpcd_frame frame = simulate(100, 0);
    ck_assert_uint_gt(waits_after_reload(frame), 10);

    config.distortion_scale = 0.8F;
    config.drift_velocity *= 1.001F;
    config.gain *= 1.1F;
    ck_assert(tpcd_pipeline_configure(reference, &config, &error));
    map.shift = other_shift;
    ck_assert(tpcd_pipeline_reload(tested, &config, &error));
    ck_assert_uint_eq(run_alone(frame).calls.waits, 1);

    calibration.checksum[0][0] = 'b';
    ck_assert_uint_gt(waits_after_reload(frame), 10);
    config.distortion_scale = 4; /* too far for the table */
    waits_after_reload(frame);
    config.outlier_chi2++;
    ck_assert_uint_gt(waits_after_reload(frame), 10);
}

START_TEST(a_frame_that_exceeds_its_forecast_runs_again_and_raises_it)
{
    run_alone(_i ? simulate(0.1, 1.1) : (tpcd_frame){.bins = BINS});
    const tpcd_frame busy = simulate(800, 0);
    ck_assert_uint_gt(run_alone(busy).calls.waits, 10);
    ck_assert_uint_eq(run_alone(busy).calls.waits, 1);
}

static const tpcd_backend_ops *real_ops;
static int notes_before_halt;

static void halt_in_turn(tpcd_stream *stream, tpcd_kernel kernel, const tpcd_part *parts, int count)
{
    if (kernel != TPCD_KERNEL_note_count || notes_before_halt-- != 0) {
        real_ops->launch(stream, kernel, parts, count);
        return;
    }
    tpcd_note_args args = *(const tpcd_note_args *)parts->args;
    args.terms[1] = tpcd_exactly(args.upper_bound + 1);
    real_ops->launch(stream, kernel, &(tpcd_part){&args, parts->extent}, 1);
}

/* The rest of the frame then meets memory that nothing has written. */
START_TEST(a_frame_can_halt_at_any_step)
{
    enum { STRIDE = 6 };
    const tpcd_frame frame = simulate(20, 0);
    run_alone(frame);
    real_ops = strict->ops;
    tpcd_backend_ops halting = *real_ops;
    halting.launch = halt_in_turn;
    strict->ops = &halting;
    int halts = 0;
    for (;; halts++) {
        notes_before_halt = halts * STRIDE;
        const uint64_t waits = run_alone(frame).calls.waits;
        if (notes_before_halt >= 0)
            break;
        ck_assert_uint_gt(waits, 2);
    }
    ck_assert_int_ge(halts, 10);
    strict->ops = real_ops;
}

START_TEST(frames_together_share_their_launches)
{
    tpcd_frame_run runs[FRAMES] = {0};
    uint64_t alone = 0, launches = 0, waits = 0;
    for (int i = 0; i < FRAMES; i++)
        run_alone(runs[i].frame = simulate(10 + 5 * i, 0.7));
    alone = run_alone(runs[0].frame).calls.launches;
    tpcd_pipeline_run_together(tested, runs, FRAMES);
    for (int i = 0; i < FRAMES; i++) {
        assert_right(&runs[i]);
        launches += runs[i].result.calls.launches;
        waits += runs[i].result.calls.waits;
    }
    ck_assert_uint_eq(waits, 1);
    ck_assert_uint_lt(launches, 3 * alone / 2);
}

START_TEST(frames_together_do_not_disturb_each_other)
{
    const tpcd_frame quiet = simulate(5, 0.7), busy = simulate(400, 0.7);
    tpcd_frame triggered = quiet, bad = quiet;
    triggered.triggered = true;
    bad.bins = 0;
    run_alone(quiet);
    tpcd_frame_run runs[] = {{.frame = quiet},     {.frame = busy},      {.frame = {.bins = BINS}},
                             {.frame = triggered}, {.frame = triggered}, {.frame = quiet}};
    const int broken = _i ? 5 : 0;
    runs[broken].frame = bad;
    tpcd_pipeline_run_together(tested, runs, TPCD_LENGTH(runs));
    for (int i = 0; i < (int)TPCD_LENGTH(runs); i++)
        if (i != broken)
            assert_right(&runs[i]);
    ck_assert(!runs[broken].done && strstr(runs[broken].error.text, "0 time bins"));
}

/* Step i counts i on the device. Returns their sum, or 0 if the frame failed. */
static uint64_t count_steps(tpcd_work *work, const tpcd_forecast *forecast, uint32_t steps)
{
    tpcd_work_reset_memory(work);
    tpcd_begin_work(work, &(tpcd_frame){0});
    tpcd_open_counts(work, forecast, 0);
    uint32_t *host = TPCD_TAKE(work, host, uint32_t, steps);
    uint32_t *device = TPCD_TAKE(work, kept, uint32_t, steps);
    for (uint32_t i = 0; i < steps; i++)
        host[i] = i;
    tpcd_upload(work, device, host, steps * sizeof *host);
    for (uint32_t i = 0; i < steps; i++)
        tpcd_add_to_counter(work, TPCD_COUNT_segments, tpcd_count_at(work, device + i, UINT32_MAX));
    tpcd_fetch_counts(work);
    tpcd_wait(work);
    tpcd_close_counts(work);
    return work->failed ? 0 : work->measured.counter[TPCD_COUNT_segments];
}

START_TEST(a_frame_can_take_any_number_of_counts)
{
    static const uint32_t steps[] = {10, 300};
    static tpcd_work work;
    tpcd_forecast forecast = {0};
    tpcd_stream *stream = strict->ops->open_stream(strict, &error);
    tpcd_work_init(&work, strict, stream, 1 << 20);
    for (size_t i = 0; i < TPCD_LENGTH(steps); i++) {
        const uint64_t sum = steps[i] * (steps[i] - 1) / 2;
        ck_assert_uint_eq(count_steps(&work, &forecast, steps[i]), 0);
        ck_assert_ptr_nonnull(strstr(work.error.text, "more steps than its forecast"));
        ck_assert_uint_eq(count_steps(&work, NULL, steps[i]), sum);
        tpcd_forecast_learn(&forecast, 0, work.counts.values.items, work.counts.values.count);
        const uint64_t waits = work.commands.made.waits;
        ck_assert_uint_eq(count_steps(&work, &forecast, steps[i]), sum);
        ck_assert_uint_eq(work.commands.made.waits, waits + 1);
    }
    tpcd_forecast_forget(&forecast);
    tpcd_work_free(&work);
    strict->ops->close_stream(stream);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_all, close_all);
    tcase_add_test(tests, the_host_waits_once_for_a_frame_like_the_last);
    tcase_add_test(tests, large_columns_come_down_at_their_own_size);
    tcase_add_loop_test(tests, a_frames_own_scale_costs_no_table_and_no_forecast, 0, 2);
    tcase_add_test(tests, a_reload_of_conditions_costs_no_table_and_no_forecast);
    tcase_add_loop_test(tests, a_frame_that_exceeds_its_forecast_runs_again_and_raises_it, 0, 2);
    tcase_add_test(tests, a_frame_can_halt_at_any_step);
    tcase_add_test(tests, a_frame_can_take_any_number_of_counts);
    tcase_add_test(tests, frames_together_share_their_launches);
    tcase_add_loop_test(tests, frames_together_do_not_disturb_each_other, 0, 2);
}
