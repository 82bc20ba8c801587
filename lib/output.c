/* The last result: its columns and counters by name, and its messages. */
#include "lib/instance.h"
#include "proto/wire/results.h"

typedef struct {
    const char *name;
    tpcd_reco_column column;
} named_column;

static named_column column_of(const tpcd_result_column *found)
{
    static const tpcd_reco_type types[] = {[TPCD_U8] = TPCD_RECO_U8,
                                           [TPCD_I16] = TPCD_RECO_I16,
                                           [TPCD_I32] = TPCD_RECO_I32,
                                           [TPCD_U32] = TPCD_RECO_U32,
                                           [TPCD_F32] = TPCD_RECO_F32};
    const tpcd_column *column = found->column;
    return (named_column){column->name,
                          {found->data, found->rows, column->values, found->rows * column->bytes,
                           types[column->type]}};
}

/* Only a refit has it, so no message does. */
static named_column given_list(const tpcd_result *result)
{
    const size_t count = result->given_list ? result->tracks.count : 0;
    return (named_column){"given_list",
                          {result->given_list, count, 1, count * sizeof(uint32_t), TPCD_RECO_U32}};
}

/* A side table that every `tracks` message has is listed with the tracks. */
static const char *listed_under(const char *table)
{
    for (int i = 0; i < TPCD_SIDE_TABLE_COUNT; i++)
        if (tpcd_schema.side[i].always && strcmp(tpcd_schema.side[i].name, table) == 0)
            return "tracks";
    return table;
}

/* Has no name after the last. */
static named_column column_at(const tpcd_result *result, const char *table, size_t index)
{
    tpcd_result_column found;
    for (size_t i = 0; tpcd_result_column_at(result, i, &found); i++) {
        if (strcmp(listed_under(found.table), table) == 0 && index-- == 0)
            return column_of(&found);
    }
    return index == 0 && strcmp(table, "tracks") == 0 ? given_list(result) : (named_column){0};
}

const char *tpcd_reco_column_name(const char *table, size_t index)
{
    static const tpcd_result empty;
    return column_at(&empty, table, index).name;
}

const char *tpcd_reco_counter_name(size_t index)
{
    return index < TPCD_COUNTER_COUNT ? tpcd_counter_name((tpcd_counter)index) : NULL;
}

static bool has_result(tpcd_reco *reco)
{
    return reco->has_result ||
           tpcd_fail(&reco->error, "there is no result: no frame has run, or the last one failed");
}

bool tpcd_find_column(const tpcd_result *result, const char *table, const char *name,
                      tpcd_reco_column *column, tpcd_error *error)
{
    named_column found;
    for (size_t i = 0; (found = column_at(result, table, i)).name; i++)
        if (strcmp(found.name, name) == 0) {
            *column = found.column;
            return true;
        }
    return tpcd_fail(error, "there is no column \"%.100s\" in \"%.100s\"", name, table);
}

bool tpcd_reco_get_column(tpcd_reco *reco, const char *table, const char *name,
                          tpcd_reco_column *column)
{
    return has_result(reco) && tpcd_reco_has_columns(reco) &&
           tpcd_find_column(&reco->result, table, name, column, &reco->error);
}

bool tpcd_reco_get_counter(tpcd_reco *reco, const char *name, uint64_t *value)
{
    if (!has_result(reco))
        return false;
    for (tpcd_counter counter = 0; counter < TPCD_COUNTER_COUNT; counter++)
        if (strcmp(tpcd_counter_name(counter), name) == 0) {
            *value = reco->result.counter[counter];
            return true;
        }
    return tpcd_fail(&reco->error, "there is no counter \"%.100s\"", name);
}

bool tpcd_reco_is_missing(const tpcd_reco *reco, uint32_t sector)
{
    return !reco->has_result || (sector < TPCD_MAX_SECTORS && reco->header.missing[sector]);
}

bool tpcd_pass_on_pieces(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    const tpcd_piece_taker *to = context;
    for (const tpcd_span *span = message->spans; span < message->spans + message->span_count;
         span++)
        if (span->size > 0 && !to->take(to->context, span->data, span->size))
            return tpcd_fail(error, "the receiver gave up in the `%s` message", message->type);
    return true;
}

bool tpcd_reco_write(tpcd_reco *reco, bool (*take)(void *context, const void *data, size_t bytes),
                     void *context)
{
    tpcd_piece_taker to = {take, context};
    return has_result(reco) &&
           tpcd_encode_result(&reco->header, &reco->settings.config, &reco->result,
                              (size_t)reco->settings.node.part_bytes,
                              (tpcd_sink){tpcd_pass_on_pieces, &to}, &reco->error);
}
