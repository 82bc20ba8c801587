#include <curses.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/interrupt.h"
#include "daemon/clients/node_table.h"
#include "daemon/commands/commands.h"
#include "daemon/net/client_keys.h"
#include "daemon/net/sockets.h"

enum { REPLY_BYTES = 16 << 20 };

typedef struct {
    tpcd_text_list urls;
    double interval_seconds, timeout_seconds;
    bool once;
    void *context, *socket[TPCD_MAX_REPEATS];
    tpcd_bytes *reply[TPCD_MAX_REPEATS];
} top;

static bool connect_all(top *t, tpcd_error *error)
{
    t->context = zmq_ctx_new();
    for (size_t i = 0; i < t->urls.count; i++) {
        const tpcd_socket_options options = {.type = ZMQ_REQ,
                                             .url = t->urls.item[i],
                                             .queue_messages = 1,
                                             .greatest_bytes = REPLY_BYTES,
                                             .node = i};
        if (!(t->socket[i] = tpcd_socket_open(t->context, &options, error)))
            return false;
        /* So that a node can be asked again, and a late answer is not taken for a new one. */
        tpcd_socket_set(t->socket[i], ZMQ_REQ_RELAXED, 1);
        tpcd_socket_set(t->socket[i], ZMQ_REQ_CORRELATE, 1);
    }
    return true;
}

/* Returns the table, which the caller frees, or NULL. `all` is whether every node answered. */
static char *ask_all(top *t, bool *all)
{
    const double deadline = tpcd_seconds() + t->timeout_seconds;
    for (size_t i = 0; i < t->urls.count; i++)
        tpcd_socket_send_text(t->socket[i], "stats", 0);
    *all = true;
    for (size_t i = 0; i < t->urls.count; i++) {
        do
            t->reply[i] = tpcd_socket_receive_last(t->socket[i], &(size_t){0});
        while (!t->reply[i] && tpcd_seconds() < deadline &&
               tpcd_socket_wait(t->socket[i], ZMQ_POLLIN, deadline));
        *all &= t->reply[i] != NULL;
    }
    char *table = NULL;
    size_t size;
    FILE *stream = open_memstream(&table, &size);
    if (stream) {
        tpcd_print_node_table(stream, t->urls.item, t->reply, t->urls.count);
        fclose(stream);
    }
    for (size_t i = 0; i < t->urls.count; i++)
        if (t->reply[i])
            t->reply[i]->release(t->reply[i]);
    return table;
}

static void draw(char *table)
{
    erase();
    char *rest;
    int y = 0;
    for (char *line = strtok_r(table, "\n", &rest); line && y < LINES;
         line = strtok_r(NULL, "\n", &rest)) {
        attrset(strncmp(line, "ALARM", strlen("ALARM")) == 0 ? A_REVERSE : A_NORMAL);
        mvaddnstr(y++, 0, line, COLS);
    }
    refresh();
}

static int show_live(top *t)
{
    setlocale(LC_CTYPE, "");
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return tpcd_log_error("this terminal is unknown; set TERM, or give --once");
    cbreak();
    noecho();
    curs_set(0);
    timeout((int)(t->interval_seconds * 1e3));
    do {
        char *table = ask_all(t, &(bool){false});
        if (table)
            draw(table);
        free(table);
    } while (!tpcd_interrupted() && getch() != 'q' && !tpcd_interrupted() && isatty(STDIN_FILENO));
    endwin();
    delscreen(screen);
    return TPCD_EXIT_OK;
}

static int show_once(top *t)
{
    bool all;
    char *table = ask_all(t, &all);
    if (!table)
        return tpcd_log_error("out of memory");
    fputs(table, stdout);
    free(table);
    const int status = tpcd_finish_stdout();
    return all ? status : TPCD_EXIT_FAILED;
}

static int run(int argc, char **argv)
{
    top t = {.interval_seconds = 1, .timeout_seconds = 1};
    const tpcd_option options[] = {
        {"interval", "SECONDS", "between two updates (default 1)", .number = &t.interval_seconds,
         .least = 0.1, .greatest = 3600},
        {"timeout", "SECONDS", "how long to wait for the answers (default 1)",
         .number = &t.timeout_seconds, .least = 0.1, .greatest = 3600},
        {"once", NULL, "print the table once, as into a pipe", .flag = &t.once},
        TPCD_KEY_OPTIONS,
        {0}};
    tpcd_parse_operands(&tpcd_top_command, options, &t.urls, argc, argv);
    if (t.urls.count == 0)
        t.urls.item[t.urls.count++] = TPCD_DEFAULT_STATS;
    tpcd_catch_interrupts();

    tpcd_error error;
    const bool live = !t.once && isatty(STDOUT_FILENO) && isatty(STDIN_FILENO);
    const int status = connect_all(&t, &error) ? (live ? show_live : show_once)(&t)
                                               : tpcd_log_error("%s", error.text);
    for (size_t i = 0; i < t.urls.count && t.socket[i]; i++)
        zmq_close(t.socket[i]);
    tpcd_context_close(t.context);
    return status;
}

const tpcd_command tpcd_top_command = {
    .name = "top",
    .summary = "watch one or more nodes in a terminal",
    .synopsis = "[URL]... [OPTION]...",
    .details =
        "Shows the nodes' alarms, rates, counts and memory side by side, until q is pressed.\n"
        "A URL is a node's stats socket (default " TPCD_DEFAULT_STATS ").",
    .example = "tpcd top tcp://node1:5552 tcp://node2:5552",
    .run = run,
};
