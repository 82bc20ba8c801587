#include "daemon/engine/outcome.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "daemon/base/log.h"
#include "proto/wire/results.h"

tpcd_error tpcd_describe_check(const tpcd_calibration_check *check)
{
    tpcd_error drift = {0}, all;
    if (check->sigma_drift_error > 0)
        tpcd_fail(&drift, ", and show a drift velocity of %+.2f%% from the one in force",
                  100 * check->drift_error / (1 - check->drift_error));
    tpcd_fail(&all, "tracks miss the beam line by %.2f cm, or %.1f times their errors%s",
              check->dca_width, check->dca_pull, drift.text);
    return all;
}

static void count_verdict(tpcd_totals *totals, const tpcd_result *result)
{
    const tpcd_calibration_check *check = &result->check;
    totals->verdicts[check->verdict]++;
    totals->good_since_off += check->verdict == TPCD_CHECK_good;
    if (check->verdict != TPCD_CHECK_unknown)
        totals->last_check = *check;
    if (check->verdict == TPCD_CHECK_off) {
        totals->last_off = *check;
        totals->good_since_off = 0;
    }
    totals->gain = result->conditions.gain;
    totals->distortion_scale = result->conditions.distortion_scale;
}

void tpcd_outcome_count(tpcd_totals *totals, const tpcd_outcome *o)
{
    totals->input_bytes += o->input_bytes;
    if (!o->done) {
        totals->frames_dropped++;
        totals->dropped[o->drop]++;
        totals->last_drop = tpcd_seconds();
        return;
    }
    totals->frames_done += o->lacking == 0;
    totals->frames_incomplete += o->lacking > 0;
    totals->incomplete[o->shortfall] += o->lacking > 0;
    totals->packed_bytes += o->packed_bytes;
    totals->packed_input_bytes += o->packed_bytes > 0 ? o->input_bytes : 0;
    totals->clusters += o->result.clusters.count;
    totals->launches += o->result.calls.launches;
    totals->waits += o->result.calls.waits;
    totals->tracks += o->result.tracks.count;
    count_verdict(totals, &o->result);
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        totals->counter[i] += o->result.counter[i];
    for (int i = 0; i < TPCD_STAGE_COUNT; i++)
        totals->seconds[i] += o->result.seconds[i];
}

double tpcd_packing_ratio(const tpcd_totals *t)
{
    return t->packed_bytes > 0 ? (double)t->packed_input_bytes / (double)t->packed_bytes : NAN;
}

double tpcd_packed_bits_per_cluster(const tpcd_totals *t)
{
    const uint64_t kept = t->clusters - t->counter[TPCD_COUNT_looper_clusters_dropped];
    return t->packed_bytes > 0 && kept > 0 ? CHAR_BIT * (double)t->packed_bytes / (double)kept
                                           : NAN;
}

void tpcd_outcome_describe(tpcd_outcome *o, const tpcd_assembly *frame)
{
    o->header = *tpcd_assembly_header(frame);
    o->input_bytes = tpcd_assembly_bytes(frame);
    o->shortfall = tpcd_assembly_shortfall(frame);
    if (!o->done)
        return;
    tpcd_header_add_damage(&o->header, &o->result);
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        o->lacking += o->header.missing[sector] && !tpcd_assembly_is_off(frame, sector);
}

void tpcd_outcome_send_notice(const tpcd_outcome *o, tpcd_sink sink)
{
    tpcd_log_error("run %u frame %" PRIu64 " is dropped: %s", o->header.run, o->header.frame,
                   o->error.text);
    tpcd_encode_dropped(&o->header, o->error.text, sink, &(tpcd_error){0});
}

static void warn_of_input(const tpcd_outcome *o, const tpcd_config *config)
{
    static const char *const causes[TPCD_SHORTFALL_COUNT] = {
        [TPCD_SHORT_damaged] = "its input was damaged, or marked as partial",
        [TPCD_SHORT_timeout] = "nothing more came within node.frame_timeout",
        [TPCD_SHORT_open_frames] = "the limit node.open_frames closed it",
        [TPCD_SHORT_memory] = "the limit node.memory closed it",
        [TPCD_SHORT_silent_sector] = "they are silent",
        [TPCD_SHORT_end_of_input] = "the input ended"};
    const tpcd_header *header = &o->header;
    if (o->lacking > 0)
        tpcd_log_warning("run %u frame %" PRIu64 " lacks %d of %d sectors: %s", header->run,
                         header->frame, o->lacking, tpcd_config_sectors(config),
                         causes[o->shortfall]);
}

typedef struct {
    tpcd_sink sink;
    uint64_t *packed_bytes;
} weighing;

static bool weigh(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    const weighing *w = context;
    if (strcmp(message->type, "packed") == 0)
        *w->packed_bytes += message->size;
    return w->sink.take(w->sink.context, message, error);
}

void tpcd_outcome_send(tpcd_outcome *o, const tpcd_config *config, size_t part_bytes,
                       tpcd_sink sink)
{
    if (!o->done) {
        tpcd_outcome_send_notice(o, sink);
        return;
    }
    warn_of_input(o, config);
    o->done =
        tpcd_encode_result(&o->header, config, &o->result, part_bytes,
                           (tpcd_sink){weigh, &(weighing){sink, &o->packed_bytes}}, &o->error);
    if (!o->done) /* a sink with no room for the result may still take a notice */
        tpcd_encode_dropped(&o->header, o->error.text, sink, &(tpcd_error){0});
}
