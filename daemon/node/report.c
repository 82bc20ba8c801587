#include "daemon/node/report.h"

#include "daemon/base/log.h"

enum { BATCH_REQUESTS = 16, MAX_REQUEST_PARTS = 8 };

static bool fill_part(void *part, const tpcd_outgoing *message, tpcd_error *error)
{
    zmq_msg_t filled;
    if (!tpcd_part_from(&filled, message, error))
        return false;
    zmq_msg_move(part, &filled);
    zmq_msg_close(&filled);
    return true;
}

/* Turns a request's last part into the reply. The parts before it are the way back. */
static void reply(void *socket, const tpcd_stats *stats, zmq_msg_t *parts, int count)
{
    static const char STATS[] = "stats";
    zmq_msg_t *body = &parts[count - 1];
    tpcd_packet packet;
    tpcd_packet_start(&packet, NULL);
    if (zmq_msg_size(body) == strlen(STATS) &&
        memcmp(zmq_msg_data(body), STATS, strlen(STATS)) == 0)
        tpcd_stats_write(stats, (tpcd_figures){.packet = &packet});
    else
        tpcd_packet_string(&packet, "error", "unknown request; send \"stats\"");
    tpcd_error error;
    if (!tpcd_packet_send(&packet, (tpcd_sink){fill_part, body}, &error)) {
        tpcd_log_error("%s", error.text);
        return;
    }
    for (int i = 0; i < count; i++)
        tpcd_socket_send(socket, &parts[i], i + 1 < count ? ZMQ_SNDMORE : 0);
}

static bool answer_request(void *socket, const tpcd_stats *stats)
{
    zmq_msg_t parts[MAX_REQUEST_PARTS];
    for (int i = 0; i < MAX_REQUEST_PARTS; i++)
        zmq_msg_init(&parts[i]);
    int count = 0;
    for (bool more = true; more;) {
        zmq_msg_t *part = &parts[TPCD_MIN(count, MAX_REQUEST_PARTS - 1)];
        if (!tpcd_socket_receive(socket, part))
            break;
        count++;
        more = zmq_msg_more(part);
    }
    if (count > 1 && count <= MAX_REQUEST_PARTS)
        reply(socket, stats, parts, count);
    for (int i = 0; i < MAX_REQUEST_PARTS; i++)
        zmq_msg_close(&parts[i]);
    return count > 0;
}

bool tpcd_report_serve(void *socket, const tpcd_stats *stats)
{
    for (int i = 0; i < BATCH_REQUESTS; i++)
        if (!answer_request(socket, stats))
            return false;
    return true;
}
