#include "core/stages/packing/unpack.h"

bool tpcd_unpack_blocks(const tpcd_packed *packed, bool *damaged, tpcd_pool *pool,
                        tpcd_clusters *clusters, tpcd_error *error)
{
    (void)pool, (void)error;
    const uint8_t *start = packed->data;
    clusters->count = 0;
    for (uint32_t i = 0; i < packed->blocks; start += packed->block[i++].bytes) {
        const uint32_t count = packed->block[i].clusters;
        const uint8_t *data = start;
        damaged[i] |= packed->block[i].bytes != count * TPCD_ROW_BYTES(TPCD_CLUSTER_COLUMNS);
        if (damaged[i])
            continue;
#define READ(type, name, values)                                                                   \
    memcpy(clusters->name + clusters->count, data, count * sizeof(type));                          \
    data += count * sizeof(type);
        TPCD_CLUSTER_COLUMNS(READ)
        clusters->count += count;
    }
    return true;
}
