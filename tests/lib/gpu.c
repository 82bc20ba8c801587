/* libtpcd with the strict back end in the GPU's place. */
#include <stdlib.h>
#include <string.h>

#include "core/base/array.h"
#include "lib/tpcd.h"
#include "tests/suite.h"

enum { ROWS = 152, BINS = 600 };

typedef TPCD_ARRAY(char) byte_array;

static char error[256];

static tpcd_reco *create(const char *backend, const char *setting)
{
    return tpcd_reco_create_on(backend, NULL, (const char *[]){setting, NULL}, 2, error,
                               sizeof error);
}

static bool append(void *context, const void *data, size_t size)
{
    byte_array *bytes = context;
    ck_assert(TPCD_RESERVE(*bytes, size));
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
    return true;
}

/* A track along the middle of sector 0's inner rows. */
static void run_track(tpcd_reco *reco)
{
    tpcd_reco_digit digits[ROWS];
    for (uint32_t row = 0; row < ROWS; row++)
        digits[row] = (tpcd_reco_digit){300 - row, (uint8_t)row, 33, 1600};
    ck_assert_msg(tpcd_reco_begin(reco, 1, 0, BINS) &&
                      tpcd_reco_add_digits(reco, 0, 0, 1, digits, ROWS) && tpcd_reco_run(reco),
                  "%s", tpcd_reco_error(reco));
}

static byte_array results_on(const char *backend, const char *setting, bool has_columns)
{
    byte_array bytes = {0};
    tpcd_reco_column qpt = {0};
    tpcd_reco *reco = create(backend, setting);
    ck_assert_msg(reco != NULL, "%s", error);
    ck_assert(tpcd_reco_uses_gpu(reco) == (strcmp(backend, "cuda") == 0));
    run_track(reco);
    ck_assert(tpcd_reco_write(reco, append, &bytes));
    ck_assert(tpcd_reco_get_column(reco, "tracks", "qpt", &qpt) == has_columns);
    ck_assert(has_columns ? qpt.count > 0 : strstr(tpcd_reco_error(reco), "on the GPU") != NULL);
    ck_assert(tpcd_reco_refit(reco, 0, NULL, NULL) == has_columns);
    tpcd_reco_destroy(reco);
    return bytes;
}

START_TEST(a_gpu_gives_the_bytes_of_the_cpu)
{
    static const char *const settings[] = {NULL, "output.messages=packed",
                                           "output.messages=tracks"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        const byte_array cpu = results_on("cpu", settings[i], true);
        const byte_array gpu = results_on("cuda", settings[i], !settings[i]);
        ck_assert_uint_eq(gpu.count, cpu.count);
        ck_assert_mem_eq(gpu.items, cpu.items, cpu.count);
        free(cpu.items);
        free(gpu.items);
    }
}

START_TEST(auto_leaves_a_gpu_that_fails_and_says_so)
{
    setenv("TPCD_STRICT_FAIL", "count_digits", 1);
    tpcd_reco *reco = create("auto", NULL);
    unsetenv("TPCD_STRICT_FAIL");
    ck_assert(reco && !tpcd_reco_uses_gpu(reco));
    ck_assert_ptr_nonnull(strstr(tpcd_reco_warning(reco, 0), "failed the self-test"));
    run_track(reco);
    tpcd_reco_destroy(reco);
}

START_TEST(an_unknown_back_end_is_named)
{
    ck_assert_ptr_null(create("opencl", NULL));
    ck_assert_ptr_nonnull(strstr(error, "\"opencl\", and not auto, cpu or cuda"));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_gpu_gives_the_bytes_of_the_cpu);
    tcase_add_test(tests, auto_leaves_a_gpu_that_fails_and_says_so);
    tcase_add_test(tests, an_unknown_back_end_is_named);
}
