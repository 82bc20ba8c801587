#include "daemon/node/inlet.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/base/log.h"

enum { BATCH_MESSAGES = 64 }; /* between two turns of the other sockets */

static const double SWEEP_SECONDS = 0.01; /* between two searches for idle frames */
static const double LAG_SECONDS = 2;      /* of tpcd_assembler_allow_lag */

static tpcd_bytes *message_at(const void *frame, size_t index)
{
    return tpcd_assembly_message(frame, index);
}

static bool queue_is_full(const tpcd_inlet *inlet, const tpcd_totals *totals)
{
    const uint64_t waiting =
        inlet->settings->lossless ? tpcd_outlet_frames_waiting(inlet->outlet) : 0;
    return totals->frames_queued + waiting >= (uint64_t)inlet->settings->queue_frames;
}

static bool work_in_hand(const tpcd_totals *totals)
{
    return totals->frames_queued + totals->frames_running > 0;
}

/* Whether so much is more than open frames are sure to get. */
static bool passes_share(const tpcd_inlet *inlet, uint64_t bytes, uint64_t messages)
{
    return bytes + messages * TPCD_MESSAGE_OVERHEAD_BYTES >
           inlet->budget->limit / TPCD_OPEN_FRAMES_SHARE;
}

/* False for a frame that is to be reconstructed. */
static bool must_drop(const tpcd_inlet *inlet, const tpcd_assembly *frame, tpcd_drop *cause,
                      tpcd_error *reason)
{
    const bool cut_short = tpcd_assembly_shortfall(frame) == TPCD_SHORT_memory;
    const size_t messages = tpcd_assembly_messages(frame);
    if ((cut_short && passes_share(inlet, tpcd_assembly_footprint(frame), messages)) ||
        (tpcd_assembly_is_packed(frame) &&
         passes_share(inlet, tpcd_assembly_unpacked_bytes(frame), messages))) {
        *cause = TPCD_DROPPED_too_large;
        return !tpcd_fail(reason, "too large for the limit node.memory of %" PRIu64 " MiB",
                          inlet->budget->limit >> 20);
    }
    const tpcd_totals totals = tpcd_workers_totals(inlet->workers);
    *cause = TPCD_DROPPED_shed;
    if (!inlet->settings->shed || inlet->stopping)
        return false;
    if (queue_is_full(inlet, &totals))
        return !tpcd_fail(reason, "shed: node.queue_frames are waiting already");
    return cut_short && !tpcd_fail(reason, "shed: node.memory is used up");
}

static void on_closed(void *context, tpcd_assembly *frame)
{
    const tpcd_inlet *inlet = context;
    const tpcd_header *header = tpcd_assembly_header(frame);
    const tpcd_frame_id id = inlet->reloader->latest = (tpcd_frame_id){header->run, header->frame};
    tpcd_recorder_add(inlet->recorder, TPCD_RECORD_INPUT, frame, tpcd_assembly_messages(frame),
                      message_at);
    tpcd_drop cause;
    tpcd_error reason;
    if (must_drop(inlet, frame, &cause, &reason)) {
        tpcd_draft notice = {.outlet = inlet->outlet};
        tpcd_workers_drop(inlet->workers, frame, cause, reason.text, tpcd_draft_sink(&notice));
        tpcd_draft_post(&notice);
        return;
    }
    tpcd_peak_note(&inlet->budget->frame, tpcd_assembly_unpacked_bytes(frame));
    tpcd_workers_submit_with(inlet->workers, frame, tpcd_reloader_version(inlet->reloader, id));
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    (void)context, (void)earlier;
    tpcd_log_warning("%zu message%s refused: %s", messages, messages > 1 ? "s" : "", cause);
}

static const bool *sectors_off(void *context, tpcd_frame_id frame)
{
    const tpcd_inlet *inlet = context;
    return tpcd_reloader_version(inlet->reloader, frame)->sectors_off;
}

bool tpcd_inlet_init(tpcd_inlet *inlet, int sectors, tpcd_error *error)
{
    const tpcd_assembler_options options = {.sectors = sectors,
                                            .open_frames = (size_t)inlet->settings->open_frames,
                                            .closed = on_closed,
                                            .refused = on_refused,
                                            .sectors_off = sectors_off,
                                            .context = inlet};
    inlet->last_served = tpcd_seconds();
    inlet->assembler = tpcd_assembler_create(&options, error);
    return inlet->assembler != NULL;
}

void tpcd_inlet_destroy(tpcd_inlet *inlet)
{
    tpcd_assembler_destroy(inlet->assembler);
}

