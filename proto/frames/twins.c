#include "proto/frames/twins.h"

bool tpcd_is_packed_twin(tpcd_twins *twins, tpcd_frame_id id, uint32_t output, uint32_t messages)
{
    const uint32_t both = TPCD_OUTPUT_CLUSTERS | TPCD_OUTPUT_PACKED;
    if ((messages & both) != both || !(output & both))
        return false;
    for (size_t i = 0; i < TPCD_MIN(twins->count, TPCD_TWIN_FRAMES); i++)
        if (tpcd_frame_id_compare(twins->frame[i], id) == 0)
            return output == TPCD_OUTPUT_PACKED;
    if (output == TPCD_OUTPUT_CLUSTERS)
        twins->frame[twins->count++ % TPCD_TWIN_FRAMES] = id;
    return false;
}
