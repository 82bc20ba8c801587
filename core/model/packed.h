/* A frame's clusters in the packed format of docs/packed-format.md. */
#ifndef TPCD_CORE_MODEL_PACKED_H
#define TPCD_CORE_MODEL_PACKED_H

#include "core/base/portable.h"

enum {
    TPCD_PACKED_CODEC = 1,
    TPCD_MAX_BLOCK_CLUSTERS = 1 << 14,
};

typedef struct {
    uint32_t sector, clusters, bytes;
} tpcd_packed_block;

typedef struct {
    const uint8_t *model; /* all that the blocks share */
    uint32_t model_bytes;
    uint32_t blocks;
    const tpcd_packed_block *block; /* in order of sector */
    const uint8_t *data;            /* the blocks' bytes, back to back */
} tpcd_packed;

#endif
