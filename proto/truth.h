/* Encodes a simulated frame together with its truth. */
#ifndef TPCD_PROTO_TRUTH_H
#define TPCD_PROTO_TRUTH_H

#include "core/sim/sim.h"
#include "proto/results.h"

/* Sends each sector's `digits` and its `truth_labels`, then `truth_particles` and
 * `truth_collisions`. What would pass `part_bytes` goes in parts. */
bool tpcd_encode_with_truth(const tpcd_header *header, const tpcd_sim_frame *frame, int sectors,
                            size_t part_bytes, tpcd_sink sink, tpcd_error *error);

#endif
