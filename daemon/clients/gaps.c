#include "daemon/clients/gaps.h"

#include <inttypes.h>

#include "daemon/base/log.h"

static void remove_gap(tpcd_gaps *gaps, size_t index)
{
    memmove(&gaps->gap[index], &gaps->gap[index + 1],
            (--gaps->gap_count - index) * sizeof *gaps->gap);
}

static void name_gap(tpcd_gap *gap)
{
    if (gap->named)
        return;
    gap->named = true;
    if (gap->absent.first == gap->absent.last)
        tpcd_log_warning("gap: run %u frame %" PRIu64, gap->run, gap->absent.first);
    else
        tpcd_log_warning("gap: run %u frames %" PRIu64 " to %" PRIu64, gap->run, gap->absent.first,
                         gap->absent.last);
}

/* One `like` that, of the frames from `first` up to, but without, `end`; there may be none. */
static void open_gap(tpcd_gaps *gaps, tpcd_gap like, uint64_t first, uint64_t end)
{
    if (first == end)
        return;
    if (gaps->gap_count == TPCD_KEPT_GAPS) {
        name_gap(gaps->gap);
        remove_gap(gaps, 0);
    }
    like.absent = (tpcd_frame_span){first, end - 1};
    gaps->gap[gaps->gap_count++] = like;
}

static bool holds(tpcd_frame_span span, uint64_t frame)
{
    return span.first <= frame && frame <= span.last;
}

/* The newest gap that it lies in. False if there is none. */
static bool fill(tpcd_gaps *gaps, tpcd_frame_id id)
{
    for (size_t i = gaps->gap_count; i-- > 0;) {
        const tpcd_gap gap = gaps->gap[i];
        if (gap.run != id.run || !holds(gap.absent, id.frame))
            continue;
        remove_gap(gaps, i);
        open_gap(gaps, gap, gap.absent.first, id.frame);
        open_gap(gaps, gap, id.frame + 1, gap.absent.last + 1);
        return true;
    }
    return false;
}

static void widen(tpcd_gaps *gaps, tpcd_frame_span *span, tpcd_frame_id id, double now)
{
    const tpcd_gap like = {.run = id.run, .since = now};
    if (id.frame > span->last)
        open_gap(gaps, like, span->last + 1, id.frame);
    else
        open_gap(gaps, like, id.frame + 1, span->first);
    *span = (tpcd_frame_span){TPCD_MIN(span->first, id.frame), TPCD_MAX(span->last, id.frame)};
}

static void add_to_run(tpcd_gaps *gaps, tpcd_gap_run *run, tpcd_frame_id id, double now)
{
    if (!holds(run->seen, id.frame)) {
        /* A sender that began again at the start owes all frames since. Others repeat only some. */
        if (run->repeating && run->repeated.first == run->seen.first && id.frame > run->seen.last)
            run->seen.last = run->repeated.last;
        run->repeating = false;
        widen(gaps, &run->seen, id, now);
    } else if (run->repeating && !holds(run->repeated, id.frame)) {
        fill(gaps, id);
        widen(gaps, &run->repeated, id, now);
    } else if (!fill(gaps, id)) {
        run->repeating = true;
        run->repeated = (tpcd_frame_span){id.frame, id.frame};
    }
}

static bool opens_frame(tpcd_gaps *gaps, const tpcd_message *message)
{
    const tpcd_frame_opening opening = {{message->header.run, message->header.frame},
                                        message->type,
                                        message->sector,
                                        message->part};
    for (size_t i = 0; i < TPCD_MIN(gaps->opening_count, TPCD_GAP_FRAMES); i++) {
        const tpcd_frame_opening *known = &gaps->opening[i];
        if (tpcd_frame_id_compare(known->id, opening.id) == 0)
            return known->type == opening.type && known->sector == opening.sector &&
                   known->part == opening.part;
    }
    gaps->opening[gaps->opening_count++ % TPCD_GAP_FRAMES] = opening;
    return true;
}

void tpcd_gaps_add(tpcd_gaps *gaps, const tpcd_message *message, double now)
{
    if (message->type == TPCD_MESSAGE_OTHER || !opens_frame(gaps, message))
        return;
    const tpcd_frame_id id = {message->header.run, message->header.frame};
    for (size_t i = 0; i < TPCD_MIN(gaps->run_count, TPCD_GAP_RUNS); i++) {
        if (gaps->run[i].run == id.run) {
            add_to_run(gaps, &gaps->run[i], id, now);
            return;
        }
    }
    gaps->run[gaps->run_count++ % TPCD_GAP_RUNS] =
        (tpcd_gap_run){.run = id.run, .seen = {id.frame, id.frame}};
}

void tpcd_gaps_name(tpcd_gaps *gaps, double time)
{
    for (size_t i = 0; i < gaps->gap_count; i++)
        if (gaps->gap[i].since <= time)
            name_gap(&gaps->gap[i]);
}
