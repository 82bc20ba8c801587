#include "core/base/array.h"

#include <stdlib.h>

enum { LEAST_CAPACITY = 64 };

bool tpcd_array_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    const size_t grown = TPCD_MAX(needed, 2 * *capacity + LEAST_CAPACITY);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, grown, item_bytes);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return true;
}
