#include "daemon/tools/qa/comparing.h"

#include <math.h>
#include <stdlib.h>

#include "proto/truth/labels.h"

/* Two cluster finders put one cluster within this many pads and time bins of each other. */
static const float SAME_CLUSTER_CELLS = 1;

typedef struct {
    uint32_t row; /* through all sectors */
    float time, pad;
    uint32_t track;
} hit;

typedef struct {
    uint32_t track; /* the other result's that has the most of its clusters */
    size_t shared;
} nearest;

typedef struct {
    const tpcd_event *event;
    hit *hits; /* of the tracks that count, by row and time */
    size_t hit_count;
    nearest *nearest; /* by track */
} result;

static hit hit_of(const tpcd_event *event, size_t member, size_t track)
{
    const tpcd_event_cluster *c = &event->clusters.items[event->members.items[member]];
    return (hit){(uint32_t)c->sector * TPCD_MAX_ROWS + c->row, c->time, c->pad, (uint32_t)track};
}

static int by_place(const void *left, const void *right)
{
    const hit *a = left, *b = right;
    return a->row != b->row ? (int)a->row - (int)b->row : (a->time > b->time) - (a->time < b->time);
}

static bool list_hits(result *r, const tpcd_qa_cuts *cuts)
{
    r->hits = calloc(r->event->members.count + 1, sizeof *r->hits);
    r->nearest = calloc(r->event->tracks.count + 1, sizeof *r->nearest);
    if (!r->hits || !r->nearest)
        return false;
    for (size_t i = 0; i < r->event->tracks.count; i++) {
        const tpcd_event_track *t = &r->event->tracks.items[i];
        for (size_t k = 0; t->size >= cuts->min_clusters && k < t->size; k++)
            r->hits[r->hit_count++] = hit_of(r->event, t->first + k, i);
    }
    qsort(r->hits, r->hit_count, sizeof *r->hits, by_place);
    return true;
}

