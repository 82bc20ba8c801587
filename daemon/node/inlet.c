#include "daemon/node/inlet.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/log.h"
#include "daemon/sockets.h"

enum {
    BATCH_MESSAGES = 64, /* between two turns of the other sockets */
    /* A sender gone wrong must not fill the disk with log lines. */
    LOG_WINDOW_SECONDS = 10,
    LOGGED_REFUSALS = 50,
};

static void on_closed(void *context, tpcd_assembly *frame)
{
    const tpcd_inlet *inlet = context;
    tpcd_workers_submit(inlet->workers, frame);
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    tpcd_inlet *inlet = context;
    (void)earlier;
    inlet->counts.rejected += messages;
    if (inlet->last_served - inlet->log_window_start > LOG_WINDOW_SECONDS) {
        inlet->log_window_start = inlet->last_served;
        inlet->refusals_in_window = 0;
    }
    if (++inlet->refusals_in_window <= LOGGED_REFUSALS)
        tpcd_log_warning("%zu message%s refused: %s", messages, messages > 1 ? "s" : "", cause);
    if (inlet->refusals_in_window == LOGGED_REFUSALS)
        tpcd_log_warning("for up to %d s, refusals are counted but not logged", LOG_WINDOW_SECONDS);
}

bool tpcd_inlet_init(tpcd_inlet *inlet, void *socket, tpcd_workers *workers,
                     const tpcd_settings *settings, tpcd_error *error)
{
    *inlet = (tpcd_inlet){.socket = socket,
                          .workers = workers,
                          .settings = &settings->node,
                          .last_served = tpcd_seconds()};
    const tpcd_assembler_options options = {.sectors = tpcd_config_sectors(&settings->config),
                                            .open_frames = (size_t)settings->node.open_frames,
                                            .closed = on_closed,
                                            .refused = on_refused,
                                            .context = inlet};
    inlet->assembler = tpcd_assembler_create(&options, error);
    return inlet->assembler != NULL;
}

void tpcd_inlet_destroy(tpcd_inlet *inlet)
{
    tpcd_assembler_destroy(inlet->assembler);
}

static bool read_message(tpcd_inlet *inlet)
{
    size_t parts;
    tpcd_bytes *bytes = tpcd_socket_receive_last(inlet->socket, &parts);
    if (!bytes)
        return false;
    inlet->counts.messages++;
    inlet->counts.bytes += bytes->size;
    if (parts > 1) {
        bytes->release(bytes);
        on_refused(inlet, 1, false, "a multipart ZeroMQ message; the input takes single ones");
    } else if (!tpcd_assembler_add(inlet->assembler, bytes, inlet->reading_seconds)) {
        inlet->counts.ignored++;
    }
    return true;
}

static bool queue_is_full(const tpcd_inlet *inlet)
{
    const uint64_t queued = tpcd_workers_totals(inlet->workers).frames_queued;
    return queued >= (uint64_t)inlet->settings->queue_frames;
}

bool tpcd_inlet_serve(tpcd_inlet *inlet)
{
    const double now = tpcd_seconds();
    if (!inlet->paused)
        inlet->reading_seconds += now - inlet->last_served;
    inlet->last_served = now;

    for (int i = 0; i < BATCH_MESSAGES; i++) {
        inlet->paused = queue_is_full(inlet);
        if (inlet->paused || !read_message(inlet))
            break;
    }
    tpcd_assembler_close_idle(inlet->assembler,
                              inlet->reading_seconds - inlet->settings->frame_timeout);
    /* Also in a pause, or the descriptor would stay readable and the loop would spin. */
    const bool waiting = tpcd_socket_events(inlet->socket) & ZMQ_POLLIN;
    return waiting && !inlet->paused;
}

void tpcd_inlet_finish(tpcd_inlet *inlet)
{
    /* Bounded, because a sender at full speed refills the buffer as fast as it empties. */
    const int most = TPCD_MAX(inlet->settings->input_messages, BATCH_MESSAGES);
    for (int i = 0; i < most && read_message(inlet); i++)
        continue;
    tpcd_assembler_close_idle(inlet->assembler, INFINITY);
}
