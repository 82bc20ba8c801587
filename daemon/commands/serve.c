#include "daemon/commands/commands.h"
#include "daemon/net/sockets.h"
#include "daemon/node/node.h"

static int run(int argc, char **argv)
{
    tpcd_node_flags flags = {
        .input = TPCD_DEFAULT_INPUT, .output = TPCD_DEFAULT_OUTPUT, .stats = TPCD_DEFAULT_STATS};
    int log_format = TPCD_LOG_AUTO;
    const tpcd_option options[] = {
        {"input", "URL", "where digits come in (default " TPCD_DEFAULT_INPUT ")",
         .text = &flags.input},
        {"output", "URL", "where results go out (default " TPCD_DEFAULT_OUTPUT ")",
         .text = &flags.output},
        {"stats", "URL", "where stats are asked for (default " TPCD_DEFAULT_STATS ")",
         .text = &flags.stats},
        {"http", "[HOST:]PORT", "serve a live page, /metrics and /health, by default on loopback",
         .text = &flags.http},
        {"log-format", "auto|text|journal|json", "auto is the journal's under systemd, else text",
         .choice = &log_format},
        TPCD_BACKEND_OPTIONS(flags.backend),
        TPCD_SETTINGS_OPTIONS(flags.settings),
        {0}};
    tpcd_parse_options(&tpcd_serve_command, options, false, argc, argv);
    tpcd_log_as_service((tpcd_log_format)log_format);
    tpcd_node_defer_reloads();
    tpcd_settings settings;
    tpcd_load_settings(&flags.settings, &settings);
    if (settings.node.shed && settings.node.lossless)
        tpcd_usage_error(&tpcd_serve_command, "node.shed and node.lossless exclude each other");

    tpcd_error error;
    tpcd_backend *backend = tpcd_backend_choose(&flags.backend, &error);
    const bool ran = backend && tpcd_node_run(&flags, &settings, backend, &error);
    tpcd_backend_close(backend);
    tpcd_settings_close_files(&settings);
    return ran ? TPCD_EXIT_OK : tpcd_log_error("%s", error.text);
}

const tpcd_command tpcd_serve_command = {
    .name = "serve",
    .summary = "run a node: digits in over ZeroMQ, clusters and tracks out",
    .synopsis = "[OPTION]...",
    .details =
        "Assembles frames, reconstructs them and publishes the results. A full queue or\n"
        "budget holds the senders back. SIGHUP reloads the configuration. SIGINT or SIGTERM\n"
        "finishes the frames in hand; a second one drops those that have not started.\n"
        "The port *, or 0 for --http, picks a free one, which is logged.",
    .example = "tpcd serve --config /etc/tpcd/tpcd.ini --http 9550",
    .run = run,
};
