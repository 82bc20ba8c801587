/* Attachment, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_ATTACHMENT_H
#define TPCD_CORE_STAGES_ATTACHMENT_ATTACHMENT_H

#include "core/stages/fit/fit.h"

/* Fills the result's attached clusters, and each cluster's best track. */
void tpcd_attach(tpcd_work *work, const tpcd_tracking *tracking);

#endif
