/* Traces clusters back to the particles that made them. */
#ifndef TPCD_PROTO_TRUTH_LABELS_H
#define TPCD_PROTO_TRUTH_LABELS_H

#include "proto/frames/results_reader.h"
#include "proto/truth/truth.h"

typedef struct {
    uint32_t id[2]; /* or TPCD_NOBODY */
} tpcd_label;

/* By cluster: the label of the nearest of the four digits around it, which may lie in another
 * frame. The caller frees it. NULL if memory is short. */
tpcd_label *tpcd_label_clusters(const tpcd_truth *truth, const tpcd_event *event, double start);

/* The value that comes most often, other than TPCD_NOBODY; of equals the least. Sorts them. */
uint32_t tpcd_commonest(uint32_t *values, size_t count, size_t *times);

#endif
