/* A frame's clusters between the two phases. They lie in the back end's memory, where any of its
 * streams may read them, and outlast their pipeline's later runs. */
#ifndef TPCD_CORE_PIPELINE_HELD_CLUSTERS_H
#define TPCD_CORE_PIPELINE_HELD_CLUSTERS_H

#include <pthread.h>
#include <stdatomic.h>

#include "core/pipeline/pipeline.h"
#include "core/stages/clusters/clusters.h"

typedef struct tpcd_cluster_buffer tpcd_cluster_buffer;

/* One stream's buffers that hold no clusters any more. Freeing a GPU's memory stalls all its
 * streams, and may never end on a stuck one, so a release only puts the buffer here. */
typedef struct {
    pthread_mutex_t lock;
    tpcd_cluster_buffer *first;
} tpcd_spare_buffers;

/* Nothing but `holders` changes once it is made. */
struct tpcd_held_clusters {
    atomic_int holders;
    const tpcd_backend *backend;
    tpcd_spare_buffers *spares;
    tpcd_cluster_buffer *buffer; /* NULL with no clusters */
    void *host_copy;             /* or NULL */

    int sectors, rows;
    int32_t pads[TPCD_MAX_ROWS];
    tpcd_frame frame; /* without its input */
    tpcd_device_clusters device;
    tpcd_result result;     /* the cluster phase's; its clusters' columns are the host's, or NULL */
    max_align_t triggers[]; /* their columns */
};

/* After the cluster phase's last wait, with its result. NULL if the frame fails. */
tpcd_held_clusters *tpcd_hold_clusters(tpcd_work *work, tpcd_spare_buffers *spares,
                                       const tpcd_device_clusters *clusters,
                                       const tpcd_result *result);

/* The columns as this frame's kernels can read them: themselves, or the host's, uploaded to scratch
 * memory if need be. */
tpcd_clusters tpcd_reach_clusters(tpcd_work *work, const tpcd_held_clusters *held);

/* On the stream that took them. */
void tpcd_free_spare_buffers(tpcd_work *work, tpcd_spare_buffers *spares);

#endif
