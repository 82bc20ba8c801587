/* The order of the collision finder's steps. Each round finds peaks, pairs them, makes vertices and
 * fits the mixture. The next looks among the t0 estimates that are still unexplained, which finds a
 * small collision beside a large one. docs/collisions.md follows the same order. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_SEARCH_H
#define TPCD_CORE_STAGES_COLLISIONS_SEARCH_H

#include "core/runtime/work.h"
#include "core/stages/collisions/mixture.h"

/* `mixture` comes with its detector and sorted estimates, and gets the vertices, the drift offset
 * and the densities. Only the offset outlasts the scratch memory. */
void tpcd_search_vertices(tpcd_work *work, tpcd_mixture_args *mixture, int rounds);

#endif
