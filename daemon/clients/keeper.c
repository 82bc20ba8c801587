#include "daemon/clients/keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/base/interrupt.h"
#include "daemon/base/log.h"
#include "daemon/base/threads.h"
#include "daemon/clients/kept_messages.h"
#include "daemon/clients/receipt.h"
#include "proto/frames/twins.h"

enum {
    MAX_FRAMES = TPCD_RECEIPT_VERDICTS, /* so that one receipt can settle all that are kept */
    MAX_TIMEOUTS = 4,                   /* of one frame; each is twice as long as the last */
    MESSAGE_OVERHEAD_BYTES = 256,
    RECEIPT_BYTES = 1 << 16,
    RECEIPT_QUEUE_MESSAGES = 16,
    STEP_MS = 20,
};

static const double ARCHIVER_SILENCE_SECONDS = 3;     /* it speaks every second */
static const double INTERRUPTED_PATIENCE_SECONDS = 5; /* for the next verdict */

typedef struct {
    tpcd_frame_id id;
    tpcd_kept_messages messages;
    uint64_t bytes, first_piece;
    size_t node, sent;
    uint64_t breaks; /* of the node's link, when the frame was dealt */
    double waited_seconds;
    int timeouts;
} kept_frame;

struct tpcd_keeper {
    tpcd_twins twins; /* for the caller's thread */
    tpcd_keeper_options options;
    void *receipts;
    int wake;
    pthread_t thread;

    tpcd_monitor monitor; /* guards the rest */
    kept_frame frame[MAX_FRAMES];
    size_t count; /* oldest first */
    uint64_t bytes;
    bool ending, archiver_was_away;
    tpcd_receipt latest;
    double last_receipt, last_verdict, last_turn;
    uint64_t verdicts[TPCD_VERDICT_COUNT], frames_resent, frames_given_up;
};

static kept_frame *find_frame(tpcd_keeper *keeper, tpcd_frame_id id)
{
    for (size_t i = keeper->count; i-- > 0;)
        if (tpcd_frame_id_compare(keeper->frame[i].id, id) == 0)
            return &keeper->frame[i];
    return NULL;
}

static void let_go(tpcd_keeper *keeper, kept_frame *frame)
{
    tpcd_kept_clear(&frame->messages);
    keeper->bytes -= frame->bytes;
    memmove(frame, frame + 1, (size_t)(keeper->frame + --keeper->count - frame) * sizeof *frame);
    tpcd_monitor_notify(&keeper->monitor);
}

static void deal_again(tpcd_keeper *keeper, kept_frame *frame)
{
    keeper->frames_resent += frame->sent > 0;
    frame->node = TPCD_NO_NODE;
    frame->sent = 0;
    frame->waited_seconds = 0;
}

static void take_verdict(tpcd_keeper *keeper, kept_frame *frame, tpcd_verdict verdict)
{
    keeper->last_verdict = tpcd_seconds();
    keeper->verdicts[verdict]++;
    for (kept_frame *other = keeper->frame; other < keeper->frame + keeper->count; other++)
        if (other > frame && other->node == frame->node) /* it was only waiting its turn */
            other->waited_seconds = 0;
    if (verdict == TPCD_VERDICT_AGAIN)
        deal_again(keeper, frame);
    else
        let_go(keeper, frame);
}

static void take_receipt(tpcd_keeper *keeper, const tpcd_receipt *receipt)
{
    uint64_t known = keeper->latest.sequence;
    if (receipt->archiver != keeper->latest.archiver) {
        /* Results that were on their way to the old one are lost. */
        for (size_t i = 0; i < keeper->count; i++)
            deal_again(keeper, &keeper->frame[i]);
        known = 0;
    }
    keeper->latest = *receipt;
    keeper->last_receipt = tpcd_seconds();
    for (size_t i = 0; i < receipt->count; i++) {
        if (receipt->sequence - receipt->count + i < known ||
            receipt->verdict[i] >= TPCD_VERDICT_COUNT)
            continue;
        kept_frame *frame = find_frame(keeper, (tpcd_frame_id){receipt->run[i], receipt->frame[i]});
        if (frame)
            take_verdict(keeper, frame, receipt->verdict[i]);
    }
}

