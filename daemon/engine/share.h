/* One of N shares of a file: a contiguous range of its frames, in the order in which they begin.
 * So the shares' results, joined in order, are the results of the whole file. */
#ifndef TPCD_DAEMON_ENGINE_SHARE_H
#define TPCD_DAEMON_ENGINE_SHARE_H

#include "proto/frames/frame_names.h"
#include "proto/readout/reader.h"

typedef struct {
    tpcd_frame_id id;
    uint64_t position; /* among the file's frames, from 0 */
    uint32_t bins;
} tpcd_placed_frame;

typedef struct {
    uint64_t index, count;     /* as parsed */
    uint64_t first, end;       /* the positions of the share's frames */
    tpcd_placed_frame *frames; /* all of the file's, by id */
    size_t frame_count;
    uint32_t margin_bins; /* around its frames that a share reads too, for stitching */
} tpcd_share;

/* "K/N", with K from 0 to N - 1. */
bool tpcd_share_parse(const char *text, tpcd_share *share);
/* Reads the headers of mapped files, and rewinds them. Free the share even if this
 * fails. */
bool tpcd_share_survey(tpcd_share *share, tpcd_reader *reader, tpcd_error *error);
void tpcd_share_free(tpcd_share *share);

bool tpcd_share_owns(const tpcd_share *share, tpcd_frame_id id);
/* Whether the share reads it. Messages of no frame, malformed ones among them, belong to share 0.
 */
bool tpcd_share_has(const tpcd_share *share, const tpcd_bytes *message);

#endif
