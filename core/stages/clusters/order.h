/* Tiles find their clusters in no fixed order. These kernels deal them into the buckets of their
 * rows and times, where a cluster's place follows from the few others. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_ORDER_H
#define TPCD_CORE_STAGES_CLUSTERS_ORDER_H

#include "core/stages/clusters/buckets.h"

typedef struct {
    uint32_t capacity, slots, rows;
    uint32_t *count;         /* counts on past `capacity`, so that the host can retry with enough */
    uint64_t *key, *payload; /* as they were found */
    uint32_t *arrival;       /* beside them: how many had come to the bucket before */
    uint32_t *begin;         /* by bucket: counts, then offsets */
    uint64_t *bucketed_key, *bucketed_payload;
    tpcd_clusters columns;
} tpcd_found_clusters;

TPCD_INLINE uint32_t tpcd_bucket_of_cluster(const tpcd_found_clusters *a, uint64_t key)
{
    const uint32_t bin = (uint32_t)(key >> TPCD_KEY_TIME_SHIFT & 0xffffff) / TPCD_POSITION_UNIT;
    return (uint32_t)(key >> TPCD_KEY_ROW_SHIFT) * a->slots + bin / TPCD_SLOT_BINS;
}

TPCD_INLINE void tpcd_keep_cluster(const tpcd_found_clusters *a, tpcd_packed_cluster cluster)
{
    const uint32_t place = tpcd_atomic_add(a->count, 1);
    if (place < a->capacity) {
        a->key[place] = cluster.key;
        a->payload[place] = cluster.payload;
        a->arrival[place] = tpcd_atomic_add(&a->begin[tpcd_bucket_of_cluster(a, cluster.key)], 1);
    }
}

TPCD_FN void tpcd_bucket_clusters(const tpcd_found_clusters *a, uint32_t item)
{
    const uint32_t place = a->begin[tpcd_bucket_of_cluster(a, a->key[item])] + a->arrival[item];
    a->bucketed_key[place] = a->key[item];
    a->bucketed_payload[place] = a->payload[item];
}

TPCD_FN void tpcd_write_clusters(const tpcd_found_clusters *a, uint32_t item)
{
    const tpcd_packed_cluster packed = {a->bucketed_key[item], a->bucketed_payload[item]};
    const uint32_t *begin = &a->begin[tpcd_bucket_of_cluster(a, packed.key)];
    uint32_t place = begin[0];
    for (uint32_t other = begin[0]; other < begin[1]; other++)
        place += a->bucketed_key[other] < packed.key;
    const uint32_t all_row = (uint32_t)(packed.key >> TPCD_KEY_ROW_SHIFT);
    a->columns.sector[place] = (uint8_t)(all_row / a->rows);
    a->columns.row[place] = (uint8_t)(all_row % a->rows);
    tpcd_unpack_cluster(&a->columns, place, packed);
}

#endif