/* For a sender that is late, or has started again: alone, its share makes no new result. */
static void settle_by_earlier_verdicts(tpcd_keeper *keeper)
{
    const tpcd_receipt *receipt = &keeper->latest;
    for (size_t i = receipt->count; i-- > 0;) {
        kept_frame *frame = find_frame(keeper, (tpcd_frame_id){receipt->run[i], receipt->frame[i]});
        if (!frame || receipt->verdict[i] >= TPCD_VERDICT_AGAIN)
            continue;
        keeper->frames_given_up += receipt->verdict[i] != TPCD_VERDICT_WHOLE;
        let_go(keeper, frame);
    }
}

static void read_receipts(tpcd_keeper *keeper)
{
    for (tpcd_bytes *bytes; (bytes = tpcd_socket_receive_last(keeper->receipts, &(size_t){0}));) {
        tpcd_receipt receipt;
        if (tpcd_receipt_decode(bytes, &receipt))
            take_receipt(keeper, &receipt);
        bytes->release(bytes);
    }
}

static void recall_from_failed_nodes(tpcd_keeper *keeper)
{
    tpcd_dealer *dealer = keeper->options.dealer;
    for (size_t node = 0; node < dealer->count; node++)
        tpcd_link_serve(&dealer->node[node].link);
    for (kept_frame *frame = keeper->frame; frame < keeper->frame + keeper->count; frame++)
        if (frame->node != TPCD_NO_NODE &&
            (frame->breaks != dealer->node[frame->node].link.breaks ||
             !tpcd_dealer_is_up(dealer, frame->node)))
            deal_again(keeper, frame);
}

/* For losses that nothing announces, as when a node that is not lossless publishes to nobody. Time
 * in which the archiver is away does not count. */
static void recall_overdue(tpcd_keeper *keeper)
{
    const double now = tpcd_seconds(), step = fmin(now - keeper->last_turn, 1);
    keeper->last_turn = now;
    const bool away = now - keeper->last_receipt > ARCHIVER_SILENCE_SECONDS;
    if (away && !keeper->archiver_was_away)
        tpcd_log_warning("the archiver at %s is silent; %zu frames wait for it",
                         keeper->options.archiver_url, keeper->count);
    keeper->archiver_was_away = away;
    if (away)
        return;
    for (size_t i = keeper->count; i-- > 0;) {
        kept_frame *frame = &keeper->frame[i];
        frame->waited_seconds += frame->sent == frame->messages.count ? step : 0;
        if (frame->waited_seconds <= ldexp(keeper->options.patience_seconds, frame->timeouts))
            continue;
        const size_t kept = keeper->count;
        settle_by_earlier_verdicts(keeper);
        if (keeper->count < kept)
            return;
        const bool hopeless = ++frame->timeouts == MAX_TIMEOUTS;
        tpcd_log_warning("run %u frame %" PRIu64 ": no result has reached the archiver; %s",
                         frame->id.run, frame->id.frame,
                         hopeless ? "giving it up" : "sending it again");
        keeper->frames_given_up += hopeless;
        if (hopeless)
            let_go(keeper, frame);
        else
            deal_again(keeper, frame);
    }
}

/* Only a node's oldest frames go out. So no sender gets further ahead of the others than that, and
 * the node can hold what is open. Marks the nodes that have to make room first. */
static void send_oldest(tpcd_keeper *keeper, bool *full)
{
    tpcd_dealer *dealer = keeper->options.dealer;
    uint64_t older[TPCD_MAX_REPEATS] = {0},
             places = dealer->count * keeper->options.frames_in_flight;
    for (kept_frame *frame = keeper->frame; places > 0 && frame < keeper->frame + keeper->count;
         frame++) {
        const size_t node =
            frame->node != TPCD_NO_NODE ? frame->node : tpcd_dealer_choose(dealer, frame->id.frame);
        if (node == TPCD_NO_NODE)
            return;
        if (older[node]++ >= keeper->options.frames_in_flight || full[node])
            continue;
        places--;
        tpcd_link *link = &dealer->node[node].link;
        if (frame->sent == 0)
            frame->breaks = link->breaks;
        while (frame->sent < frame->messages.count &&
               tpcd_link_send(link, &frame->messages.message[frame->sent])) {
            frame->node = node;
            frame->sent++;
        }
        full[node] = frame->sent < frame->messages.count;
    }
}

