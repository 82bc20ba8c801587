#include "daemon/node/stop.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/net/address.h"

/* The input is dry after this long without a byte. More is expected if a frame is open, or if
 * senders were held back, since TCP may take 0.2 s to resume. */
static const double DRY_SECONDS = 0.05, DRY_EXPECTING_SECONDS = 0.3;
/* Senders that keep the input from running dry for longer are not catching up, but going on. */
static const double LIVE_SECONDS = 1;
static const double ARCHIVER_PATIENCE_SECONDS = 5;

/* What Linux lets a sender's and a receiver's buffer grow to, by default. */
enum { KERNEL_BUFFER_BYTES = 10 << 20 };

static tpcd_peers *senders(const tpcd_stop *stop)
{
    return &stop->ports->peers[TPCD_PORT_INPUT];
}

void tpcd_stop_request(tpcd_stop *stop)
{
    tpcd_inlet *inlet = stop->inlet;
    stop->last_progress = tpcd_seconds();
    if (stop->stage != TPCD_RUNNING) {
        stop->hurried = true;
        tpcd_workers_abandon(inlet->workers, "the node was told twice to stop");
        tpcd_log_note("stopping: dropping the frames that have not started");
        return;
    }
    stop->stage = TPCD_STOP_READING;
    stop->last_step = stop->last_input = tpcd_seconds();
    stop->input_then = stop->input_at_start = inlet->bytes;
    stop->unread_before = senders(stop)->bytes_unread;
    inlet->stopping = true;
    tpcd_log_note("stopping: finishing what has been delivered");
}

static bool is_working(const tpcd_stop *stop)
{
    const tpcd_totals totals = tpcd_workers_totals(stop->inlet->workers);
    return totals.frames_queued + totals.frames_running > 0 ||
           (stop->stage > TPCD_STOP_READING && totals.frames_held > 0);
}

/* An archiver that is connected may take any time, unless the node is hurried. */
static bool archiver_is_given_up(tpcd_stop *stop)
{
    const tpcd_outlet *outlet = stop->inlet->outlet;
    const bool awaited = outlet->counts.subscriptions_to_last > 0 && !stop->hurried;
    if (awaited || is_working(stop) || outlet->budget->output != stop->output_then)
        stop->last_progress = tpcd_seconds();
    stop->output_then = outlet->budget->output;
    return outlet->lossless && tpcd_seconds() - stop->last_progress > ARCHIVER_PATIENCE_SECONDS;
}

/* More than this was not on its way when the signal came. */
static uint64_t deliverable_bytes(const tpcd_stop *stop)
{
    const tpcd_inlet *inlet = stop->inlet;
    const uint64_t queued = (uint64_t)inlet->settings->input_messages + 2;
    return (senders(stop)->count + 1) *
           (KERNEL_BUFFER_BYTES + queued * tpcd_peak_of(inlet->budget->message));
}

static bool has_read_enough(tpcd_stop *stop)
{
    const tpcd_inlet *inlet = stop->inlet;
    const double now = tpcd_seconds();
    const bool waiting = inlet->input_waiting || tpcd_peers_waiting_bytes(senders(stop)) > 0;
    if (waiting || inlet->bytes != stop->input_then)
        stop->last_input = now;
    else
        stop->dry_seconds += now - stop->last_step;
    stop->last_step = now;
    stop->input_waits = waiting;
    stop->held_back |= inlet->paused;
    stop->input_then = inlet->bytes;

    const bool inside_frame = tpcd_assembler_open_frames(inlet->assembler) > 0;
    return stop->hurried || archiver_is_given_up(stop) ||
           now - stop->last_input >
               (inside_frame || stop->held_back ? DRY_EXPECTING_SECONDS : DRY_SECONDS) ||
           (!waiting && stop->dry_seconds > (inside_frame ? 2 : 1) * LIVE_SECONDS) ||
           inlet->bytes - stop->input_at_start > deliverable_bytes(stop);
}

