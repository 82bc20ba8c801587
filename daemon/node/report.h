/* The stats socket: what the node says about itself. docs/messages.md defines the keys. */
#ifndef TPCD_DAEMON_NODE_REPORT_H
#define TPCD_DAEMON_NODE_REPORT_H

#include "daemon/node/inlet.h"
#include "daemon/node/outlet.h"

enum { TPCD_RATE_COUNT = 5, TPCD_RATE_SAMPLES = 10 }; /* a sample a second */

typedef struct {
    double time;
    uint64_t count[TPCD_RATE_COUNT];
} tpcd_rate_sample;

/* The pointers are borrowed. For the loop only. */
typedef struct {
    void *socket; /* ROUTER */
    const tpcd_backend *backend;
    const tpcd_inlet *inlet;
    const tpcd_outlet *outlet;
    double start;
    tpcd_rate_sample sample[TPCD_RATE_SAMPLES]; /* a ring */
    size_t sample_count;
} tpcd_report;

void tpcd_report_init(tpcd_report *report, void *socket, const tpcd_backend *backend,
                      const tpcd_inlet *inlet, const tpcd_outlet *outlet);

/* Answers a batch of requests; call it at least once a second. True if more are waiting. */
bool tpcd_report_serve(tpcd_report *report);

#endif
