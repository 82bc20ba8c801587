/* One stream's buffers. Each has a mapping of its own, ends at a guard page, and starts poisoned.
 * Device buffers can be touched only while the memory is open. The struct starts zeroed. */
#ifndef TPCD_TESTS_GPU_STRICT_MEMORY_H
#define TPCD_TESTS_GPU_STRICT_MEMORY_H

#include "core/runtime/backend.h"

typedef struct strict_buffer {
    struct strict_buffer *older;
    tpcd_memory_kind kind;
    uint8_t *data, *pages; /* the pages that hold the data, without the guards */
    size_t bytes, page_bytes;
    uint8_t *snapshot;
} strict_buffer;

enum { STRICT_QUARANTINE = 1024 };

typedef struct {
    uint8_t poison;
    strict_buffer *newest;
    /* Released addresses stay reserved for a while, so that a stale pointer faults. */
    strict_buffer released[STRICT_QUARANTINE];
    size_t release_count;
} strict_memory;

/* For the test device's own bookkeeping: zeroed memory, or the end of the program. */
void *strict_calloc(size_t count, size_t size);

/* These two need the memory closed. A release fails if there is no such buffer, or if the bytes
 * beside it were written. */
void *strict_allocate(strict_memory *memory, tpcd_memory_kind kind, size_t bytes);
bool strict_release(strict_memory *memory, tpcd_memory_kind kind, const void *data, size_t bytes,
                    tpcd_error *error);
void strict_memory_free(strict_memory *memory);

void strict_set_open(const strict_memory *memory, bool open);
/* For another stream: opens just the buffers that are for all streams, and only to be read. */
void strict_set_lent(const strict_memory *memory, bool lent);

/* Whether the bytes lie within one buffer of that kind. */
bool strict_holds(const strict_memory *memory, tpcd_memory_kind kind, const void *data,
                  size_t bytes);

/* Whether this is the address of something that the host can read now. */
bool strict_is_host_address(uintptr_t word);

/* While the memory is open: notes the device buffers' contents, and then flips the lowest bit of
 * the first byte that has changed since, in the newest buffer that has. */
void strict_take_snapshot(const strict_memory *memory);
void strict_corrupt_a_change(const strict_memory *memory);

#endif
