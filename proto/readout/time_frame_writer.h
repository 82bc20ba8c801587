/* Builds one frame of a time-frame file in memory, since its first record states its size. */
#ifndef TPCD_PROTO_READOUT_TIME_FRAME_WRITER_H
#define TPCD_PROTO_READOUT_TIME_FRAME_WRITER_H

#include "proto/readout/time_frame.h"

/* Starts as zeros but for the header, which has a first orbit. */
typedef struct {
    const tpcd_header *header;
    TPCD_ARRAY(uint8_t) records;
    uint32_t last_orbit; /* of the zero-suppressed pages, from the frame's first */
} tpcd_time_frame_writer;

/* Adds a record of one link's pages. They come 8,192 bytes apart, and go in without padding. */
bool tpcd_time_frame_add(tpcd_time_frame_writer *writer, const char *origin, const uint8_t *pages,
                         size_t count, tpcd_error *error);

/* Passes the frame to the sink as one message, or refuses one with a distortion scale of its own.
 * The caller frees `records.items`. */
bool tpcd_time_frame_send(tpcd_time_frame_writer *writer, tpcd_sink sink, tpcd_error *error);

#endif
