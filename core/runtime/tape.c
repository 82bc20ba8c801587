#include "core/runtime/tape.h"

#include <stdlib.h>

#include "core/pipeline/kernels.h"

enum {
    FIRST_ROOM = 1024,
    LONGEST_SHARED_SCAN = 1 << 15, /* values; one block takes it */
};

static size_t args_bytes(tpcd_kernel kernel)
{
#define ARGS_BYTES(name, args_type) sizeof(args_type),
    static const size_t bytes[] = {TPCD_KERNELS(ARGS_BYTES, ARGS_BYTES, ARGS_BYTES, ARGS_BYTES)};
    return bytes[kernel];
}

static void make_call(tpcd_tape *tape, const tpcd_call *call)
{
    const tpcd_backend_ops *ops = tape->backend->ops;
    switch (call->kind) {
    case TPCD_CALL_UPLOAD:
        tape->made.uploaded_bytes += call->size;
        ops->upload(tape->stream, call->target, call->source, call->size);
        return;
    case TPCD_CALL_DOWNLOAD:
        tape->made.downloaded_bytes += call->size;
        ops->download(tape->stream, call->target, call->source, call->size);
        return;
    case TPCD_CALL_LAP:
        ops->lap(tape->stream, call->target);
        return;
    case TPCD_CALL_RELEASE:
        ops->release(tape->stream, call->memory, call->target, call->size);
        return;
    case TPCD_CALL_ZERO:
        ops->zero(tape->stream, call->target, call->size);
        break;
    case TPCD_CALL_LAUNCH:
        ops->launch(tape->stream, call->kernel, &(tpcd_part){call->source, call->extent}, 1);
        break;
    case TPCD_CALL_SCAN:
        ops->scan(tape->stream, call->target, (uint32_t)call->size);
        break;
    case TPCD_CALL_SORT:
        ops->sort(tape->stream, call->keys, call->target, (uint32_t)call->size, call->key_bits);
        break;
    }
    tape->made.launches++;
}

/* Clearings and short scans become kernels, which can be shared. */
static tpcd_call as_kernel(tpcd_call call, tpcd_word_args *args)
{
    const size_t word = sizeof *args->values;
    const bool clears = call.kind == TPCD_CALL_ZERO && call.size <= UINT32_MAX &&
                        (call.size | (uintptr_t)call.target) % word == 0;
    if (!clears && !(call.kind == TPCD_CALL_SCAN && call.size <= LONGEST_SHARED_SCAN))
        return call;
    *args = (tpcd_word_args){call.target, (uint32_t)(clears ? call.size / word : call.size)};
    return (tpcd_call){TPCD_CALL_LAUNCH, .source = args,
                       .kernel = clears ? TPCD_KERNEL_clear_words : TPCD_KERNEL_scan_words,
                       .extent = {tpcd_exactly(clears ? args->count : 1), NULL}};
}

static bool record(tpcd_tape *tape, tpcd_call call)
{
    if (tape->count == tape->room) {
        const size_t room = TPCD_MAX(2 * tape->room, (size_t)FIRST_ROOM);
        tpcd_call *calls = realloc(tape->calls, room * sizeof *calls);
        if (!calls)
            return false;
        tape->calls = calls;
        tape->room = room;
    }
    if (call.kind == TPCD_CALL_LAUNCH) {
        void *args = malloc(args_bytes(call.kernel));
        if (!args)
            return false;
        call.source = memcpy(args, call.source, args_bytes(call.kernel));
        tape->launches_left++;
    }
    tape->calls[tape->count++] = call;
    return true;
}

void tpcd_tape_add(tpcd_tape *tape, tpcd_call call)
{
    tpcd_word_args args;
    if (tape->recording && record(tape, as_kernel(call, &args)))
        return;
    tpcd_tape_play(&tape, 1);
    make_call(tape, &call);
}

/* False if there is none left. */
static bool play_up_to_a_launch(tpcd_tape *tape)
{
    for (; tape->played < tape->count; tape->played++) {
        const tpcd_call *call = &tape->calls[tape->played];
        if (call->kind == TPCD_CALL_LAUNCH)
            return true;
        if (call->kind != TPCD_CALL_RELEASE)
            make_call(tape, call);
    }
    return false;
}

/* Releases come last, since each lets the stream run empty. */
static void end_tape(tpcd_tape *tape)
{
    for (size_t i = 0; i < tape->count; i++)
        if (tape->calls[i].kind == TPCD_CALL_RELEASE)
            make_call(tape, &tape->calls[i]);
    tape->played = tape->count = 0;
}

/* Frames make the same launches but for a few that some skip, so the one with the most left is
 * the one that lags. */
void tpcd_tape_play(tpcd_tape *const *tapes, int count)
{
    for (;;) {
        tpcd_tape *leader = NULL;
        for (int i = 0; i < count; i++)
            if (play_up_to_a_launch(tapes[i]) &&
                (!leader || tapes[i]->launches_left > leader->launches_left))
                leader = tapes[i];
        if (!leader)
            break;
        const tpcd_kernel kernel = leader->calls[leader->played].kernel;
        tpcd_part parts[TPCD_MOST_FRAMES_TOGETHER];
        int sharing = 0;
        for (int i = 0; i < count; i++) {
            tpcd_tape *tape = tapes[i];
            if (!tape->launches_left || tape->calls[tape->played].kernel != kernel)
                continue;
            const tpcd_call *call = &tape->calls[tape->played++];
            parts[sharing++] = (tpcd_part){call->source, call->extent};
            tape->launches_left--;
        }
        leader->backend->ops->launch(leader->stream, kernel, parts, sharing);
        leader->made.launches++;
        while (sharing > 0)
            free((void *)parts[--sharing].args);
    }
    for (int i = 0; i < count; i++)
        end_tape(tapes[i]);
}

void tpcd_tape_free(tpcd_tape *tape)
{
    free(tape->calls);
}
