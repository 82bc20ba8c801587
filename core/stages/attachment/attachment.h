/* Attachment, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_ATTACHMENT_H
#define TPCD_CORE_STAGES_ATTACHMENT_ATTACHMENT_H

#include "core/stages/fit/fit.h"

/* Fetched columns, as in tpcd_tracks. */
typedef struct {
    uint32_t *first_attached, *attached, *best_track;
} tpcd_attachment;

tpcd_attachment tpcd_attach(tpcd_work *work, const tpcd_tracking *tracking);

#endif
