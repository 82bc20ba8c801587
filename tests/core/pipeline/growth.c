/* Ten times the tracks, in the same space, must cost about ten times the work and the memory. The
 * work is the number of basic blocks that the kernels run, which no load on the machine changes. */
#include "core/cpu/cpu.h"
#include "core/cpu/kernel_table.h"
#include "tests/core/pipeline/crowd.h"

enum { FEW = 1000, MANY = 10000 };

static const double WORK_SLACK = 2, MEMORY_SLACK = 1.2;

extern const tpcd_cpu_kernel counted_kernels[TPCD_KERNEL_COUNT];

static uint64_t blocks;
static size_t bytes, max_bytes;
static const tpcd_backend_ops *real_ops;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's name */
void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
    blocks++;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void *allocate(tpcd_stream *stream, tpcd_memory_kind kind, size_t size)
{
    bytes += size;
    max_bytes = TPCD_MAX(max_bytes, bytes);
    return real_ops->allocate(stream, kind, size);
}

static void release(tpcd_stream *stream, tpcd_memory_kind kind, void *memory, size_t size)
{
    bytes -= size;
    real_ops->release(stream, kind, memory, size);
}

typedef struct {
    double work, memory; /* for each cluster */
    uint32_t tracks;
} cost;

static cost cost_of(const crowd *c)
{
    tpcd_error error;
    tpcd_result result;
    tpcd_backend *cpu = tpcd_cpu_create_with(1, counted_kernels, &error);
    real_ops = cpu->ops;
    tpcd_backend_ops counting = *real_ops;
    counting.allocate = allocate;
    counting.release = release;
    cpu->ops = &counting;
    cpu->block_bytes = 0;
    tpcd_pipeline *pipeline = tpcd_pipeline_create(cpu, &c->config, &error);
    blocks = max_bytes = 0;
    ck_assert_msg(tpcd_pipeline_run(pipeline, &c->frame, &result, &error), "%s", error.text);
    tpcd_pipeline_destroy(pipeline);
    real_ops->destroy(cpu);
    return (cost){(double)blocks / c->clusters.count, (double)max_bytes / c->clusters.count,
                  result.tracks.count};
}

static void expect_linear(cost few, cost many)
{
    ck_assert_double_gt(few.work, 1);
    ck_assert_double_lt(many.work, WORK_SLACK * few.work);
    ck_assert_double_lt(many.memory, MEMORY_SLACK * few.memory);
}

START_TEST(a_long_looper_costs_as_much_as_its_clusters)
{
    cost costs[2];
    for (int i = 0; i < 2; i++) {
        crowd *c = new_crowd();
        add_looper(c, 0, 0, 12, i ? 2000 : 200);
        costs[i] = cost_of(c);
        ck_assert_uint_eq(costs[i].tracks, 1);
    }
    expect_linear(costs[0], costs[1]);
}

START_TEST(parallel_tracks_cost_as_much_as_their_clusters)
{
    /* The first two can be told apart, and must be joined over their gaps. */
    static const bundle bundles[] = {
        {.sectors = 18, .rows = 152, .gap_rows = 12, .tgl = 1, .width_cm = 26, .bins = 120},
        {.sectors = 1, .rows = 152, .gap_rows = 12, .tgl = 1, .width_cm = 26, .bins = 480},
        {.sectors = 18, .first_row = 90, .rows = 62, .width_cm = 50},
        {.sectors = 1, .first_row = 90, .rows = 62}};
    cost costs[2];
    for (int i = 0; i < 2; i++) {
        crowd *c = new_crowd();
        bundle b = bundles[_i];
        b.tracks = i ? MANY : FEW;
        add_bundle(c, b);
        costs[i] = cost_of(c);
        if (b.gap_rows)
            ck_assert_double_eq_tol(costs[i].tracks, b.tracks, 0.01 * b.tracks);
    }
    expect_linear(costs[0], costs[1]);
}

START_TEST(parallel_loopers_cost_as_much_as_their_clusters)
{
    cost costs[2];
    for (int i = 0; i < 2; i++) {
        crowd *c = new_crowd();
        add_short_loopers(c, (i ? MANY : FEW) / 2, 280, 2000);
        costs[i] = cost_of(c);
    }
    expect_linear(costs[0], costs[1]);
}

void add_tests(TCase *tests)
{
    if (tpcd_cpu_widest_lanes() < 8)
        return;
    tcase_add_test(tests, a_long_looper_costs_as_much_as_its_clusters);
    tcase_add_loop_test(tests, parallel_tracks_cost_as_much_as_their_clusters, 0, 4);
    tcase_add_test(tests, parallel_loopers_cost_as_much_as_their_clusters);
}
