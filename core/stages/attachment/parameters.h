/* The numbers of the attachment, in one place. docs/method.md explains the word in brackets, which
 * says where each came from. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_PARAMETERS_H
#define TPCD_CORE_STAGES_ATTACHMENT_PARAMETERS_H

#include "core/base/portable.h"

enum { TPCD_CLUSTERS_PER_ITEM = 64 }; /* that one item of settle.h handles; changes no result */

TPCD_PARAMETERS struct {
    float tube_cm, tube_per_arc, max_tube_cm;
    int max_straight_rows;
    float max_arc_steps;
    uint32_t max_hits_per_search;
} tpcd_attachment_parameters = {
    .tube_cm = 1,              /* the tube's radius, along the row and in z (empirical) */
    .tube_per_arc = 0.01F,     /* cm more for each cm of an arc without hits (empirical) */
    .max_tube_cm = 2.5F,       /* (ALICE) */
    .max_straight_rows = 4,    /* up to this step in rows the path is taken as a line (empirical) */
    .max_arc_steps = 1024,     /* (bound: capped_tube_steps) */
    .max_hits_per_search = 64, /* on one row (bound: capped_tube_searches) */
};

#endif
