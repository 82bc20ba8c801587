/* Each rule that the strict back end claims to enforce, broken on purpose. */
#include <signal.h>
#include <stdio.h>

#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

enum { COUNT = 1000, BYTES = COUNT * sizeof(uint32_t) };
enum { NOTE_ITEM, NOTE_THREAD, WRITE_AT, READ_SHARED };

typedef struct {
    uint32_t *data;
    int64_t index;
} test_args;

/* data[0] counts the calls, and those that follow record their order. */
static void note_item(const void *args, uint32_t item, uint32_t count)
{
    (void)count;
    uint32_t *data = ((const test_args *)args)->data;
    data[++data[0]] = item;
}

static void note_thread(const void *args, void *shared, tpcd_block_thread self, int phase)
{
    (void)shared;
    note_item(args, (self.block * 2 + (uint32_t)phase) * self.threads + self.thread, 0);
}

/* The sanitizer would report it first, where the back end's own guards are to be tested. */
__attribute__((no_sanitize("address"))) static void write_at(const void *args, uint32_t item,
                                                             uint32_t count)
{
    (void)item, (void)count;
    const test_args *a = args;
    a->data[a->index] = 6;
}

static void read_shared(const void *args, void *shared, tpcd_block_thread self, int phase)
{
    uint32_t *word = shared;
    if (phase == 0)
        ((const test_args *)args)->data[self.block] = *word;
    else
        *word = 0;
}

static const strict_kernel KERNELS[TPCD_KERNEL_COUNT] = {
    {"note_item", sizeof(test_args), .item = note_item},
    {"note_thread", sizeof(test_args), .phase = note_thread, .shared_bytes = 1, .phases = 2},
    {"write_at", sizeof(test_args), .item = write_at},
    {"read_shared", sizeof(test_args), .phase = read_shared, .shared_bytes = 4, .phases = 2},
};

static tpcd_backend *backend;
static const tpcd_backend_ops *ops;
static tpcd_stream *stream;
static uint32_t *device, *pinned;
static tpcd_error error;

static void open_with(uint64_t seed, const char *corrupt)
{
    backend = strict_create((strict_options){seed, corrupt, .kernels = KERNELS}, &error);
    ops = backend->ops;
    stream = ops->open_stream(backend, &error);
    device = ops->allocate(stream, TPCD_MEMORY_DEVICE, BYTES);
    pinned = ops->allocate(stream, TPCD_MEMORY_HOST, BYTES);
}

static void close_all(void)
{
    ops->release(stream, TPCD_MEMORY_DEVICE, device, BYTES);
    ops->release(stream, TPCD_MEMORY_HOST, pinned, BYTES);
    ops->close_stream(stream);
    ops->destroy(backend);
}

static void launch(int kernel, uint32_t *data, int64_t index, uint32_t count)
{
    const tpcd_part part = {&(test_args){data, index}, {tpcd_exactly(count), NULL}};
    ops->launch(stream, (tpcd_kernel)kernel, &part, 1);
}

static void fetch(void)
{
    ops->download(stream, pinned, device, BYTES);
    ck_assert_msg(ops->wait(stream, &error), "%s", error.text);
}

static uint32_t poison_word(void)
{
    return strict_poison(backend) * 0x01010101U;
}

START_TEST(memory_starts_poisoned)
{
    open_with(_i, NULL);
    ck_assert_uint_ne(poison_word(), 0);
    ck_assert_uint_eq(pinned[COUNT - 1], poison_word());
    ops->zero(stream, device, 2 * sizeof *device);
    launch(READ_SHARED, device, 0, 2);
    fetch();
    for (int i = 0; i < 3; i++)
        ck_assert_uint_eq(pinned[i], poison_word());
    ck_assert_str_eq(backend->name, "strict");
    close_all();
}

START_TEST(nothing_runs_before_a_wait)
{
    open_with(1, NULL);
    uint32_t value = 1;
    ops->upload(stream, device, &value, sizeof value);
    ops->download(stream, pinned, device, sizeof value);
    const uint64_t mark = strict_mark(stream);
    ops->download(stream, pinned + 1, device, sizeof value);
    value = 2;
    ck_assert_uint_eq(pinned[0], poison_word());
    ck_assert(strict_wait_for_mark(stream, mark, &error));
    ck_assert(pinned[0] == 2 && pinned[1] == poison_word());
    ck_assert(ops->wait(stream, &error));
    ck_assert_uint_eq(pinned[1], 2);
    close_all();
}

