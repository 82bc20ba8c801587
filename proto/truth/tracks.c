#include "proto/truth/tracks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/truth/labels.h"

enum { PURE_TENTHS = 9 };
static const double LEAST_COVERAGE = 0.5;

typedef struct {
    const tpcd_event *event;
    tpcd_label *labels;
    uint32_t *votes; /* room for two for each member */
} frame_match;

uint64_t tpcd_least_track_clusters(const tpcd_conditions *conditions)
{
    const double share_of_rows = 20.0 / 152, fewest = 5;
    return (uint64_t)fmax(round(share_of_rows * conditions->rows), fewest);
}

static uint32_t rows_of(const frame_match *f, const tpcd_event_track *track, uint32_t id)
{
    bool seen[TPCD_MAX_ROWS] = {false};
    uint32_t rows = 0;
    for (size_t i = 0; i < track->size; i++) {
        const uint32_t cluster = f->event->members.items[track->first + i];
        const uint8_t row = f->event->clusters.items[cluster].row;
        if (!seen[row] && (f->labels[cluster].id[0] == id || f->labels[cluster].id[1] == id)) {
            seen[row] = true;
            rows++;
        }
    }
    return rows;
}

static tpcd_match match_track(const frame_match *f, const tpcd_event_track *track,
                              uint64_t min_clusters)
{
    for (size_t i = 0; i < track->size; i++) {
        const tpcd_label label = f->labels[f->event->members.items[track->first + i]];
        f->votes[2 * i] = label.id[0];
        f->votes[2 * i + 1] = label.id[1] == label.id[0] ? TPCD_NOBODY : label.id[1];
    }
    size_t own;
    const uint32_t id = tpcd_commonest(f->votes, 2 * track->size, &own);
    return (tpcd_match){.particle = id,
                        .rows = own ? rows_of(f, track, id) : 0,
                        .purity = own ? (float)own / (float)track->size : 0,
                        .pure = own && 10 * own >= PURE_TENTHS * track->size,
                        .counts = track->size >= min_clusters};
}

tpcd_match *tpcd_match_all_tracks(const tpcd_truth *truth, const tpcd_event *event,
                                  uint64_t min_clusters, tpcd_error *error)
{
    const tpcd_frame_address *at = &event->address;
    const tpcd_true_frame *frame = tpcd_truth_frame(truth, at->frame);
    if (!frame || at->run != truth->run || at->bins != frame->bins) {
        tpcd_fail(error,
                  "the truth has no frame %" PRIu64 " of run %" PRIu64 " with %" PRIu64
                  " bins, so it belongs to other data",
                  at->frame, at->run, at->bins);
        return NULL;
    }
    const frame_match f = {event, tpcd_label_clusters(truth, event, frame->start),
                           calloc(2 * event->members.count + 1, sizeof *f.votes)};
    tpcd_match *matches =
        f.labels && f.votes ? calloc(event->tracks.count + 1, sizeof *matches) : NULL;
    for (size_t i = 0; matches && i < event->tracks.count; i++)
        matches[i] = match_track(&f, &event->tracks.items[i], min_clusters);
    if (!matches)
        TPCD_FAIL_NO_MEMORY(error, "matching %zu tracks", event->tracks.count);
    free(f.labels);
    free(f.votes);
    return matches;
}

bool tpcd_finding_add(tpcd_finding *finding, const tpcd_match *match)
{
    if (!match->counts || !match->pure)
        return false;
    finding->tracks++;
    const bool best = match->rows > finding->rows;
    finding->rows = TPCD_MAX(finding->rows, match->rows);
    return best;
}

double tpcd_finding_coverage(tpcd_finding finding, uint32_t crossed_rows)
{
    return fmin(finding.rows / fmax(crossed_rows, 1), 1);
}

bool tpcd_finding_suffices(tpcd_finding finding, uint32_t crossed_rows)
{
    return tpcd_finding_coverage(finding, crossed_rows) >= LEAST_COVERAGE;
}
