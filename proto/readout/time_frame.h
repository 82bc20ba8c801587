/* Parses ALICE O2's time-frame files, whose layout is in docs/pages.md. Copies no page. */
#ifndef TPCD_PROTO_READOUT_TIME_FRAME_H
#define TPCD_PROTO_READOUT_TIME_FRAME_H

#include "proto/readout/page_list.h"

/* Offsets in a record's first header. The others of its stack share the first four. */
enum {
    TPCD_O2_MAGIC = 0,
    TPCD_O2_HEADER_SIZE = 4,
    TPCD_O2_FLAGS = 8,
    TPCD_O2_VERSION = 12,
    TPCD_O2_TYPE = 16,
    TPCD_O2_SERIALISATION = 24,
    TPCD_O2_DESCRIPTION = 32,
    TPCD_O2_ORIGIN = 48,
    TPCD_O2_SPLIT_PARTS = 52,
    TPCD_O2_PAYLOAD_SERIALISATION = 56,
    TPCD_O2_SPECIFICATION = 64,
    TPCD_O2_PAYLOAD_SIZE = 72,
    TPCD_O2_FIRST_ORBIT = 80,
    TPCD_O2_COUNTER = 84,
    TPCD_O2_RUN = 88,
    TPCD_O2_HEADER_BYTES = 96, /* in version 3 */
};

#define TPCD_O2_MAGIC_TEXT "O2O2"
#define TPCD_O2_TYPE_TEXT "DataHead"
#define TPCD_O2_META_DESCRIPTION "FILE_STF_META"
#define TPCD_O2_INDEX_DESCRIPTION "FILE_STF_INDEX"
#define TPCD_O2_RAW_DESCRIPTION "RAWDATA"
#define TPCD_O2_TPC_ORIGIN "TPC"

/* The payload of a frame's first record. */
enum { TPCD_O2_META_VERSION = 1 };
typedef struct {
    uint64_t version, frame_bytes, written_ms;
} tpcd_o2_meta;

/* A record of tpcd's own, for what the format has no place for. */
#define TPCD_O2_TIMING_ORIGIN "TPCD"
#define TPCD_O2_TIMING_DESCRIPTION "TIMING"
typedef struct {
    uint32_t bins, triggered;
    float time0;
} tpcd_o2_timing;

/* Finds the size of the frame that `head` starts. TPCD_READ_CUT sets `size` to a length of `head`
 * with which to try again. Sets the error unless it returns TPCD_READ_OK. */
tpcd_read_status tpcd_time_frame_size(tpcd_span head, uint64_t *size, tpcd_error *error);

typedef struct {
    /* In: the frame's number, for a file that has none. Out: the rest too. */
    tpcd_header header;
    size_t bytes; /* that are this frame's: fewer than were given if another starts among them */
} tpcd_time_frame;

/* Lists and sorts the TPC's pages of one frame, which starts at `offset` in its file. After a
 * failure the list has those that could be read. */
bool tpcd_time_frame_read(tpcd_span bytes, uint64_t offset, tpcd_page_list *list,
                          tpcd_time_frame *frame, tpcd_error *error);

#endif
