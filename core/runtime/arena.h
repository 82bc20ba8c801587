/* Memory of one back end stream, handed out like a stack and reused from frame to frame. */
#ifndef TPCD_CORE_RUNTIME_ARENA_H
#define TPCD_CORE_RUNTIME_ARENA_H

#include "core/runtime/command_buffer.h"

typedef struct {
    char *memory;
    size_t bytes;
} tpcd_arena_block;

typedef struct {
    size_t block, offset; /* the next free byte */
    size_t taken;         /* bytes handed out so far */
} tpcd_arena_mark;

typedef struct {
    tpcd_command_buffer *commands;
    size_t block_bytes; /* as a back end's */
    tpcd_memory_kind kind;
    tpcd_arena_block *blocks;
    size_t block_count;
    tpcd_arena_mark top;
    size_t peak;         /* of top.taken, since the last reset */
    size_t highest_peak; /* the same, since it was last freed */
} tpcd_arena;

/* NULL if there is no room. */
void *tpcd_arena_take(tpcd_arena *arena, size_t bytes);

/* Takes back all that was handed out since `mark` was the top. Pending work may still use it,
 * since whatever reuses it comes later in the stream. */
void tpcd_arena_rewind(tpcd_arena *arena, tpcd_arena_mark mark);

/* Between frames: takes everything back, and replaces many blocks by one. */
void tpcd_arena_reset(tpcd_arena *arena);

/* It may be used again. */
void tpcd_arena_free(tpcd_arena *arena);

#endif
