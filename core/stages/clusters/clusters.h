/* Stage 1: from the frame's digits, or its given clusters, to work->clusters in output order. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_CLUSTERS_H
#define TPCD_CORE_STAGES_CLUSTERS_CLUSTERS_H

#include "core/runtime/work.h"

/* Columns have this many spare values at their end, for vector loads that look ahead. */
enum { TPCD_SPARE_CLUSTERS = 32 };
enum { TPCD_MAX_FRAME_CLUSTERS = 1000000000 }; /* gathers take signed 32-bit indices */

void tpcd_make_clusters(tpcd_work *work);
/* Once the frame is done: the stage's counts in the result. */
void tpcd_finish_clusters(tpcd_work *work);

/* Tells the frame's owner that no piece is read any more. */
void tpcd_release_pieces(const tpcd_frame *frame);

/* Checks and orders the frame's given clusters, on the host. */
void tpcd_adopt_clusters(tpcd_work *work);

/* The cluster finder for CPU threads with AVX2: the kernels' bytes, several times as fast. */
void tpcd_find_clusters_avx2(tpcd_work *work);

/* Allocates work->clusters. */
void tpcd_take_clusters(tpcd_work *work, size_t count);

#endif
