#include <inttypes.h>
#include <math.h>

#include "daemon/base/files.h"
#include "daemon/base/raw_input.h"
#include "daemon/clients/sender.h"
#include "daemon/commands/commands.h"
#include "proto/frames/frame_names.h"

enum { RECENT_FRAMES = 64 }; /* whose messages may be interleaved without upsetting the pace */

typedef struct {
    tpcd_paths paths;
    tpcd_reader *reader;
    bool damaged;
    bool has_input, awaits_results;
    tpcd_sink sink;
    tpcd_pace pace;
    uint64_t shift;           /* added to the frame numbers of this pass */
    uint64_t least, greatest; /* of the file's frame numbers */
    tpcd_frame_id recent[RECENT_FRAMES];
    uint64_t frames, messages;
} replay;

static bool is_recent(const replay *r, tpcd_frame_id id)
{
    for (uint64_t i = 0; i < TPCD_MIN(r->frames, RECENT_FRAMES); i++)
        if (tpcd_frame_id_compare(r->recent[i], id) == 0)
            return true;
    return false;
}

static bool is_input(const tpcd_bytes *bytes)
{
    tpcd_token type;
    return tpcd_message_lookup(bytes->data, bytes->size, "type", &type) &&
           (tpcd_token_is(&type, "digits") ||
            (tpcd_output_named(&type) & (TPCD_OUTPUT_CLUSTERS | TPCD_OUTPUT_PACKED)));
}

static int append_to_number(void *context, const char *data, size_t size)
{
    uint8_t **next = context;
    memcpy(*next, data, size);
    *next += size;
    return 0;
}

/* Sets `stop`, and sends nothing, if an interrupt has come and the message begins a frame. */
static bool send_message(replay *r, const tpcd_bytes *bytes, bool *stop, tpcd_error *error)
{
    tpcd_span spans[3] = {{bytes->data, bytes->size}};
    tpcd_outgoing message = {NULL, spans, 1, bytes->size};
    uint8_t number[1 + sizeof(uint64_t)], *number_end = number;
    uint64_t frame;
    size_t start, end;
    if (tpcd_message_find_frame(bytes, &frame, &start, &end)) {
        r->least = TPCD_MIN(r->least, frame);
        r->greatest = TPCD_MAX(r->greatest, frame);
        frame += r->shift;
        tpcd_token run = {0};
        tpcd_message_lookup(bytes->data, bytes->size, "run", &run);
        const tpcd_frame_id id = {(uint32_t)run.count, frame};
        if (!is_recent(r, id)) {
            *stop = !tpcd_pace_wait(&r->pace);
            if (*stop)
                return true;
            r->recent[r->frames++ % RECENT_FRAMES] = id;
        }
        msgpack_pack_uint64(&(msgpack_packer){&number_end, append_to_number}, frame);
        spans[0].size = start;
        spans[1] = (tpcd_span){number, (size_t)(number_end - number)};
        spans[2] = (tpcd_span){bytes->data + end, bytes->size - end};
        message = (tpcd_outgoing){NULL, spans, 3, start + spans[1].size + spans[2].size};
    }
    r->messages++;
    r->has_input = r->has_input || is_input(bytes);
    return r->sink.take(r->sink.context, &message, error);
}

static bool send_pass(replay *r, tpcd_error *error)
{
    bool stop = false;
    for (tpcd_bytes *bytes; !stop && (bytes = tpcd_inputs_next(r->reader, &r->damaged));) {
        const bool sent = send_message(r, bytes, &stop, error);
        bytes->release(bytes);
        if (!sent)
            return false;
    }
    return true;
}

static bool send_passes(replay *r, uint64_t passes, tpcd_error *error)
{
    for (uint64_t pass = 1; send_pass(r, error); pass++) {
        if (r->frames == 0 && !r->damaged && !tpcd_interrupted())
            return tpcd_fail(error, "%s holds no frame", tpcd_inputs_name(r->paths).text);
        if (pass == 1 && !r->has_input && !r->damaged && !tpcd_interrupted()) {
            tpcd_fail(error, "%s holds no digits and no clusters, so a node makes nothing of it",
                      tpcd_inputs_name(r->paths).text);
            if (r->awaits_results)
                return false;
            tpcd_log_warning("%s", error->text);
        }
        if (pass == passes || r->damaged || tpcd_interrupted())
            return true;
        r->shift += r->greatest - r->least + 1;
        tpcd_reader_rewind(r->reader);
    }
    return false;
}

static int run(int argc, char **argv)
{
    tpcd_sender_flags to = {.timeout_seconds = TPCD_CONNECT_TIMEOUT_SECONDS};
    uint64_t passes = 1, orbits = 0;
    bool quiet = false;
    const tpcd_option options[] = {
        TPCD_SENDER_OPTIONS(to),
        {"loop", "N", "send the files N times, with fresh frame numbers; 0 is until interrupted",
         .count = &passes, .greatest = INFINITY},
        TPCD_ORBITS_OPTION(orbits),
        {"quiet", NULL, "no summary", 'q', .flag = &quiet},
        {0}};
    const tpcd_paths paths = tpcd_parse_inputs(&tpcd_replay_command, options, argc, argv);
    if (!paths.count)
        tpcd_usage_error(&tpcd_replay_command, "no input file");

    tpcd_error error;
    tpcd_stream_totals raw = {0};
    tpcd_reader *reader = tpcd_inputs_open(
        paths, &(tpcd_raw_options){.orbits = (uint32_t)orbits, .totals = &raw}, &error);
    if (!reader)
        return tpcd_log_error("%s", error.text);
    if (passes != 1 && tpcd_reader_mapped_size(reader) == 0) {
        tpcd_reader_close(reader);
        tpcd_usage_error(&tpcd_replay_command, "--loop needs a regular file that is not empty");
    }
    tpcd_catch_interrupts();
    tpcd_sender sender;
    replay r = {.paths = paths,
                .reader = reader,
                .awaits_results = to.archiver_url != NULL,
                .sink = tpcd_sender_sink(&sender),
                .pace = to.pace,
                .least = UINT64_MAX};
    const double start = tpcd_seconds();
    bool sent = tpcd_sender_open(&sender, &to, &error) && send_passes(&r, passes, &error);
    sent = tpcd_sender_close(&sender, sent, &error);
    tpcd_reader_close(reader);
    if (sent && !quiet)
        tpcd_log_note("sent %" PRIu64 " frame%s, %" PRIu64 " messages in %.2f s", r.frames,
                      r.frames == 1 ? "" : "s", r.messages, tpcd_seconds() - start);
    if (sent && !quiet)
        tpcd_note_skipped_pages(&raw);
    tpcd_warn_of_raw_input(&raw);
    if (!sent)
        return tpcd_log_error("%s", error.text);
    return r.damaged ? TPCD_EXIT_FAILED : TPCD_EXIT_OK;
}

const tpcd_command tpcd_replay_command = {
    .name = "replay",
    .summary = "send files to a node",
    .synopsis = "FILE... [OPTION]...",
    .details = "Sends every message of the files to a node's input: flat out, paced or in a loop.\n"
               "A time-frame file goes as messages of raw pages. - is the standard input.",
    .example = "tpcd replay pp.tpc --fps 20 --loop 0",
    .run = run,
};
