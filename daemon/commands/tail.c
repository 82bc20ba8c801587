#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "daemon/base/files.h"
#include "daemon/base/interrupt.h"
#include "daemon/clients/archiver.h"
#include "daemon/clients/duplicates.h"
#include "daemon/clients/gaps.h"
#include "daemon/clients/listing.h"
#include "daemon/commands/commands.h"
#include "daemon/net/client_keys.h"
#include "daemon/net/sockets.h"

enum { QUEUE_MESSAGES = 256, NO_FORMAT = -1, GAP_SECONDS = 10, LEAVING_MS = 500, TOPIC_BYTES = 16 };
enum { UNSUBSCRIBE, SUBSCRIBE }; /* the first byte of what an XSUB socket sends */

typedef struct {
    tpcd_paths sources; /* files, or nodes */
    const char *recording_path, *receipts_url;
    double timeout_seconds, gap_seconds, last_result;
    tpcd_gaps gaps;
    tpcd_duplicates duplicates;
    tpcd_writer *recording;
    tpcd_archiver *archiver;
    tpcd_listing listing;
    bool takes_clusters[TPCD_MAX_REPEATS]; /* of each node, for the listing */
    bool skipped_any, stdout_ended;
    int stdout_status;
} tail;

static void end_stdout(tail *t)
{
    if (!t->stdout_ended)
        t->stdout_status = tpcd_finish_stdout();
    t->stdout_ended = true;
    t->listing.format = TPCD_LIST_NOTHING;
}

/* A recording goes on when the reader of the listing has gone. */
static bool wants_more(tail *t)
{
    if (!t->stdout_ended && (fflush(stdout) != 0 || ferror(stdout)))
        end_stdout(t);
    return !tpcd_listing_full(&t->listing) && (t->recording || !t->stdout_ended);
}

static bool is_live(const tail *t)
{
    return strstr(t->sources.item[0], "://") != NULL;
}

/* Of a message that decodes. False if the recording fails. */
static bool pass_on(void *context, size_t node, const tpcd_bytes *bytes, tpcd_error *error)
{
    tail *t = context;
    if (is_live(t) && t->sources.count > 1 && tpcd_is_duplicate(&t->duplicates, node, bytes))
        return true;
    const tpcd_span whole = {bytes->data, bytes->size};
    const tpcd_sink sink = tpcd_writer_sink(t->recording);
    tpcd_message message;
    if (!tpcd_message_decode(bytes->data, bytes->size, &message, error) ||
        (t->recording &&
         !sink.take(sink.context, &(tpcd_outgoing){NULL, &whole, 1, whole.size}, error)))
        return false;
    tpcd_listing_add(&t->listing, &message);
    if (!t->stdout_ended && ferror(stdout)) /* while errno still says why */
        end_stdout(t);
    tpcd_gaps_add(&t->gaps, &message, tpcd_seconds());
    return true;
}

/* Takes over the bytes. */
static bool take(tail *t, size_t node, tpcd_bytes *bytes, const char *place, tpcd_error *error)
{
    tpcd_message message;
    tpcd_error cause;
    const bool valid = tpcd_message_decode(bytes->data, bytes->size, &message, &cause);
    if (valid) {
        t->last_result = tpcd_seconds();
    } else {
        tpcd_log_error("%s: message skipped: %s", place, cause.text);
        t->skipped_any = true;
    }
    if (valid && t->archiver && message.type != TPCD_MESSAGE_OTHER)
        return tpcd_archiver_add(t->archiver, node, &message, bytes, error);
    const bool good = !valid || pass_on(t, node, bytes, error);
    bytes->release(bytes);
    return good;
}

static bool begin(tail *t, tpcd_error *error)
{
    tpcd_spare_client_keys();
    struct stat old;
    if (t->receipts_url && stat(t->recording_path, &old) == 0 && old.st_size > 0)
        return tpcd_fail(error, "%s exists, and may hold frames that were given receipts",
                         t->recording_path);
    if (t->recording_path && !(t->recording = tpcd_writer_open(t->recording_path, error)))
        return false;
    tpcd_listing_begin(&t->listing);
    return true;
}

static bool read_files(tail *t, tpcd_error *error)
{
    tpcd_reader *reader = tpcd_inputs_open(t->sources, NULL, error);
    bool good = reader && begin(t, error);
    for (tpcd_bytes *bytes;
         good && wants_more(t) && (bytes = tpcd_inputs_next(reader, &t->skipped_any));) {
        tpcd_error place;
        tpcd_fail(&place, "%s: byte %" PRIu64, tpcd_input_name(tpcd_reader_path(reader)),
                  tpcd_reader_last_offset(reader));
        good = take(t, 0, bytes, place.text, error);
    }
    tpcd_reader_close(reader);
    return good;
}

