/* Encodes a simulated frame: `digits`, and with truth `truth_labels` and `truth_particles`. */
#ifndef TPCD_PROTO_SIMULATED_H
#define TPCD_PROTO_SIMULATED_H

#include "core/sim/sim.h"
#include "proto/results.h"

/* What would pass `part_bytes` goes in parts. */
bool tpcd_encode_simulated(const tpcd_header *header, const tpcd_sim_frame *frame, int sectors,
                           bool truth, size_t part_bytes, tpcd_sink sink, tpcd_error *error);

#endif
