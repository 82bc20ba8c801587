/* How frames and sectors are named, in memory and in the configuration. */
#ifndef TPCD_PROTO_FRAMES_FRAME_NAMES_H
#define TPCD_PROTO_FRAMES_FRAME_NAMES_H

#include "core/model/config.h"

typedef struct {
    uint32_t run;
    uint64_t frame;
} tpcd_frame_id;

/* By run, then by frame; as for qsort. */
int tpcd_frame_id_compare(tpcd_frame_id a, tpcd_frame_id b);

/* "RUN:FRAME" */
bool tpcd_frame_id_parse(const char *text, tpcd_frame_id *id, tpcd_error *error);

/* Numbers and ranges, such as "3, 7-9", all below `sectors`. An empty text lists none. */
bool tpcd_sectors_parse(const char *text, int sectors, bool listed[TPCD_MAX_SECTORS],
                        tpcd_error *error);

/* Reads plain digits, and moves past them. False if there are none, or they pass `greatest`. */
bool tpcd_take_whole_number(const char **text, uint64_t greatest, uint64_t *number);

#endif