enum { BLOCKS = 3, CALLS = BLOCKS * 2 * TPCD_BLOCK_THREADS };

static void record_order(uint64_t seed, int kernel, uint32_t *order)
{
    open_with(seed, NULL);
    ops->zero(stream, device, BYTES);
    launch(kernel, device, 0, kernel == NOTE_ITEM ? CALLS : BLOCKS);
    fetch();
    ck_assert_uint_eq(pinned[0], CALLS);
    memcpy(order, pinned + 1, CALLS * sizeof *order);
    close_all();
}

START_TEST(the_seed_shuffles_items_and_threads)
{
    uint32_t order[CALLS], again[CALLS], other[CALLS];
    record_order(1, _i, order);
    record_order(1, _i, again);
    record_order(2, _i, other);
    ck_assert_mem_eq(order, again, sizeof order);
    ck_assert_mem_ne(order, other, sizeof order);

    int seen[CALLS] = {0}, once = 0, descents = 0, out_of_phase = 0;
    for (int i = 0; i < CALLS; i++) {
        once += seen[order[i]]++ == 0;
        descents += i > 0 && order[i] < order[i - 1];
        out_of_phase += order[i] / TPCD_BLOCK_THREADS % 2 != (uint32_t)i / TPCD_BLOCK_THREADS % 2;
    }
    ck_assert_int_eq(once, CALLS);
    ck_assert_int_gt(descents, CALLS / 3);
    ck_assert(_i == NOTE_ITEM || out_of_phase == 0);
}

START_TEST(any_block_can_come_first)
{
    uint32_t order[CALLS], firsts = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        record_order(seed, NOTE_THREAD, order);
        firsts |= 1U << order[0] / (2 * TPCD_BLOCK_THREADS);
    }
    ck_assert_uint_eq(firsts, (1U << BLOCKS) - 1);
}

START_TEST(scan_is_exclusive_and_sort_is_stable)
{
    static const uint32_t values[] = {3, 1, 4, 1, 5}, scanned_and_sorted[] = {3, 8, 4, 0, 9};
    static const uint64_t keys[] = {7, 0, 2, 0, 7};
    open_with(1, NULL);
    uint64_t *device_keys = (uint64_t *)(device + 100);
    ops->upload(stream, device, values, sizeof values);
    ops->upload(stream, device_keys, keys, sizeof keys);
    ops->scan(stream, device, 5);
    ops->sort(stream, device_keys, device, 5, 3);
    fetch();
    ck_assert_mem_eq(pinned, scanned_and_sorted, sizeof values);
    close_all();
}

START_TEST(a_named_kernel_has_one_bit_corrupted)
{
    open_with(1, _i ? "write_at" : "note_item");
    launch(WRITE_AT, device, 5, 1);
    fetch();
    ck_assert_uint_eq(pinned[5], _i ? 7 : 6);
    ck_assert_uint_eq(pinned[4], poison_word());
    close_all();
    ck_assert_ptr_null(strict_create((strict_options){.corrupt = "nonsense"}, &error));
    ck_assert_ptr_nonnull(strstr(error.text, "no kernel is named 'nonsense'"));
}

enum { BAD_CALLS = 19 };

/* Returns a part of the error that it must cause. */
static const char *make_bad_call(int number)
{
    static uint32_t pageable[COUNT + 1];
    uint64_t *keys = (uint64_t *)device;
    switch (number) {
    case 0:
        ops->upload(stream, device, pageable, 0);
        return "upload: size 0";
    case 1:
        ops->download(stream, pinned, device, 0);
        return "download: size 0";
    case 2:
        ops->zero(stream, device, 0);
        return "zero: size 0";
    case 3:
        launch(WRITE_AT, device, 0, 0);
        return "write_at: size 0";
    case 4:
        ops->scan(stream, device, 0);
        return "scan: size 0";
    case 5:
        ops->sort(stream, keys, device, 0, 8);
        return "sort: size 0";
    case 6:
        ops->allocate(stream, TPCD_MEMORY_DEVICE, 0);
        return "allocate: size 0";
    case 7:
        ops->upload(stream, device, pageable, BYTES + 1);
        return "upload: 4001 bytes are not within";
    case 8:
        ops->upload(stream, device, device + 1, 4);
        return "source is device memory";
    case 9:
        ops->download(stream, pageable, device, 4);
        return "not within one pinned buffer";
    case 10:
        ops->download(stream, pinned, device + 1, BYTES);
        return "download: 4000 bytes are not within";
    case 11:
        ops->zero(stream, pinned, 4);
        return "zero: 4 bytes are not within";
    case 12:
        ops->scan(stream, device, COUNT + 1);
        return "scan: 4004 bytes are not within";
    case 13:
        ops->sort(stream, keys, device, COUNT, 8);
        return "sort: 8000 bytes are not within";
    case 14:
        ops->sort(stream, keys, device + 100, 2, 8);
        return "more than 8 bits";
    case 15:
        ops->sort(stream, keys, device + 100, 2, 65);
        return "keys of 65 bits";
    case 16:
        launch(WRITE_AT, pageable, 0, 1);
        return "holds a host address";
    case 17:
        launch(WRITE_AT, pinned, 0, 1);
        return "holds a host address";
    default:
        ops->release(stream, TPCD_MEMORY_HOST, device, BYTES);
        return "matches no allocation";
    }
}