static size_t first_hit_from(const result *r, const hit *from)
{
    size_t low = 0, high = r->hit_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (by_place(&r->hits[middle], from) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A cluster votes for the tracks of the other result's nearest one. */
static bool find_nearest(const result *mine, const result *other)
{
    TPCD_ARRAY(uint32_t) votes = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < mine->event->tracks.count; i++) {
        const tpcd_event_track *t = &mine->event->tracks.items[i];
        votes.count = 0;
        for (size_t k = 0; fits && k < t->size; k++) {
            const hit h = hit_of(mine->event, t->first + k, i);
            const size_t before = votes.count;
            float least = SAME_CLUSTER_CELLS;
            const hit *o = other->hits + first_hit_from(other, &(hit){h.row, h.time - least, 0, 0});
            for (; fits && o < other->hits + other->hit_count && o->row == h.row &&
                   o->time <= h.time + least;
                 o++) {
                const float distance = fmaxf(fabsf(o->time - h.time), fabsf(o->pad - h.pad));
                if (distance > least)
                    continue;
                votes.count = distance < least ? before : votes.count;
                least = distance;
                fits = TPCD_RESERVE(votes, 1);
                if (fits)
                    votes.items[votes.count++] = o->track;
            }
        }
        mine->nearest[i].track = tpcd_commonest(votes.items, votes.count, &mine->nearest[i].shared);
    }
    free(votes.items);
    return fits;
}

/* Partners choose each other, and one of them has half of its clusters on the other. */
static const tpcd_event_track *partner_of(const result *mine, const result *other, size_t track)
{
    const nearest forth = mine->nearest[track];
    if (!forth.shared || other->nearest[forth.track].track != track)
        return NULL;
    const tpcd_event_track *partner = &other->event->tracks.items[forth.track];
    return 2 * forth.shared >= mine->event->tracks.items[track].size ||
                   2 * other->nearest[forth.track].shared >= partner->size
               ? partner
               : NULL;
}

static void add_pair(tpcd_report *r, const tpcd_event_track *a, const tpcd_event_track *b)
{
    const tpcd_place place = tpcd_place_of_track(a);
    const double pt = 100 * (tpcd_event_track_pt(a) / tpcd_event_track_pt(b) - 1);
    const double dedx = a->dedx > 0 && b->dedx > 0 ? 100 * ((double)a->dedx / b->dedx - 1) : NAN;
    if (isfinite(pt))
        tpcd_report_add(r, TPCD_FIGURE_same_charge, (a->qpt > 0) == (b->qpt > 0), NULL);
    tpcd_report_add(r, TPCD_FIGURE_clusters_difference, (double)a->size - (double)b->size, &place);
    tpcd_report_add(r, TPCD_FIGURE_pt_difference_percent, pt, &place);
    tpcd_report_add(r, TPCD_FIGURE_pt_spread_percent, pt, &place);
    tpcd_report_add(r, TPCD_FIGURE_dedx_difference_percent, dedx, &place);
    tpcd_report_add(r, TPCD_FIGURE_dedx_spread_percent, dedx, &place);
    tpcd_report_fill(r, TPCD_HISTOGRAM_pt_difference, pt, 0);
    tpcd_report_fill(r, TPCD_HISTOGRAM_dedx_difference, dedx, 0);
}

static void add_tracks(tpcd_report *r, const tpcd_qa_cuts *cuts, const result *mine,
                       const result *theirs, bool other)
{
    const tpcd_event *event = mine->event;
    size_t counted = 0, pieces = 0, alone = 0;
    for (size_t i = 0; i < event->tracks.count; i++) {
        const tpcd_event_track *t = &event->tracks.items[i];
        if (t->size < cuts->min_clusters)
            continue;
        const tpcd_event_track *partner = partner_of(mine, theirs, i);
        const tpcd_place place = tpcd_place_of_track(t);
        const bool piece = 2 * mine->nearest[i].shared >= t->size;
        counted++;
        tpcd_report_add(r, other ? TPCD_FIGURE_other_matched : TPCD_FIGURE_matched, partner != NULL,
                        &place);
        if (partner && !other)
            add_pair(r, t, partner);
        if (partner)
            continue;
        ++*(piece ? &pieces : &alone);
        if (r->unmatched.count == TPCD_QA_MAX_UNMATCHED)
            continue;
        if (TPCD_RESERVE(r->unmatched, 1))
            r->unmatched.items[r->unmatched.count++] = (tpcd_unmatched){other,
                                                                        piece,
                                                                        event->address.run,
                                                                        event->address.frame,
                                                                        i,
                                                                        t->size,
                                                                        place.on[TPCD_QA_PT],
                                                                        place.on[TPCD_QA_ETA],
                                                                        tpcd_event_track_phi(t)};
        else
            r->short_of_memory = true;
    }
    if (other)
        tpcd_report_add(r, TPCD_FIGURE_other_tracks, (double)counted, NULL);
    tpcd_report_add(r, other ? TPCD_FIGURE_other_pieces : TPCD_FIGURE_pieces, (double)pieces, NULL);
    tpcd_report_add(r, other ? TPCD_FIGURE_other_alone : TPCD_FIGURE_alone, (double)alone, NULL);
}

void tpcd_qa_compare(tpcd_report *report, const tpcd_qa_cuts *cuts, const tpcd_event *here,
                     const tpcd_event *there)
{
    result a = {.event = here}, b = {.event = there};
    if (list_hits(&a, cuts) && list_hits(&b, cuts) && find_nearest(&a, &b) &&
        find_nearest(&b, &a)) {
        add_tracks(report, cuts, &a, &b, false);
        add_tracks(report, cuts, &b, &a, true);
    } else {
        report->short_of_memory = true;
    }
    free(a.hits);
    free(a.nearest);
    free(b.hits);
    free(b.nearest);
}
