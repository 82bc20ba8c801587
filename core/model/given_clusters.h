/* The rules for clusters that come as input: which are valid, and the order of a result's clusters.
 * That is by sector, row and time, and then by each column in turn, so it depends on their values
 * alone. Everything here is in host memory, and an optional column that is NULL counts as zeros. */
#ifndef TPCD_CORE_MODEL_GIVEN_CLUSTERS_H
#define TPCD_CORE_MODEL_GIVEN_CLUSTERS_H

#include "core/model/config.h"
#include "core/model/schema.h"

#define TPCD_VALUES_FIELD(type, name, values) type name[values];

typedef struct {
    TPCD_CLUSTER_COLUMNS(TPCD_VALUES_FIELD)
    uint32_t given_at; /* its position among the given ones */
} tpcd_given_cluster;

/* Whether those from `first` up to `end` can be taken as they are: valid, without -0, and each in
 * order with the one before it. */
bool tpcd_clusters_are_ready(const tpcd_config *config, const tpcd_clusters *given, size_t first,
                             size_t end);

/* The valid ones in order, for the caller to free; NULL if there is no memory. */
tpcd_given_cluster *tpcd_order_clusters(const tpcd_config *config, const tpcd_clusters *given,
                                        uint32_t *count);

#endif
