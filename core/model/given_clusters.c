#include "core/model/given_clusters.h"

#include <math.h>
#include <stdlib.h>

#define IS_FLOAT(type) _Generic((type)0, float : true, default : false)

/* Adding 0 turns -0 into 0, so that values that compare equal have equal bytes. */
static tpcd_given_cluster cluster_at(const tpcd_clusters *given, size_t i)
{
    tpcd_given_cluster cluster = {.given_at = (uint32_t)i};
#define READ(type, name, values)                                                                   \
    for (size_t k = 0; given->name && k < (values); k++)                                           \
        cluster.name[k] = (type)(given->name[i * (values) + k] + 0);
    TPCD_CLUSTER_COLUMNS(READ)
    return cluster;
}

/* Times may lie outside the frame, by up to the longest frame's length. */
static bool is_inside(const tpcd_config *config, const tpcd_clusters *c, size_t i)
{
    static const float pads_beyond_row = 8; /* corrected positions may leave the pads */
    return c->sector[i] < tpcd_config_sectors(config) && c->row[i] < config->rows &&
           c->pad[i] >= -pads_beyond_row &&
           c->pad[i] <= (float)config->row[c->row[i]].pads + pads_beyond_row &&
           c->time[i] >= -TPCD_MAX_BINS && c->time[i] <= 2 * TPCD_MAX_BINS;
}

static bool is_finite(const tpcd_given_cluster *cluster)
{
    bool finite = true;
#define CHECK_FINITE(type, name, values)                                                           \
    for (size_t k = 0; k < (values); k++)                                                          \
        finite = finite && isfinite((float)cluster->name[k]);
    TPCD_CLUSTER_COLUMNS(CHECK_FINITE)
    return finite;
}

static int compare(const void *left, const void *right)
{
    const tpcd_given_cluster *a = left, *b = right;
#define BY(type, name, values)                                                                     \
    for (size_t k = 0; k < (values); k++)                                                          \
        if (a->name[k] != b->name[k])                                                              \
            return a->name[k] < b->name[k] ? -1 : 1;
#define PLACE(X) X(uint8_t, sector, 1) X(uint8_t, row, 1) X(float, time, 1)
    PLACE(BY)
    TPCD_CLUSTER_COLUMNS(BY)
    return (a->given_at > b->given_at) - (a->given_at < b->given_at);
}

/* Neither infinite, NaN nor -0. */
static bool is_plain(const float *column, size_t first, size_t end)
{
    const uint32_t exponent = tpcd_float_bits(INFINITY), minus_zero = tpcd_float_bits(-0.0F);
    uint32_t flaws = 0;
    for (size_t i = first; i < end; i++) {
        const uint32_t bits = tpcd_float_bits(column[i]);
        flaws |= ((bits & exponent) == exponent) | (bits == minus_zero);
    }
    return !flaws;
}

bool tpcd_clusters_are_ready(const tpcd_config *config, const tpcd_clusters *given, size_t first,
                             size_t end)
{
#define CHECK_PLAIN(type, name, values)                                                            \
    if (IS_FLOAT(type) && given->name &&                                                           \
        !is_plain((const void *)given->name, first * (values), end * (values)))                    \
        return false;
    TPCD_CLUSTER_COLUMNS(CHECK_PLAIN)
    for (size_t i = first; i < end; i++) {
        if (!is_inside(config, given, i))
            return false;
        if (i == 0 || (given->sector[i - 1] == given->sector[i] &&
                       given->row[i - 1] == given->row[i] && given->time[i - 1] < given->time[i]))
            continue;
        const tpcd_given_cluster before = cluster_at(given, i - 1), cluster = cluster_at(given, i);
        if (compare(&before, &cluster) > 0)
            return false;
    }
    return true;
}

tpcd_given_cluster *tpcd_order_clusters(const tpcd_config *config, const tpcd_clusters *given,
                                        uint32_t *count)
{
    tpcd_given_cluster *ordered = malloc(((size_t)given->count + 1) * sizeof *ordered);
    if (!ordered)
        return NULL;
    tpcd_given_cluster *next = ordered;
    bool in_order = true;
    for (size_t i = 0; i < given->count; i++) {
        if (!is_inside(config, given, i))
            continue;
        *next = cluster_at(given, i);
        if (!is_finite(next))
            continue;
        in_order = in_order && (next == ordered || compare(next - 1, next) <= 0);
        next++;
    }
    *count = (uint32_t)(next - ordered);
    if (!in_order)
        qsort(ordered, *count, sizeof *ordered, compare);
    return ordered;
}
