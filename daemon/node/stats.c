#include "daemon/node/stats.h"

#include <math.h>

#include "core/model/calibration.h"
#include "core/pipeline/pipeline.h"
#include "daemon/base/log.h"
#include "daemon/node/descriptors.h"
#include "daemon/node/map_figures.h"

#define NUMBER(key, kind, help, value)                                                             \
    tpcd_figures_number(out, (tpcd_figure){key, kind, help}, (double)(value))

static const char *const rate_names[TPCD_RATE_COUNT] = {"frames", "bytes_received", "digits",
                                                        "clusters", "tracks"};

static tpcd_rate_sample sample_of(const tpcd_snapshot *s)
{
    const tpcd_totals *totals = &s->totals;
    return (tpcd_rate_sample){s->time,
                              {totals->frames_done + totals->frames_incomplete, s->inlet->bytes,
                               totals->counter[TPCD_COUNT_digits], totals->clusters,
                               totals->tracks}};
}

void tpcd_stats_init(tpcd_stats *stats, const tpcd_inlet *inlet, const tpcd_peers *senders,
                     const tpcd_peers *askers, tpcd_watcher *watcher)
{
    const double now = tpcd_seconds();
    *stats = (tpcd_stats){inlet, senders, askers, watcher, now, {{.time = now}}, 1, 0};
}

void tpcd_stats_sample(tpcd_stats *stats, const tpcd_snapshot *now)
{
    if (now->time - stats->sample[(stats->sample_count - 1) % TPCD_RATE_SAMPLES].time >= 1)
        stats->sample[stats->sample_count++ % TPCD_RATE_SAMPLES] = sample_of(now);
}

static void write_counts(tpcd_figures out, tpcd_figure figure, const char *label,
                         const char *const *names, const uint64_t *counts, size_t count)
{
    double values[TPCD_COUNTER_COUNT]; /* the longest such list */
    assert(count <= TPCD_LENGTH(values));
    for (size_t i = 0; i < count; i++)
        values[i] = (double)counts[i];
    tpcd_figures_list(out, figure, label, names, values, count);
}

static void write_identity(tpcd_figures out, const tpcd_snapshot *s)
{
    static const char *const keys[] = {
        "tpcd_version",       "backend",           "device",         "sectors_off",
        "gain_checksum",      "pads_checksum",     "field_checksum", "distortions_checksum",
        "pedestals_checksum", "alignment_checksum"};
    const tpcd_settings *settings = &s->version->settings;
    const tpcd_calibration *files = settings->config.calibration;
    const char *texts[TPCD_LENGTH(keys)] = {TPCD_VERSION, s->engine.backend->name,
                                            s->engine.backend->description,
                                            settings->node.sectors_off.text};
    const char **checksums = texts + TPCD_LENGTH(keys) - TPCD_CALIBRATION_PARTS;
    for (int part = 0; part < TPCD_CALIBRATION_PARTS; part++)
        checksums[part] = files ? files->checksum[part] : "";
    tpcd_figures_info(out, keys, texts, TPCD_LENGTH(keys));

    const tpcd_reloader *reloader = s->inlet->reloader;
    NUMBER("bz", TPCD_GAUGE, "The field in force, in kG.", settings->config.bz);
    NUMBER("drift_velocity", TPCD_GAUGE, "In force, in cm/us.", settings->config.drift_velocity);
    NUMBER("reloads", TPCD_TALLY, "Reloads that succeeded.", reloader->reloads);
    NUMBER("reload_failures", TPCD_TALLY, "Reloads that failed.", reloader->failures);
    NUMBER("reload_pending", TPCD_SWITCH, "A reload awaits its frame.",
           tpcd_reloader_pending(reloader));
    if (out.packet)
        tpcd_packet_text(out.packet, "reload_error", reloader->last_error.text);
}

