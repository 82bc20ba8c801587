/* Encodes a simulated frame as raw pages. */
#ifndef TPCD_PROTO_SIMULATED_H
#define TPCD_PROTO_SIMULATED_H

#include "core/sim/sim.h"
#include "proto/results.h"

/* Sends 20 `digits` messages for each sector, in a format from 1 to 4, with the header's trigger.
 * Formats 3 and 4 need config->wiring. */
bool tpcd_encode_simulated_pages(const tpcd_header *header, const tpcd_sim_frame *frame,
                                 const tpcd_config *config, int format, tpcd_sink sink,
                                 tpcd_error *error);

#endif
