#include "daemon/gaps.h"

#include <inttypes.h>

#include "daemon/log.h"

static void remove_gap(tpcd_gaps *gaps, size_t index)
{
    memmove(&gaps->gap[index], &gaps->gap[index + 1],
            (--gaps->gap_count - index) * sizeof *gaps->gap);
}

static void name_gap(tpcd_gaps *gaps, size_t index)
{
    const tpcd_span_of_frames *gap = &gaps->gap[index];
    if (gap->first == gap->last)
        tpcd_log_warning("gap: run %u frame %" PRIu64, gap->run, gap->first);
    else
        tpcd_log_warning("gap: run %u frames %" PRIu64 " to %" PRIu64, gap->run, gap->first,
                         gap->last);
    remove_gap(gaps, index);
}

/* Of the frames from `first` up to, but without, `end`; there may be none. */
static void open_gap(tpcd_gaps *gaps, uint32_t run, uint64_t first, uint64_t end, double since)
{
    if (first == end)
        return;
    if (gaps->gap_count == TPCD_OPEN_GAPS)
        name_gap(gaps, 0);
    gaps->gap[gaps->gap_count++] = (tpcd_span_of_frames){run, first, end - 1, since};
}

static void fill(tpcd_gaps *gaps, tpcd_frame_id id)
{
    for (size_t i = 0; i < gaps->gap_count; i++) {
        const tpcd_span_of_frames gap = gaps->gap[i];
        if (gap.run != id.run || id.frame < gap.first || id.frame > gap.last)
            continue;
        remove_gap(gaps, i);
        open_gap(gaps, id.run, gap.first, id.frame, gap.since);
        open_gap(gaps, id.run, id.frame + 1, gap.last + 1, gap.since);
        return;
    }
}

void tpcd_gaps_add(tpcd_gaps *gaps, tpcd_frame_id frame, double now)
{
    for (size_t i = 0; i < TPCD_MIN(gaps->run_count, TPCD_GAP_RUNS); i++) {
        tpcd_span_of_frames *run = &gaps->run[i];
        if (run->run != frame.run)
            continue;
        if (frame.frame > run->last)
            open_gap(gaps, frame.run, run->last + 1, frame.frame, now);
        else if (frame.frame < run->first)
            open_gap(gaps, frame.run, frame.frame + 1, run->first, now);
        else
            fill(gaps, frame);
        run->first = TPCD_MIN(run->first, frame.frame);
        run->last = TPCD_MAX(run->last, frame.frame);
        return;
    }
    gaps->run[gaps->run_count++ % TPCD_GAP_RUNS] =
        (tpcd_span_of_frames){frame.run, frame.frame, frame.frame, now};
}

void tpcd_gaps_name(tpcd_gaps *gaps, double time)
{
    for (size_t i = 0; i < gaps->gap_count;) {
        if (gaps->gap[i].since <= time)
            name_gap(gaps, i);
        else
            i++;
    }
}