/* Unlike closing the socket, this leaves its queues to be read. */
static void unbind_input(tpcd_stop *stop)
{
    char url[TPCD_URL_BYTES] = "";
    /* What comes once the input is dry was not delivered: it meets a node that has gone. */
    tpcd_peers_hold(senders(stop));
    stop->unread_when_dry = stop->input_waits ? UINT64_MAX : senders(stop)->bytes_unread;
    zmq_getsockopt(stop->inlet->socket, ZMQ_LAST_ENDPOINT, url, &(size_t){sizeof url});
    zmq_unbind(stop->inlet->socket, url);
}

static bool has_finished_frames(tpcd_stop *stop)
{
    if (is_working(stop))
        return false;
    tpcd_workers_wait(stop->inlet->workers, 0); /* the last frame is counted before it is posted */
    tpcd_outlet_serve(stop->inlet->outlet);
    return !stop->inlet->outlet->lossless || !tpcd_outlet_behind(stop->inlet->outlet);
}

static tpcd_stop_stage next_stage(tpcd_stop *stop)
{
    tpcd_peers *archivers = &stop->ports->peers[TPCD_PORT_OUTPUT];
    switch (stop->stage) {
    case TPCD_STOP_READING:
        if (!has_read_enough(stop))
            break;
        unbind_input(stop);
        return TPCD_STOP_UNBINDING;
    case TPCD_STOP_UNBINDING:
        tpcd_inlet_drain(stop->inlet); /* ZeroMQ keeps a connection until its queue is empty */
        if (!tpcd_peers_released(senders(stop)))
            break;
        tpcd_inlet_finish(stop->inlet);
        tpcd_peers_hang_up(senders(stop));
        tpcd_workers_release(stop->inlet->workers);
        return TPCD_STOP_FINISHING;
    case TPCD_STOP_FINISHING:
        if (!has_finished_frames(stop))
            break;
        if (!stop->inlet->outlet->lossless)
            return TPCD_STOPPED;
        tpcd_peers_hold(archivers);
        return TPCD_STOP_PUBLISHED;
    case TPCD_STOP_PUBLISHED:
        if (!tpcd_peers_probe(archivers))
            break;
        stop->close_output(stop->context);
        return TPCD_STOP_CONFIRMING;
    case TPCD_STOP_CONFIRMING:
        return archivers->socket_gone && tpcd_peers_finish(archivers) ? TPCD_STOPPED : stop->stage;
    default:
        break;
    }
    return stop->stage;
}

void tpcd_stop_advance(tpcd_stop *stop)
{
    for (tpcd_stop_stage next; (next = next_stage(stop)) != stop->stage;)
        stop->stage = next;
    if (stop->stage >= TPCD_STOP_FINISHING && archiver_is_given_up(stop))
        stop->stage = TPCD_STOPPED;
}

static bool archiver_has_all(tpcd_stop *stop, tpcd_error *error)
{
    tpcd_outlet *outlet = stop->inlet->outlet;
    const tpcd_peers *archivers = &stop->ports->peers[TPCD_PORT_OUTPUT];
    if (tpcd_outlet_behind(outlet))
        return tpcd_fail(error,
                         "the archiver has not taken the last results: %" PRIu64
                         " frames and %" PRIu64 " more bytes",
                         tpcd_outlet_frames_waiting(outlet), (uint64_t)outlet->bytes_in_zmq);
    return archivers->lost + archivers->count == 0 ||
           tpcd_fail(error, "%" PRIu64 " subscribers had not read the last results",
                     archivers->lost + archivers->count);
}

bool tpcd_stop_lost_nothing(tpcd_stop *stop, tpcd_error *error)
{
    const uint64_t unread =
        TPCD_MIN(senders(stop)->bytes_unread, stop->unread_when_dry) - stop->unread_before;
    const uint64_t dropped =
        tpcd_workers_totals(stop->inlet->workers).dropped[TPCD_DROPPED_stopping];
    tpcd_error output = {0};
    const bool archived = !stop->inlet->outlet->lossless || archiver_has_all(stop, &output);
    return (archived && unread + dropped == 0) ||
           tpcd_fail(error,
                     "the stop lost data: %" PRIu64 " bytes of input were left unread, and %" PRIu64
                     " frames dropped%s%s",
                     unread, dropped, archived ? "" : "; ", output.text);
}
