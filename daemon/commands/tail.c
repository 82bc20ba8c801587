#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "daemon/client_keys.h"
#include "daemon/commands/commands.h"
#include "daemon/files.h"
#include "daemon/gaps.h"
#include "daemon/interrupt.h"
#include "daemon/listing.h"
#include "daemon/sockets.h"

enum { QUEUE_MESSAGES = 256, NO_FORMAT = -1, GAP_SECONDS = 10 };

typedef struct {
    tpcd_text_list sources; /* one file, or nodes */
    const char *source, *recording_path;
    double timeout_seconds, gap_seconds, last_result;
    tpcd_gaps gaps;
    tpcd_writer *recording;
    tpcd_listing listing;
    bool skipped_any;
} tail;

static bool wants_more(const tail *t)
{
    return !tpcd_interrupted() && !tpcd_listing_full(&t->listing) && fflush(stdout) == 0 &&
           !ferror(stdout);
}

/* Releases the bytes. False if the recording fails. */
static bool take(tail *t, tpcd_bytes *bytes, const char *place, tpcd_error *error)
{
    tpcd_message message;
    tpcd_error cause;
    bool recorded = true;
    if (tpcd_message_decode(bytes->data, bytes->size, &message, &cause)) {
        const tpcd_span whole = {bytes->data, bytes->size};
        const tpcd_sink sink = tpcd_writer_sink(t->recording);
        recorded = !t->recording ||
                   sink.take(sink.context, &(tpcd_outgoing){NULL, &whole, 1, whole.size}, error);
        tpcd_listing_add(&t->listing, &message);
        t->last_result = tpcd_seconds();
        if (message.type != TPCD_MESSAGE_OTHER)
            tpcd_gaps_add(&t->gaps, (tpcd_frame_id){message.header.run, message.header.frame},
                          t->last_result);
    } else {
        tpcd_log_error("%s: message skipped: %s", place, cause.text);
        t->skipped_any = true;
    }
    bytes->release(bytes);
    return recorded;
}

static bool begin(tail *t, tpcd_error *error)
{
    if (t->recording_path) {
        t->recording = tpcd_writer_open(t->recording_path, error);
        if (!t->recording)
            return false;
    }
    tpcd_listing_begin(&t->listing);
    return true;
}

