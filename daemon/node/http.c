#include "daemon/node/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "daemon/base/json.h"
#include "daemon/base/log.h"
#include "daemon/node/live_pages.h"

enum {
    KEPT_CONNECTIONS = 64,
    MAX_CONNECTIONS = KEPT_CONNECTIONS + 32, /* with those that the server has yet to close */
    IDLE_SECONDS = 10,
};

struct tpcd_http {
    struct MHD_Daemon *server;
    const tpcd_stats *stats;
    tpcd_live_pages live;
    struct MHD_Connection *kept[KEPT_CONNECTIONS]; /* the oldest first */
    size_t kept_count;
};

static void forget(tpcd_http *http, const struct MHD_Connection *connection)
{
    size_t count = 0;
    for (size_t i = 0; i < http->kept_count; i++)
        if (http->kept[i] != connection)
            http->kept[count++] = http->kept[i];
    http->kept_count = count;
}

/* A client that trickles never times out, so a new connection takes the oldest one's place. The
 * server owns the descriptor, and closes it once it sees the hang-up. */
static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    tpcd_http *http = context;
    (void)state;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        forget(http, connection);
        return;
    }
    if (http->kept_count == KEPT_CONNECTIONS) {
        struct MHD_Connection *oldest = http->kept[0];
        shutdown(MHD_get_connection_info(oldest, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                 SHUT_RDWR);
        forget(http, oldest);
        tpcd_log_warning("the oldest HTTP connection is closed, since %d are open",
                         KEPT_CONNECTIONS);
    }
    http->kept[http->kept_count++] = connection;
}

static unsigned print_health(const tpcd_stats *stats, FILE *page)
{
    tpcd_snapshot now;
    tpcd_snapshot_take(&now, stats->inlet);
    bool healthy = true;
    tpcd_json *health = tpcd_json_map(), *alarms = tpcd_json_set(health, "alarms", tpcd_json_map());
    for (int i = 0; i < TPCD_ALARM_COUNT; i++) {
        if (!*now.alarm[i].text)
            continue;
        tpcd_json_set(alarms, tpcd_alarm_names[i], tpcd_json_text(now.alarm[i].text));
        healthy = false;
    }
    tpcd_json_set(health, "healthy", tpcd_json_bool(healthy));
    return tpcd_json_print_line(page, health) && healthy ? MHD_HTTP_OK
                                                         : MHD_HTTP_SERVICE_UNAVAILABLE;
}

static bool only_reads(const char *method)
{
    return strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
}

/* Returns the status. */
static unsigned print_page(const tpcd_stats *stats, const char *method, const char *url, FILE *page,
                           const char **type)
{
    *type = "text/plain; charset=utf-8";
    if (!only_reads(method)) {
        fputs("only GET and HEAD\n", page);
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(url, "/health") == 0) {
        *type = "application/json";
        return print_health(stats, page);
    }
    if (strcmp(url, "/metrics") == 0) {
        *type = "text/plain; version=0.0.4; charset=utf-8";
        tpcd_stats_write(stats, (tpcd_figures){.metrics = page});
        return MHD_HTTP_OK;
    }
    fputs("there are /, /metrics and /health, and after the first frame /event\n", page);
    return MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    tpcd_http *http = context;
    (void)version, (void)upload, (void)upload_size, (void)state;
    enum MHD_Result live;
    if (only_reads(method) && tpcd_live_pages_answer(&http->live, connection, url, &live))
        return live;
    char *text = NULL;
    size_t size;
    const char *type;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return MHD_NO;
    const unsigned status = print_page(http->stats, method, url, page, &type);
    struct MHD_Response *response =
        fclose(page) == 0 ? MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY)
                          : NULL;
    free(text);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    const enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static struct addrinfo *resolve(const char *address, char host[NI_MAXHOST], tpcd_error *error)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address, *end = port;
    if (!tpcd_take_whole_number(&end, UINT16_MAX, &(uint64_t){0}) || *end) {
        tpcd_fail(error, "cannot bind %s: not an address like PORT or HOST:PORT", address);
        return NULL;
    }
    const int brackets = colon && *address == '[' && colon[-1] == ']';
    if (colon)
        snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - address) - 2 * brackets,
                 address + brackets);
    else
        snprintf(host, NI_MAXHOST, "127.0.0.1");
    struct addrinfo *found = NULL;
    const int status = getaddrinfo(strcmp(host, "*") == 0 ? "0.0.0.0" : host, port,
                                   &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        tpcd_fail(error, "cannot bind %s: %s", address, gai_strerror(status));
    return status == 0 ? found : NULL;
}

tpcd_http *tpcd_http_open(const char *address, const tpcd_stats *stats, tpcd_error *error)
{
    char host[NI_MAXHOST];
    struct addrinfo *place = resolve(address, host, error);
    if (!place)
        return NULL;
    const bool ipv6 = place->ai_family == AF_INET6;
    tpcd_http *http = calloc(1, sizeof *http);
    if (http) {
        http->stats = http->live.stats = stats;
        http->server = MHD_start_daemon(
            MHD_USE_EPOLL | (ipv6 ? MHD_USE_IPv6 : 0), 0, NULL, NULL, answer, http,
            MHD_OPTION_SOCK_ADDR, place->ai_addr, MHD_OPTION_CONNECTION_LIMIT,
            (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
            MHD_OPTION_NOTIFY_CONNECTION, on_connection, http, MHD_OPTION_END);
    }
    if (http && http->server) {
        tpcd_log_note("live page, metrics and health: http://%s%s%s:%u", ipv6 ? "[" : "", host,
                      ipv6 ? "]" : "",
                      MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_BIND_PORT)->port);
    } else {
        tpcd_fail(error, "cannot bind %s: %s", address, strerror(errno));
        free(http);
        http = NULL;
    }
    freeaddrinfo(place);
    return http;
}

void tpcd_http_close(tpcd_http *http)
{
    if (!http)
        return;
    MHD_stop_daemon(http->server);
    tpcd_live_pages_free(&http->live);
    free(http);
}

int tpcd_http_descriptor(tpcd_http *http)
{
    return MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

bool tpcd_http_serve(tpcd_http *http)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;
    return http && MHD_run(http->server) == MHD_YES &&
           MHD_get_timeout(http->server, &wait_ms) == MHD_YES && wait_ms == 0;
}