static void pack_alarms(tpcd_packet *packet, const tpcd_snapshot *s)
{
    tpcd_packet_open_map(packet, "alarms");
    for (int i = 0; i < TPCD_ALARM_COUNT; i++)
        if (*s->alarm[i].text)
            tpcd_packet_text(packet, tpcd_alarm_names[i], s->alarm[i].text);
    tpcd_packet_close_map(packet);
}

static void write_alarms(tpcd_figures out, const tpcd_snapshot *s)
{
    double raised[TPCD_ALARM_COUNT];
    for (int i = 0; i < TPCD_ALARM_COUNT; i++)
        raised[i] = *s->alarm[i].text != '\0';
    if (out.packet)
        pack_alarms(out.packet, s);
    else
        tpcd_figures_list(out, (tpcd_figure){"alarm", TPCD_SWITCH, "The alarm is raised."}, "name",
                          tpcd_alarm_names, raised, TPCD_ALARM_COUNT);
}

static void write_frames(tpcd_figures out, const tpcd_snapshot *s)
{
    static const char *const shortfalls[] = {TPCD_SHORTFALLS(TPCD_CAUSE_NAME)};
    static const char *const drops[] = {TPCD_DROPS(TPCD_CAUSE_NAME)};
    const tpcd_totals *t = &s->totals;
    NUMBER("frames_seen", TPCD_TALLY, "Frames begun.", s->assembled->frames_seen);
    NUMBER("frames_done", TPCD_TALLY, "Complete frames reconstructed.", t->frames_done);
    NUMBER("frames_incomplete", TPCD_TALLY, "Reconstructed with data missing.",
           t->frames_incomplete);
    NUMBER("frames_dropped", TPCD_TALLY, "Frames with no result.", t->frames_dropped);
    NUMBER("frames_open", TPCD_LEVEL, "Being assembled.", s->assembled->frames_open);
    NUMBER("frames_queued", TPCD_LEVEL, "Waiting for the back end.", t->frames_queued);
    NUMBER("frames_running", TPCD_LEVEL, "On the back end.", t->frames_running);
    NUMBER("frames_held", TPCD_LEVEL, "Waiting for a neighbour, or being stitched.",
           t->frames_held);
    NUMBER("frames_repeated", TPCD_TALLY, "Frames that came again.", s->assembled->frames_repeated);
    NUMBER("frames_rerun", TPCD_TALLY, "Run again on the CPU.", s->engine.frames_rerun);
    NUMBER("memory_releases", TPCD_TALLY, "Times that work memory went back.",
           s->engine.memory_releases);
    NUMBER("backend_launches", TPCD_TALLY, "Kernels, clearings, scans and sorts.", t->launches);
    NUMBER("backend_waits", TPCD_TALLY, "Times that the host waited for them.", t->waits);
    NUMBER("runs", TPCD_TALLY, "Runs begun.", s->assembled->runs);
    write_counts(out, (tpcd_figure){"incomplete_by_cause", TPCD_TALLY, "Incomplete frames."},
                 "cause", shortfalls, t->incomplete, TPCD_SHORTFALL_COUNT);
    write_counts(out, (tpcd_figure){"dropped_by_cause", TPCD_TALLY, "Dropped frames."}, "cause",
                 drops, t->dropped, TPCD_DROP_COUNT);
}

