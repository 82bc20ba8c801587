/* Gathers the entries of a frame's trigger words, on the host. Every endpoint repeats them, so each
 * sets a mark by its crossing and kind, and the list does not depend on the order of the pages. */
#ifndef TPCD_CORE_STAGES_PAGES_TRIGGERS_H
#define TPCD_CORE_STAGES_PAGES_TRIGGERS_H

#include "core/runtime/work.h"
#include "core/stages/pages/decode.h"

typedef struct tpcd_trigger_marks tpcd_trigger_marks;

/* Marks the page's valid entries, if it has any. `*marks` starts as NULL, and comes from the host
 * arena. One thread at a time. */
void tpcd_mark_triggers(tpcd_work *work, tpcd_trigger_marks **marks, const tpcd_page_stream *stream,
                        uint32_t index);

/* Once all pages are marked. The columns lie in the host arena. */
tpcd_triggers tpcd_list_triggers(tpcd_work *work, const tpcd_trigger_marks *marks);

/* For a copy that outlasts the pipeline's result. `memory` is aligned as from malloc. */
size_t tpcd_triggers_bytes(uint32_t count);
tpcd_triggers tpcd_copy_triggers(const tpcd_triggers *from, void *memory);

#endif
