#include "daemon/tools/qa/matching.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/truth/labels.h"

typedef struct {
    const tpcd_event *event;
    double start;
    size_t first_collision; /* among the published ones */
    const tpcd_match *matches;
    uint32_t *votes;  /* room for one for each track */
    uint32_t *source; /* by track: its particle's collision */
} frame_match;

static void note_fake(const tpcd_matching *m, const frame_match *f, const tpcd_event_track *track)
{
    const tpcd_event_cluster *clusters = f->event->clusters.items;
    const uint32_t *members = f->event->members.items + track->first;
    const double one = f->start + clusters[members[0]].time,
                 other = f->start + clusters[members[track->size - 1]].time;
    tpcd_place place = tpcd_place_of_track(track);
    place.on[TPCD_QA_OCCUPANCY] = tpcd_matching_occupancy(m, fmin(one, other), fmax(one, other));
    tpcd_report_add(m->report, TPCD_FIGURE_fakes, 1, &place);
}

/* A cluster's centre may lie up to a bin outside the frame of its digits. */
static bool leaves_truth(const tpcd_matching *m, const frame_match *f,
                         const tpcd_event_track *track)
{
    const uint32_t *members = f->event->members.items + track->first;
    for (size_t i = 0; i < track->size; i++) {
        const double time = f->start + f->event->clusters.items[members[i]].time;
        const tpcd_true_frame *frame = tpcd_truth_frame_at(m->truth, time + 1);
        if (time < frame->start - 1 || time > frame->start + (double)frame->bins + 1)
            return true;
    }
    return false;
}

static void match_track(tpcd_matching *m, const frame_match *f, size_t index)
{
    const tpcd_event_track *track = &f->event->tracks.items[index];
    const uint32_t *members = f->event->members.items + track->first;
    const tpcd_match *match = &f->matches[index];
    const tpcd_true_particle *particle =
        match->purity > 0 ? tpcd_truth_particle(m->truth, match->particle) : NULL;
    f->source[index] = particle ? particle->collision : TPCD_NOBODY;
    if (!match->counts)
        return;
    if (!match->pure) {
        note_fake(m, f, track);
        m->fakes_beyond_truth += leaves_truth(m, f, track);
        return;
    }
    if (!particle) /* listed by a frame that the truth lacks */
        return;
    tpcd_fate *fate = &m->fate[particle - m->truth->particles.items];
    if (!tpcd_finding_add(&fate->finding, match))
        return;
    fate->track = *track;
    fate->start = f->start;
    fate->cm_per_bin = f->event->conditions.cm_per_bin;
    fate->bz = f->event->conditions.bz;
    fate->side = tpcd_conditions_side(&m->conditions, f->event->clusters.items[*members].sector);
    fate->collision = f->event->lists_collisions && track->collision >= 0
                          ? f->first_collision + (size_t)track->collision + 1
                          : 0;
}

static void match_collisions(tpcd_matching *m, const frame_match *f)
{
    const tpcd_event *event = f->event;
    for (size_t c = 0; c < event->collisions.count; c++) {
        size_t count = 0, times;
        for (size_t i = 0; i < event->tracks.count; i++)
            if (event->tracks.items[i].collision == (int64_t)c)
                f->votes[count++] = f->source[i];
        const tpcd_event_collision *collision = &event->collisions.items[c];
        m->published.items[m->published.count++] =
            (tpcd_published){*collision, f->start + collision->time, event->conditions.cm_per_bin,
                             event->address.frame, tpcd_commonest(f->votes, count, &times)};
    }
}

static bool begin(tpcd_matching *m, const tpcd_conditions *conditions)
{
    m->conditions = *conditions;
    for (int row = 0; row < conditions->rows; row++)
        m->pads +=
            (double)conditions->row[row].pads * conditions->sides * conditions->sectors_per_side;
    m->fate = calloc(m->truth->particles.count + 1, sizeof *m->fate);
    m->has_result = calloc(m->truth->frames.count, sizeof *m->has_result);
    return m->fate && m->has_result;
}

static bool note_event(tpcd_matching *m, const tpcd_event *event, const tpcd_match *matches,
                       tpcd_error *error)
{
    const tpcd_frame_address *at = &event->address;
    const tpcd_true_frame *frame = tpcd_truth_frame(m->truth, at->frame);
    if (!m->fate && !begin(m, &event->conditions))
        return tpcd_fail(error, "out of memory");
    if (m->has_result[frame - m->truth->frames.items])
        return tpcd_fail(error, "frame %" PRIu64 " has two results", at->frame);
    m->has_result[frame - m->truth->frames.items] = true;
    m->lists_collisions |= event->lists_collisions;

    const frame_match f = {event,
                           frame->start,
                           m->published.count,
                           matches,
                           calloc(event->tracks.count + 1, sizeof *f.votes),
                           calloc(event->tracks.count + 1, sizeof *f.source)};
    const bool fits = f.votes && f.source && TPCD_RESERVE(m->published, event->collisions.count);
    for (size_t i = 0; fits && i < event->tracks.count; i++)
        match_track(m, &f, i);
    if (fits)
        match_collisions(m, &f);
    free(f.votes);
    free(f.source);
    return fits || tpcd_fail(error, "out of memory");
}

bool tpcd_match_event(tpcd_matching *m, const tpcd_event *event, tpcd_error *error)
{
    tpcd_match *matches = tpcd_match_all_tracks(m->truth, event, m->cuts->min_clusters, error);
    const bool noted = matches && note_event(m, event, matches, error);
    if (noted)
        tpcd_match_decays(m, event, matches);
    free(matches);
    return noted;
}

void tpcd_matching_free(tpcd_matching *m)
{
    free(m->fate);
    free(m->has_result);
    free(m->published.items);
}

bool tpcd_matching_covers(const tpcd_matching *m, double from, double to)
{
    const tpcd_true_frame *first = tpcd_truth_frame_at(m->truth, from),
                          *last = tpcd_truth_frame_at(m->truth, to);
    if (!(from >= first->start && to < last->start + (double)last->bins))
        return false;
    for (const tpcd_true_frame *f = first; f <= last; f++)
        if (!m->has_result[f - m->truth->frames.items] ||
            (f > first && f->frame != f[-1].frame + 1))
            return false;
    return true;
}

double tpcd_matching_occupancy(const tpcd_matching *m, double from, double to)
{
    return 100 * tpcd_truth_digits_per_bin(m->truth, from, to) / m->pads;
}
