/* The node's output: takes results from the workers' threads, and publishes them on the loop's.
 * It never waits for a subscriber. */
#ifndef TPCD_DAEMON_NODE_OUTLET_H
#define TPCD_DAEMON_NODE_OUTLET_H

#include <pthread.h>

#include "daemon/sockets.h"

typedef struct tpcd_letter tpcd_letter;

typedef struct {
    tpcd_letter *first, *last;
} tpcd_letters;

typedef struct {
    uint64_t messages, bytes;
    uint64_t overruns; /* times that a subscriber's queue was found full */
    uint64_t subscriptions;
} tpcd_outlet_counts;

typedef struct {
    void *socket;       /* XPUB, borrowed */
    tpcd_letters draft; /* of the frame whose turn it is */
    pthread_mutex_t lock;
    tpcd_letters posted; /* under the lock */
    tpcd_outlet_counts counts;
} tpcd_outlet;

void tpcd_outlet_init(tpcd_outlet *outlet, void *socket);
void tpcd_outlet_destroy(tpcd_outlet *outlet);

/* For the worker whose turn it is: the sink copies a frame's messages, and `post` hands them on. */
tpcd_sink tpcd_outlet_sink(tpcd_outlet *outlet);
void tpcd_outlet_post(tpcd_outlet *outlet);

/* For the loop: publishes what is posted, and takes note of subscriptions. */
void tpcd_outlet_serve(tpcd_outlet *outlet);

#endif
