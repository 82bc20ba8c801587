/* Turns flags, once scanned, into the list of the flagged items. */
#ifndef TPCD_CORE_PIPELINE_LIST_H
#define TPCD_CORE_PIPELINE_LIST_H

#include "core/portable.h"

typedef struct {
    const uint32_t *place; /* the scanned flags, one more than there are items */
    uint32_t *list;
} tpcd_list_args;

TPCD_FN void tpcd_list_flagged(const tpcd_list_args *a, uint32_t item)
{
    if (a->place[item + 1] != a->place[item])
        a->list[a->place[item]] = item;
}

#endif
