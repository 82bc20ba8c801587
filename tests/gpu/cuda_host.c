/* The host code of the CUDA back end, on a stand-in for the runtime. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/cpu/cpu.h"
#include "core/pipeline/pipeline.h"
#include "core/runtime/utility_kernels.h"
#include "core/selftest/selftest.h"
#include "gpu/gpu.h"
#include "gpu/profile.h"
#include "gpu/staging.h"
#include "tests/gpu/stand_in.h"
#include "tests/gpu/strict/memory.h"
#include "tests/suite.h"

static tpcd_error error;
static tpcd_backend *gpu;
static const tpcd_backend_ops *ops;
static tpcd_stream *stream;
static uint32_t *device, *pinned;
static size_t buffer_bytes;

static bool open_all(size_t bytes)
{
    gpu = tpcd_gpu_create(3, &error);
    ops = gpu ? gpu->ops : NULL;
    stream = gpu ? ops->open_stream(gpu, &error) : NULL;
    buffer_bytes = bytes;
    device = stream ? ops->allocate(stream, TPCD_MEMORY_DEVICE, bytes) : NULL;
    pinned = stream ? ops->allocate(stream, TPCD_MEMORY_HOST, bytes) : NULL;
    return stream && ops->wait(stream, &error) && device && pinned;
}

static void close_all(void)
{
    if (device)
        ops->release(stream, TPCD_MEMORY_DEVICE, device, buffer_bytes);
    if (pinned)
        ops->release(stream, TPCD_MEMORY_HOST, pinned, buffer_bytes);
    if (stream)
        ops->close_stream(stream);
    if (gpu)
        ops->destroy(gpu);
}

static void assert_cause(const char *cause)
{
    ck_assert_msg(strstr(error.text, cause), "'%s' lacks '%s'", error.text, cause);
}

START_TEST(the_pipeline_gives_the_cpus_bytes)
{
    setenv("TPCD_GPU_SEPARATE_BUFFERS", _i ? "1" : "0", 1);
    tpcd_backend *cpu = tpcd_cpu_create(1, 0, &error);
    gpu = tpcd_gpu_create(3, &error);
    ck_assert_int_eq(gpu->block_bytes == 0, _i);
    ck_assert_msg(tpcd_selftest(cpu, gpu, TPCD_SELFTEST_SHORT, &error), "%s", error.text);
    gpu->ops->destroy(gpu);
    cpu->ops->destroy(cpu);
}

START_TEST(uploads_larger_than_the_ring_arrive_whole_and_in_few_copies)
{
    enum { SLOTS = TPCD_STAGING_SLOTS + 2, PIECE = 100003 };
    const size_t count = (size_t)SLOTS * TPCD_STAGING_SLOT_BYTES / sizeof *device;
    uint32_t *source = strict_calloc(count, sizeof *source);
    for (size_t i = 0; i < count; i++)
        source[i] = (uint32_t)i;
    ck_assert(open_all(count * sizeof *source));
    for (size_t at = 0; at < count; at += PIECE)
        ops->upload(stream, device + at, source + at, TPCD_MIN(PIECE, count - at) * sizeof *source);
    ops->upload(stream, device + 5, source + 7, sizeof *source);
    ops->download(stream, pinned, device, count * sizeof *source);
    ck_assert(ops->wait(stream, &error));
    source[5] = 7;
    ck_assert(memcmp(pinned, source, count * sizeof *source) == 0);
    ck_assert_int_eq(stand_in.copies_to_device, SLOTS + 1);
    free(source);
    close_all();
}

enum { SMALL_BYTES = 1024 };

/* Every kind of call, with a result that needs them all. */
static bool use_every_call(void)
{
    static const uint32_t flags[] = {0, 1, 0, 1, 0}, expected[] = {0, 0, 1, 1, 2, 3, 1, 0};
    static const uint64_t keys[] = {9, 4};
    const tpcd_list_args args = {device, device + 5};
    double seconds = 0;
    ops->lap(stream, NULL);
    ops->zero(stream, device, SMALL_BYTES);
    ops->lap(stream, &seconds);
    ops->upload(stream, device, flags, sizeof flags);
    ops->upload(stream, device + 8, keys, sizeof keys);
    ops->sort(stream, (uint64_t *)(device + 8), device + 20, 1, 4);
    ops->scan(stream, device, 5); /* needs more scratch space */
    ops->launch(stream, TPCD_KERNEL_list_flagged, &(tpcd_part){&args, {tpcd_exactly(4), NULL}}, 1);
    ops->sort(stream, (uint64_t *)(device + 8), device + 5, 2, 4);
    ops->download(stream, pinned, device, sizeof expected);
    if (!ops->wait(stream, &error))
        return false;
    ck_assert_mem_eq(pinned, expected, sizeof expected);
    ck_assert_double_eq_tol(seconds, 1e-3, 1e-9);
    return true;
}

START_TEST(a_failure_of_any_call_is_reported_and_leaks_nothing)
{
    ck_assert(open_all(SMALL_BYTES) && use_every_call());
    const long calls = stand_in.calls;
    close_all();
    for (long call = 1; call <= calls; call++) {
        stand_in = (stand_in_state){.failing_call = call, .failure = cudaErrorLaunchFailure};
        /* Loading one kernel is like loading another. */
        if (call > 3 && call < TPCD_KERNEL_COUNT)
            continue;
        error.text[0] = 0;
        ck_assert_msg(!open_all(SMALL_BYTES) || !use_every_call(), "call %ld", call);
        assert_cause("a failure on purpose");
        ck_assert_int_eq(error.code, TPCD_ERROR_GPU);
        ck_assert(!stream || !ops->wait(stream, &error));
        close_all();
        ck_assert_int_eq(stand_in.objects, 0);
    }
}

