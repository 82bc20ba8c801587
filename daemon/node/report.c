#include "daemon/node/report.h"

#include "core/pipeline/pipeline.h"
#include "daemon/log.h"

enum { BATCH_REQUESTS = 16, MAX_REQUEST_PARTS = 8 };

static const char *const rate_names[TPCD_RATE_COUNT] = {"frames", "bytes_received", "digits",
                                                        "clusters", "tracks"};

static tpcd_rate_sample sample_of(const tpcd_report *report, const tpcd_totals *totals)
{
    return (tpcd_rate_sample){tpcd_seconds(),
                              {totals->frames_done + totals->frames_incomplete,
                               report->inlet->counts.bytes, totals->counter[TPCD_COUNT_digits],
                               totals->clusters, totals->tracks}};
}

void tpcd_report_init(tpcd_report *report, void *socket, const tpcd_backend *backend,
                      const tpcd_inlet *inlet, const tpcd_outlet *outlet)
{
    const double now = tpcd_seconds();
    *report = (tpcd_report){socket, backend, inlet, outlet, now, {{.time = now}}, 1};
}

static void add_counts(tpcd_packet *packet, const tpcd_report *report, const tpcd_totals *totals)
{
    const tpcd_inlet_counts *in = &report->inlet->counts;
    const tpcd_outlet_counts *out = &report->outlet->counts;
    tpcd_packet_uint(packet, "frames_done", totals->frames_done);
    tpcd_packet_uint(packet, "frames_incomplete", totals->frames_incomplete);
    tpcd_packet_uint(packet, "frames_dropped", totals->frames_dropped);
    tpcd_packet_uint(packet, "frames_open", tpcd_assembler_open_frames(report->inlet->assembler));
    tpcd_packet_uint(packet, "frames_queued", totals->frames_queued);
    tpcd_packet_uint(packet, "frames_running", totals->frames_running);
    (report->inlet->paused ? msgpack_pack_true
                           : msgpack_pack_false)(tpcd_packet_key(packet, "input_paused"));
    tpcd_packet_uint(packet, "messages_received", in->messages);
    tpcd_packet_uint(packet, "messages_rejected", in->rejected);
    tpcd_packet_uint(packet, "messages_ignored", in->ignored);
    tpcd_packet_uint(packet, "messages_published", out->messages);
    tpcd_packet_uint(packet, "bytes_received", in->bytes);
    tpcd_packet_uint(packet, "bytes_published", out->bytes);
    tpcd_packet_uint(packet, "subscriptions", out->subscriptions);
    tpcd_packet_uint(packet, "subscriber_overruns", out->overruns);
    tpcd_packet_uint(packet, "clusters", totals->clusters);
    tpcd_packet_uint(packet, "tracks", totals->tracks);
}

static void add_rates(tpcd_packet *packet, const tpcd_report *report, const tpcd_rate_sample *now)
{
    const size_t count = report->sample_count;
    const tpcd_rate_sample *oldest =
        &report->sample[count < TPCD_RATE_SAMPLES ? 0 : count % TPCD_RATE_SAMPLES];
    const double seconds = now->time - oldest->time;
    tpcd_packet_open_map(packet, "per_second");
    for (int i = 0; i < TPCD_RATE_COUNT; i++)
        tpcd_packet_double(packet, rate_names[i],
                           seconds > 0 ? (double)(now->count[i] - oldest->count[i]) / seconds : 0);
    tpcd_packet_close_map(packet);
}

static void add_stats(tpcd_packet *packet, const tpcd_report *report)
{
    const tpcd_totals totals = tpcd_workers_totals(report->inlet->workers);
    const tpcd_rate_sample now = sample_of(report, &totals);
    tpcd_packet_string(packet, "tpcd_version", TPCD_VERSION);
    tpcd_packet_string(packet, "backend", report->backend->name);
    tpcd_packet_string(packet, "device", report->backend->description);
    tpcd_packet_double(packet, "uptime_seconds", now.time - report->start);
    add_counts(packet, report, &totals);
    add_rates(packet, report, &now);

    tpcd_packet_open_map(packet, "stage_seconds");
    for (tpcd_stage stage = 0; stage < TPCD_STAGE_COUNT; stage++)
        tpcd_packet_double(packet, tpcd_stage_name(stage), totals.seconds[stage]);
    tpcd_packet_close_map(packet);
    tpcd_packet_open_map(packet, "counters");
    for (tpcd_counter counter = 0; counter < TPCD_COUNTER_COUNT; counter++)
        tpcd_packet_uint(packet, tpcd_counter_name(counter), totals.counter[counter]);
    tpcd_packet_close_map(packet);
}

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
static void reply(const tpcd_report *report, zmq_msg_t *parts, int count)
{
    static const char STATS[] = "stats";
    zmq_msg_t *body = &parts[count - 1];
    tpcd_packet packet;
    tpcd_packet_start(&packet, NULL);
    if (zmq_msg_size(body) == strlen(STATS) &&
        memcmp(zmq_msg_data(body), STATS, strlen(STATS)) == 0)
        add_stats(&packet, report);
    else
        tpcd_packet_string(&packet, "error", "unknown request; send \"stats\"");
    tpcd_error error;
    if (!tpcd_packet_send(&packet, (tpcd_sink){fill_part, body}, &error)) {
        tpcd_log_error("%s", error.text);
        return;
    }
    for (int i = 0; i < count; i++)
        tpcd_socket_send(report->socket, &parts[i], i + 1 < count ? ZMQ_SNDMORE : 0);
}

static bool answer_request(const tpcd_report *report)
{
    zmq_msg_t parts[MAX_REQUEST_PARTS];
    for (int i = 0; i < MAX_REQUEST_PARTS; i++)
        zmq_msg_init(&parts[i]);
    int count = 0;
    for (bool more = true; more;) {
        zmq_msg_t *part = &parts[TPCD_MIN(count, MAX_REQUEST_PARTS - 1)];
        if (!tpcd_socket_receive(report->socket, part))
            break;
        count++;
        more = zmq_msg_more(part);
    }
    if (count > 1 && count <= MAX_REQUEST_PARTS)
        reply(report, parts, count);
    for (int i = 0; i < MAX_REQUEST_PARTS; i++)
        zmq_msg_close(&parts[i]);
    return count > 0;
}

bool tpcd_report_serve(tpcd_report *report)
{
    const tpcd_rate_sample *last = &report->sample[(report->sample_count - 1) % TPCD_RATE_SAMPLES];
    if (tpcd_seconds() - last->time >= 1) {
        const tpcd_totals totals = tpcd_workers_totals(report->inlet->workers);
        report->sample[report->sample_count++ % TPCD_RATE_SAMPLES] = sample_of(report, &totals);
    }
    for (int i = 0; i < BATCH_REQUESTS; i++)
        if (!answer_request(report))
            return false;
    return true;
}
