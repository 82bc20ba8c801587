/* Fresh memory from the system, in the size of page that is quickest to get. */
#ifndef TPCD_CORE_BASE_MEMORY_H
#define TPCD_CORE_BASE_MEMORY_H

#include "core/base/portable.h"

enum { TPCD_HUGE_PAGE_BYTES = 2 << 20 };

/* NULL if there is no room. A page costs memory once it is written. */
void *tpcd_map_pages(size_t bytes, bool may_be_huge);
void tpcd_unmap_pages(void *memory, size_t bytes);

/* For memory that is about to be written whole: one call costs less than a fault for each page. */
void tpcd_populate_pages(void *memory, size_t bytes);

#endif
