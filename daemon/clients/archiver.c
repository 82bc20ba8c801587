#include "daemon/clients/archiver.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/random.h>

#include "daemon/base/log.h"
#include "daemon/clients/receipt.h"
#include "daemon/net/address.h"
#include "daemon/net/client_keys.h"
#include "daemon/net/sockets.h"

enum {
    MAX_WAITING = 64,         /* results that are not whole; one more has the oldest stored */
    REMEMBERED_WHOLE = 16384, /* frames */
    QUEUE_RECEIPTS = 16,
    SUBSCRIPTION_BYTES = 4096,
    LINGER_MS = 1000,
    NO_RESULT = TPCD_MAX_SECTORS + 1, /* as a number of missing sectors */
};

static const double RECEIPT_SECONDS = 1; /* at most, between two */
/* For a sender that is late: a node forgets the others' shares after node.frame_timeout. */
static const double ASK_AGAIN_SECONDS = 3;

/* What one node has published for one frame. */
typedef struct {
    tpcd_frame_id id;
    size_t node;
    tpcd_bytes **message;
    size_t count;
    uint32_t arriving, parts; /* the latest message's TPCD_OUTPUT_ bit, and its parts so far */
    uint32_t complete;        /* the bits of those that have all their parts */
    int lacking;              /* sectors, or NO_RESULT */
    bool missing[TPCD_MAX_SECTORS];
    double waited_seconds;
    int times_asked;
} result;

typedef struct {
    tpcd_frame_id id;
    bool was_asked_for;
} stored_frame;

struct tpcd_archiver {
    tpcd_archiver_options options;
    void *socket;
    tpcd_receipt receipt;
    uint64_t sequence_sent;
    bool sync_failed;
    double last_sent, last_served;

    result arriving[TPCD_MAX_REPEATS]; /* by node */
    result waiting[MAX_WAITING];       /* oldest first */
    size_t waiting_count;
    stored_frame whole[REMEMBERED_WHOLE]; /* a ring */
    uint64_t whole_count, superseded;
    /* Sectors that asking again did not bring. A result that lacks just these is stored at once. */
    bool hopeless[TPCD_MAX_SECTORS];
};

tpcd_archiver *tpcd_archiver_open(const tpcd_archiver_options *options, tpcd_error *error)
{
    tpcd_curve_key secret = {""};
    if (tpcd_client_key_file() && !tpcd_secret_key_read(tpcd_client_key_file(), &secret, error))
        return NULL;
    const tpcd_socket_options socket = {.type = ZMQ_XPUB,
                                        .url = options->url,
                                        .bind = true,
                                        .queue_messages = QUEUE_RECEIPTS,
                                        .greatest_bytes = SUBSCRIPTION_BYTES,
                                        .linger_ms = LINGER_MS,
                                        .server_key = *secret.text ? &secret : NULL};
    tpcd_archiver *archiver = calloc(1, sizeof *archiver);
    if (!archiver)
        TPCD_FAIL_NO_MEMORY(error, "the list of archived frames");
    if (!archiver || !(archiver->socket = tpcd_socket_open(options->context, &socket, error))) {
        free(archiver);
        return NULL;
    }
    archiver->options = *options;
    (void)!getrandom(&archiver->receipt.archiver, sizeof archiver->receipt.archiver, 0);
    char url[TPCD_URL_BYTES] = "";
    zmq_getsockopt(archiver->socket, ZMQ_LAST_ENDPOINT, url, &(size_t){sizeof url});
    tpcd_log_note("giving receipts at %s", url);
    return archiver;
}

void *tpcd_archiver_socket(const tpcd_archiver *archiver)
{
    return archiver->socket;
}

static void clear(result *r)
{
    for (size_t i = 0; i < r->count; i++)
        r->message[i]->release(r->message[i]);
    free(r->message);
    *r = (result){0};
}

static void supersede(tpcd_archiver *archiver, result *r)
{
    archiver->superseded++;
    clear(r);
}

