/* The time from sending a frame's first message to a node of our own until its tracks are back. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/base/log.h"
#include "daemon/tools/bench/bench.h"

enum {
    LINE_CHARS = 2048,
    URL_CHARS = 128,
    NUMBER_CHARS = 32,
    PATIENCE_MS = 600000,
    MSGPACK_UINT64 = 0xcf
};

static const char ANY_PORT[] = "tcp://127.0.0.1:*";

static bool read_urls(FILE *log, char *input, char *output, tpcd_error *error)
{
    char line[LINE_CHARS] = "";
    while (fgets(line, sizeof line, log)) {
        const char *ready = strstr(line, "ready: ");
        if (ready && sscanf(ready, "ready: input %127s output %127s", input, output) == 2)
            return true;
    }
    line[strcspn(line, "\n")] = '\0';
    return tpcd_fail(error, "the node did not start: %s", line);
}

/* With a new frame number, so that the node takes it for no repeat. */
static bool send_message(void *socket, const uint8_t *data, size_t size, uint64_t number)
{
    uint64_t old;
    size_t start, end;
    zmq_msg_t part;
    if (!tpcd_message_find_frame(&(tpcd_bytes){.data = data, .size = size}, &old, &start, &end) ||
        zmq_msg_init_size(&part, start + 1 + sizeof number + size - end) != 0)
        return false;
    uint8_t *to = mempcpy(zmq_msg_data(&part), data, start);
    *to++ = MSGPACK_UINT64;
    number = __builtin_bswap64(number);
    memcpy(mempcpy(to, &number, sizeof number), data + end, size - end);
    const bool sent = zmq_msg_send(&part, socket, 0) >= 0;
    zmq_msg_close(&part);
    return sent;
}

static bool receive_result(void *socket, tpcd_error *error)
{
    tpcd_message message = {0};
    bool valid = true;
    while (valid && !tpcd_message_ends_frame(&message)) {
        zmq_msg_t part;
        zmq_msg_init(&part);
        valid = zmq_msg_recv(&part, socket, 0) >= 0 || tpcd_fail(error, "the node sent no result");
        if (valid && !zmq_msg_more(&part))
            valid =
                tpcd_message_decode(zmq_msg_data(&part), zmq_msg_size(&part), &message, error) &&
                (message.type != TPCD_MESSAGE_DROPPED ||
                 tpcd_fail(error, "the node dropped the frame"));
        zmq_msg_close(&part);
    }
    return valid;
}

static void *connect_to(void *context, int type, const char *url)
{
    void *socket = zmq_socket(context, type);
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){PATIENCE_MS}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_SNDTIMEO, &(int){PATIENCE_MS}, sizeof(int));
    zmq_connect(socket, url);
    return socket;
}

/* The first frame warms the node. A status message shows that the subscription has arrived. */
static bool time_frames(const tpcd_bench_frame *frame, const char *input, const char *output,
                        const char *last_topic, int repeats, tpcd_bench_row *row, tpcd_error *error)
{
    const char *const topics[] = {last_topic, "dropped", "status"};
    void *context = zmq_ctx_new();
    void *subscriber = connect_to(context, ZMQ_SUB, output),
         *sender = connect_to(context, ZMQ_PUSH, input);
    for (size_t i = 0; i < TPCD_LENGTH(topics); i++)
        zmq_setsockopt(subscriber, ZMQ_SUBSCRIBE, topics[i], strlen(topics[i]));
    double seconds[TPCD_BENCH_MAX_REPEATS + 1] = {0};
    bool done = zmq_poll(&(zmq_pollitem_t){.socket = subscriber, .events = ZMQ_POLLIN}, 1,
                         PATIENCE_MS) > 0 ||
                tpcd_fail(error, "the node sent no status");
    for (int run = 0; done && run <= repeats; run++) {
        const double start = tpcd_seconds();
        for (size_t i = 0; done && i < frame->frame.piece_count; i++)
            done = send_message(sender, frame->message[i], frame->size[i], (uint64_t)run) ||
                   tpcd_fail(error, "cannot send to the node: %s", zmq_strerror(zmq_errno()));
        done = done && receive_result(subscriber, error);
        seconds[run] = tpcd_seconds() - start;
    }
    row->latency_seconds = seconds[1 + tpcd_bench_median(seconds + 1, repeats)];
    zmq_close(sender);
    zmq_close(subscriber);
    zmq_ctx_term(context);
    return done;
}

bool tpcd_bench_latency(const tpcd_bench_frame *frame, const tpcd_settings_flags *settings,
                        tpcd_output wanted, int repeats, tpcd_bench_row *row, tpcd_error *error)
{
    char threads[NUMBER_CHARS], lanes[NUMBER_CHARS] = "auto", input[URL_CHARS], output[URL_CHARS];
    snprintf(threads, sizeof threads, "%d", tpcd_thread_count(row->flags.threads));
    if (row->flags.lanes)
        snprintf(lanes, sizeof lanes, "%d", tpcd_lane_choices[row->flags.lanes]);
    const char *const words[] = {"serve",
                                 "--input",
                                 ANY_PORT,
                                 "--output",
                                 ANY_PORT,
                                 "--stats",
                                 ANY_PORT,
                                 "--threads",
                                 threads,
                                 "--lanes",
                                 lanes,
                                 "--backend",
                                 row->flags.backend == TPCD_BACKEND_CUDA ? "cuda" : "cpu",
                                 NULL};
    pid_t child;
    const int from = tpcd_bench_spawn(words, settings, STDERR_FILENO, &child, error);
    if (from < 0)
        return false;
    FILE *log = fdopen(from, "r");
    const bool done =
        (log || tpcd_fail(error, "out of memory")) && read_urls(log, input, output, error) &&
        time_frames(frame, input, output, tpcd_output_name(tpcd_last_output(wanted.messages)),
                    repeats, row, error);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (log)
        fclose(log);
    else
        close(from);
    return done;
}
