#include "proto/frames/stitcher.h"

#include <stdlib.h>

enum {
    FRAMES_BEYOND_A_GAP = 2, /* after which the missing one is given up */
    MAX_FRAMES_BEHIND = 16,  /* so that a stray number far ahead is not held for ever */
};

struct tpcd_held_frame {
    tpcd_held_frame *next;
    uint32_t run, bins, margin_bins;
    uint64_t number;
    tpcd_held_clusters *clusters;
    bool damaged, missing[TPCD_MAX_SECTORS];
    void *owner;    /* NULL once released */
    bool cut_after; /* it was released without its successor, which so must not borrow from it */
};

static bool joins_next(const tpcd_held_frame *f)
{
    return f->next && f->next->number == f->number + 1 && !f->cut_after;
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
        if (f->run != header->run || f->number == header->frame ||
            (f->number > header->frame &&
             (!f->owner || f->number - header->frame > MAX_FRAMES_BEHIND)))
            return true;
    return false;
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
    while (*place && (*place)->number < header->frame)
        place = &(*place)->next;
    *added = (tpcd_held_frame){.next = *place,
                               .run = header->run,
                               .bins = header->bins,
                               .margin_bins = margin_bins,
                               .number = header->frame,
                               .clusters = clusters,
                               .damaged = damaged,
                               .owner = owner};
    memcpy(added->missing, header->missing, sizeof added->missing);
    *place = added;
    return true;
}

/* The last frame that `f` borrows from, and the bins after `f` up to that one's end. */
static tpcd_held_frame *reach(tpcd_held_frame *f, uint64_t *bins)
{
    const uint32_t margin_bins = f->margin_bins;
    for (*bins = 0; *bins < margin_bins && joins_next(f); f = f->next)
        *bins += f->next->bins;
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
            bins += f->bins;
        if (f == own && (own == s->first || bins - s->first->bins < own->margin_bins))
            return bins;
    }
}

/* A reload can switch a sector off between two frames, which leaves neither damaged. */
static bool lends_all(const tpcd_held_frame *neighbour, const tpcd_held_frame *own)
{
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        if (neighbour->missing[sector] && !own->missing[sector])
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
    tpcd_stitch *stitch = tpcd_stitch_create((size_t)(last->number - f->number) + 1, error);
    if (!stitch)
        return NULL;
    stitch->margin_bins = own->margin_bins;
    stitch->own = (size_t)(own->number - f->number);
    for (size_t i = 0; i < stitch->count; i++, f = f->next)
        stitch->frames[i] = tpcd_held_clusters_share(f->clusters);
    return stitch;
}
