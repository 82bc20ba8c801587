/* Takes one whole frame from a running node's output. */
#ifndef TPCD_DAEMON_CLIENTS_NEXT_FRAME_H
#define TPCD_DAEMON_CLIENTS_NEXT_FRAME_H

#include "proto/frames/results_reader.h"

typedef struct {
    const char *url;
    double timeout_seconds;
    const tpcd_config *fallback; /* the detector of results that have no `conditions` */
    bool (*is_wanted)(const void *context, const tpcd_frame_address *address);
    const void *context;
} tpcd_frame_wish;

/* The event starts zeroed, and the caller frees it, also after a failure. */
bool tpcd_await_frame(const tpcd_frame_wish *wish, tpcd_event *event, tpcd_error *error);

#endif
