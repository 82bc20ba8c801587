#include "proto/frames/stitcher.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/stages/pages/layout.h"

enum {
    FRAMES_BEYOND_A_GAP = 2, /* after which the missing one is given up */
    MAX_FRAMES_BEHIND = 16,  /* so that a stray number far ahead is not held for ever */
};

struct tpcd_held_frame {
    tpcd_held_frame *next;
    tpcd_header header;
    uint32_t margin_bins;
    tpcd_held_clusters *clusters;
    bool damaged;
    void *owner;    /* NULL once released */
    bool cut_after; /* it was released without its successor, which so must not borrow from it */
};

static bool joins_next(const tpcd_held_frame *f)
{
    return f->next && f->next->header.frame == f->header.frame + 1 && !f->cut_after;
}

static tpcd_held_frame *first_waiting(const tpcd_stitcher *s)
{
    tpcd_held_frame *f = s->first;
    while (f && !f->owner)
        f = f->next;
    return f;
}

static void drop_first(tpcd_stitcher *s)
{
    tpcd_held_frame *f = s->first;
    s->first = f->next;
    tpcd_held_clusters_release(f->clusters);
    free(f);
}

bool tpcd_stitcher_breaks(const tpcd_stitcher *stitcher, const tpcd_header *header)
{
    for (const tpcd_held_frame *f = stitcher->first; f; f = f->next)
        if (f->header.run != header->run || f->header.frame == header->frame ||
            (f->header.frame > header->frame &&
             (!f->owner || f->header.frame - header->frame > MAX_FRAMES_BEHIND)))
            return true;
    return false;
}

/* An orbit is no whole number of bins, and a clock may be a little off, so each has some slack. */
static bool touch(const tpcd_header *a, const tpcd_header *b, double bin_us, tpcd_error *gap)
{
    const double orbit_bins = (double)TPCD_ORBIT_CROSSINGS / TPCD_BIN_CROSSINGS, clock_error = 1e-3,
                 ns_per_us = 1e3;
    const bool by_orbit = a->has_first_orbit && b->has_first_orbit;
    if (!by_orbit && !(a->has_start_ns && b->has_start_ns))
        return true;
    /* The LHC's counter wraps at 32 bits. */
    const double apart = by_orbit
                             ? (int32_t)(b->first_orbit - a->first_orbit) * orbit_bins
                             : (double)(int64_t)(b->start_ns - a->start_ns) / (ns_per_us * bin_us);
    const double slack = by_orbit ? floor(orbit_bins) : 1 + clock_error * a->bins;
    return fabs(apart - a->bins) < slack ||
           tpcd_fail(gap,
                     "run %u frame %" PRIu64
                     " has %u bins, but by `%s` the next starts %.0f bins after it; frames are "
                     "stitched by their numbers, so tracks break at such borders",
                     a->run, a->frame, a->bins, by_orbit ? "first_orbit" : "start_ns", apart);
}

static bool is_first_of_run(tpcd_told_run *last, uint32_t run)
{
    const bool first = !last->told || last->run != run;
    *last = (tpcd_told_run){true, run};
    return first;
}

bool tpcd_stitcher_finds_gap(tpcd_stitcher *stitcher, const tpcd_header *header, double bin_us,
                             tpcd_error *warning)
{
    if (tpcd_stitcher_breaks(stitcher, header))
        return false;
    for (const tpcd_held_frame *f = stitcher->first; f; f = f->next)
        if ((f->header.frame + 1 == header->frame && !touch(&f->header, header, bin_us, warning)) ||
            (f->header.frame == header->frame + 1 && !touch(header, &f->header, bin_us, warning)))
            return is_first_of_run(&stitcher->gap, header->run);
    return false;
}

bool tpcd_stitcher_finds_pause(tpcd_stitcher *stitcher, const tpcd_header *header,
                               tpcd_error *warning)
{
    const tpcd_held_frame *last = stitcher->first;
    while (last && last->next)
        last = last->next;
    if (!last || !last->cut_after || last->header.run != header->run ||
        last->header.frame + 1 != header->frame)
        return false;
    /* Enough also where a node's run of frames ends, and the last ones wait beyond the gap. */
    const uint32_t in_flight =
        (last->margin_bins + header->bins - 1) / header->bins + FRAMES_BEYOND_A_GAP;
    tpcd_fail(warning,
              "run %u frame %" PRIu64 " came over node.frame_timeout after the one before, so "
              "tracks break at that border; with frames of %u bins, give senders that have "
              "--archiver an --in-flight of %u or more, and for a slow sender raise the timeout",
              header->run, header->frame, header->bins, in_flight);
    return is_first_of_run(&stitcher->pause, header->run);
}

