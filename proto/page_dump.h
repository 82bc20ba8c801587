/* Cuts a plain dump of raw pages, of any endpoints in any interleaving, into messages. */
#ifndef TPCD_PROTO_PAGE_DUMP_H
#define TPCD_PROTO_PAGE_DUMP_H

#include "proto/paged.h"

typedef struct {
    uint32_t run;
    uint32_t orbits;      /* in a frame */
    bool has_first_orbit; /* of frame 0; or else it is that of the dump's first page */
    uint32_t first_orbit;
} tpcd_dump_options;

typedef struct {
    uint64_t pages, frames;
    /* Pages that no header places. Each goes with the page before it, and is counted as damaged
     * when it is decoded. */
    uint64_t unreadable;
    uint64_t early; /* left out, since they come before the first orbit */
} tpcd_dump_totals;

/* Fails if the dump has no page. */
bool tpcd_send_dump(tpcd_span dump, const tpcd_dump_options *options, tpcd_sink sink,
                    tpcd_dump_totals *totals, tpcd_error *error);

#endif
