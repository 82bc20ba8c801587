/* Puts a row's clusters from the order of their peaks into that of the output. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_ORDER_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_ORDER_AVX2_H

#include "core/stages/clusters/rules.h"

enum {
    TPCD_SPARE_ROW_CLUSTERS = 16,
    /* A *tag* is the end of a cluster's first place, which is never half that range from its last.
     */
    TPCD_TAG_BITS = 12,
};

/* The two words of tpcd_packed_cluster. */
typedef struct {
    uint64_t *key, *payload;
} tpcd_cluster_words;

/* A key of row 0, made to tell where its payload lies, and to be a normal number as a double. */
TPCD_INLINE uint64_t tpcd_tagged_key(uint64_t key, uint32_t place)
{
    return UINT64_C(1) << 61 | key << TPCD_TAG_BITS | (place & ((1U << TPCD_TAG_BITS) - 1));
}

/* Takes tagged keys, and drops the clusters with less charge than `least_qtot`. Returns how many
 * are left. All arrays have spare room. */
size_t tpcd_order_clusters_avx2(tpcd_cluster_words found, size_t count, int least_qtot,
                                tpcd_cluster_words ordered);

#endif
