/* From sorted votes to vertices. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_SEARCH_H
#define TPCD_CORE_STAGES_COLLISIONS_SEARCH_H

#include "core/runtime/work.h"
#include "core/stages/collisions/mixture.h"

/* Gives a mixture that has its detector and its sorted votes the vertices, the offset and the
 * votes' shares. Only the offset outlasts the scratch memory. */
void tpcd_search_vertices(tpcd_work *work, tpcd_mixture_args *mixture);

#endif
