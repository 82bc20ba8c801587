/* core/model/schema.h as arrays, for code that loops over columns. */
#ifndef TPCD_CORE_MODEL_COLUMNS_H
#define TPCD_CORE_MODEL_COLUMNS_H

#include "core/model/result.h"

typedef enum { TPCD_U8, TPCD_I16, TPCD_I32, TPCD_U32, TPCD_F32 } tpcd_value_type;

typedef struct {
    const char *name; /* its key in a message */
    tpcd_value_type type;
    size_t values;  /* in a row */
    size_t bytes;   /* of a row */
    size_t pointer; /* offset in its table's struct, such as tpcd_clusters */
} tpcd_column;

/* Columns of one length. The required ones come first. */
typedef struct {
    const tpcd_column *column;
    int count, required;
    size_t row_bytes;
} tpcd_columns;

/* One of a track's lists of clusters. Its offsets are required if its first column is. */
typedef struct {
    tpcd_column offsets;
    tpcd_columns entries;
} tpcd_track_list;

/* One of TPCD_SIDE_TABLES. Its struct, such as tpcd_collisions, starts with its count. */
typedef struct {
    const char *name, *prefix;
    tpcd_columns columns;
    size_t place; /* of its struct in tpcd_result */
    tpcd_stage stage;
    bool always;
} tpcd_side_table;

typedef enum {
#define TPCD_SIDE_TABLE_ID(table, ...) TPCD_TABLE_##table,
    TPCD_SIDE_TABLES(TPCD_SIDE_TABLE_ID)
#undef TPCD_SIDE_TABLE_ID
        TPCD_SIDE_TABLE_COUNT
} tpcd_side_table_id;

enum {
    TPCD_CLUSTER_COLUMN_COUNT = TPCD_COUNT_OF(TPCD_CLUSTER_COLUMNS),
    TPCD_REQUIRED_CLUSTER_COLUMN_COUNT = TPCD_COUNT_OF(TPCD_REQUIRED_CLUSTER_COLUMNS),
    TPCD_TRACK_COLUMN_COUNT = TPCD_COUNT_OF(TPCD_TRACK_COLUMNS), /* with a row for each track */
    TPCD_REQUIRED_TRACK_COLUMN_COUNT = TPCD_COUNT_OF(TPCD_REQUIRED_TRACK_COLUMNS),
    TPCD_TRACK_LIST_COUNT = TPCD_COUNT_OF(TPCD_TRACK_LISTS),
};

extern const tpcd_column tpcd_cluster_columns[TPCD_CLUSTER_COLUMN_COUNT];
extern const tpcd_column tpcd_track_columns[TPCD_TRACK_COLUMN_COUNT];

extern const struct tpcd_schema {
    tpcd_columns clusters, tracks, assignment;
    tpcd_side_table side[TPCD_SIDE_TABLE_COUNT];
    tpcd_track_list lists[TPCD_TRACK_LIST_COUNT];
} tpcd_schema;

const void *tpcd_side_table_in(const tpcd_side_table *table, const tpcd_result *result);
uint32_t tpcd_side_table_rows(const tpcd_side_table *table, const tpcd_result *result);

/* `table` is the struct that the column belongs to. */
uint8_t *tpcd_column_get(const tpcd_column *column, const void *table);
void tpcd_column_set(const tpcd_column *column, void *table, void *values);

/* `data` may lie at any alignment. */
double tpcd_column_value(const tpcd_column *column, const uint8_t *data, size_t index);

/* Zeroed columns from the heap, for `room` clusters. Free them also after a failure. */
bool tpcd_allocate_clusters(tpcd_clusters *clusters, size_t room, tpcd_error *error);
void tpcd_free_clusters(tpcd_clusters *clusters);

/* A column of a result in host memory. */
typedef struct {
    const tpcd_column *column;
    const char *table; /* "clusters", "tracks" or a side table's name */
    tpcd_stage stage;  /* the one that completes it */
    const uint8_t *data;
    size_t rows;
} tpcd_result_column;

/* Goes through all of a result's columns, each list's offsets before its entries. False after the
 * last. */
bool tpcd_result_column_at(const tpcd_result *result, size_t index, tpcd_result_column *found);

#endif
