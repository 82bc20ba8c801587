#include "core/model/columns.h"

#include <stdlib.h>

/* clang-format off */
#define COLUMN(table, name, field, values) \
    {name, \
     _Generic(*(table){0}.field, uint8_t: TPCD_U8, int16_t: TPCD_I16, int32_t: TPCD_I32, \
              uint32_t: TPCD_U32, float: TPCD_F32), \
     values, (values) * sizeof *(table){0}.field, offsetof(table, field)}
#define CLUSTER(type, field, values) COLUMN(tpcd_clusters, #field, field, values),
#define TRACK(type, field, values) COLUMN(tpcd_tracks, #field, field, values),
#define GROUP(array, COLUMNS, required) \
    {array, TPCD_COUNT_OF(COLUMNS), required, TPCD_ROW_BYTES(COLUMNS)}
#define LIST(offsets, COLUMNS, required) \
    {COLUMN(tpcd_tracks, #offsets, offsets, 1), GROUP(offsets##_entries, COLUMNS, required)},
#define ENTRIES(offsets, COLUMNS, required) \
    static const tpcd_column offsets##_entries[] = {COLUMNS(TRACK)};
#define SIDE(table, row, COLUMNS, stage, always) \
    {#table, #row "_", \
     {table##_columns, TPCD_SIDE_COUNT_OF(COLUMNS), TPCD_SIDE_COUNT_OF(COLUMNS), \
      TPCD_SIDE_ROW_BYTES(COLUMNS)}, \
     offsetof(tpcd_result, table), TPCD_STAGE_##stage, always},
#define SIDE_COLUMN(row, type, field, values) COLUMN(tpcd_##row##s, #row "_" #field, field, values),
#define SIDE_COLUMNS(table, row, COLUMNS, ...) \
    static const tpcd_column table##_columns[] = {COLUMNS(SIDE_COLUMN, row)};
/* clang-format on */

const tpcd_column tpcd_cluster_columns[] = {TPCD_CLUSTER_COLUMNS(CLUSTER)};
const tpcd_column tpcd_track_columns[] = {TPCD_TRACK_COLUMNS(TRACK)};
TPCD_SIDE_TABLES(SIDE_COLUMNS)
static const tpcd_column assignment_columns[] = {TPCD_ASSIGNMENT_COLUMNS(TRACK)};
TPCD_TRACK_LISTS(ENTRIES)

const struct tpcd_schema tpcd_schema = {
    .clusters =
        GROUP(tpcd_cluster_columns, TPCD_CLUSTER_COLUMNS, TPCD_REQUIRED_CLUSTER_COLUMN_COUNT),
    .tracks = GROUP(tpcd_track_columns, TPCD_TRACK_COLUMNS, TPCD_REQUIRED_TRACK_COLUMN_COUNT),
    .assignment = GROUP(assignment_columns, TPCD_ASSIGNMENT_COLUMNS, 0),
    .side = {TPCD_SIDE_TABLES(SIDE)},
    .lists = {TPCD_TRACK_LISTS(LIST)},
};

const void *tpcd_side_table_in(const tpcd_side_table *table, const tpcd_result *result)
{
    return (const char *)result + table->place;
}

uint32_t tpcd_side_table_rows(const tpcd_side_table *table, const tpcd_result *result)
{
    return *(const uint32_t *)tpcd_side_table_in(table, result);
}

uint8_t *tpcd_column_get(const tpcd_column *column, const void *table)
{
    uint8_t *values;
    memcpy(&values, (const char *)table + column->pointer, sizeof values);
    return values;
}

void tpcd_column_set(const tpcd_column *column, void *table, void *values)
{
    memcpy((char *)table + column->pointer, &values, sizeof values);
}

bool tpcd_allocate_clusters(tpcd_clusters *clusters, size_t room, tpcd_error *error)
{
    *clusters = (tpcd_clusters){0};
    for (int c = 0; c < TPCD_CLUSTER_COLUMN_COUNT; c++) {
        void *values = calloc(room + 1, tpcd_cluster_columns[c].bytes);
        if (!values)
            return TPCD_FAIL_NO_MEMORY(error, "%zu clusters", room);
        tpcd_column_set(&tpcd_cluster_columns[c], clusters, values);
    }
    return true;
}

void tpcd_free_clusters(tpcd_clusters *clusters)
{
    for (int c = 0; c < TPCD_CLUSTER_COLUMN_COUNT; c++)
        free(tpcd_column_get(&tpcd_cluster_columns[c], clusters));
    *clusters = (tpcd_clusters){0};
}

double tpcd_column_value(const tpcd_column *column, const uint8_t *data, size_t index)
{
    union {
        uint8_t u8;
        int16_t i16;
        int32_t i32;
        uint32_t u32;
        float f32;
    } value = {.u32 = 0};
    const size_t size = column->bytes / column->values;
    memcpy(&value, data + index * size, size);
    switch (column->type) {
    case TPCD_U8:
        return value.u8;
    case TPCD_I16:
        return value.i16;
    case TPCD_I32:
        return value.i32;
    case TPCD_U32:
        return value.u32;
    default:
        return value.f32;
    }
}

/* A walk over the columns that stops after `left` more. */
typedef struct {
    size_t left;
    tpcd_result_column *found;
} walk;

static bool stops_in(walk *w, tpcd_columns columns, const char *name, tpcd_stage stage,
                     const void *table, size_t rows)
{
    if (w->left >= (size_t)columns.count) {
        w->left -= (size_t)columns.count;
        return false;
    }
    const tpcd_column *column = &columns.column[w->left];
    *w->found = (tpcd_result_column){column, name, stage, tpcd_column_get(column, table), rows};
    return true;
}

static bool stops_in_list(walk *w, const tpcd_track_list *list, const tpcd_tracks *tracks)
{
    static const uint32_t no_tracks[] = {0}; /* a result without tracks may have no offsets */
    const tpcd_stage stage = list->offsets.pointer == offsetof(tpcd_tracks, first_attached)
                                 ? TPCD_STAGE_attachment
                                 : TPCD_STAGE_fit;
    const uint8_t *offsets =
        tracks->count > 0 ? tpcd_column_get(&list->offsets, tracks) : (const uint8_t *)no_tracks;
    if (stops_in(w, (tpcd_columns){.column = &list->offsets, .count = 1}, "tracks", stage, tracks,
                 (size_t)tracks->count + 1)) {
        w->found->data = offsets;
        return true;
    }
    const size_t entries = (size_t)tpcd_column_value(&list->offsets, offsets, tracks->count);
    return stops_in(w, list->entries, "tracks", stage, tracks, entries);
}

bool tpcd_result_column_at(const tpcd_result *result, size_t index, tpcd_result_column *found)
{
    const struct tpcd_schema *schema = &tpcd_schema;
    const tpcd_clusters *clusters = &result->clusters;
    const tpcd_tracks *tracks = &result->tracks;
    walk w = {index, found};
    if (stops_in(&w, schema->clusters, "clusters", TPCD_STAGE_clusters, clusters,
                 clusters->count) ||
        stops_in(&w, schema->tracks, "tracks", TPCD_STAGE_fit, tracks, tracks->count))
        return true;
    for (const tpcd_side_table *t = schema->side; t < schema->side + TPCD_SIDE_TABLE_COUNT; t++)
        if (stops_in(&w, t->columns, t->name, t->stage, tpcd_side_table_in(t, result),
                     tpcd_side_table_rows(t, result)))
            return true;
    for (int i = 0; i < TPCD_TRACK_LIST_COUNT; i++)
        if (stops_in_list(&w, &schema->lists[i], tracks))
            return true;
    return stops_in(&w, schema->assignment, "tracks", TPCD_STAGE_attachment, tracks,
                    clusters->count);
}