static uint64_t messages_taken(const tpcd_inlet *inlet)
{
    const tpcd_assembler_counts *counts = tpcd_assembler_count(inlet->assembler);
    return counts->messages_used + counts->messages_held + counts->refused[TPCD_REFUSED_late];
}

static void assemble(tpcd_inlet *inlet, tpcd_bytes *bytes)
{
    const uint64_t size = bytes->size, taken = messages_taken(inlet);
    tpcd_bytes *shared = tpcd_shared_wrap(bytes, &inlet->budget->frames);
    if (shared)
        tpcd_assembler_add(inlet->assembler, shared, tpcd_seconds());
    else
        tpcd_assembler_refuse(inlet->assembler, bytes, TPCD_REFUSED_no_memory, "out of memory");
    if (messages_taken(inlet) > taken) { /* a refused message must not change the budget */
        tpcd_peak_note(&inlet->budget->message, size + TPCD_MESSAGE_OVERHEAD_BYTES);
        inlet->quiet_since = tpcd_seconds();
    }
}

static bool read_message(tpcd_inlet *inlet)
{
    size_t parts;
    tpcd_bytes *bytes = tpcd_socket_receive_last(inlet->socket, &parts);
    if (!bytes)
        return false;
    inlet->messages++;
    inlet->bytes += bytes->size;
    tpcd_error cause;
    if (parts > 1) {
        tpcd_assembler_refuse(inlet->assembler, bytes, TPCD_REFUSED_malformed,
                              "a multipart ZeroMQ message; the input takes single ones");
    } else if (bytes->size > (size_t)inlet->settings->message_bytes) {
        tpcd_fail(&cause, "%zu bytes, over the limit node.message_bytes of %d", bytes->size,
                  inlet->settings->message_bytes);
        tpcd_assembler_refuse(inlet->assembler, bytes, TPCD_REFUSED_over_limit, cause.text);
    } else {
        assemble(inlet, bytes);
    }
    return true;
}

/* The node waits only for memory that is sure to come free. Open frames are not, since the rest of
 * them may never come, so they are closed instead. */
static bool make_room(tpcd_inlet *inlet)
{
    const bool shed = inlet->settings->shed && !inlet->stopping;
    tpcd_budget_update(inlet->budget);
    for (;;) {
        const tpcd_totals totals = tpcd_workers_totals(inlet->workers);
        if (!shed && queue_is_full(inlet, &totals))
            return false;
        if (!tpcd_budget_spent(inlet->budget))
            return true;
        if (tpcd_outlet_behind(inlet->outlet) || (!shed && work_in_hand(&totals)))
            return false;
        const tpcd_assembler_counts *open = tpcd_assembler_count(inlet->assembler);
        if (open->messages_held == 0 ||
            !(work_in_hand(&totals) ||
              passes_share(inlet, open->footprint_held, open->messages_held)))
            return true;
        tpcd_assembler_close_oldest(inlet->assembler);
    }
}

bool tpcd_inlet_serve(tpcd_inlet *inlet)
{
    /* Frames age only while the node reads: in a pause their messages may be waiting outside. */
    const double now = tpcd_seconds();
    if (inlet->paused) {
        tpcd_assembler_excuse(inlet->assembler, now - inlet->last_served);
        inlet->paused_seconds += now - inlet->last_served;
        inlet->quiet_since = inlet->quiet_since > 0 ? now : 0;
    }
    inlet->last_served = now;
    if (inlet->settings->senders > 1 || inlet->senders->count > 1)
        tpcd_assembler_allow_lag(inlet->assembler, LAG_SECONDS);

    for (int i = 0; i < BATCH_MESSAGES; i++) {
        inlet->paused = !make_room(inlet);
        if (inlet->paused || !read_message(inlet))
            break;
    }
    if (now - inlet->last_sweep >= SWEEP_SECONDS) {
        inlet->last_sweep = now;
        tpcd_assembler_close_idle(inlet->assembler, now - inlet->settings->frame_timeout);
        tpcd_assembler_close_excess(inlet->assembler, now);
    }
    /* Also in a pause, or the descriptor would stay readable and the loop would spin. */
    inlet->input_waiting = tpcd_socket_events(inlet->socket) & ZMQ_POLLIN;
    return inlet->input_waiting && !inlet->paused;
}

void tpcd_inlet_drain(tpcd_inlet *inlet)
{
    while (read_message(inlet))
        continue;
}

void tpcd_inlet_finish(tpcd_inlet *inlet)
{
    tpcd_inlet_drain(inlet);
    inlet->paused = false;
    tpcd_assembler_close_idle(inlet->assembler, INFINITY);
}
