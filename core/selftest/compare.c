/* Compares two results, stage by stage. */
#include "core/model/columns.h"
#include "core/pipeline/pipeline.h"
#include "core/selftest/selftest.h"

static bool same_column(const tpcd_result_column *expected, const tpcd_result_column *found,
                        tpcd_error *error)
{
    const tpcd_column *column = expected->column;
    const char *stage = tpcd_stage_name(expected->stage);
    const size_t size = column->bytes / column->values;
    if (expected->rows != found->rows)
        return tpcd_fail(error, "stage %s differs first: %zu %s instead of %zu", stage, found->rows,
                         expected->table, expected->rows);
    for (size_t i = 0; i < expected->rows * column->values; i++)
        if (memcmp(expected->data + i * size, found->data + i * size, size) != 0)
            return tpcd_fail(error, "stage %s differs first: value %zu of column %s", stage, i,
                             column->name);
    return true;
}

static bool same_columns(const tpcd_result *expected, const tpcd_result *found, tpcd_stage stage,
                         tpcd_error *error)
{
    tpcd_result_column a, b;
    for (size_t i = 0;
         tpcd_result_column_at(expected, i, &a) && tpcd_result_column_at(found, i, &b); i++)
        if (a.stage == stage && !same_column(&a, &b, error))
            return false;
    return true;
}

static bool same_packed(const tpcd_packed *a, const tpcd_packed *b)
{
    if (a->model_bytes != b->model_bytes || a->blocks != b->blocks)
        return false;
    size_t bytes = 0;
    for (uint32_t i = 0; i < a->blocks; i++)
        bytes += a->block[i].bytes;
    return (!a->model_bytes || memcmp(a->model, b->model, a->model_bytes) == 0) &&
           (!a->blocks || (memcmp(a->block, b->block, a->blocks * sizeof *a->block) == 0 &&
                           memcmp(a->data, b->data, bytes) == 0));
}

bool tpcd_same_results(const tpcd_result *expected, const tpcd_result *found, tpcd_error *error)
{
    for (tpcd_stage stage = 0; stage < TPCD_STAGE_COUNT; stage++) {
        if (!same_columns(expected, found, stage, error))
            return false;
        if (expected->digest[stage] != found->digest[stage])
            return tpcd_fail(error, "stage %s differs first: the digest of its output",
                             tpcd_stage_name(stage));
    }
    if (!same_packed(&expected->packed, &found->packed))
        return tpcd_fail(error, "stage packing differs first: its bytes");
    /* NOLINTBEGIN(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): the bits count
     */
    if (memcmp(&expected->conditions, &found->conditions, sizeof found->conditions) != 0 ||
        memcmp(&expected->check, &found->check, sizeof found->check) != 0)
        return tpcd_fail(error, "the frame's conditions differ, or its check of them");
    /* NOLINTEND(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    for (tpcd_counter i = 0; i < TPCD_COUNTER_COUNT; i++)
        if (expected->counter[i] != found->counter[i])
            return tpcd_fail(error, "counter %s differs: %llu instead of %llu",
                             tpcd_counter_name(i), (unsigned long long)found->counter[i],
                             (unsigned long long)expected->counter[i]);
    return true;
}