void tpcd_stitcher_clear(tpcd_stitcher *stitcher)
{
    while (stitcher->first)
        drop_first(stitcher);
}

bool tpcd_stitcher_add(tpcd_stitcher *stitcher, const tpcd_header *header, bool damaged,
                       uint32_t margin_bins, tpcd_held_clusters *clusters, void *owner,
                       tpcd_error *error)
{
    tpcd_held_frame *added = malloc(sizeof *added), **place = &stitcher->first;
    if (!added) {
        tpcd_held_clusters_release(clusters);
        return TPCD_FAIL_NO_MEMORY(error, "stitching");
    }
    while (*place && (*place)->header.frame < header->frame)
        place = &(*place)->next;
    *added = (tpcd_held_frame){.next = *place,
                               .header = *header,
                               .margin_bins = margin_bins,
                               .clusters = clusters,
                               .damaged = damaged,
                               .owner = owner};
    *place = added;
    return true;
}

/* The last frame that `f` borrows from, and the bins after `f` up to that one's end. */
static tpcd_held_frame *reach(tpcd_held_frame *f, uint64_t *bins)
{
    const uint32_t margin_bins = f->margin_bins;
    for (*bins = 0; *bins < margin_bins && joins_next(f); f = f->next)
        *bins += f->next->header.bins;
    return f;
}

void *tpcd_stitcher_due(const tpcd_stitcher *stitcher, bool now)
{
    tpcd_held_frame *own = first_waiting(stitcher);
    if (!own)
        return NULL;
    uint64_t bins;
    const tpcd_held_frame *last = reach(own, &bins);
    int beyond = 0;
    for (const tpcd_held_frame *f = last->next; f; f = f->next)
        beyond++;
    return now || bins >= own->margin_bins || last->cut_after || beyond >= FRAMES_BEYOND_A_GAP
               ? own->owner
               : NULL;
}

/* Leaves only the frames before `own` that it borrows from, and returns their bins. */
static uint64_t drop_unneeded(tpcd_stitcher *s, const tpcd_held_frame *own)
{
    for (;; drop_first(s)) {
        uint64_t bins = 0;
        const tpcd_held_frame *f = s->first;
        for (; f != own && joins_next(f); f = f->next)
            bins += f->header.bins;
        if (f == own && (own == s->first || bins - s->first->header.bins < own->margin_bins))
            return bins;
    }
}

/* A reload can switch a sector off between two frames, which leaves neither damaged. */
static bool lends_all(const tpcd_held_frame *neighbour, const tpcd_held_frame *own)
{
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        if (neighbour->header.missing[sector] && !own->header.missing[sector])
            return false;
    return !neighbour->damaged;
}

tpcd_stitch *tpcd_stitcher_release(tpcd_stitcher *stitcher, tpcd_header *header, tpcd_error *error)
{
    tpcd_held_frame *own = first_waiting(stitcher);
    uint64_t after;
    const uint64_t before = drop_unneeded(stitcher, own);
    tpcd_held_frame *last = reach(own, &after);
    own->owner = NULL;
    last->cut_after |= after < own->margin_bins;
    header->stitching = true;
    header->stitched = TPCD_MIN(before, after) >= own->margin_bins;
    for (const tpcd_held_frame *f = stitcher->first; f != last->next; f = f->next)
        header->stitched &= f == own || lends_all(f, own);

    const tpcd_held_frame *f = stitcher->first;
    tpcd_stitch *stitch =
        tpcd_stitch_create((size_t)(last->header.frame - f->header.frame) + 1, error);
    if (!stitch)
        return NULL;
    stitch->margin_bins = own->margin_bins;
    stitch->own = (size_t)(own->header.frame - f->header.frame);
    for (size_t i = 0; i < stitch->count; i++, f = f->next)
        stitch->frames[i] = tpcd_held_clusters_share(f->clusters);
    return stitch;
}
