/* Encodes a simulated frame, with its truth if it has one. */
#ifndef TPCD_PROTO_READOUT_TRUTH_H
#define TPCD_PROTO_READOUT_TRUTH_H

#include "core/sim/sim.h"
#include "proto/wire/results.h"

/* Sends each sector's `digits`, with the header's trigger. Truth adds `truth_labels` after each,
 * and then `truth_particles` and `truth_collisions`. What would pass `part_bytes` goes in parts. */
bool tpcd_encode_sim_frame(const tpcd_header *header, const tpcd_sim_frame *frame, int sectors,
                           bool truth, size_t part_bytes, tpcd_sink sink, tpcd_error *error);

#endif
