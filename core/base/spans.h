/* Bytes that lie in pieces, and their copy into one buffer. */
#ifndef TPCD_CORE_BASE_SPANS_H
#define TPCD_CORE_BASE_SPANS_H

#include "core/base/pool.h"

typedef struct {
    const void *data;
    size_t size;
} tpcd_span;

/* Puts the spans back to back. One thread copies more slowly than a bus or a network carries, so a
 * large copy is shared among the threads of `pool`, which may be NULL. */
void tpcd_join_spans(tpcd_pool *pool, void *target, const tpcd_span *spans, size_t count);

#endif
