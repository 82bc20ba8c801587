#include "daemon/node/recorder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/base/threads.h"
#include "daemon/node/shared_bytes.h"

static const double HUNG_SECONDS = 5; /* for one frame, at shutdown */

typedef struct entry {
    struct entry *next;
    tpcd_record_kind kind;
    uint64_t ticket, bytes;
    size_t count;
    tpcd_bytes *message[];
} entry;

struct tpcd_recorder {
    bool wanted[TPCD_RECORD_KINDS];
    uint64_t queue_bytes;
    tpcd_archive archive; /* the thread's */
    pthread_t thread;
    tpcd_monitor monitor; /* guards all below */
    entry *first, **end;  /* the first stays in the queue while it is written */
    uint64_t tickets, latest_settled[TPCD_RECORD_KINDS];
    double last_written;
    bool stopping, abandoned;
    tpcd_recorder_counts counts;
};

/* Inside the monitor. `failure` is NULL for a frame that is on the disk. */
static void settle(tpcd_recorder *recorder, tpcd_record_kind kind, uint64_t ticket,
                   const char *failure)
{
    tpcd_recorder_counts *counts = &recorder->counts;
    (failure ? counts->unrecorded : counts->recorded)[kind]++;
    if (ticket < recorder->latest_settled[kind])
        return;
    recorder->latest_settled[kind] = ticket;
    if (failure && !counts->stopped[kind])
        tpcd_log_error("recording of %s has stopped: %s", tpcd_record_kind_names[kind], failure);
    if (!failure && counts->stopped[kind])
        tpcd_log_note("recording of %s has resumed", tpcd_record_kind_names[kind]);
    if (failure)
        tpcd_fail(&counts->cause, "%s", failure);
    counts->stopped[kind] = failure != NULL;
}

/* Outside the monitor, which the loop needs: giving memory back can take long. */
static void release_messages(const entry *e)
{
    for (size_t i = 0; i < e->count; i++)
        e->message[i]->release(e->message[i]);
}

static void *record(void *argument)
{
    tpcd_recorder *recorder = argument;
    tpcd_monitor_enter(&recorder->monitor);
    while (recorder->first || !recorder->stopping) {
        entry *e = recorder->first;
        if (!e) {
            tpcd_monitor_wait(&recorder->monitor);
            continue;
        }
        tpcd_monitor_leave(&recorder->monitor);
        tpcd_error error;
        const bool written =
            tpcd_archive_write(&recorder->archive, e->kind, e->message, e->count, &error);
        tpcd_monitor_enter(&recorder->monitor);
        if (recorder->abandoned) /* and the messages' accounts are gone */
            break;
        recorder->last_written = tpcd_seconds();
        tpcd_monitor_leave(&recorder->monitor);
        release_messages(e);
        tpcd_monitor_enter(&recorder->monitor);
        settle(recorder, e->kind, e->ticket, written ? NULL : error.text);
        recorder->counts.bytes_recorded +=
            written ? e->bytes - e->count * TPCD_MESSAGE_OVERHEAD_BYTES : 0;
        recorder->counts.bytes_queued -= e->bytes;
        recorder->counts.files_deleted = recorder->archive.files_deleted;
        recorder->first = e->next;
        if (!recorder->first)
            recorder->end = &recorder->first;
        free(e);
        tpcd_monitor_notify(&recorder->monitor);
    }
    tpcd_monitor_leave(&recorder->monitor);
    return NULL;
}

tpcd_recorder *tpcd_recorder_create(const tpcd_node_settings *settings, uint64_t queue_bytes,
                                    tpcd_error *error)
{
    tpcd_recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    recorder->wanted[TPCD_RECORD_INPUT] = settings->record_input;
    recorder->wanted[TPCD_RECORD_RESULTS] = settings->record_results;
    recorder->queue_bytes = queue_bytes;
    recorder->end = &recorder->first;
    tpcd_monitor_init(&recorder->monitor);
    if (tpcd_archive_open(&recorder->archive, settings, error) &&
        tpcd_thread_start(&recorder->thread, record, recorder, error))
        return recorder;
    tpcd_monitor_destroy(&recorder->monitor);
    free(recorder);
    return NULL;
}

void tpcd_recorder_destroy(tpcd_recorder *recorder)
{
    if (!recorder)
        return;
    tpcd_monitor_enter(&recorder->monitor);
    recorder->stopping = true;
    recorder->last_written = tpcd_seconds();
    tpcd_monitor_notify(&recorder->monitor);
    while (recorder->first && tpcd_seconds() < recorder->last_written + HUNG_SECONDS)
        tpcd_monitor_wait_until(&recorder->monitor, recorder->last_written + HUNG_SECONDS);
    const uint64_t unwritten = recorder->counts.bytes_queued;
    recorder->abandoned = recorder->first != NULL;
    tpcd_monitor_leave(&recorder->monitor);
    if (recorder->abandoned) {
        tpcd_log_error("the disk hangs: %" PRIu64 " bytes stay unrecorded", unwritten);
        pthread_detach(recorder->thread);
        return;
    }
    pthread_join(recorder->thread, NULL);
    tpcd_archive_close(&recorder->archive);
    tpcd_monitor_destroy(&recorder->monitor);
    free(recorder);
}

void tpcd_recorder_add(tpcd_recorder *recorder, tpcd_record_kind kind, const void *frame,
                       size_t messages, tpcd_message_at message_at)
{
    if (!recorder || !recorder->wanted[kind])
        return;
    entry *e = calloc(1, sizeof *e + messages * sizeof(tpcd_bytes *));
    for (; e && e->count < messages; e->count++) {
        e->message[e->count] = tpcd_shared_hold(message_at(frame, e->count));
        e->bytes += e->message[e->count]->size + TPCD_MESSAGE_OVERHEAD_BYTES;
    }
    tpcd_monitor_enter(&recorder->monitor);
    const uint64_t ticket = recorder->tickets++;
    if (e &&
        (!recorder->first || recorder->counts.bytes_queued + e->bytes <= recorder->queue_bytes)) {
        e->kind = kind;
        e->ticket = ticket;
        *recorder->end = e;
        recorder->end = &e->next;
        recorder->counts.bytes_queued += e->bytes;
        tpcd_monitor_notify(&recorder->monitor);
        e = NULL;
    } else {
        settle(recorder, kind, ticket, e ? "the disk is too slow" : "out of memory");
    }
    tpcd_monitor_leave(&recorder->monitor);
    if (e)
        release_messages(e);
    free(e);
}

tpcd_recorder_counts tpcd_recorder_count(tpcd_recorder *recorder)
{
    if (!recorder)
        return (tpcd_recorder_counts){0};
    tpcd_monitor_enter(&recorder->monitor);
    const tpcd_recorder_counts counts = recorder->counts;
    tpcd_monitor_leave(&recorder->monitor);
    return counts;
}