static void write_input(tpcd_figures out, const tpcd_snapshot *s, const tpcd_stats *stats)
{
    static const char *const refusals[] = {TPCD_REFUSALS(TPCD_CAUSE_NAME)};
    const tpcd_assembler_counts *in = s->assembled;
    NUMBER("input_paused", TPCD_SWITCH, "Senders are held back.", s->inlet->paused);
    NUMBER("paused_seconds", TPCD_SUM, "For how long they have been.", s->inlet->paused_seconds);
    NUMBER("bytes_received", TPCD_TALLY, "All that came on the input.", s->inlet->bytes);
    NUMBER("messages_received", TPCD_TALLY, "All that came on the input.", s->inlet->messages);
    NUMBER("messages_used", TPCD_TALLY, "In frames that have closed.", in->messages_used);
    NUMBER("messages_held", TPCD_LEVEL, "In frames that are open.", in->messages_held);
    NUMBER("messages_rejected", TPCD_TALLY, "Messages refused.", s->messages_rejected);
    NUMBER("messages_ignored", TPCD_TALLY, "Of a type that is not input.", in->messages_ignored);
    NUMBER("messages_switched_off", TPCD_TALLY, "Of sectors that are off.",
           in->messages_switched_off);
    write_counts(out, (tpcd_figure){"rejected_by_cause", TPCD_TALLY, "Messages refused."}, "cause",
                 refusals, in->refused, TPCD_REFUSAL_COUNT);
    NUMBER("sender_connects", TPCD_TALLY, "Connections to the input.", stats->senders->connects);
    NUMBER("sender_disconnects", TPCD_TALLY, "Those that ended, or that ZeroMQ cut.",
           stats->senders->disconnects);
    NUMBER("senders_cut", TPCD_TALLY, "Those that ZeroMQ cut.", stats->senders->cut);
    NUMBER("bytes_unread", TPCD_TALLY, "Lost on connections that ended.",
           stats->senders->bytes_unread);
    NUMBER("clients_turned_away", TPCD_TALLY, "For want of descriptors.",
           tpcd_connections_turned_away());
    NUMBER("clients_refused", TPCD_TALLY, "Failed handshakes, on any socket.",
           stats->senders->refused + stats->askers->refused +
               s->inlet->outlet->subscribers->refused);
}

static void write_output(tpcd_figures out, const tpcd_snapshot *s)
{
    const tpcd_outlet_counts *sent = &s->inlet->outlet->counts;
    const tpcd_recorder_counts *disk = &s->recording;
    NUMBER("frames_published", TPCD_TALLY, "With dropped ones.", sent->frames);
    NUMBER("frames_waiting", TPCD_LEVEL, "Ended, and not yet published.",
           tpcd_outlet_frames_waiting(s->inlet->outlet));
    NUMBER("messages_published", TPCD_TALLY, "Messages of frames.", sent->messages);
    NUMBER("bytes_published", TPCD_TALLY, "Their size.", sent->bytes);
    NUMBER("subscriptions", TPCD_LEVEL, "Over all subscribers and topics.", sent->subscriptions);
    NUMBER("subscriber_overruns", TPCD_TALLY, "Times that one began to lose messages.",
           sent->overruns);
    NUMBER("subscribers_cut", TPCD_TALLY, "Disconnected for the memory they held.", sent->cut);
    write_counts(out, (tpcd_figure){"frames_recorded", TPCD_TALLY, "Frames on the disk."}, "kind",
                 tpcd_record_kind_names, disk->recorded, TPCD_RECORD_KINDS);
    write_counts(out, (tpcd_figure){"frames_unrecorded", TPCD_TALLY, "Frames that should be."},
                 "kind", tpcd_record_kind_names, disk->unrecorded, TPCD_RECORD_KINDS);
    NUMBER("bytes_recorded", TPCD_TALLY, "Written to the disk.", disk->bytes_recorded);
    NUMBER("files_deleted", TPCD_TALLY, "To stay under record.total_size.", disk->files_deleted);
    NUMBER("log_lines_suppressed", TPCD_TALLY, "By the limit on their rate.",
           tpcd_log_suppressed());
}

static void write_memory(tpcd_figures out, const tpcd_snapshot *s)
{
    static const char *const names[] = {"budget", "resident", "input_buffers", "frames",
                                        "work",   "output",   "recording"};
    const tpcd_budget *budget = s->inlet->budget;
    const tpcd_memory_use use = tpcd_budget_use(budget);
    const uint64_t bytes[] = {budget->limit, budget->resident, use.input_buffers,        use.frames,
                              use.work,      use.output,       s->recording.bytes_queued};
    write_counts(out, (tpcd_figure){"memory_bytes", TPCD_LEVEL, "The budget and its uses."}, "kind",
                 names, bytes, TPCD_LENGTH(names));
}