static bool store(tpcd_archiver *archiver, result *r, tpcd_error *error)
{
    const tpcd_archiver_options *options = &archiver->options;
    bool stored = true;
    for (size_t i = 0; stored && i < r->count; i++)
        stored = options->store(options->store_context, r->node, r->message[i], error);
    if (stored)
        tpcd_receipt_add(&archiver->receipt, r->id,
                         r->lacking == 0           ? TPCD_VERDICT_WHOLE
                         : r->lacking == NO_RESULT ? TPCD_VERDICT_DROPPED
                                                   : TPCD_VERDICT_INCOMPLETE);
    if (r->lacking == 0)
        archiver->whole[archiver->whole_count++ % REMEMBERED_WHOLE] =
            (stored_frame){r->id, r->times_asked > 0};
    if (r->lacking != NO_RESULT)
        memcpy(archiver->hopeless, r->missing, sizeof r->missing);
    clear(r);
    return stored;
}

static result take_waiting(tpcd_archiver *archiver, size_t index)
{
    const result taken = archiver->waiting[index];
    memmove(&archiver->waiting[index], &archiver->waiting[index + 1],
            (--archiver->waiting_count - index) * sizeof taken);
    return taken;
}

static bool store_oldest(tpcd_archiver *archiver, tpcd_error *error)
{
    result oldest = take_waiting(archiver, 0);
    return store(archiver, &oldest, error);
}

static const stored_frame *find_whole(const tpcd_archiver *archiver, tpcd_frame_id id)
{
    for (size_t i = 0; i < TPCD_MIN(archiver->whole_count, REMEMBERED_WHOLE); i++)
        if (tpcd_frame_id_compare(archiver->whole[i].id, id) == 0)
            return &archiver->whole[i];
    return NULL;
}

static bool lack_the_same(const result *r, const bool *missing)
{
    return memcmp(r->missing, missing, sizeof r->missing) == 0;
}

static bool judge_second(tpcd_archiver *archiver, result *r, size_t index, tpcd_error *error)
{
    result *first = &archiver->waiting[index];
    r->times_asked = first->times_asked;
    r->waited_seconds = first->waited_seconds;
    const bool final =
        r->lacking == 0 || (r->lacking == first->lacking && lack_the_same(r, first->missing));
    if (final) {
        result earlier = take_waiting(archiver, index);
        supersede(archiver, &earlier);
        return store(archiver, r, error);
    }
    /* As when a frame was split between two nodes. The senders have been asked already. */
    if (r->lacking < first->lacking) {
        const result better = *r;
        *r = *first;
        *first = better;
    }
    supersede(archiver, r);
    return true;
}

/* Leaves `r` empty. */
static bool judge(tpcd_archiver *archiver, result *r, tpcd_error *error)
{
    for (size_t i = 0; i < archiver->waiting_count; i++)
        if (tpcd_frame_id_compare(archiver->waiting[i].id, r->id) == 0)
            return judge_second(archiver, r, i, error);
    const stored_frame *whole = find_whole(archiver, r->id);
    if (whole && (r->lacking > 0 || whole->was_asked_for)) {
        tpcd_receipt_add(&archiver->receipt, r->id, TPCD_VERDICT_WHOLE);
        supersede(archiver, r);
        return true;
    }
    if (r->lacking == 0 || (r->lacking != NO_RESULT && lack_the_same(r, archiver->hopeless)))
        return store(archiver, r, error);
    if (archiver->waiting_count == MAX_WAITING && !store_oldest(archiver, error))
        return false;
    tpcd_receipt_add(&archiver->receipt, r->id, TPCD_VERDICT_AGAIN);
    r->times_asked = 1;
    archiver->waiting[archiver->waiting_count++] = *r;
    *r = (result){0};
    return true;
}

static void note_part(result *r, const tpcd_message *message)
{
    const uint32_t output = tpcd_message_output(message);
    r->parts = output == r->arriving ? r->parts + 1 : 1;
    r->arriving = output;
    r->complete |= r->parts == message->parts ? output : 0;
    if (output && r->complete == message->messages) {
        r->lacking = tpcd_header_missing_count(&message->header);
        memcpy(r->missing, message->header.missing, sizeof r->missing);
    }
}

