#include "core/stages/packing/decode.h"

void tpcd_decode_blocks(const tpcd_decoder *decoder, const tpcd_coded_block *block, uint32_t count)
{
    for (uint32_t i = 0; i < count; i += TPCD_DECODED_GROUPS)
        tpcd_decode_lanes(decoder, block + i, TPCD_MIN(count - i, (uint32_t)TPCD_DECODED_GROUPS));
}
