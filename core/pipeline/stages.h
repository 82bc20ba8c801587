/* One frame's way through the stages. */
#ifndef TPCD_CORE_PIPELINE_STAGES_H
#define TPCD_CORE_PIPELINE_STAGES_H

#include "core/runtime/work.h"

/* Makes all the calls for work->frame, whose arenas must be empty. With no forecast it waits for
 * each count on the way. */
void tpcd_queue_frame(tpcd_work *work, const tpcd_forecast *forecast);

/* After a wait: completes work->result. */
void tpcd_finish_frame(tpcd_work *work);

#endif