static void write_rates(tpcd_figures out, const tpcd_snapshot *s, const tpcd_stats *stats)
{
    const size_t count = stats->sample_count;
    const tpcd_rate_sample now = sample_of(s);
    const tpcd_rate_sample *oldest =
        &stats->sample[count < TPCD_RATE_SAMPLES ? 0 : count % TPCD_RATE_SAMPLES];
    const double seconds = now.time - oldest->time;
    double rates[TPCD_RATE_COUNT];
    for (int i = 0; i < TPCD_RATE_COUNT; i++)
        rates[i] = seconds > 0 ? (double)(now.count[i] - oldest->count[i]) / seconds : 0;
    tpcd_figures_list(out, (tpcd_figure){"per_second", TPCD_GAUGE, "Over the last 10 s."}, "of",
                      rate_names, rates, TPCD_RATE_COUNT);
}

static void write_reconstruction(tpcd_figures out, const tpcd_totals *totals)
{
    const char *stages[TPCD_STAGE_COUNT], *counters[TPCD_COUNTER_COUNT];
    for (tpcd_stage stage = 0; stage < TPCD_STAGE_COUNT; stage++)
        stages[stage] = tpcd_stage_name(stage);
    for (tpcd_counter counter = 0; counter < TPCD_COUNTER_COUNT; counter++)
        counters[counter] = tpcd_counter_name(counter);
    NUMBER("clusters", TPCD_TALLY, "In the results.", totals->clusters);
    NUMBER("tracks", TPCD_TALLY, "In the results.", totals->tracks);
    NUMBER("bytes_packed", TPCD_TALLY, "Of `packed` messages.", totals->packed_bytes);
    NUMBER("packing_ratio", TPCD_GAUGE, "The input's bytes over those.",
           tpcd_packing_ratio(totals));
    NUMBER("packed_bits_per_cluster", TPCD_GAUGE, "In those.",
           tpcd_packed_bits_per_cluster(totals));
    tpcd_figures_list(out, (tpcd_figure){"stage_seconds", TPCD_SUM, "Wall time, over all frames."},
                      "stage", stages, totals->seconds, TPCD_STAGE_COUNT);
    write_counts(out, (tpcd_figure){"counters", TPCD_TALLY, "What the stages met."}, "name",
                 counters, totals->counter, TPCD_COUNTER_COUNT);
}

static void write_recent(tpcd_figures out, const tpcd_snapshot *s)
{
    static const char *const percentiles[] = {"p50", "p90", "p99", "max"};
    static const double shares[] = {0.5, 0.9, 0.99, 1};
    tpcd_recent recent;
    tpcd_workers_recent(s->inlet->workers, &recent);
    double latency[TPCD_LENGTH(shares)], silence[TPCD_MAX_SECTORS];
    for (size_t i = 0; i < TPCD_LENGTH(shares); i++)
        latency[i] = tpcd_recent_latency(&recent, shares[i]);
    tpcd_figures_list(out, (tpcd_figure){"latency_seconds", TPCD_GAUGE, "From closing to result."},
                      "percentile", percentiles, latency, TPCD_LENGTH(shares));
    NUMBER("collision_rate_hz", TPCD_GAUGE, "Found, per second of detector time.",
           tpcd_recent_collision_hz(&recent));
    NUMBER("measured_drift_velocity", TPCD_GAUGE, "From the collisions, in cm/us.",
           tpcd_recent_drift_velocity(&recent));

    const size_t sectors = (size_t)s->sectors;
    for (size_t i = 0; i < sectors; i++)
        silence[i] =
            s->assembled->sector[i].heard ? s->time - s->assembled->sector[i].last_heard : NAN;
    tpcd_figures_list(out, (tpcd_figure){"sector_occupancy", TPCD_GAUGE, "Share of cells hit."},
                      "sector", NULL, recent.occupancy, sectors);
    tpcd_figures_list(out, (tpcd_figure){"sector_noisy_pads", TPCD_LEVEL, "In the latest frame."},
                      "sector", NULL, recent.noisy_pads, sectors);
    tpcd_figures_list(out, (tpcd_figure){"sector_silence_seconds", TPCD_GAUGE, "Since last heard."},
                      "sector", NULL, silence, sectors);
}

