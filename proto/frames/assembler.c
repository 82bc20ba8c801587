#include "proto/frames/assembler.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "proto/frames/twins.h"

enum { REMEMBERED_FRAMES = 1024 };

/* Times are on the assembler's own clock, which stands still while it is excused. */
typedef struct open_frame {
    tpcd_frame_id id; /* first, as the key of the index */
    tpcd_assembly *assembly;
    uint64_t order; /* in which frames began */
    double last_message;
    /* Its number has been used. Whole, it is a sender's restart; else it is stragglers. */
    bool repeat;
    TAILQ_ENTRY(open_frame) link;
} open_frame;

struct tpcd_assembler {
    tpcd_assembler_options options;
    tpcd_assembler_counts counts;
    tpcd_frame_id begun[REMEMBERED_FRAMES]; /* a ring */
    size_t begun_count;
    tpcd_twins twins;

    TAILQ_HEAD(, open_frame) open; /* oldest first */
    void *index;                   /* a tree of those that are not whole */
    size_t open_count;
    uint64_t opened;
    uint64_t heard_in[TPCD_MAX_SECTORS]; /* `opened` at each sector's latest message */
    bool silence_has_grown;

    double excused_seconds, lag_seconds;
    uint64_t catching_up_at; /* the order of the frame where the slowest sender was last seen */
    double caught_up_then;
};

tpcd_assembler *tpcd_assembler_create(const tpcd_assembler_options *options, tpcd_error *error)
{
    tpcd_assembler *assembler = calloc(1, sizeof *assembler);
    if (!assembler) {
        TPCD_FAIL_NO_MEMORY(error, "the list of open frames");
        return NULL;
    }
    assembler->options = *options;
    TAILQ_INIT(&assembler->open);
    return assembler;
}

static int by_id(const void *left, const void *right)
{
    return tpcd_frame_id_compare(*(const tpcd_frame_id *)left, *(const tpcd_frame_id *)right);
}

/* The caller owns its assembly. */
static open_frame take_out(tpcd_assembler *assembler, open_frame *frame)
{
    const open_frame taken = *frame;
    if (!tpcd_assembly_whole(frame->assembly))
        tdelete(frame, &assembler->index, by_id);
    TAILQ_REMOVE(&assembler->open, frame, link);
    if (TAILQ_FIRST(&assembler->open) == frame) /* the analyser cannot follow the list's macros */
        __builtin_unreachable();
    free(frame);
    assembler->open_count--;
    assembler->counts.frames_open -= !taken.repeat;
    assembler->counts.messages_held -= tpcd_assembly_messages(taken.assembly);
    assembler->counts.footprint_held -= tpcd_assembly_footprint(taken.assembly);
    return taken;
}