static void await_news(tpcd_keeper *keeper, const bool *full)
{
    const tpcd_dealer *dealer = keeper->options.dealer;
    zmq_pollitem_t item[TPCD_MAX_REPEATS + 2] = {{.fd = keeper->wake, .events = ZMQ_POLLIN},
                                                 {keeper->receipts, .events = ZMQ_POLLIN}};
    int count = 2;
    for (size_t node = 0; node < dealer->count; node++)
        if (full[node])
            item[count++] = (zmq_pollitem_t){dealer->node[node].link.socket, .events = ZMQ_POLLOUT};
    zmq_poll(item, count, STEP_MS);
    eventfd_read(keeper->wake, &(eventfd_t){0});
}

static void *keep(void *argument)
{
    tpcd_keeper *keeper = argument;
    for (bool ending = false; !ending;) {
        bool full[TPCD_MAX_REPEATS] = {false};
        tpcd_monitor_enter(&keeper->monitor);
        read_receipts(keeper);
        recall_from_failed_nodes(keeper);
        recall_overdue(keeper);
        send_oldest(keeper, full);
        ending = keeper->ending;
        tpcd_monitor_leave(&keeper->monitor);
        if (!ending)
            await_news(keeper, full);
    }
    return NULL;
}

static bool await_archiver(tpcd_keeper *keeper, tpcd_error *error)
{
    const tpcd_keeper_options *options = &keeper->options;
    const tpcd_socket_options socket = {.type = ZMQ_SUB,
                                        .url = options->archiver_url,
                                        .queue_messages = RECEIPT_QUEUE_MESSAGES,
                                        .greatest_bytes = RECEIPT_BYTES,
                                        .node = options->dealer->count};
    if (!(keeper->receipts = tpcd_socket_open(options->context, &socket, error)))
        return false;
    zmq_setsockopt(keeper->receipts, ZMQ_SUBSCRIBE, TPCD_RECEIPT_TOPIC, strlen(TPCD_RECEIPT_TOPIC));
    const double deadline = tpcd_seconds() + options->timeout_seconds;
    while (keeper->last_receipt == 0 && tpcd_socket_wait(keeper->receipts, ZMQ_POLLIN, deadline))
        read_receipts(keeper);
    return keeper->last_receipt > 0 ||
           tpcd_fail(error,
                     "no archiver gives receipts at %s; is `tpcd tail --receipts` running, with "
                     "the same keys?",
                     options->archiver_url);
}

static void destroy(tpcd_keeper *keeper)
{
    while (keeper->count > 0)
        let_go(keeper, &keeper->frame[keeper->count - 1]);
    if (keeper->receipts)
        zmq_close(keeper->receipts);
    if (keeper->wake >= 0)
        close(keeper->wake);
    tpcd_monitor_destroy(&keeper->monitor);
    free(keeper);
}

tpcd_keeper *tpcd_keeper_start(const tpcd_keeper_options *options, tpcd_error *error)
{
    tpcd_keeper *keeper = calloc(1, sizeof *keeper);
    if (!keeper) {
        TPCD_FAIL_NO_MEMORY(error, "the list of kept frames");
        return NULL;
    }
    keeper->options = *options;
    tpcd_monitor_init(&keeper->monitor);
    keeper->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if ((keeper->wake >= 0 || tpcd_fail(error, "cannot make an event: %s", strerror(errno))) &&
        await_archiver(keeper, error) && tpcd_thread_start(&keeper->thread, keep, keeper, error))
        return keeper;
    destroy(keeper);
    return NULL;
}

/* False once an interrupt has come, and verdicts no longer do. */
static bool await_verdict(tpcd_keeper *keeper)
{
    tpcd_monitor_wait_until(&keeper->monitor, tpcd_seconds() + TPCD_WAIT_STEP_MS * 1e-3);
    return !tpcd_interrupted_long_ago() ||
           tpcd_seconds() - keeper->last_verdict < INTERRUPTED_PATIENCE_SECONDS;
}

/* Its sector and part. */
static uint64_t piece_of(zmq_msg_t *message)
{
    tpcd_token sector = {0}, part = {0};
    tpcd_message_lookup(zmq_msg_data(message), zmq_msg_size(message), "sector", &sector);
    tpcd_message_lookup(zmq_msg_data(message), zmq_msg_size(message), "part", &part);
    return sector.count << 32 | part.count;
}

