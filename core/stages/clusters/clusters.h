/* Stage 1: from the frame's digits, or its given clusters, to clusters in output order. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_CLUSTERS_H
#define TPCD_CORE_STAGES_CLUSTERS_CLUSTERS_H

#include "core/stages/pages/pages.h"

/* Columns have this many spare values at their end, for vector loads that look ahead. */
enum { TPCD_SPARE_CLUSTERS = 32 };
enum { TPCD_MAX_FRAME_CLUSTERS = 1000000000 }; /* gathers take signed 32-bit indices */

/* What tracking starts from. */
typedef struct {
    tpcd_clusters columns; /* device, in the kept arena; their `count` is the capacity */
    tpcd_count count;
    float first_time, last_time; /* in bins: a span that has the frame and all these clusters */
    bool may_be_borrowed;        /* they were given or stitched */
} tpcd_device_clusters;

/* All that the stage gives. The rest is complete only after tpcd_finish_clusters. */
typedef struct {
    tpcd_device_clusters clusters;
    tpcd_page_decoder pages;
    tpcd_triggers triggers;
    uint32_t sector_digits[TPCD_MAX_SECTORS], sector_noisy_pads[TPCD_MAX_SECTORS];
    const uint32_t *fetched_noisy_pads; /* where kernels mask them; else NULL */
} tpcd_clustering;

/* `wiring` is on the device, or NULL. */
void tpcd_make_clusters(tpcd_work *work, const tpcd_wiring *wiring, tpcd_clustering *clustering);
/* Once the frame is done. */
void tpcd_finish_clusters(tpcd_work *work, tpcd_clustering *clustering);

/* Tells the frame's owner that no piece is read any more. */
void tpcd_release_pieces(const tpcd_frame *frame);

/* Checks and orders clusters that lie on the host, and uploads them. */
tpcd_device_clusters tpcd_adopt_clusters(tpcd_work *work, const tpcd_clusters *given);

/* The cluster finder for CPU threads with AVX2: the kernels' bytes, several times as fast. It
 * takes neither wide rows nor wide digits. */
void tpcd_find_clusters_avx2(tpcd_work *work, tpcd_clustering *clustering);

/* Allocates columns in the kept arena. */
tpcd_clusters tpcd_take_clusters(tpcd_work *work, size_t capacity);

/* The columns as the host can read them after the next wait. The count is the upper bound. */
tpcd_clusters tpcd_fetch_clusters(tpcd_work *work, const tpcd_device_clusters *clusters);
void tpcd_digest_clusters(tpcd_work *work, const tpcd_device_clusters *clusters);

#endif
