/* Copies an even sample of a result, at a cost that does not grow with the frame. */
#ifndef TPCD_DAEMON_TOOLS_LIVE_SAMPLE_H
#define TPCD_DAEMON_TOOLS_LIVE_SAMPLE_H

#include "daemon/tools/maps/maps.h"
#include "proto/wire/message.h"

enum { TPCD_SAMPLE_CLUSTERS = 100000, TPCD_SAMPLE_TRACKS = 1000 };

/* Start with zeros. It keeps its memory for the next frame, until its event is freed. */
typedef struct {
    tpcd_event event; /* the thinned clusters, and then the others of its tracks */
    tpcd_thinning thinning;
    size_t track_stride;
} tpcd_frame_sample;

/* The result must have its clusters; without the lists of them it gives no tracks.
 * False if memory is short. */
bool tpcd_frame_sample_take(tpcd_frame_sample *sample, const tpcd_header *header,
                            const tpcd_config *config, const tpcd_result *result);

#endif
