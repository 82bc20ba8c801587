#include "core/runtime/command_buffer.h"

#include <stdlib.h>

#include "core/runtime/utility_kernels.h"

enum {
    FIRST_CAPACITY = 1024,
    LONGEST_SHARED_SCAN = 1 << 15, /* values; one block takes it */
};

static void make_call(tpcd_command_buffer *commands, const tpcd_call *call)
{
    const tpcd_backend_ops *ops = commands->backend->ops;
    switch (call->kind) {
    case TPCD_CALL_UPLOAD:
        commands->made.uploaded_bytes += call->size;
        ops->upload(commands->stream, call->target, call->source, call->size);
        return;
    case TPCD_CALL_DOWNLOAD:
        commands->made.downloaded_bytes += call->size;
        ops->download(commands->stream, call->target, call->source, call->size);
        return;
    case TPCD_CALL_LAP:
        ops->lap(commands->stream, call->target);
        return;
    case TPCD_CALL_RELEASE:
        ops->release(commands->stream, call->memory, call->target, call->size);
        return;
    case TPCD_CALL_ZERO:
        ops->zero(commands->stream, call->target, call->size);
        break;
    case TPCD_CALL_LAUNCH:
        ops->launch(commands->stream, call->kernel, &(tpcd_part){call->source, call->extent}, 1);
        break;
    case TPCD_CALL_SCAN:
        ops->scan(commands->stream, call->target, (uint32_t)call->size);
        break;
    case TPCD_CALL_SORT:
        ops->sort(commands->stream, call->keys, call->target, (uint32_t)call->size, call->key_bits);
        break;
    }
    commands->made.launches++;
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
    return (tpcd_call){TPCD_CALL_LAUNCH, .source = args, .size = sizeof *args,
                       .kernel = clears ? TPCD_KERNEL_clear_words : TPCD_KERNEL_scan_words,
                       .extent = {tpcd_exactly(clears ? args->count : 1), NULL}};
}

static bool record(tpcd_command_buffer *commands, tpcd_call call)
{
    if (commands->count == commands->capacity) {
        const size_t capacity = TPCD_MAX(2 * commands->capacity, (size_t)FIRST_CAPACITY);
        tpcd_call *calls = realloc(commands->calls, capacity * sizeof *calls);
        if (!calls)
            return false;
        commands->calls = calls;
        commands->capacity = capacity;
    }
    if (call.kind == TPCD_CALL_LAUNCH) {
        void *args = malloc(call.size);
        if (!args)
            return false;
        call.source = memcpy(args, call.source, call.size);
        commands->launches_left++;
    }
    commands->calls[commands->count++] = call;
    return true;
}

void tpcd_commands_add(tpcd_command_buffer *commands, tpcd_call call)
{
    tpcd_word_args args;
    if (commands->recording && record(commands, as_kernel(call, &args)))
        return;
    tpcd_commands_submit(&commands, 1);
    make_call(commands, &call);
}

/* False if there is none left. */
static bool submit_up_to_a_launch(tpcd_command_buffer *commands)
{
    for (; commands->submitted < commands->count; commands->submitted++) {
        const tpcd_call *call = &commands->calls[commands->submitted];
        if (call->kind == TPCD_CALL_LAUNCH)
            return true;
        if (call->kind != TPCD_CALL_RELEASE)
            make_call(commands, call);
    }
    return false;
}

/* Releases come last, since each lets the stream run empty. */
static void end_submission(tpcd_command_buffer *commands)
{
    for (size_t i = 0; i < commands->count; i++)
        if (commands->calls[i].kind == TPCD_CALL_RELEASE)
            make_call(commands, &commands->calls[i]);
    commands->submitted = commands->count = 0;
}

/* Frames make the same launches but for a few that some skip, so the one with the most left is
 * the one that lags. */
void tpcd_commands_submit(tpcd_command_buffer *const *buffers, int count)
{
    for (;;) {
        tpcd_command_buffer *leader = NULL;
        for (int i = 0; i < count; i++)
            if (submit_up_to_a_launch(buffers[i]) &&
                (!leader || buffers[i]->launches_left > leader->launches_left))
                leader = buffers[i];
        if (!leader)
            break;
        const tpcd_kernel kernel = leader->calls[leader->submitted].kernel;
        tpcd_part parts[TPCD_MAX_FRAMES_TOGETHER];
        int sharing = 0;
        for (int i = 0; i < count; i++) {
            tpcd_command_buffer *commands = buffers[i];
            if (!commands->launches_left || commands->calls[commands->submitted].kernel != kernel)
                continue;
            const tpcd_call *call = &commands->calls[commands->submitted++];
            parts[sharing++] = (tpcd_part){call->source, call->extent};
            commands->launches_left--;
        }
        leader->backend->ops->launch(leader->stream, kernel, parts, sharing);
        leader->made.launches++;
        while (sharing > 0)
            free((void *)parts[--sharing].args);
    }
    for (int i = 0; i < count; i++)
        end_submission(buffers[i]);
}

void tpcd_commands_free(tpcd_command_buffer *commands)
{
    free(commands->calls);
}
