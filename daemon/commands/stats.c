#include <inttypes.h>
#include <math.h>

#include "daemon/client_keys.h"
#include "daemon/commands/commands.h"
#include "daemon/sockets.h"

enum { REPLY_BYTES = 16 << 20, MAX_DEPTH = 8, NAME_WIDTH = 30, TIMEOUT_SECONDS = 5 };

static void print_scalar(const tpcd_token *token, bool json)
{
    if (token->kind == TPCD_TOKEN_UINT)
        printf("%" PRIu64, token->count);
    else if (token->kind == TPCD_TOKEN_NEGATIVE)
        printf("%.0f", token->number);
    else if (token->kind == TPCD_TOKEN_FLOAT && isfinite(token->number))
        printf(json ? "%.9g" : "%.6g", token->number);
    else if (token->kind == TPCD_TOKEN_BOOL)
        fputs(token->count ? "true" : "false", stdout);
    else if (token->kind == TPCD_TOKEN_STR)
        tpcd_print_escaped(stdout, token->body, token->count, json);
    else
        fputs("null", stdout);
}

static tpcd_token next_value(tpcd_cursor *cursor)
{
    tpcd_token token = {TPCD_TOKEN_NIL};
    tpcd_cursor_value(cursor, &token);
    return token;
}

static tpcd_cursor contents(const tpcd_token *container, const tpcd_bytes *reply)
{
    return (tpcd_cursor){reply->data, reply->size, (size_t)(container->body - reply->data)};
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void print_json(const tpcd_token *token, const tpcd_bytes *reply, int depth)
{
    const bool map = token->kind == TPCD_TOKEN_MAP;
    if ((!map && token->kind != TPCD_TOKEN_ARRAY) || depth == MAX_DEPTH) {
        print_scalar(token, true);
        return;
    }
    tpcd_cursor cursor = contents(token, reply);
    putchar(map ? '{' : '[');
    for (uint64_t i = 0; i < token->count; i++) {
        fputs(i ? ", " : "", stdout);
        if (map) {
            const tpcd_token key = next_value(&cursor);
            tpcd_print_escaped(stdout, key.body, key.kind == TPCD_TOKEN_STR ? key.count : 0, true);
            fputs(": ", stdout);
        }
        const tpcd_token value = next_value(&cursor);
        print_json(&value, reply, depth + 1);
    }
    putchar(map ? '}' : ']');
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void print_table(const tpcd_token *map, const tpcd_bytes *reply, int depth)
{
    tpcd_cursor cursor = contents(map, reply);
    for (uint64_t i = 0; i < map->count; i++) {
        const tpcd_token key = next_value(&cursor);
        const tpcd_token value = next_value(&cursor);
        const int indent = printf("%*s", 2 * depth, "");
        print_scalar(&key, false);
        if (value.kind == TPCD_TOKEN_MAP && depth < MAX_DEPTH) {
            putchar('\n');
            print_table(&value, reply, depth + 1);
            continue;
        }
        const int gap = NAME_WIDTH - indent - (int)TPCD_MIN(key.count, NAME_WIDTH);
        printf("%*s", TPCD_MAX(gap, 1), "");
        if (value.kind == TPCD_TOKEN_ARRAY)
            print_json(&value, reply, depth);
        else
            print_scalar(&value, false);
        putchar('\n');
    }
}

static int print_reply(const tpcd_bytes *reply, const char *url, bool json)
{
    tpcd_token map;
    if (tpcd_cursor_value(&(tpcd_cursor){reply->data, reply->size, 0}, &map) != TPCD_READ_OK ||
        map.kind != TPCD_TOKEN_MAP)
        return tpcd_log_error("the reply from %s is not a MessagePack map", url);
    if (json) {
        print_json(&map, reply, 0);
        putchar('\n');
    } else {
        print_table(&map, reply, 0);
    }
    return tpcd_finish_stdout();
}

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
    const int status = print_reply(reply, url, json);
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
