/* The last result: its columns and counters by name, and its messages. */
#include "lib/instance.h"
#include "proto/wire/results.h"

typedef struct {
    const char *name;
    tpcd_reco_column column;
} named_column;

static named_column column_of(const tpcd_column *column, const void *table, size_t count)
{
    static const tpcd_reco_type types[] = {[TPCD_U8] = TPCD_RECO_U8,
                                           [TPCD_I16] = TPCD_RECO_I16,
                                           [TPCD_I32] = TPCD_RECO_I32,
                                           [TPCD_U32] = TPCD_RECO_U32,
                                           [TPCD_F32] = TPCD_RECO_F32};
    return (named_column){column->name,
                          {tpcd_column_get(column, table), count, column->values,
                           count * column->bytes, types[column->type]}};
}

static named_column positions(const char *name, const uint32_t *values, size_t count)
{
    return (named_column){name, {values, count, 1, count * sizeof *values, TPCD_RECO_U32}};
}

static named_column offsets(const char *name, const uint32_t *first, size_t tracks)
{
    static const uint32_t none[] = {0};
    return positions(name, tracks > 0 ? first : none, tracks + 1);
}

static size_t entries(const uint32_t *first, size_t tracks)
{
    return tracks > 0 ? first[tracks] : 0;
}

static named_column list_column(const tpcd_result *result, size_t index)
{
    const tpcd_tracks *t = &result->tracks;
    const size_t fitted = entries(t->first_cluster, t->count);
    const named_column lists[] = {
        offsets("first_cluster", t->first_cluster, t->count),
        positions("cluster", t->cluster, fitted),
        {"leg", {t->leg, fitted, 1, fitted, TPCD_RECO_U8}},
        offsets("first_rejected", t->first_rejected, t->count),
        positions("rejected", t->rejected, entries(t->first_rejected, t->count)),
        offsets("first_attached", t->first_attached, t->count),
        positions("attached", t->attached, entries(t->first_attached, t->count)),
        positions("best_track", t->best_track, result->clusters.count),
        positions("given_list", result->given_list, result->given_list ? t->count : 0),
    };
    return index < TPCD_LENGTH(lists) ? lists[index] : (named_column){0};
}

/* Has no name after the last. */
static named_column column_at(const tpcd_result *result, const char *table, size_t index)
{
    if (strcmp(table, "clusters") == 0 && index < TPCD_CLUSTER_COLUMN_COUNT)
        return column_of(&tpcd_cluster_columns[index], &result->clusters, result->clusters.count);
    if (strcmp(table, "triggers") == 0 && index < TPCD_TRIGGER_COLUMN_COUNT)
        return column_of(&tpcd_trigger_columns[index], &result->triggers, result->triggers.count);
    if (strcmp(table, "tracks") != 0)
        return (named_column){0};
    if (index < TPCD_TRACK_COLUMN_COUNT)
        return column_of(&tpcd_track_columns[index], &result->tracks, result->tracks.count);
    index -= TPCD_TRACK_COLUMN_COUNT;
    if (index < TPCD_COLLISION_COLUMN_COUNT)
        return column_of(&tpcd_collision_columns[index], &result->collisions,
                         result->collisions.count);
    return list_column(result, index - TPCD_COLLISION_COLUMN_COUNT);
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

bool tpcd_reco_get_column(tpcd_reco *reco, const char *table, const char *name,
                          tpcd_reco_column *column)
{
    if (!has_result(reco))
        return false;
    named_column found;
    for (size_t i = 0; (found = column_at(&reco->result, table, i)).name; i++)
        if (strcmp(found.name, name) == 0) {
            *column = found.column;
            return true;
        }
    return tpcd_fail(&reco->error, "there is no column \"%.100s\" in \"%.100s\"", name, table);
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

typedef struct {
    bool (*take)(void *context, const void *data, size_t bytes);
    void *context;
} receiver;

static bool pass_on(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    const receiver *to = context;
    for (const tpcd_span *span = message->spans; span < message->spans + message->span_count;
         span++)
        if (span->size > 0 && !to->take(to->context, span->data, span->size))
            return tpcd_fail(error, "the receiver gave up in the `%s` message", message->type);
    return true;
}

bool tpcd_reco_write(tpcd_reco *reco, bool (*take)(void *context, const void *data, size_t bytes),
                     void *context)
{
    receiver to = {take, context};
    return has_result(reco) &&
           tpcd_encode_result(&reco->header, &reco->settings.config, &reco->result,
                              (size_t)reco->settings.node.part_bytes, (tpcd_sink){pass_on, &to},
                              &reco->error);
}
