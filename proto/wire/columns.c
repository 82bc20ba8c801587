#include "proto/wire/columns.h"

/* clang-format off */
#define COLUMN(table, name, field, values) \
    {name, \
     _Generic(*(table){0}.field, uint8_t: TPCD_U8, int16_t: TPCD_I16, int32_t: TPCD_I32, \
              uint32_t: TPCD_U32, float: TPCD_F32), \
     values, (values) * sizeof *(table){0}.field, offsetof(table, field)}
/* clang-format on */
#define CLUSTER(field) COLUMN(tpcd_clusters, #field, field, 1)
#define TRACK(type, field, values) COLUMN(tpcd_tracks, #field, field, values),
#define COLLISION(type, field, values) COLUMN(tpcd_collisions, "collision_" #field, field, values),
#define TRIGGER(type, field, values) COLUMN(tpcd_triggers, "trigger_" #field, field, values),
#define ONE_MORE(...) 0,

const tpcd_column tpcd_cluster_columns[] = {
    CLUSTER(sector), CLUSTER(row),       CLUSTER(pad),        CLUSTER(time),  CLUSTER(qmax),
    CLUSTER(qtot),   CLUSTER(sigma_pad), CLUSTER(sigma_time), CLUSTER(flags),
};

const tpcd_column tpcd_track_columns[] = {TPCD_TRACK_COLUMNS(TRACK)};
const tpcd_column tpcd_collision_columns[] = {TPCD_COLLISION_COLUMNS(COLLISION)};
const tpcd_column tpcd_trigger_columns[] = {TPCD_TRIGGER_COLUMNS(TRIGGER)};

static_assert(sizeof((char[]){TPCD_TRACK_COLUMNS(ONE_MORE)}) == TPCD_TRACK_COLUMN_COUNT &&
                  sizeof((char[]){TPCD_COLLISION_COLUMNS(ONE_MORE)}) ==
                      TPCD_COLLISION_COLUMN_COUNT &&
                  sizeof((char[]){TPCD_TRIGGER_COLUMNS(ONE_MORE)}) == TPCD_TRIGGER_COLUMN_COUNT,
              "the tables are full");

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