static bool add_message(tpcd_keeper *keeper, tpcd_frame_id id, zmq_msg_t *message,
                        tpcd_error *error)
{
    const uint64_t bytes = zmq_msg_size(message) + MESSAGE_OVERHEAD_BYTES;
    const uint64_t piece = piece_of(message);
    kept_frame *frame;
    /* A number that is used again waits for the first frame's verdict, or would take that too. */
    while ((frame = find_frame(keeper, id)) && frame->first_piece == piece)
        if (!await_verdict(keeper))
            return tpcd_fail(error, "interrupted while waiting for the archiver");
    for (; keeper->bytes + bytes > keeper->options.memory_bytes ||
           (!frame && keeper->count == MAX_FRAMES);
         frame = find_frame(keeper, id)) {
        /* Waiting frees only older frames: this one and later ones cannot be whole yet. */
        if (keeper->count == 0 || frame == keeper->frame)
            return tpcd_fail(error,
                             "run %u frame %" PRIu64 " does not fit the %" PRIu64 " MiB of --keep",
                             id.run, id.frame, keeper->options.memory_bytes >> 20);
        if (!await_verdict(keeper))
            return tpcd_fail(error, "interrupted inside a frame, while waiting for the archiver");
    }
    if (!frame) {
        frame = &keeper->frame[keeper->count++];
        *frame = (kept_frame){.id = id, .first_piece = piece, .node = TPCD_NO_NODE};
    }
    if (!tpcd_kept_add(&frame->messages, message, error))
        return false;
    frame->waited_seconds = 0;
    frame->bytes += bytes;
    keeper->bytes += bytes;
    return true;
}

static bool is_input(tpcd_keeper *keeper, zmq_msg_t *message)
{
    const tpcd_bytes bytes = {.data = zmq_msg_data(message), .size = zmq_msg_size(message)};
    tpcd_token type;
    if (!tpcd_message_lookup(bytes.data, bytes.size, "type", &type))
        return false;
    const uint32_t output = tpcd_output_named(&type);
    if (output != TPCD_OUTPUT_CLUSTERS && output != TPCD_OUTPUT_PACKED)
        return tpcd_token_is(&type, "digits");
    tpcd_frame_id id;
    return !tpcd_frame_of(message, &id) ||
           !tpcd_is_packed_twin(&keeper->twins, id, output, tpcd_message_list_of(&bytes));
}

bool tpcd_keeper_send(tpcd_keeper *keeper, zmq_msg_t *message, tpcd_error *error)
{
    /* A node skips the rest, such as truth, so no verdict would ever come for it. */
    tpcd_frame_id id;
    if (!is_input(keeper, message))
        return true;
    if (!tpcd_frame_of(message, &id))
        return tpcd_fail(error, "a message of digits or clusters names no `frame`");
    tpcd_monitor_enter(&keeper->monitor);
    const bool added = add_message(keeper, id, message, error);
    if (!added && find_frame(keeper, id)) /* it can never be whole, so it is not waited for */
        let_go(keeper, find_frame(keeper, id));
    tpcd_monitor_leave(&keeper->monitor);
    eventfd_write(keeper->wake, 1);
    return added;
}

bool tpcd_keeper_finish(tpcd_keeper *keeper, tpcd_error *error)
{
    tpcd_monitor_enter(&keeper->monitor);
    while (keeper->count > 0 && await_verdict(keeper))
        continue;
    keeper->ending = true;
    tpcd_monitor_leave(&keeper->monitor);
    eventfd_write(keeper->wake, 1);
    pthread_join(keeper->thread, NULL);

    if (keeper->frames_resent > 0)
        tpcd_log_note("frames were sent again %" PRIu64 " times", keeper->frames_resent);
    const uint64_t incomplete = keeper->verdicts[TPCD_VERDICT_INCOMPLETE];
    if (incomplete > 0)
        tpcd_log_warning("%" PRIu64 " frames were archived with sectors missing", incomplete);
    /* If no frame is whole, sectors are off or dead, and no sender is to blame. */
    const uint64_t lost = keeper->count + keeper->frames_given_up +
                          keeper->verdicts[TPCD_VERDICT_DROPPED] +
                          (keeper->verdicts[TPCD_VERDICT_WHOLE] > 0 ? incomplete : 0);
    destroy(keeper);
    return lost == 0 ||
           tpcd_fail(error, "the archiver has no whole result for %" PRIu64 " frames", lost);
}
