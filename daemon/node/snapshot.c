#include "daemon/node/snapshot.h"

#include <inttypes.h>

#include "daemon/base/log.h"

const char *const tpcd_alarm_names[TPCD_ALARM_COUNT] = {TPCD_ALARMS(TPCD_CAUSE_NAME)};

static const double DROP_ALARM_SECONDS = 60; /* long enough for any scrape to see it */
/* Good frames in a row that end the alarm, so that a marginal calibration does not flap it. */
enum { GOOD_CALIBRATION_FRAMES = 3 };

static void check_sectors(tpcd_snapshot *s)
{
    char list[TPCD_ERROR_BYTES] = "";
    for (int sector = 0; sector < s->sectors; sector++)
        if (s->assembled->sector[sector].frames_absent >= TPCD_SILENT_FRAMES &&
            !s->version->sectors_off[sector])
            snprintf(list + strlen(list), sizeof list - strlen(list), " %d", sector);
    if (*list)
        tpcd_fail(&s->alarm[TPCD_ALARM_silent_sector], "frames come with nothing from sectors%s",
                  list);
}

static void check_input(tpcd_snapshot *s)
{
    const tpcd_inlet *inlet = s->inlet;
    const double timeout = inlet->settings->input_timeout, quiet = s->time - inlet->quiet_since;
    if (timeout > 0 && inlet->quiet_since > 0 && quiet > timeout && !inlet->paused &&
        !inlet->stopping)
        tpcd_fail(&s->alarm[TPCD_ALARM_no_input], "no usable input has come for %.0f s", quiet);
}

static void check_frames(tpcd_snapshot *s)
{
    const tpcd_totals *totals = &s->totals;
    const uint64_t in_hand = totals->frames_queued + totals->frames_running;
    if (in_hand > 0 && s->time - totals->last_progress > s->inlet->settings->stall_timeout)
        tpcd_fail(&s->alarm[TPCD_ALARM_stalled],
                  "no frame has ended for %.0f s, with %" PRIu64 " in hand",
                  s->time - totals->last_progress, in_hand);
    if (totals->frames_dropped > 0 && s->time - totals->last_drop < DROP_ALARM_SECONDS)
        tpcd_fail(&s->alarm[TPCD_ALARM_frames_dropped],
                  "%" PRIu64 " dropped since the start, the last in the past minute",
                  totals->frames_dropped);
    if (totals->verdicts[TPCD_CHECK_off] > 0 && totals->good_since_off < GOOD_CALIBRATION_FRAMES)
        s->alarm[TPCD_ALARM_calibration_off] = tpcd_describe_check(&totals->last_off);
    s->alarm[TPCD_ALARM_gpu_fallback] = s->engine.cause;
    s->alarm[TPCD_ALARM_gpu_missing] = s->engine.gpu_missing;
}

static void check_services(tpcd_snapshot *s)
{
    const tpcd_inlet *inlet = s->inlet;
    if (s->recording.stopped[TPCD_RECORD_INPUT] || s->recording.stopped[TPCD_RECORD_RESULTS])
        s->alarm[TPCD_ALARM_recording_stopped] = s->recording.cause;
    if (inlet->settings->lossless && inlet->outlet->counts.subscriptions_to_last == 0)
        tpcd_fail(&s->alarm[TPCD_ALARM_archiver_away], "node.lossless, and nobody takes `%s`",
                  inlet->outlet->last_topic);
    if (inlet->budget->resident > inlet->budget->limit)
        tpcd_fail(&s->alarm[TPCD_ALARM_over_budget],
                  "%" PRIu64 " MiB are resident, and node.memory is %" PRIu64,
                  inlet->budget->resident >> 20, inlet->budget->limit >> 20);
    s->alarm[TPCD_ALARM_reload_failed] = inlet->reloader->last_error;
}

void tpcd_snapshot_take(tpcd_snapshot *snapshot, const tpcd_inlet *inlet)
{
    *snapshot = (tpcd_snapshot){.time = tpcd_seconds(),
                                .inlet = inlet,
                                .assembled = tpcd_assembler_count(inlet->assembler),
                                .totals = tpcd_workers_totals(inlet->workers),
                                .engine = tpcd_workers_engine(inlet->workers),
                                .recording = tpcd_recorder_count(inlet->recorder),
                                .version = tpcd_reloader_in_force(inlet->reloader)};
    snapshot->sectors = tpcd_config_sectors(&snapshot->version->settings.config);
    for (int i = 0; i < TPCD_REFUSAL_COUNT; i++)
        snapshot->messages_rejected += snapshot->assembled->refused[i];
    check_sectors(snapshot);
    check_input(snapshot);
    check_frames(snapshot);
    check_services(snapshot);
}
