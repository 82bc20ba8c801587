#include "tests/core/stages/clusters/bench.h"

#include <stdlib.h>

#include "core/cpu/cpu.h"
#include "core/pipeline/pipeline.h"
#include "core/selftest/selftest.h"
#include "tests/gpu/strict/memory.h"
#include "tests/gpu/strict/strict.h"

tpcd_config config;
uint32_t bins;
digit_list input[SECTORS];
cluster *found;
size_t found_count;
uint64_t counter[TPCD_COUNTER_COUNT];
const tpcd_result *outcome;

typedef struct {
    tpcd_backend *backend;
    tpcd_pipeline *pipeline;
    tpcd_result result;
} form;

enum { KERNELS, WIDEST, STRICT, FORMS };

static form forms[FORMS];
static tpcd_error error;

static void set_up(void)
{
    static const int pads[ROWS] = {66, 138, TPCD_MAX_PADS, 7, 1, 33};
    tpcd_config_preset(&config, "alice");
    config.sectors_per_side = SECTORS / 2;
    config.rows = ROWS;
    for (int row = 0; row < ROWS; row++)
        config.row[row].pads = pads[row];
    bins = 100;
    for (int sector = 0; sector < SECTORS; sector++)
        input[sector].count = 0;
    forms[KERNELS].backend = tpcd_cpu_create(1, 1, &error);
    forms[WIDEST].backend = tpcd_cpu_create(1, 0, &error);
    forms[STRICT].backend = strict_create((strict_options){.seed = 1}, &error);
}

static void close_form(form *f)
{
    tpcd_pipeline_destroy(f->pipeline);
    f->backend->ops->destroy(f->backend);
    *f = (form){0};
}

static void tear_down(void)
{
    for (int i = 0; i < FORMS; i++)
        close_form(&forms[i]);
    free(found);
    found = NULL;
}

void put_raw(int sector, int row, int pad, uint32_t time, int charge)
{
    digit_list *list = &input[sector];
    if (list->count == CAPACITY_DIGITS)
        ck_abort_msg("no room for more digits");
    list->digits[list->count++] = (tpcd_digit){time, (uint8_t)row, (uint8_t)pad, (uint16_t)charge};
}

void put(int pad, int time, double adc)
{
    put_raw(0, 0, pad, (uint32_t)time, (int)(adc * TPCD_CHARGE_UNIT));
}

void put_picture(int pad, int time, int width, const double *adc, size_t count)
{
    for (int i = 0; i < (int)count; i++)
        if (adc[i] > 0)
            put(pad + i % width, time + i / width, adc[i]);
}

/* A new pipeline each time, since tests change the configuration between runs. */
static bool run(form *f, const tpcd_frame *frame)
{
    tpcd_pipeline_destroy(f->pipeline);
    f->pipeline = tpcd_pipeline_create(f->backend, &config, &error);
    ck_assert_msg(f->pipeline, "%s", error.text);
    return tpcd_pipeline_run(f->pipeline, frame, &f->result, &error);
}

static void assert_agrees(form *f, const tpcd_frame *frame)
{
    const bool agrees =
        run(f, frame) && tpcd_same_results(&forms[KERNELS].result, &f->result, &error);
    ck_assert_msg(agrees, "%s: %s", f->backend->description, error.text);
    outcome = &forms[KERNELS].result;
#define ASSERT_SAME(field) ck_assert_mem_eq(f->result.field, outcome->field, sizeof outcome->field)
    ASSERT_SAME(sector_digits);
    ASSERT_SAME(sector_noisy_pads);
    ASSERT_SAME(damaged);
}

size_t find_in(const tpcd_frame *frame)
{
    for (int i = 0; i < FORMS; i++)
        assert_agrees(&forms[i], frame);
    const tpcd_clusters *c = &forms[KERNELS].result.clusters;
    memcpy(counter, forms[KERNELS].result.counter, sizeof counter);
    free(found);
    found = strict_calloc(c->count + 1, sizeof *found);
    for (size_t i = 0; i < c->count; i++)
        found[i] = (cluster){c->sector[i], c->row[i],  c->flags[i],     c->pad[i],       c->time[i],
                             c->qmax[i],   c->qtot[i], c->sigma_pad[i], c->sigma_time[i]};
    return found_count = c->count;
}

size_t find(void)
{
    tpcd_piece pieces[SECTORS];
    for (uint32_t sector = 0; sector < SECTORS; sector++)
        pieces[sector] = (tpcd_piece){
            input[sector].digits, input[sector].count, sector, NULL, TPCD_ENCODING_PLAIN, 0};
    return find_in(&(tpcd_frame){.bins = bins, .pieces = pieces, .piece_count = SECTORS});
}

void assert_same_on_cpu(const tpcd_frame *frame, int threads, int lanes)
{
    form other = {.backend = tpcd_cpu_create(threads, lanes, &error)};
    ck_assert_msg(other.backend, "%s", error.text);
    assert_agrees(&other, frame);
    close_form(&other);
}

void assert_refused(const tpcd_frame *frame, const char *cause)
{
    for (int i = 0; i < FORMS; i++) {
        ck_assert(!run(&forms[i], frame));
        ck_assert_msg(strstr(error.text, cause), "'%s' lacks '%s'", error.text, cause);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    add_shape_tests(tests);
    add_noisy_tests(tests);
    add_input_tests(tests);
    add_calibrated_tests(tests);
    add_given_tests(tests);
    add_random_tests(tests);
}