bool tpcd_archiver_add(tpcd_archiver *archiver, size_t node, const tpcd_message *message,
                       tpcd_bytes *bytes, tpcd_error *error)
{
    /* A node publishes a frame's messages together, in the order of their bits. */
    result *r = &archiver->arriving[node];
    const tpcd_frame_id id = {message->header.run, message->header.frame};
    const bool begins = tpcd_frame_id_compare(r->id, id) != 0 ||
                        (message->part == 0 && tpcd_message_output(message) <= r->arriving);
    bool good = !begins || r->count == 0 || judge(archiver, r, error);
    if (good && r->count == 0)
        *r = (result){.id = id, .node = node, .lacking = NO_RESULT};
    tpcd_bytes **grown = good ? realloc(r->message, (r->count + 1) * sizeof(tpcd_bytes *)) : NULL;
    if (!grown) {
        bytes->release(bytes);
        return good && TPCD_FAIL_NO_MEMORY(error, "a list of messages");
    }
    r->message = grown;
    r->message[r->count++] = bytes;
    note_part(r, message);
    return !tpcd_message_ends_frame(message) || judge(archiver, r, error);
}

static bool publish(void *socket, const tpcd_outgoing *message, tpcd_error *error)
{
    zmq_msg_t part;
    if (!tpcd_part_from(&part, message, error))
        return false;
    if (tpcd_socket_send_text(socket, message->type, ZMQ_SNDMORE))
        tpcd_socket_send(socket, &part, 0);
    zmq_msg_close(&part);
    return true;
}

static bool send_receipt(tpcd_archiver *archiver, tpcd_error *error)
{
    if (archiver->sync_failed) /* the kernel reports a lost write only once */
        return false;
    archiver->sync_failed = archiver->receipt.sequence > archiver->sequence_sent &&
                            !tpcd_writer_sync(archiver->options.file, error);
    archiver->sequence_sent = archiver->receipt.sequence;
    archiver->last_sent = tpcd_seconds();
    return !archiver->sync_failed &&
           tpcd_receipt_send(&archiver->receipt, (tpcd_sink){publish, archiver->socket}, error);
}

bool tpcd_archiver_serve(tpcd_archiver *archiver, tpcd_error *error)
{
    /* Time in which the archiver itself was held up does not count. */
    const double now = tpcd_seconds(), step = fmin(now - archiver->last_served, RECEIPT_SECONDS);
    archiver->last_served = now;
    for (result *r = archiver->waiting; r < archiver->waiting + archiver->waiting_count; r++) {
        r->waited_seconds += step;
        if (r->waited_seconds > r->times_asked * ASK_AGAIN_SECONDS) {
            tpcd_receipt_add(&archiver->receipt, r->id, TPCD_VERDICT_AGAIN);
            r->times_asked++;
        }
    }
    while (archiver->waiting_count > 0 &&
           archiver->waiting->waited_seconds > archiver->options.wait_seconds)
        if (!store_oldest(archiver, error))
            return false;

    bool newcomer = false;
    zmq_msg_t subscription;
    zmq_msg_init(&subscription);
    while (tpcd_socket_receive(archiver->socket, &subscription))
        newcomer = true;
    zmq_msg_close(&subscription);
    const bool due = newcomer || archiver->receipt.sequence > archiver->sequence_sent ||
                     now - archiver->last_sent >= RECEIPT_SECONDS;
    return !due || send_receipt(archiver, error);
}

bool tpcd_archiver_close(tpcd_archiver *archiver, tpcd_error *error)
{
    if (!archiver)
        return true;
    bool good = send_receipt(archiver, error);
    /* No receipt follows, so senders keep these frames for the next archiver. */
    for (size_t node = 0; node < TPCD_MAX_REPEATS; node++) {
        if (good && archiver->arriving[node].count > 0)
            good = judge(archiver, &archiver->arriving[node], error);
        clear(&archiver->arriving[node]);
    }
    while (archiver->waiting_count > 0) {
        result oldest = take_waiting(archiver, 0);
        good = good && store(archiver, &oldest, error);
        clear(&oldest);
    }
    if (archiver->superseded > 0)
        tpcd_log_note("%" PRIu64 " results gave way to another of their frame",
                      archiver->superseded);
    zmq_close(archiver->socket);
    free(archiver);
    return good;
}
