#define TPCD_LANES 8
#include "core/stages/packing/decode.h"

static_assert(TPCD_DECODED_TOGETHER <= TPCD_DECODED_GROUPS * TPCD_LANES, "each block has a lane");

void tpcd_decode_blocks_avx2(const tpcd_decoder *decoder, const tpcd_coded_block *block,
                             uint32_t count)
{
    tpcd_decode_lanes(decoder, block, count);
}