static bool is_status(const tpcd_bytes *bytes)
{
    tpcd_token type;
    return tpcd_message_lookup(bytes->data, bytes->size, "type", &type) &&
           tpcd_token_is(&type, "status");
}

static void say(void *socket, char verb, const char *topic)
{
    char message[TOPIC_BYTES] = {verb};
    memcpy(message + 1, topic, strlen(topic) + 1);
    zmq_send(socket, message, 1 + strlen(topic), ZMQ_DONTWAIT);
}

/* A listing needs the clusters only of a node that publishes nothing else. */
static void take_status(tail *t, size_t node, void *socket, tpcd_bytes *status)
{
    if (!t->recording && !t->takes_clusters[node] &&
        tpcd_message_list_of(status) == TPCD_OUTPUT_CLUSTERS) {
        say(socket, SUBSCRIBE, "clusters");
        t->takes_clusters[node] = true;
    }
    status->release(status);
}

/* Takes a message from each node that has one. */
static bool take_round(tail *t, const zmq_pollitem_t *nodes, tpcd_error *error)
{
    for (size_t i = 0; i < t->sources.count && !tpcd_listing_full(&t->listing); i++) {
        tpcd_bytes *bytes = tpcd_socket_receive_last(nodes[i].socket, &(size_t){0});
        if (bytes && is_status(bytes)) /* a recording holds only what `reco` would write */
            take_status(t, i, nodes[i].socket, bytes);
        else if (bytes && !take(t, i, bytes, t->sources.item[i], error))
            return false;
    }
    return true;
}

/* A node counts what it has sent as delivered. So a recording that is interrupted ends its
 * subscription first, and takes what is still on its way. */
static bool take_leave(tail *t, zmq_pollitem_t *nodes, tpcd_error *error)
{
    for (size_t i = 0; i < t->sources.count; i++)
        say(nodes[i].socket, UNSUBSCRIBE, "");
    while (t->recording && wants_more(t) && zmq_poll(nodes, (int)t->sources.count, LEAVING_MS) != 0)
        if (!take_round(t, nodes, error))
            return false;
    return true;
}

/* `nodes` has room for one more. */
static bool listen_to(tail *t, zmq_pollitem_t *nodes, tpcd_error *error)
{
    const char *first = t->sources.item[0], *others = t->sources.count > 1 ? " and the others" : "";
    int count = (int)t->sources.count;
    if (t->archiver)
        nodes[count++] = (zmq_pollitem_t){tpcd_archiver_socket(t->archiver), .events = ZMQ_POLLIN};
    tpcd_catch_interrupts();
    tpcd_log_note("waiting for results from %s%s", first, others);
    t->last_result = tpcd_seconds();
    while (!tpcd_interrupted() && wants_more(t)) {
        const int ready = zmq_poll(nodes, count, TPCD_WAIT_STEP_MS);
        if ((ready > 0 && !take_round(t, nodes, error)) ||
            (t->archiver && !tpcd_archiver_serve(t->archiver, error)))
            return false;
        /* After a hold-up here, a result may be waiting behind a status message. */
        if (tpcd_seconds() - t->last_result > t->timeout_seconds &&
            zmq_poll(nodes, (int)t->sources.count, 0) == 0)
            return tpcd_fail(error, "nothing from %s%s for %g s", first, others,
                             t->timeout_seconds);
        tpcd_gaps_name(&t->gaps, tpcd_seconds() - t->gap_seconds);
    }
    return take_leave(t, nodes, error);
}

static void *connect_to(const tail *t, void *context, size_t node, tpcd_error *error)
{
    /* Clusters are most of a node's output, and only a recording needs them. A lossless node starts
     * with the subscription to a frame's last message, so they come in this order. */
    static const char *const listed_topics[] = {"dropped", "packed", "status", "tracks"};
    const tpcd_socket_options options = {.type = ZMQ_XSUB, /* SUB would discard what comes late */
                                         .url = t->sources.item[node],
                                         .queue_messages = QUEUE_MESSAGES,
                                         .greatest_bytes = TPCD_MAX_MESSAGE_BYTES,
                                         .node = node};
    void *socket = tpcd_socket_open(context, &options, error);
    if (socket && t->recording_path)
        say(socket, SUBSCRIBE, "");
    else if (socket)
        for (size_t i = 0; i < TPCD_LENGTH(listed_topics); i++)
            say(socket, SUBSCRIBE, listed_topics[i]);
    return socket;
}

static bool open_archiver(tail *t, void *context, tpcd_error *error)
{
    const tpcd_archiver_options options = {.context = context,
                                           .url = t->receipts_url,
                                           .file = t->recording,
                                           .wait_seconds = t->gap_seconds,
                                           .store = pass_on,
                                           .store_context = t};
    t->archiver = tpcd_archiver_open(&options, error);
    return t->archiver != NULL;
}

