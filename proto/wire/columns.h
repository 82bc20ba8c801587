/* The columns of `clusters` and `tracks` messages, as tables that readers and writers loop over. */
#ifndef TPCD_PROTO_WIRE_COLUMNS_H
#define TPCD_PROTO_WIRE_COLUMNS_H

#include "core/model/frame.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "columns go out as they lie in memory");

typedef enum { TPCD_U8, TPCD_I16, TPCD_I32, TPCD_U32, TPCD_F32 } tpcd_value_type;

typedef struct {
    const char *name;
    tpcd_value_type type;
    size_t values;  /* for each cluster or track */
    size_t bytes;   /* for each cluster or track */
    size_t pointer; /* offset in its table's struct, such as tpcd_clusters */
} tpcd_column;

enum {
    TPCD_CLUSTER_COLUMN_COUNT = 9,
    TPCD_REQUIRED_CLUSTER_COLUMN_COUNT = 6,
    TPCD_TRACK_COLUMN_COUNT = 29, /* without the lists of clusters, whose lengths differ */
    TPCD_REQUIRED_TRACK_COLUMN_COUNT = 14,
    TPCD_COLLISION_COLUMN_COUNT = 9,
    TPCD_TRIGGER_COLUMN_COUNT = 4,
};

extern const tpcd_column tpcd_cluster_columns[TPCD_CLUSTER_COLUMN_COUNT];
extern const tpcd_column tpcd_track_columns[TPCD_TRACK_COLUMN_COUNT];
extern const tpcd_column tpcd_collision_columns[TPCD_COLLISION_COLUMN_COUNT];
extern const tpcd_column tpcd_trigger_columns[TPCD_TRIGGER_COLUMN_COUNT];

/* `table` is the struct that the column belongs to. */
uint8_t *tpcd_column_get(const tpcd_column *column, const void *table);
void tpcd_column_set(const tpcd_column *column, void *table, void *values);

/* `data` may lie at any alignment. */
double tpcd_column_value(const tpcd_column *column, const uint8_t *data, size_t index);

#endif
