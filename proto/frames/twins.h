/* A result may hold its clusters twice: as `clusters`, and then as `packed`. A reader that has had
 * the first, which is exact, skips the second. */
#ifndef TPCD_PROTO_FRAMES_TWINS_H
#define TPCD_PROTO_FRAMES_TWINS_H

#include "proto/frames/frame_names.h"

enum { TPCD_TWIN_FRAMES = 64 }; /* whose messages may be interleaved */

/* Start with zeros. */
typedef struct {
    tpcd_frame_id frame[TPCD_TWIN_FRAMES]; /* a ring, of those whose `packed` is to be skipped */
    uint64_t count;
} tpcd_twins;

/* Call it for each message, with its TPCD_OUTPUT_ bit and the set of those that its frame gave. */
bool tpcd_is_packed_twin(tpcd_twins *twins, tpcd_frame_id id, uint32_t output, uint32_t messages);

#endif