START_TEST(a_lack_of_memory_passes)
{
    ck_assert(open_all(SMALL_BYTES));
    stand_in.largest_bytes = 1;
    ck_assert_ptr_null(ops->allocate(stream, TPCD_MEMORY_DEVICE, SMALL_BYTES));
    ck_assert(ops->wait(stream, &error));
    ck_assert(!use_every_call());
    assert_cause("a scan or sort: out of memory");
    ck_assert_int_eq(error.code, TPCD_ERROR_NO_MEMORY);
    stand_in.largest_bytes = 0;
    ck_assert(use_every_call());
    close_all();
}

START_TEST(a_pipeline_gives_back_all_that_its_frames_took)
{
    uint8_t zero = 0;
    float value = 10;
    const tpcd_clusters one = {.count = 1,
                               .sector = &zero,
                               .row = &zero,
                               .pad = &value,
                               .time = &value,
                               .qmax = &value,
                               .qtot = &value};
    const tpcd_frame frame = {.bins = 20, .clusters = &one};
    tpcd_config config;
    tpcd_result result;
    tpcd_config_preset(&config, "alice");
    gpu = tpcd_gpu_create(3, &error);
    tpcd_pipeline *pipeline = tpcd_pipeline_create(gpu, &config, &error);
    ck_assert(pipeline && tpcd_pipeline_run(pipeline, &frame, &result, &error));
    const uint64_t waits_with_no_forecast = result.calls.waits;
    const long objects = stand_in.objects;
    tpcd_pipeline_release_memory(pipeline);
    ck_assert_int_eq(objects - stand_in.objects,
                     5); /* four arenas' blocks, and the scans' scratch */
    ck_assert_uint_eq(tpcd_pipeline_memory_of(pipeline).held_bytes, 0);
    ck_assert(tpcd_pipeline_run(pipeline, &frame, &result, &error) && result.clusters.count == 1);
    ck_assert_uint_eq(result.calls.waits, waits_with_no_forecast);
    tpcd_pipeline_destroy(pipeline);
    gpu->ops->destroy(gpu);
}

START_TEST(an_absent_driver_or_card_is_named)
{
    stand_in.failing_call = 1;
    stand_in.failure = _i ? cudaErrorNoDevice : cudaErrorInsufficientDriver;
    ck_assert_ptr_null(tpcd_gpu_create(3, &error));
    assert_cause(_i ? "shows no GPU" : "no NVIDIA driver");
    ck_assert_int_eq(error.code, TPCD_ERROR_NO_GPU);
}

START_TEST(an_allocation_that_a_broken_gpu_refuses_is_no_lack_of_memory)
{
    tpcd_config config;
    tpcd_result result;
    tpcd_config_preset(&config, "alice");
    gpu = tpcd_gpu_create(3, &error);
    tpcd_pipeline *pipeline = tpcd_pipeline_create(gpu, &config, &error);
    ck_assert_ptr_nonnull(pipeline);
    stand_in.largest_bytes = 1;
    ck_assert(!tpcd_pipeline_run(pipeline, &(tpcd_frame){.bins = 1}, &result, &error));
    ck_assert_int_eq(error.code, TPCD_ERROR_NO_MEMORY);
    stand_in.failing_call =
        stand_in.calls + 3; /* after the making and recording of a lap's event */
    stand_in.failure = cudaErrorLaunchFailure;
    ck_assert(!tpcd_pipeline_run(pipeline, &(tpcd_frame){.bins = 1}, &result, &error));
    assert_cause("an allocation");
    ck_assert_int_eq(error.code, TPCD_ERROR_GPU);
    tpcd_pipeline_destroy(pipeline);
    gpu->ops->destroy(gpu);
}

START_TEST(the_profile_counts_each_operation)
{
    enum { ZEROS = 2 * TPCD_GPU_LAPS };
    FILE *report = tmpfile();
    const int real_stderr = dup(STDERR_FILENO);
    setenv("TPCD_GPU_PROFILE", "1", 1);
    ck_assert(open_all(SMALL_BYTES));
    for (int i = 1; i < ZEROS; i++)
        ops->zero(stream, device, 1);
    ck_assert(use_every_call());
    dup2(fileno(report), STDERR_FILENO);
    close_all();
    dup2(real_stderr, STDERR_FILENO);
    unsetenv("TPCD_GPU_PROFILE");

    rewind(report);
    ck_assert_uint_gt(fread(error.text, 1, sizeof error.text - 1, report), 0);
    fclose(report);
    assert_cause("list_flagged                          1        1.000");
    assert_cause("upload                                1        2.000");
    assert_cause("zero                                128      128.000");
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, stand_in_open, stand_in_close);
    tcase_add_loop_test(tests, the_pipeline_gives_the_cpus_bytes, 0, 2);
    tcase_add_test(tests, uploads_larger_than_the_ring_arrive_whole_and_in_few_copies);
    tcase_add_test(tests, a_failure_of_any_call_is_reported_and_leaks_nothing);
    tcase_add_test(tests, a_lack_of_memory_passes);
    tcase_add_loop_test(tests, an_absent_driver_or_card_is_named, 0, 2);
    tcase_add_test(tests, an_allocation_that_a_broken_gpu_refuses_is_no_lack_of_memory);
    tcase_add_test(tests, a_pipeline_gives_back_all_that_its_frames_took);
    tcase_add_test(tests, the_profile_counts_each_operation);
}
