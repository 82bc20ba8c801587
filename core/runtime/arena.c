#include "core/runtime/arena.h"

#include <stdlib.h>

enum {
    ALIGNMENT_BYTES = 256, /* a GPU's widest memory transaction */
    MAX_BLOCKS_KEPT = 8,
};

static void release_from(tpcd_arena *arena, size_t first_block)
{
    while (arena->block_count > first_block) {
        const tpcd_arena_block block = arena->blocks[--arena->block_count];
        tpcd_commands_add(arena->commands, (tpcd_call){TPCD_CALL_RELEASE, block.memory,
                                                       .size = block.bytes, .memory = arena->kind});
    }
}

static bool add_block(tpcd_arena *arena, size_t bytes)
{
    tpcd_arena_block *blocks = realloc(arena->blocks, (arena->block_count + 1) * sizeof *blocks);
    if (!blocks)
        return false;
    arena->blocks = blocks;
    char *memory =
        arena->commands->backend->ops->allocate(arena->commands->stream, arena->kind, bytes);
    if (memory)
        blocks[arena->block_count++] = (tpcd_arena_block){memory, bytes};
    return memory != NULL;
}

void *tpcd_arena_take(tpcd_arena *arena, size_t bytes)
{
    const size_t block_bytes = arena->block_bytes;
    bytes = TPCD_MAX(bytes, 1);
    if (block_bytes)
        bytes = (bytes + ALIGNMENT_BYTES - 1) / ALIGNMENT_BYTES * ALIGNMENT_BYTES;

    tpcd_arena_mark top = arena->top;
    while (top.block < arena->block_count && top.offset + bytes > arena->blocks[top.block].bytes) {
        top.block++;
        top.offset = 0;
    }
    /* A quarter more, so that the next frame fits if it is a little larger. */
    if (top.block == arena->block_count &&
        !add_block(arena, block_bytes ? TPCD_MAX(bytes + bytes / 4, block_bytes) : bytes))
        return NULL;
    arena->top = (tpcd_arena_mark){top.block, top.offset + bytes, top.taken + bytes};
    arena->peak = TPCD_MAX(arena->peak, arena->top.taken);
    arena->highest_peak = TPCD_MAX(arena->highest_peak, arena->peak);
    return arena->blocks[top.block].memory + top.offset;
}

void tpcd_arena_rewind(tpcd_arena *arena, tpcd_arena_mark mark)
{
    arena->top = mark;
    if (!arena->block_bytes)
        release_from(arena, mark.block + (mark.offset > 0));
}

void tpcd_arena_reset(tpcd_arena *arena)
{
    const size_t peak = arena->peak;
    arena->peak = 0;
    tpcd_arena_rewind(arena, (tpcd_arena_mark){0});
    if (arena->block_count > MAX_BLOCKS_KEPT) {
        release_from(arena, 0);
        add_block(arena, TPCD_MAX(peak + peak / 4, arena->block_bytes));
    }
}

void tpcd_arena_free(tpcd_arena *arena)
{
    release_from(arena, 0);
    free(arena->blocks);
    arena->blocks = NULL;
    arena->top = (tpcd_arena_mark){0};
    arena->peak = arena->highest_peak = 0;
}
