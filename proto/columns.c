#include "proto/columns.h"

/* clang-format off */
#define COLUMN(table, field, values) \
    {#field, \
     _Generic(*(table){0}.field, uint8_t: TPCD_U8, int16_t: TPCD_I16, float: TPCD_F32), \
     values, (values) * sizeof *(table){0}.field, offsetof(table, field)}
/* clang-format on */
#define CLUSTER(field) COLUMN(tpcd_clusters, field, 1)
#define TRACK(field) COLUMN(tpcd_tracks, field, 1)

const tpcd_column tpcd_cluster_columns[] = {
    CLUSTER(sector), CLUSTER(row),       CLUSTER(pad),        CLUSTER(time),  CLUSTER(qmax),
    CLUSTER(qtot),   CLUSTER(sigma_pad), CLUSTER(sigma_time), CLUSTER(flags),
};

const tpcd_column tpcd_track_columns[] = {
    TRACK(alpha), TRACK(x),
    TRACK(y),     TRACK(z),
    TRACK(snp),   TRACK(tgl),
    TRACK(qpt),   COLUMN(tpcd_tracks, cov, TPCD_COV_SIZE),
    TRACK(time0), TRACK(time0_source),
    TRACK(sides), TRACK(chi2),
    TRACK(ndf),   TRACK(dedx),
};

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

float tpcd_column_value(const tpcd_column *column, const uint8_t *data, size_t index)
{
    if (column->type == TPCD_U8)
        return data[index];
    if (column->type == TPCD_I16) {
        int16_t value;
        memcpy(&value, data + index * sizeof value, sizeof value);
        return value;
    }
    float value;
    memcpy(&value, data + index * sizeof value, sizeof value);
    return value;
}
