#include "proto/simulated.h"

#include "proto/paged.h"

bool tpcd_encode_simulated_pages(const tpcd_header *header, const tpcd_sim_frame *frame,
                                 const tpcd_config *config, int format, tpcd_sink sink,
                                 tpcd_error *error)
{
    tpcd_piece pieces[TPCD_MAX_SECTORS];
    const uint32_t sectors = (uint32_t)tpcd_config_sectors(config);
    for (uint32_t sector = 0; sector < sectors; sector++)
        pieces[sector] = (tpcd_piece){
            .digits = frame->digits[sector], .count = frame->digit_count[sector], .sector = sector};
    return tpcd_send_as_pages(header, pieces, sectors, config, format, sink, error);
}