static void assert_failed_with(const char *cause)
{
    ck_assert(!ops->wait(stream, &error));
    ck_assert_msg(strstr(error.text, cause), "'%s' lacks '%s'", error.text, cause);
}

START_TEST(a_bad_call_fails_the_stream_for_good)
{
    open_with(1, NULL);
    const char *cause = make_bad_call(_i);
    assert_failed_with(cause);
    ops->zero(stream, NULL, 1);
    assert_failed_with(cause);
    close_all();
}

START_TEST(a_write_short_of_the_guard_page_is_found_at_the_release)
{
    open_with(1, NULL);
    uint32_t *word = ops->allocate(stream, TPCD_MEMORY_DEVICE, sizeof *word);
    launch(WRITE_AT, word, _i ? 1 : -1, 1);
    ops->release(stream, TPCD_MEMORY_DEVICE, word, sizeof *word);
    assert_failed_with("just outside a buffer of 4 bytes");
    close_all();
}

enum { FAULTS = 7 };

START_TEST(memory_out_of_reach_faults)
{
    open_with(1, NULL);
    fetch();
    signal(SIGSEGV, SIG_DFL); /* a sanitizer's handler would exit instead */
    if (_i == 0)
        pinned[0] = *(volatile uint32_t *)device;
    if (_i == 1)
        launch(WRITE_AT, device, COUNT, 1);
    if (_i == 2)
        launch(WRITE_AT, device, -COUNT, 1);
    if (_i == 3) {
        ops->release(stream, TPCD_MEMORY_DEVICE, device, BYTES);
        ops->allocate(stream, TPCD_MEMORY_DEVICE, BYTES);
        launch(WRITE_AT, device, 0, 1);
    }
    if (_i >= 5)
        device = ops->allocate(stream, TPCD_MEMORY_ALL_STREAMS, BYTES);
    if (_i == 6) {
        launch(WRITE_AT, device, 0, 1);
        ops->wait(stream, &error);
        pinned[0] = *(volatile uint32_t *)device;
    }
    if (_i == 4 || _i == 5) { /* another stream's, which it may at most read */
        stream = ops->open_stream(backend, &error);
        launch(WRITE_AT, device, 0, 1);
    }
    ops->wait(stream, &error);
}

START_TEST(a_leak_or_an_unseen_failure_aborts)
{
    open_with(1, NULL);
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
    if (_i == 0)
        ops->allocate(stream, TPCD_MEMORY_DEVICE, 1);
    if (_i == 1)
        ops->zero(stream, device, 0);
    if (_i == 2)
        ops->open_stream(backend, &error);
    close_all();
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, memory_starts_poisoned, 0, 3);
    tcase_add_test(tests, nothing_runs_before_a_wait);
    tcase_add_loop_test(tests, the_seed_shuffles_items_and_threads, NOTE_ITEM, NOTE_THREAD + 1);
    tcase_add_test(tests, any_block_can_come_first);
    tcase_add_test(tests, scan_is_exclusive_and_sort_is_stable);
    tcase_add_loop_test(tests, a_named_kernel_has_one_bit_corrupted, 0, 2);
    tcase_add_loop_test(tests, a_bad_call_fails_the_stream_for_good, 0, BAD_CALLS);
    tcase_add_loop_test(tests, a_write_short_of_the_guard_page_is_found_at_the_release, 0, 2);
    tcase_add_loop_test_raise_signal(tests, memory_out_of_reach_faults, SIGSEGV, 0, FAULTS);
    tcase_add_loop_test_raise_signal(tests, a_leak_or_an_unseen_failure_aborts, SIGABRT, 0, 3);
}
