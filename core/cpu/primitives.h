/* Filling, scanning and sorting on the pool's threads, with the meanings of core/runtime/backend.h.
 */
#ifndef TPCD_CORE_CPU_PRIMITIVES_H
#define TPCD_CORE_CPU_PRIMITIVES_H

#include "core/base/pool.h"

void tpcd_cpu_zero(tpcd_pool *pool, void *memory, size_t bytes);
void tpcd_cpu_scan(tpcd_pool *pool, uint32_t *values, uint32_t count);
/* False if there is no memory for it. */
bool tpcd_cpu_sort(tpcd_pool *pool, uint64_t *keys, uint32_t *values, uint32_t count, int key_bits);

#endif