static bool read_file(tail *t, tpcd_error *error)
{
    const char *name = tpcd_input_name(t->source);
    tpcd_reader *reader = tpcd_input_open(t->source, error);
    bool good = reader && begin(t, error);
    while (good && wants_more(t)) {
        tpcd_error place, cause;
        tpcd_fail(&place, "%s: byte %" PRIu64, name, tpcd_reader_offset(reader));
        tpcd_bytes *bytes;
        const tpcd_reader_status status = tpcd_reader_next(reader, &bytes, &cause);
        if (status == TPCD_READER_END)
            break;
        good = status == TPCD_READER_MESSAGE ? take(t, bytes, place.text, error)
                                             : tpcd_fail(error, "%s: %s", name, cause.text);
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

/* Takes a message from each node that has one. */
static bool take_round(tail *t, const zmq_pollitem_t *nodes, tpcd_error *error)
{
    for (size_t i = 0; i < t->sources.count && !tpcd_listing_full(&t->listing); i++) {
        tpcd_bytes *bytes = tpcd_socket_receive_last(nodes[i].socket, &(size_t){0});
        if (bytes && is_status(bytes)) /* a recording holds only what `reco` would write */
            bytes->release(bytes);
        else if (bytes && !take(t, bytes, t->sources.item[i], error))
            return false;
    }
    return true;
}

static bool listen_to(tail *t, zmq_pollitem_t *nodes, tpcd_error *error)
{
    const char *others = t->sources.count > 1 ? " and the others" : "";
    tpcd_catch_interrupts();
    tpcd_log_note("waiting for results from %s%s", t->source, others);
    t->last_result = tpcd_seconds();
    while (wants_more(t)) {
        const int ready = zmq_poll(nodes, (int)t->sources.count, TPCD_WAIT_STEP_MS);
        if (ready > 0 && !take_round(t, nodes, error))
            return false;
        if (ready == 0 && tpcd_seconds() - t->last_result > t->timeout_seconds)
            return tpcd_fail(error, "nothing from %s%s for %g s", t->source, others,
                             t->timeout_seconds);
        tpcd_gaps_name(&t->gaps, tpcd_seconds() - t->gap_seconds);
    }
    return true;
}

static void *connect_to(const tail *t, void *context, size_t node, tpcd_error *error)
{
    /* Clusters are most of a node's output, and only a recording needs them. A lossless node starts
     * with the subscription to tracks, so that is the last. */
    static const char *const listed_topics[] = {"dropped", "tracks"};
    const tpcd_socket_options options = {.type = ZMQ_SUB,
                                         .url = t->sources.item[node],
                                         .queue_messages = QUEUE_MESSAGES,
                                         .greatest_bytes = TPCD_MAX_MESSAGE_BYTES,
                                         .node = node};
    void *socket = tpcd_socket_open(context, &options, error);
    if (socket && t->recording_path)
        zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
    else if (socket)
        for (size_t i = 0; i < TPCD_LENGTH(listed_topics); i++)
            zmq_setsockopt(socket, ZMQ_SUBSCRIBE, listed_topics[i], strlen(listed_topics[i]));
    return socket;
}

static bool subscribe(tail *t, tpcd_error *error)
{
    zmq_pollitem_t nodes[TPCD_MAX_REPEATS] = {{0}};
    void *context = zmq_ctx_new();
    bool good = begin(t, error);
    for (size_t i = 0; good && i < t->sources.count; i++) {
        nodes[i] =
            (zmq_pollitem_t){.socket = connect_to(t, context, i, error), .events = ZMQ_POLLIN};
        good = nodes[i].socket != NULL;
    }
    good = good && listen_to(t, nodes, error);
    const int stdout_errno = errno;
    for (size_t i = 0; i < t->sources.count && nodes[i].socket; i++)
        zmq_close(nodes[i].socket);
    tpcd_context_close(context);
    errno = stdout_errno;
    return good;
}

static void parse_flags(tail *t, int argc, char **argv)
{
    int format = NO_FORMAT;
    const tpcd_option options[] = {
        {"format", "frames|csv|json", "a line for each frame (default), or for each track",
         .choice = &format},
        {"output", "FILE", "also record every message in a file", 'o', .text = &t->recording_path},
        {"frames", "N", "stop after N frames", .count = &t->listing.frame_limit, .least = 1,
         .greatest = INFINITY},
        {"timeout", "SECONDS", "fail if no result comes for this long",
         .number = &t->timeout_seconds, .greatest = 1e9},
        {"gap-wait", "SECONDS",
         "how long an absent frame may be late before it is a gap (default 10)",
         .number = &t->gap_seconds, .greatest = 1e9},
        TPCD_KEY_OPTIONS,
        {0}};
    tpcd_parse_operands(&tpcd_tail_command, options, &t->sources, argc, argv);
    if (t->sources.count == 0)
        t->sources.item[t->sources.count++] = TPCD_DEFAULT_OUTPUT;
    t->source = t->sources.item[0];
    for (size_t i = 0; t->sources.count > 1 && i < t->sources.count; i++)
        if (!strstr(t->sources.item[i], "://"))
            tpcd_usage_error(&tpcd_tail_command, "give one file, or only URLs, not \"%s\"",
                             t->sources.item[i]);
    const bool stdout_taken = t->recording_path && strcmp(t->recording_path, "-") == 0;
    if (stdout_taken && format != NO_FORMAT)
        tpcd_usage_error(&tpcd_tail_command, "--format and -o - both need the standard output");
    if (format == NO_FORMAT)
        format = stdout_taken ? TPCD_LIST_NOTHING : TPCD_LIST_FRAMES;
    t->listing.format = (tpcd_list_format)format;
}

static int run(int argc, char **argv)
{
    tail t = {.timeout_seconds = INFINITY, .gap_seconds = GAP_SECONDS};
    parse_flags(&t, argc, argv);
    tpcd_error error;
    bool good = strstr(t.source, "://") ? subscribe(&t, &error) : read_file(&t, &error);
    tpcd_listing_end(&t.listing);
    const int status = tpcd_finish_stdout();
    tpcd_gaps_name(&t.gaps, INFINITY);
    good &= tpcd_writer_close(t.recording, &error);
    if (!good)
        return tpcd_log_error("%s", error.text);
    return t.skipped_any ? TPCD_EXIT_FAILED : status;
}

const tpcd_command tpcd_tail_command = {
    .name = "tail",
    .summary = "show or record a node's results, or show a file",
    .synopsis = "[URL... | FILE] [OPTION]...",
    .details = "Gathers the output of nodes (default " TPCD_DEFAULT_OUTPUT "), or reads a file.\n"
               "Gaps in the frame numbers are named. - is a standard stream.",
    .example = "tpcd tail tracks.tpc --format csv > tracks.csv",
    .run = run,
};
