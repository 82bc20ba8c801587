#include "daemon/clients/stats_text.h"
#include "daemon/commands/commands.h"
#include "daemon/net/client_keys.h"
#include "daemon/net/sockets.h"

enum { REPLY_BYTES = 16 << 20, TIMEOUT_SECONDS = 5 };

static int ask(void *socket, const char *url, double timeout_seconds, bool json)
{
    size_t parts;
    tpcd_bytes *reply = NULL;
    if (tpcd_socket_send_text(socket, "stats", 0) &&
        tpcd_socket_wait(socket, ZMQ_POLLIN, tpcd_seconds() + timeout_seconds))
        reply = tpcd_socket_receive_last(socket, &parts);
    if (!reply)
        return tpcd_log_error(
            "no answer from %s in %g s; is `tpcd serve` running, with the same keys?", url,
            timeout_seconds);
    const int status = tpcd_print_stats(stdout, reply, json)
                           ? tpcd_finish_stdout()
                           : tpcd_log_error("the reply from %s is not a MessagePack map", url);
    reply->release(reply);
    return status;
}

static int run(int argc, char **argv)
{
    bool json = false;
    double timeout_seconds = TIMEOUT_SECONDS;
    const tpcd_option options[] = {
        {"json", NULL, "print one line of JSON, not a table", .flag = &json},
        {"timeout", "SECONDS", "how long to wait for the answer (default 5)",
         .number = &timeout_seconds, .greatest = 1e9},
        TPCD_KEY_OPTIONS,
        {0}};
    const char *url = tpcd_parse_options(&tpcd_stats_command, options, true, argc, argv);
    const tpcd_socket_options request = {.type = ZMQ_REQ,
                                         .url = url ? url : TPCD_DEFAULT_STATS,
                                         .queue_messages = 1,
                                         .greatest_bytes = REPLY_BYTES};
    tpcd_error error;
    void *context = zmq_ctx_new();
    void *socket = tpcd_socket_open(context, &request, &error);
    const int status =
        socket ? ask(socket, request.url, timeout_seconds, json) : tpcd_log_error("%s", error.text);
    if (socket)
        zmq_close(socket);
    tpcd_context_close(context);
    return status;
}

const tpcd_command tpcd_stats_command = {
    .name = "stats",
    .summary = "ask a node for its counts, rates and times",
    .synopsis = "[URL] [OPTION]...",
    .details = "Prints a node's counts, rates, queue depth and time per stage. URL is its stats\n"
               "socket (default " TPCD_DEFAULT_STATS ").",
    .example = "tpcd stats --json | jq .frames_done",
    .run = run,
};