static void write_calibration(tpcd_figures out, const tpcd_totals *t)
{
    static const char *const verdicts[] = {TPCD_CHECK_NAMES};
    const bool judged = t->last_check.verdict != TPCD_CHECK_unknown;
    const bool any = t->frames_done + t->frames_incomplete > 0;
    write_counts(out, (tpcd_figure){"calibration_verdicts", TPCD_TALLY, "Frames, by their check."},
                 "verdict", verdicts, t->verdicts, TPCD_CHECK_COUNT);
    NUMBER("dca_width", TPCD_GAUGE, "By which tracks miss the beam line, in cm.",
           judged ? t->last_check.dca_width : NAN);
    NUMBER("dca_pull", TPCD_GAUGE, "The same in units of their errors.",
           judged ? t->last_check.dca_pull : NAN);
    NUMBER("frame_distortion_scale", TPCD_GAUGE, "Of the latest frame.",
           any ? t->distortion_scale.value : NAN);
    NUMBER("frame_gain", TPCD_GAUGE, "Of the latest frame.", any ? t->gain.value : NAN);
}

void tpcd_stats_write(const tpcd_stats *stats, tpcd_figures out)
{
    tpcd_snapshot s;
    tpcd_snapshot_take(&s, stats->inlet);
    write_identity(out, &s);
    NUMBER("uptime_seconds", TPCD_GAUGE, "Since the start.", s.time - stats->start);
    write_alarms(out, &s);
    write_frames(out, &s);
    write_input(out, &s, stats);
    write_output(out, &s);
    write_memory(out, &s);
    write_rates(out, &s, stats);
    write_reconstruction(out, &s.totals);
    write_recent(out, &s);
    write_calibration(out, &s.totals);
    tpcd_write_map_figures(out, tpcd_watcher_maps(stats->watcher), &s.version->settings.config);
}

static void pack_published(tpcd_packet *packet, const tpcd_outlet *outlet)
{
    const uint64_t kept = TPCD_MIN(outlet->range_count, TPCD_PUBLISHED_RANGES);
    msgpack_packer *packer = tpcd_packet_key(packet, "published");
    msgpack_pack_array(packer, kept);
    for (uint64_t i = outlet->range_count - kept; i < outlet->range_count; i++) {
        const tpcd_frame_range *range = &outlet->range[i % TPCD_PUBLISHED_RANGES];
        msgpack_pack_array(packer, 3);
        msgpack_pack_uint32(packer, range->run);
        msgpack_pack_uint64(packer, range->first);
        msgpack_pack_uint64(packer, range->last);
    }
}

void tpcd_stats_send_status(tpcd_stats *stats, const tpcd_snapshot *now, tpcd_sink sink)
{
    const tpcd_outlet *outlet = stats->inlet->outlet;
    tpcd_packet packet;
    tpcd_packet_start(&packet, "status");
    tpcd_packet_uint(&packet, "sequence", stats->statuses++);
    tpcd_packet_double(&packet, "uptime_seconds", now->time - stats->start);
    tpcd_packet_uint(&packet, "frames_done", now->totals.frames_done);
    tpcd_packet_uint(&packet, "frames_incomplete", now->totals.frames_incomplete);
    tpcd_packet_uint(&packet, "frames_dropped", now->totals.frames_dropped);
    tpcd_packet_uint(&packet, "frames_published", outlet->counts.frames);
    tpcd_encode_message_list(&packet, now->version->settings.config.output.messages);
    pack_published(&packet, outlet);
    pack_alarms(&packet, now);
    tpcd_error error;
    if (!tpcd_packet_send(&packet, sink, &error))
        tpcd_log_error("no status: %s", error.text);
}
