#include "core/stages/packing/packing.h"

tpcd_packed tpcd_pack(tpcd_work *work, const tpcd_clusters *clusters)
{
    const size_t row_bytes = TPCD_ROW_BYTES(TPCD_CLUSTER_COLUMNS);
    tpcd_packed_block *block =
        TPCD_TAKE(work, host, tpcd_packed_block,
                  clusters->count / TPCD_MAX_BLOCK_CLUSTERS + TPCD_MAX_SECTORS);
    uint8_t *data = TPCD_TAKE(work, host, uint8_t, clusters->count * row_bytes);
    tpcd_packed packed = {.block = block, .data = data};
    for (uint32_t first = 0, count; !work->failed && first < clusters->count; first += count) {
        const uint8_t *sector = clusters->sector + first;
        const uint32_t limit = TPCD_MIN(clusters->count - first, TPCD_MAX_BLOCK_CLUSTERS);
        for (count = 1; count < limit && sector[count] == *sector;)
            count++;
        block[packed.blocks++] = (tpcd_packed_block){*sector, count, count * (uint32_t)row_bytes};
#define WRITE(type, name, values)                                                                  \
    memcpy(data, clusters->name + first, count * sizeof(type));                                    \
    data += count * sizeof(type);
        TPCD_CLUSTER_COLUMNS(WRITE)
    }
    return packed;
}
