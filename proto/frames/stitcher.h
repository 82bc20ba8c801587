/* Holds frames' clusters until their neighbours have come, and says when each frame is due.
 * docs/stitching.md has the rules. One thread at a time uses a stitcher. */
#ifndef TPCD_PROTO_FRAMES_STITCHER_H
#define TPCD_PROTO_FRAMES_STITCHER_H

#include "core/pipeline/pipeline.h"
#include "proto/wire/message.h"

typedef struct tpcd_held_frame tpcd_held_frame;

/* The latest run that got a warning of some kind. */
typedef struct {
    bool told;
    uint32_t run;
} tpcd_told_run;

/* Starts as zeros. */
typedef struct {
    tpcd_held_frame *first; /* by rising number; those that have been released come first */
    tpcd_told_run gap, pause;
} tpcd_stitcher;

/* Whether the frame cannot follow those in hand: it is of another run, a repeat, or too late. Then
 * release them all and clear the stitcher before adding it. */
bool tpcd_stitcher_breaks(const tpcd_stitcher *stitcher, const tpcd_header *header);
void tpcd_stitcher_clear(tpcd_stitcher *stitcher);

/* Before a frame is added: true, with a warning's words, if `first_orbit`, or else `start_ns`,
 * shows a gap or an overlap between it and a neighbour in hand. They are joined all the same. Only
 * once for a run, since a wrong length of the frames shows at every border. */
bool tpcd_stitcher_finds_gap(tpcd_stitcher *stitcher, const tpcd_header *header, double bin_us,
                             tpcd_error *warning);

/* Likewise, if the frame follows one that was released because the input had paused. */
bool tpcd_stitcher_finds_pause(tpcd_stitcher *stitcher, const tpcd_header *header,
                               tpcd_error *warning);

/* Takes over the clusters, also if this fails. `damaged`: a sector that is switched on is missing.
 * The margin is that of the frame's own configuration. `owner` is the caller's. */
bool tpcd_stitcher_add(tpcd_stitcher *stitcher, const tpcd_header *header, bool damaged,
                       uint32_t margin_bins, tpcd_held_clusters *clusters, void *owner,
                       tpcd_error *error);

/* The owner of the next frame if it is due, or with `now` in any case; else NULL. */
void *tpcd_stitcher_due(const tpcd_stitcher *stitcher, bool now);

/* Releases that frame, also if this fails. Returns it with its neighbours, for the caller to
 * destroy. Its `header` is marked as stitched if it had all of them, each undamaged and with every
 * sector that it has itself. */
tpcd_stitch *tpcd_stitcher_release(tpcd_stitcher *stitcher, tpcd_header *header, tpcd_error *error);

#endif