void tpcd_assembler_destroy(tpcd_assembler *assembler)
{
    for (open_frame *frame = assembler ? TAILQ_FIRST(&assembler->open) : NULL, *next; frame;
         frame = next) {
        next = TAILQ_NEXT(frame, link);
        tpcd_assembly_destroy(take_out(assembler, frame).assembly);
    }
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

/* A sector that has been heard since the frame began is not silent: it only lags, or lost it. */
static void note_absences(tpcd_assembler *assembler, const open_frame *frame)
{
    for (int sector = 0; sector < assembler->options.sectors; sector++) {
        uint32_t *absent = &assembler->counts.sector[sector].frames_absent;
        if (!tpcd_assembly_absent(frame->assembly, sector))
            *absent = 0;
        else if (*absent < TPCD_SILENT_FRAMES &&
                 (assembler->lag_seconds == 0 || assembler->heard_in[sector] <= frame->order))
            assembler->silence_has_grown |= ++*absent == TPCD_SILENT_FRAMES;
    }
}

static void close_frame(tpcd_assembler *assembler, open_frame *closing, tpcd_shortfall cause)
{
    const tpcd_assembler_options *options = &assembler->options;
    tpcd_assembler_counts *counts = &assembler->counts;
    const open_frame frame = take_out(assembler, closing);
    const size_t messages = tpcd_assembly_messages(frame.assembly);
    if (!frame.repeat || lacks_only_silent_sectors(assembler, &frame)) {
        counts->messages_used += messages;
        counts->frames_seen += frame.repeat;
        counts->frames_repeated += frame.repeat;
        note_absences(assembler, &frame);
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

/* Those that were waiting for their turn. */
static void close_whole_frames(tpcd_assembler *assembler)
{
    for (open_frame *frame = TAILQ_FIRST(&assembler->open), *next;
         frame && tpcd_assembly_whole(frame->assembly); frame = next) {
        next = TAILQ_NEXT(frame, link);
        close_frame(assembler, frame, TPCD_SHORT_damaged);
    }
}

/* The newest such frame stays open, so that a sector that comes back is in time for it. */
static void stop_waiting_for_silent_sectors(tpcd_assembler *assembler)
{
    assembler->silence_has_grown = false;
    if (assembler->options.in_order)
        return;
    open_frame *earlier = NULL;
    for (open_frame *frame = TAILQ_FIRST(&assembler->open); frame;
         frame = TAILQ_NEXT(frame, link)) {
        if (!lacks_only_silent_sectors(assembler, frame))
            continue;
        if (earlier)
            close_frame(assembler, earlier, TPCD_SHORT_silent_sector);
        earlier = frame;
    }
}

/* Stragglers go before the oldest frame, or each would push a good frame out. */
static open_frame *frame_to_close(const tpcd_assembler *assembler)
{
    open_frame *oldest = TAILQ_FIRST(&assembler->open);
    if (assembler->counts.frames_open < assembler->open_count)
        for (open_frame *frame = oldest; frame; frame = TAILQ_NEXT(frame, link))
            if (frame->repeat && !tpcd_assembly_whole(frame->assembly))
                return frame;
    return oldest;
}

static double idle_since(const tpcd_assembler *assembler, const open_frame *frame)
{
    const bool awaits_its_turn =
        assembler->lag_seconds > 0 && frame->order > assembler->catching_up_at;
    return assembler->excused_seconds + (awaits_its_turn
                                             ? fmax(frame->last_message, assembler->caught_up_then)
                                             : frame->last_message);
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
    assembler->heard_in[message->sector] = assembler->opened;
}

/* It is in the index, and not yet in the list. NULL if there is no memory. */
static open_frame *prepare_frame(tpcd_assembler *assembler, const tpcd_message *message)
{
    const tpcd_assembler_options *options = &assembler->options;
    open_frame *frame = malloc(sizeof *frame);
    if (!frame)
        return NULL;
    *frame = (open_frame){.id = {message->header.run, message->header.frame},
                          .assembly = tpcd_assembly_create(message, options->sectors)};
    if (!frame->assembly || !tsearch(frame, &assembler->index, by_id)) {
        tpcd_assembly_destroy(frame->assembly);
        free(frame);
        return NULL;
    }
    if (options->sectors_off)
        tpcd_assembly_switch_off(frame->assembly,
                                 options->sectors_off(options->context, frame->id));
    return frame;
}

static void after_message(tpcd_assembler *assembler, open_frame *frame, double now)
{
    const bool whole = tpcd_assembly_whole(frame->assembly);
    frame->last_message = now - assembler->excused_seconds;
    if (whole || frame == TAILQ_FIRST(&assembler->open)) {
        assembler->catching_up_at = frame->order;
        assembler->caught_up_then = frame->last_message;
    }
    if (whole)
        tdelete(frame, &assembler->index, by_id);
    if (whole && assembler->options.in_order)
        close_whole_frames(assembler);
    else if (whole)
        close_frame(assembler, frame, TPCD_SHORT_damaged);
    else if (lacks_only_silent_sectors(assembler, frame))
        stop_waiting_for_silent_sectors(assembler);
}

/* False if the message's sector is switched off. */
static bool place(tpcd_assembler *assembler, const tpcd_message *message, tpcd_bytes *bytes,
                  double now)
{
    const tpcd_frame_id id = {message->header.run, message->header.frame};
    open_frame **found = tfind(&id, &assembler->index, by_id);
    open_frame *frame = found ? *found : prepare_frame(assembler, message);
    if (!frame) {
        refuse_in_frame(assembler, bytes, message, TPCD_REFUSED_no_memory, "out of memory");
        return true;
    }
    tpcd_error error;
    const uint64_t footprint = found ? tpcd_assembly_footprint(frame->assembly) : 0;
    const bool off = tpcd_assembly_spurns(frame->assembly, message);
    const bool added = !off && tpcd_assembly_add(frame->assembly, message, bytes, &error);
    if (added && !found) {
        frame->order = ++assembler->opened;
        frame->repeat = !begin(assembler, id);
        TAILQ_INSERT_TAIL(&assembler->open, frame, link);
        assembler->open_count++;
        assembler->counts.frames_open += !frame->repeat;
    }
    if (added || found)
        assembler->counts.footprint_held += tpcd_assembly_footprint(frame->assembly) - footprint;
    if (added || off)
        hear(assembler, message, now);
    if (added) {
        assembler->counts.messages_held++;
        after_message(assembler, frame, now);
        return true;
    }
    if (off) {
        assembler->counts.messages_switched_off++;
        bytes->release(bytes);
    } else {
        refuse_in_frame(assembler, bytes, message, tpcd_assembly_refusal(frame->assembly, message),
                        error.text);
    }
    if (!found) {
        tdelete(frame, &assembler->index, by_id);
        tpcd_assembly_destroy(frame->assembly);
        free(frame);
    }
    return !off;
}

bool tpcd_assembler_add(tpcd_assembler *assembler, tpcd_bytes *bytes, double now)
{
    tpcd_message message;
    tpcd_error error;
    const bool valid = tpcd_message_decode(bytes->data, bytes->size, &message, &error);
    const tpcd_frame_id id = {message.header.run, message.header.frame};
    const bool twin = valid && tpcd_is_packed_twin(&assembler->twins, id,
                                                   tpcd_message_output(&message), message.messages);
    const bool input = tpcd_message_is_input(&message) && !twin;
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
    tpcd_assembler_close_excess(assembler, now);
    return true;
}

void tpcd_assembler_allow_lag(tpcd_assembler *assembler, double seconds)
{
    assembler->lag_seconds = seconds;
}

void tpcd_assembler_close_excess(tpcd_assembler *assembler, double now)
{
    for (;;) {
        if (assembler->silence_has_grown)
            stop_waiting_for_silent_sectors(assembler);
        if (assembler->open_count <= assembler->options.open_frames)
            return;
        open_frame *frame = frame_to_close(assembler);
        if (assembler->lag_seconds > 0 &&
            now - idle_since(assembler, frame) < assembler->lag_seconds)
            return;
        close_frame(assembler, frame, TPCD_SHORT_open_frames);
        close_whole_frames(assembler);
    }
}

void tpcd_assembler_close_idle(tpcd_assembler *assembler, double time)
{
    for (open_frame *frame = TAILQ_FIRST(&assembler->open), *next; frame; frame = next) {
        next = TAILQ_NEXT(frame, link);
        if (idle_since(assembler, frame) <= time)
            close_frame(assembler, frame,
                        isinf(time) ? TPCD_SHORT_end_of_input : TPCD_SHORT_timeout);
    }
    close_whole_frames(assembler);
}

void tpcd_assembler_excuse(tpcd_assembler *assembler, double seconds)
{
    assembler->excused_seconds += seconds;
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

const tpcd_assembler_counts *tpcd_assembler_count(const tpcd_assembler *assembler)
{
    return &assembler->counts;
}
