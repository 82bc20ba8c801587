/* The node's output: takes results from the workers' threads, and publishes them on the loop's.
 * It never blocks. In lossless mode results wait here for the subscriber; otherwise a subscriber
 * that falls behind loses messages, and one that holds too much memory loses its connection. */
#ifndef TPCD_DAEMON_NODE_OUTLET_H
#define TPCD_DAEMON_NODE_OUTLET_H

#include <pthread.h>

#include "daemon/node/budget.h"
#include "daemon/node/peers.h"
#include "daemon/node/recorder.h"
#include "proto/frames/frame_names.h"

enum { TPCD_PUBLISHED_RANGES = 64 };

typedef struct tpcd_outlet tpcd_outlet;
typedef struct tpcd_pending_result tpcd_pending_result; /* one frame's messages */

/* Where one thread at a time collects a frame's messages. Start with nothing pending. */
typedef struct {
    tpcd_outlet *outlet;
    tpcd_pending_result *pending;
    tpcd_pool *pool; /* or NULL: threads that share the copying */
} tpcd_draft;

typedef struct {
    uint64_t frames, messages, bytes;
    uint64_t overruns; /* times that a subscriber's queue was found full */
    uint64_t cut;      /* connections */
    uint64_t subscriptions, subscriptions_to_last; /* the second to `last_topic` */
} tpcd_outlet_counts;

typedef struct {
    uint32_t run;
    uint64_t first, last;
} tpcd_frame_range;

/* Set the borrowed fields, zero the rest, and call init. It must outlive ZeroMQ's context. */
struct tpcd_outlet {
    void *socket; /* XPUB; NULL once it is closed */
    tpcd_peers *subscribers;
    tpcd_budget *budget;
    tpcd_recorder *recorder;
    bool lossless;
    const char *last_topic; /* of a frame's messages: whoever takes it is the archiver */

    pthread_mutex_t lock;
    tpcd_pending_result *first, **end; /* posted; under the lock, as is their number */
    uint64_t frames_waiting;

    tpcd_account bytes_in_zmq;
    uint64_t last_frame_bytes;
    double last_probe;
    tpcd_outlet_counts counts;
    tpcd_frame_range range[TPCD_PUBLISHED_RANGES]; /* a ring, of the frames published */
    uint64_t range_count;
};

void tpcd_outlet_init(tpcd_outlet *outlet);
/* Frees what is still waiting. */
void tpcd_outlet_destroy(tpcd_outlet *outlet);

/* The sink copies a frame's messages, and `post` hands them on. Any thread. */
tpcd_sink tpcd_draft_sink(tpcd_draft *draft);
void tpcd_draft_post(tpcd_draft *draft);

/* The rest is for the loop. This publishes what is posted, and looks after the subscribers. */
void tpcd_outlet_serve(tpcd_outlet *outlet);
/* For a message of no frame, which goes out at once or not at all. Serve the outlet afterwards. */
tpcd_sink tpcd_outlet_status_sink(tpcd_outlet *outlet);

uint64_t tpcd_outlet_frames_waiting(tpcd_outlet *outlet);
/* Whether it holds memory that is worth waiting for. */
bool tpcd_outlet_behind(tpcd_outlet *outlet);

#endif