static bool subscribe(tail *t, tpcd_error *error)
{
    zmq_pollitem_t nodes[TPCD_MAX_REPEATS + 1] = {{0}};
    void *context = tpcd_context_open();
    bool good = begin(t, error) && (!t->receipts_url || open_archiver(t, context, error));
    for (size_t i = 0; good && i < t->sources.count; i++) {
        nodes[i] =
            (zmq_pollitem_t){.socket = connect_to(t, context, i, error), .events = ZMQ_POLLIN};
        good = nodes[i].socket != NULL;
    }
    good = good && listen_to(t, nodes, error);
    tpcd_error cause;
    if (!tpcd_archiver_close(t->archiver, good ? error : &cause))
        good = false;
    for (size_t i = 0; i < t->sources.count && nodes[i].socket; i++)
        zmq_close(nodes[i].socket);
    tpcd_context_close(context);
    if (t->duplicates.found > 0)
        tpcd_log_note("%" PRIu64 " messages came from two nodes, and were passed on once",
                      t->duplicates.found);
    return good;
}

static void check_sources(tail *t)
{
    static const char *const default_source = TPCD_DEFAULT_OUTPUT;
    if (t->sources.count == 0)
        t->sources = (tpcd_paths){&default_source, 1};
    for (size_t i = 1; i < t->sources.count; i++)
        if ((strstr(t->sources.item[i], "://") != NULL) != is_live(t))
            tpcd_usage_error(&tpcd_tail_command, "give only files, or only URLs, not \"%s\"",
                             t->sources.item[i]);
    if (is_live(t) && t->sources.count > TPCD_MAX_REPEATS)
        tpcd_usage_error(&tpcd_tail_command, "more than %d nodes", TPCD_MAX_REPEATS);
    if (t->receipts_url && !(is_live(t) && t->recording_path))
        tpcd_usage_error(&tpcd_tail_command, "--receipts needs nodes and -o");
}

static void parse_flags(tail *t, int argc, char **argv)
{
    int format = NO_FORMAT;
    const tpcd_option options[] = {
        {"format", "frames|csv|json", "a line for each frame (default), or for each track",
         .choice = &format},
        {"output", "FILE", "also record every message in a file", 'o', .text = &t->recording_path},
        {"receipts", "URL", "tell senders with --archiver URL which frames are on the disk",
         .text = &t->receipts_url},
        {"frames", "N", "stop after N frames", .count = &t->listing.frame_limit, .least = 1,
         .greatest = INFINITY},
        {"timeout", "SECONDS", "fail if no result comes for this long",
         .number = &t->timeout_seconds, .greatest = 1e9},
        {"gap-wait", "SECONDS",
         "how long an absent frame may be late before it is a gap (default 10)",
         .number = &t->gap_seconds, .greatest = 1e9},
        TPCD_KEY_OPTIONS,
        {0}};
    t->sources = tpcd_parse_inputs(&tpcd_tail_command, options, argc, argv);
    check_sources(t);
    const bool stdout_taken = t->recording_path && strcmp(t->recording_path, "-") == 0;
    if (stdout_taken && format != NO_FORMAT)
        tpcd_usage_error(&tpcd_tail_command, "--format and -o - both need the standard output");
    if (format == NO_FORMAT)
        format = stdout_taken ? TPCD_LIST_NOTHING : TPCD_LIST_FRAMES;
    t->listing.format = (tpcd_list_format)format;
}

static int run(int argc, char **argv)
{
    static tail t; /* too large for a stack */
    t.timeout_seconds = INFINITY;
    t.gap_seconds = GAP_SECONDS;
    parse_flags(&t, argc, argv);
    tpcd_error error;
    bool good = is_live(&t) ? subscribe(&t, &error) : read_files(&t, &error);
    tpcd_listing_end(&t.listing);
    end_stdout(&t);
    tpcd_gaps_name(&t.gaps, INFINITY);
    good &= tpcd_writer_close(t.recording, &error);
    if (!good)
        return tpcd_log_error("%s", error.text);
    return t.skipped_any ? TPCD_EXIT_FAILED : t.stdout_status;
}

const tpcd_command tpcd_tail_command = {
    .name = "tail",
    .summary = "show or record a node's results, or show files",
    .synopsis = "[URL... | FILE...] [OPTION]...",
    .details = "Gathers the output of nodes (default " TPCD_DEFAULT_OUTPUT "), or reads files.\n"
               "Gaps in the frame numbers are named. - is a standard stream.",
    .example = "tpcd tail tracks.tpc --format csv > tracks.csv",
    .run = run,
};
