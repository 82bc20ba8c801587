#include "proto/assembler.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REMEMBERED_FRAMES = 1024 };

typedef struct {
    uint32_t run;
    uint64_t frame;
} frame_id;

typedef struct {
    frame_id id;
    tpcd_assembly *assembly;
    double last_message;
    /* Its number has been used. Whole, it is a sender's restart; else it is stragglers. */
    bool repeat;
} open_frame;

struct tpcd_assembler {
    tpcd_assembler_options options;
    frame_id begun[REMEMBERED_FRAMES]; /* a ring */
    size_t begun_count;
    size_t open_count;
    open_frame open[]; /* oldest first, with room for one over the limit */
};

tpcd_assembler *tpcd_assembler_create(const tpcd_assembler_options *options, tpcd_error *error)
{
    tpcd_assembler *assembler =
        calloc(1, sizeof *assembler + (options->open_frames + 1) * sizeof(open_frame));
    if (assembler)
        assembler->options = *options;
    else
        tpcd_fail(error, "out of memory for %zu open frames", options->open_frames);
    return assembler;
}

void tpcd_assembler_destroy(tpcd_assembler *assembler)
{
    for (size_t i = 0; assembler && i < assembler->open_count; i++)
        tpcd_assembly_destroy(assembler->open[i].assembly);
    free(assembler);
}

static bool same(frame_id a, frame_id b)
{
    return a.run == b.run && a.frame == b.frame;
}

static bool has_begun(const tpcd_assembler *assembler, frame_id id)
{
    for (size_t i = 0; i < TPCD_MIN(assembler->begun_count, REMEMBERED_FRAMES); i++)
        if (same(assembler->begun[i], id))
            return true;
    return false;
}

static void close_frame(tpcd_assembler *assembler, size_t index)
{
    const tpcd_assembler_options *options = &assembler->options;
    const open_frame frame = assembler->open[index];
    memmove(&assembler->open[index], &assembler->open[index + 1],
            (--assembler->open_count - index) * sizeof frame);
    if (!frame.repeat || tpcd_assembly_whole(frame.assembly)) {
        options->closed(options->context, frame.assembly);
        return;
    }
    tpcd_error cause;
    tpcd_fail(&cause, "run %u frame %" PRIu64 ": late or repeated, after the frame had closed",
              frame.id.run, frame.id.frame);
    options->refused(options->context, tpcd_assembly_messages(frame.assembly), true, cause.text);
    tpcd_assembly_destroy(frame.assembly);
}

static void close_whole_frames(tpcd_assembler *assembler)
{
    for (size_t i = 0; i < assembler->open_count;) {
        if (tpcd_assembly_whole(assembler->open[i].assembly))
            close_frame(assembler, i);
        else if (assembler->options.in_order)
            return;
        else
            i++;
    }
}

/* Stragglers go before the oldest frame, or each would push a good frame out. */
static size_t frame_to_close(const tpcd_assembler *assembler)
{
    for (size_t i = 0; i < assembler->open_count; i++)
        if (assembler->open[i].repeat && !tpcd_assembly_whole(assembler->open[i].assembly))
            return i;
    return 0;
}

static bool place(tpcd_assembler *assembler, const tpcd_message *message, tpcd_bytes *bytes,
                  double now, tpcd_error *error)
{
    const frame_id id = {message->header.run, message->header.frame};
    for (size_t i = assembler->open_count; i-- > 0;) {
        open_frame *frame = &assembler->open[i];
        if (!same(frame->id, id) || tpcd_assembly_whole(frame->assembly))
            continue;
        if (!tpcd_assembly_add(frame->assembly, message, bytes, error))
            return false;
        frame->last_message = now;
        return true;
    }

    tpcd_assembly *assembly = tpcd_assembly_create(message, assembler->options.sectors);
    if (!assembly)
        return tpcd_fail(error, "out of memory");
    if (!tpcd_assembly_add(assembly, message, bytes, error)) {
        tpcd_assembly_destroy(assembly);
        return false;
    }
    const bool repeat = has_begun(assembler, id);
    if (!repeat)
        assembler->begun[assembler->begun_count++ % REMEMBERED_FRAMES] = id;
    assembler->open[assembler->open_count++] = (open_frame){id, assembly, now, repeat};
    return true;
}

static void refuse(const tpcd_assembler *assembler, tpcd_bytes *bytes, const char *cause)
{
    assembler->options.refused(assembler->options.context, 1, false, cause);
    bytes->release(bytes);
}

static void refuse_in_frame(const tpcd_assembler *assembler, tpcd_bytes *bytes,
                            const tpcd_message *message, const char *cause)
{
    tpcd_error content = {"clusters"}, placed;
    if (message->type == TPCD_MESSAGE_DIGITS)
        tpcd_fail(&content, "sector %u", message->sector);
    tpcd_fail(&placed, "run %u frame %" PRIu64 " %s: %s", message->header.run,
              message->header.frame, content.text, cause);
    refuse(assembler, bytes, placed.text);
}

bool tpcd_assembler_add(tpcd_assembler *assembler, tpcd_bytes *bytes, double now)
{
    tpcd_message message;
    tpcd_error error;
    const bool valid = tpcd_message_decode(bytes->data, bytes->size, &message, &error);
    const bool input = message.type == TPCD_MESSAGE_DIGITS || message.type == TPCD_MESSAGE_CLUSTERS;
    if (!input && (valid || message.type != TPCD_MESSAGE_OTHER)) {
        bytes->release(bytes);
        return false;
    }
    if (!valid)
        refuse(assembler, bytes, error.text);
    else if (!place(assembler, &message, bytes, now, &error))
        refuse_in_frame(assembler, bytes, &message, error.text);

    close_whole_frames(assembler);
    if (assembler->open_count > assembler->options.open_frames) {
        close_frame(assembler, frame_to_close(assembler));
        close_whole_frames(assembler);
    }
    return true;
}

void tpcd_assembler_close_idle(tpcd_assembler *assembler, double time)
{
    for (size_t i = 0; i < assembler->open_count;) {
        if (assembler->open[i].last_message <= time)
            close_frame(assembler, i);
        else
            i++;
    }
    close_whole_frames(assembler);
}

size_t tpcd_assembler_open_frames(const tpcd_assembler *assembler)
{
    return assembler->open_count;
}
