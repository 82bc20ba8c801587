#include "proto/assembler.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { REMEMBERED_FRAMES = 1024 };

typedef struct {
    tpcd_frame_id id;
    tpcd_assembly *assembly;
    double last_message;
    /* Its number has been used. Whole, it is a sender's restart; else it is stragglers. */
    bool repeat;
} open_frame;

struct tpcd_assembler {
    tpcd_assembler_options options;
    tpcd_assembler_counts counts;
    tpcd_frame_id begun[REMEMBERED_FRAMES]; /* a ring */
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

/* False if the frame has begun before. */
static bool begin(tpcd_assembler *assembler, tpcd_frame_id id)
{
    bool new_run = true;
    for (size_t i = 0; i < TPCD_MIN(assembler->begun_count, REMEMBERED_FRAMES); i++) {
        if (tpcd_frame_id_compare(assembler->begun[i], id) == 0)
            return false;
        new_run &= assembler->begun[i].run != id.run;
    }
    assembler->begun[assembler->begun_count++ % REMEMBERED_FRAMES] = id;
    assembler->counts.frames_seen++;
    assembler->counts.runs += new_run;
    return true;
}

/* With half the sectors silent or more, a few stragglers would pass for a frame. */
static bool lacks_only_silent_sectors(const tpcd_assembler *assembler, const open_frame *frame)
{
    int lacking = 0;
    for (int sector = 0; sector < assembler->options.sectors; sector++) {
        if (!tpcd_assembly_awaits(frame->assembly, sector))
            continue;
        if (assembler->counts.sector[sector].frames_absent < TPCD_SILENT_FRAMES)
            return false;
        lacking++;
    }
    return 2 * lacking < assembler->options.sectors;
}

static void note_absences(tpcd_assembler *assembler, const tpcd_assembly *assembly)
{
    for (int sector = 0; sector < assembler->options.sectors; sector++) {
        uint32_t *absent = &assembler->counts.sector[sector].frames_absent;
        *absent =
            tpcd_assembly_absent(assembly, sector) ? TPCD_MIN(*absent + 1, TPCD_SILENT_FRAMES) : 0;
    }
}

static void close_frame(tpcd_assembler *assembler, size_t index, tpcd_shortfall cause)
{
    const tpcd_assembler_options *options = &assembler->options;
    tpcd_assembler_counts *counts = &assembler->counts;
    const open_frame frame = assembler->open[index];
    const size_t messages = tpcd_assembly_messages(frame.assembly);
    memmove(&assembler->open[index], &assembler->open[index + 1],
            (--assembler->open_count - index) * sizeof frame);
    if (!frame.repeat || lacks_only_silent_sectors(assembler, &frame)) {
        counts->messages_used += messages;
        counts->frames_seen += frame.repeat;
        counts->frames_repeated += frame.repeat;
        note_absences(assembler, frame.assembly);
        if (!tpcd_assembly_whole(frame.assembly))
            tpcd_assembly_set_shortfall(frame.assembly, cause);
        options->closed(options->context, frame.assembly);
        return;
    }
    tpcd_error late;
    tpcd_fail(&late, "run %u frame %" PRIu64 ": late or repeated, after the frame had closed",
              frame.id.run, frame.id.frame);
    counts->refused[TPCD_REFUSED_late] += messages;
    options->refused(options->context, messages, true, late.text);
    tpcd_assembly_destroy(frame.assembly);
}

static void close_whole_frames(tpcd_assembler *assembler)
{
    for (size_t i = 0; i < assembler->open_count;) {
        if (tpcd_assembly_whole(assembler->open[i].assembly))
            close_frame(assembler, i, TPCD_SHORT_damaged);
        else if (assembler->options.in_order)
            return;
        else
            i++;
    }
}

/* The newest such frame stays open, so that a sector that comes back is in time for it. */
static void stop_waiting_for_silent_sectors(tpcd_assembler *assembler)
{
    for (size_t i = 0, earlier = SIZE_MAX; i < assembler->open_count; i++) {
        if (!lacks_only_silent_sectors(assembler, &assembler->open[i]))
            continue;
        if (earlier != SIZE_MAX) {
            close_frame(assembler, earlier, TPCD_SHORT_silent_sector);
            i--;
        }
        earlier = i;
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

static open_frame *find_open(tpcd_assembler *assembler, tpcd_frame_id id)
{
    for (size_t i = assembler->open_count; i-- > 0;) {
        open_frame *frame = &assembler->open[i];
        if (tpcd_frame_id_compare(frame->id, id) == 0 && !tpcd_assembly_whole(frame->assembly))
            return frame;
    }
    return NULL;
}

void tpcd_assembler_refuse(tpcd_assembler *assembler, tpcd_bytes *bytes, tpcd_refusal refusal,
                           const char *cause)
{
    assembler->counts.refused[refusal]++;
    assembler->options.refused(assembler->options.context, 1, false, cause);
    bytes->release(bytes);
}

static void refuse_in_frame(tpcd_assembler *assembler, tpcd_bytes *bytes,
                            const tpcd_message *message, tpcd_refusal refusal, const char *cause)
{
    tpcd_error content = {.text = "clusters"}, placed;
    if (message->type == TPCD_MESSAGE_DIGITS)
        tpcd_fail(&content, "sector %u", message->sector);
    tpcd_fail(&placed, "run %u frame %" PRIu64 " %s: %s", message->header.run,
              message->header.frame, content.text, cause);
    tpcd_assembler_refuse(assembler, bytes, refusal, placed.text);
}

static void hear(tpcd_assembler *assembler, const tpcd_message *message, double now)
{
    if (message->type != TPCD_MESSAGE_DIGITS)
        return;
    assembler->counts.sector[message->sector].heard = true;
    assembler->counts.sector[message->sector].last_heard = now;
    assembler->counts.sector[message->sector].frames_absent = 0;
}

/* False if the message's sector is switched off. */
static bool place(tpcd_assembler *assembler, const tpcd_message *message, tpcd_bytes *bytes,
                  double now)
{
    const tpcd_assembler_options *options = &assembler->options;
    const tpcd_frame_id id = {message->header.run, message->header.frame};
    open_frame *frame = find_open(assembler, id);
    tpcd_assembly *assembly =
        frame ? frame->assembly : tpcd_assembly_create(message, options->sectors);
    if (!assembly) {
        refuse_in_frame(assembler, bytes, message, TPCD_REFUSED_no_memory, "out of memory");
        return true;
    }
    if (!frame && options->sectors_off)
        tpcd_assembly_switch_off(assembly, options->sectors_off(options->context, id));

    tpcd_error error;
    const bool off = tpcd_assembly_spurns(assembly, message);
    if (off) {
        hear(assembler, message, now);
        assembler->counts.messages_switched_off++;
        bytes->release(bytes);
    } else if (tpcd_assembly_add(assembly, message, bytes, &error)) {
        hear(assembler, message, now);
        if (!frame) {
            frame = &assembler->open[assembler->open_count++];
            *frame = (open_frame){id, assembly, now, !begin(assembler, id)};
        }
        frame->last_message = now;
    } else {
        refuse_in_frame(assembler, bytes, message, tpcd_assembly_refusal(assembly, message),
                        error.text);
    }
    if (!frame)
        tpcd_assembly_destroy(assembly);
    return !off;
}

bool tpcd_assembler_add(tpcd_assembler *assembler, tpcd_bytes *bytes, double now)
{
    tpcd_message message;
    tpcd_error error;
    const bool valid = tpcd_message_decode(bytes->data, bytes->size, &message, &error);
    const bool input = message.type == TPCD_MESSAGE_DIGITS || message.type == TPCD_MESSAGE_CLUSTERS;
    if (!input && (valid || message.type != TPCD_MESSAGE_OTHER)) {
        assembler->counts.messages_ignored++;
        bytes->release(bytes);
        return false;
    }
    if (!valid)
        tpcd_assembler_refuse(assembler, bytes,
                              message.over_limit ? TPCD_REFUSED_over_limit : TPCD_REFUSED_malformed,
                              error.text);
    else if (!place(assembler, &message, bytes, now))
        return false;

    close_whole_frames(assembler);
    if (!assembler->options.in_order)
        stop_waiting_for_silent_sectors(assembler);
    if (assembler->open_count > assembler->options.open_frames) {
        close_frame(assembler, frame_to_close(assembler), TPCD_SHORT_open_frames);
        close_whole_frames(assembler);
    }
    return true;
}

void tpcd_assembler_close_idle(tpcd_assembler *assembler, double time)
{
    for (size_t i = 0; i < assembler->open_count;) {
        if (assembler->open[i].last_message <= time)
            close_frame(assembler, i, isinf(time) ? TPCD_SHORT_end_of_input : TPCD_SHORT_timeout);
        else
            i++;
    }
    close_whole_frames(assembler);
}

void tpcd_assembler_excuse(tpcd_assembler *assembler, double seconds)
{
    for (size_t i = 0; i < assembler->open_count; i++)
        assembler->open[i].last_message += seconds;
}

void tpcd_assembler_close_oldest(tpcd_assembler *assembler)
{
    assert(assembler->open_count > 0);
    close_frame(assembler, frame_to_close(assembler), TPCD_SHORT_memory);
}

size_t tpcd_assembler_open_frames(const tpcd_assembler *assembler)
{
    return assembler->open_count;
}

const tpcd_assembler_counts *tpcd_assembler_count(tpcd_assembler *assembler)
{
    tpcd_assembler_counts *counts = &assembler->counts;
    counts->messages_held = counts->bytes_held = 0;
    counts->frames_open = 0;
    for (size_t i = 0; i < assembler->open_count; i++) {
        const open_frame *frame = &assembler->open[i];
        const uint64_t bytes = tpcd_assembly_bytes(frame->assembly);
        counts->messages_held += tpcd_assembly_messages(frame->assembly);
        counts->bytes_held += bytes;
        counts->frames_open += !frame->repeat;
    }
    return counts;
}
