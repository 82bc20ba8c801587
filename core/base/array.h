/* Arrays that grow. A zeroed one is empty, and `free` of its items ends it. */
#ifndef TPCD_CORE_BASE_ARRAY_H
#define TPCD_CORE_BASE_ARRAY_H

#include "core/base/portable.h"

#define TPCD_ARRAY(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `more` items after the counted ones. False if memory is short. */
#define TPCD_RESERVE(array, more)                                                                  \
    ((array).count + (more) <= (array).capacity ||                                                 \
     tpcd_array_grow(&(array).items, &(array).capacity, (array).count + (more),                    \
                     sizeof *(array).items))

/* `items` is the address of the array's pointer. */
bool tpcd_array_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes);

#endif
