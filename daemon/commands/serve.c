#include "daemon/backends.h"
#include "daemon/commands/commands.h"
#include "daemon/node/node.h"
#include "daemon/sockets.h"

static int run(int argc, char **argv)
{
    tpcd_node_urls urls = {TPCD_DEFAULT_INPUT, TPCD_DEFAULT_OUTPUT, TPCD_DEFAULT_STATS};
    tpcd_backend_flags backend_flags = {0};
    tpcd_settings_flags settings_flags = {0};
    const tpcd_option options[] = {
        {"input", "URL", "where digits come in (default " TPCD_DEFAULT_INPUT ")",
         .text = &urls.input},
        {"output", "URL", "where results go out (default " TPCD_DEFAULT_OUTPUT ")",
         .text = &urls.output},
        {"stats", "URL", "where stats are asked for (default " TPCD_DEFAULT_STATS ")",
         .text = &urls.stats},
        TPCD_BACKEND_OPTIONS(backend_flags),
        TPCD_SETTINGS_OPTIONS(settings_flags),
        {0}};
    tpcd_parse_options(&tpcd_serve_command, options, false, argc, argv);
    tpcd_settings settings;
    tpcd_load_settings(&settings_flags, &settings);

    tpcd_error error;
    tpcd_backend *backend = tpcd_backend_open(&backend_flags, &error);
    const bool ran = backend && tpcd_node_run(&urls, &settings, backend, &error);
    tpcd_backend_close(backend);
    return ran ? TPCD_EXIT_OK : tpcd_log_error("%s", error.text);
}

const tpcd_command tpcd_serve_command = {
    .name = "serve",
    .summary = "run a node: digits in over ZeroMQ, clusters and tracks out",
    .synopsis = "[OPTION]...",
    .details = "Assembles frames, reconstructs them and publishes the results. A full queue holds\n"
               "the senders back. SIGINT or SIGTERM finishes the frames in hand; a second one\n"
               "drops those that have not started. The port * picks a free one, which is logged.",
    .example = "tpcd serve --input 'tcp://*:5550' --config /etc/tpcd/tpcd.ini",
    .run = run,
};
