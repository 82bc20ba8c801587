#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "daemon/commands/commands.h"
#include "daemon/files.h"
#include "daemon/interrupt.h"
#include "daemon/listing.h"
#include "daemon/sockets.h"

enum { QUEUE_MESSAGES = 256, NO_FORMAT = -1 };

typedef struct {
    const char *source, *recording_path;
    double timeout_seconds;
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
    } else {
        tpcd_log_error("%s: message skipped: %s", place, cause.text);
        t->skipped_any = true;
    }
    bytes->release(bytes);
    return recorded;
}

static bool begin(tail *t, const tpcd_reader *input, tpcd_error *error)
{
    if (t->recording_path) {
        t->recording = tpcd_writer_open(t->recording_path, input, NULL, error);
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
    bool good = reader && begin(t, reader, error);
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

static bool listen_to(tail *t, void *socket, tpcd_error *error)
{
    /* Clusters are most of a node's output, and only a recording needs them. */
    static const char *const listed_topics[] = {"tracks", "dropped"};
    if (t->recording)
        zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
    else
        for (size_t i = 0; i < TPCD_LENGTH(listed_topics); i++)
            zmq_setsockopt(socket, ZMQ_SUBSCRIBE, listed_topics[i], strlen(listed_topics[i]));
    tpcd_catch_interrupts();
    tpcd_log_note("waiting for results from %s", t->source);

    while (wants_more(t)) {
        if (!tpcd_socket_wait(socket, ZMQ_POLLIN, tpcd_seconds() + t->timeout_seconds))
            return tpcd_interrupted() ||
                   tpcd_fail(error, "nothing from %s for %g s", t->source, t->timeout_seconds);
        size_t parts;
        tpcd_bytes *bytes = tpcd_socket_receive_last(socket, &parts);
        if (bytes && !take(t, bytes, t->source, error))
            return false;
    }
    return true;
}

static bool subscribe(tail *t, tpcd_error *error)
{
    const tpcd_socket_options options = {.type = ZMQ_SUB,
                                         .url = t->source,
                                         .queue_messages = QUEUE_MESSAGES,
                                         .greatest_bytes = TPCD_MAX_MESSAGE_BYTES};
    void *context = zmq_ctx_new();
    void *socket = tpcd_socket_open(context, &options, error);
    const bool good = socket && begin(t, NULL, error) && listen_to(t, socket, error);
    const int stdout_errno = errno;
    if (socket)
        zmq_close(socket);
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
        {"timeout", "SECONDS", "fail if a node sends nothing for this long",
         .number = &t->timeout_seconds, .greatest = 1e9},
        {0}};
    const char *source = tpcd_parse_options(&tpcd_tail_command, options, true, argc, argv);
    t->source = source ? source : TPCD_DEFAULT_OUTPUT;
    const bool stdout_taken = t->recording_path && strcmp(t->recording_path, "-") == 0;
    if (stdout_taken && format != NO_FORMAT)
        tpcd_usage_error(&tpcd_tail_command, "--format and -o - both need the standard output");
    if (format == NO_FORMAT)
        format = stdout_taken ? TPCD_LIST_NOTHING : TPCD_LIST_FRAMES;
    t->listing.format = (tpcd_list_format)format;
}

static int run(int argc, char **argv)
{
    tail t = {.timeout_seconds = INFINITY};
    parse_flags(&t, argc, argv);
    tpcd_error error;
    bool good = strstr(t.source, "://") ? subscribe(&t, &error) : read_file(&t, &error);
    tpcd_listing_end(&t.listing);
    const int status = tpcd_finish_stdout();
    good &= tpcd_writer_close(t.recording, &error);
    if (!good)
        return tpcd_log_error("%s", error.text);
    return t.skipped_any ? TPCD_EXIT_FAILED : status;
}

const tpcd_command tpcd_tail_command = {
    .name = "tail",
    .summary = "show or record a node's results, or show a file",
    .synopsis = "[URL | FILE] [OPTION]...",
    .details = "Subscribes to a node's output (default " TPCD_DEFAULT_OUTPUT "), or reads a file.\n"
               "- is a standard stream.",
    .example = "tpcd tail tracks.tpc --format csv > tracks.csv",
    .run = run,
};
