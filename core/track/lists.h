/* What the stages from the tracker on hand to each other: lists of hits, their fits, and the links
 * between them. Each list is a *leg*, a stretch of a track along which x rises. A track is a
 * *chain* of legs; only a looper or a cosmic muon has more than one. */
#ifndef TPCD_CORE_TRACK_LISTS_H
#define TPCD_CORE_TRACK_LISTS_H

#include "core/base/count.h"
#include "core/model/result.h"
#include "core/track/time0.h"

#define TPCD_NO_LIST UINT32_MAX
#define TPCD_NO_END UINT32_MAX

enum { TPCD_SIDE_A = 1, TPCD_SIDE_C = 2, TPCD_BOTH_SIDES = 3 };

typedef struct {
    uint32_t begin, count; /* in `hit`, by rising row, with at most two on a row */
    float time;            /* the electrode time; any time nearby if the source is "assumed" */
    uint8_t source;        /* of that time: a TPCD_TIME0 value */
    uint8_t sides;         /* as published */
    uint16_t species;      /* a tpcd_species, whose mass the fit takes */
} tpcd_hit_list;

/* One track's part of a cluster that holds several. */
typedef struct {
    float dy, dz; /* from the cluster's centre, in cm */
    float share;  /* of the charge */
} tpcd_hit_split;

/* A merged list takes the place of its first part and empties the others. A list that is parted
 * appends one, and so does a twin in a bundle. `hit` has four ranges: for the segments, for merged
 * lists, for those that gain hits at a kink, and for those of bundles. */
typedef struct {
    tpcd_hit_list *list;
    uint32_t *hit;
    uint8_t *foreign; /* parallel to `hit`: whether a better track holds it too; or NULL */
    tpcd_count count;
    uint32_t hit_count;    /* at most, before any merging */
    tpcd_hit_split *split; /* parallel to the last range, or NULL */
    uint32_t split_room;   /* the size of that range */
} tpcd_hit_lists;

/* How many of so many lists may take part in bundles. */
TPCD_FN uint32_t tpcd_max_strands(uint32_t lists)
{
    return TPCD_MIN(lists, 64 + lists / 32);
}

/* Each of those, and its twin, may get a hit on every row. */
TPCD_FN uint32_t tpcd_split_room(uint32_t lists, int rows)
{
    return 2 * tpcd_max_strands(lists) * (uint32_t)rows;
}

/* How many lists that many may become by being parted. */
TPCD_FN uint32_t tpcd_room_for_breaks(uint32_t lists)
{
    return lists + lists / 2 + TPCD_MIN(lists, 64U);
}

/* How many lists that many segments may become. `list` and the fits have room for those. */
TPCD_FN uint32_t tpcd_list_room(uint32_t segments)
{
    return tpcd_room_for_breaks(segments + tpcd_max_strands(segments));
}

TPCD_FN uint32_t tpcd_first_split_entry(const tpcd_hit_lists *lists)
{
    return lists->hit_count * 3 + lists->split_room;
}

TPCD_FN size_t tpcd_hit_room(const tpcd_hit_lists *lists)
{
    return (size_t)lists->hit_count * 3 + (size_t)lists->split_room * 2;
}

enum { TPCD_QTOT, TPCD_QMAX, TPCD_CHARGES };

typedef struct {
    tpcd_state state[TPCD_ENDS]; /* at the fitted hit nearest to each end; z is the true one */
    int32_t row[TPCD_ENDS];      /* of those hits */
    float chi2;
    int32_t points; /* rows that were fitted; 0 if the fit failed */
    int32_t hits;   /* on those rows */

    /* The likeliest place for a break in the track: the first row beyond it, and by how much χ²
     * would fall. passes.h of the fit has the formula. */
    int32_t break_row;
    float break_chi2;

    /* A leg whose time is assumed may lie at another depth in the distortion map than it was
     * corrected for, and is then bent by up to about this much. Otherwise, and in a final fit, it
     * is 0. */
    float map_doubt_cm;

    int32_t species;      /* the likeliest; the next two values are for its mass */
    float angle_variance; /* of the scattering angle, in rad² per radiation length */
    float loss;           /* the momentum's relative change for each cm of transverse path */
    float dedx[TPCD_CHARGES][1 + TPCD_CHAMBERS]; /* overall, then by chamber */
    float sigma_dedx;                            /* of the first */
} tpcd_fit;

/* What the fit made of a hit. A repeated hit is also on an earlier leg of the same track. */
typedef enum { TPCD_HIT_REJECTED, TPCD_HIT_FITTED, TPCD_HIT_REPEATED } tpcd_hit_fate;

/* The lists with their fits. */
typedef struct {
    tpcd_hit_lists lists;
    tpcd_fit *fit;  /* by list */
    uint8_t *fate;  /* parallel to `lists.hit`: a tpcd_hit_fate */
    uint32_t *kink; /* by end, as in bids.h: the end that it meets in a kink; or NULL */
} tpcd_legs;

TPCD_INLINE bool tpcd_is_fitted(const tpcd_legs *legs, uint32_t list)
{
    return legs->lists.list[list].count && legs->fit[list].points;
}

TPCD_INLINE bool tpcd_has_kink(const tpcd_legs *legs, uint32_t end)
{
    return legs->kink && legs->kink[end] != TPCD_NO_END;
}

TPCD_INLINE void tpcd_prefetch_list(const tpcd_legs *legs, tpcd_hit_list list)
{
    tpcd_prefetch_bytes(legs->lists.hit + list.begin, list.count * sizeof(uint32_t));
    tpcd_prefetch_bytes(legs->fate + list.begin, list.count);
}

/* A leg's place in its track. */
typedef struct {
    uint32_t next;  /* list, in order of flight */
    float turns;    /* of the helix on the way there */
    uint8_t number; /* as published */
    bool inward;
} tpcd_leg_link;

/* Tracks as chains of legs. */
typedef struct {
    tpcd_leg_link *link; /* by list */
    uint32_t *first;     /* by track: its first leg's list */
    tpcd_count count;
    tpcd_count own; /* so many come first; the rest are for a neighbouring frame to publish */
} tpcd_chains;

/* The electrode time of the track whose first leg is `first`. An assumed one comes from that leg,
 * and is moved as far as it takes to keep the other legs inside the drift volume too. */
TPCD_FN float tpcd_track_time(const tpcd_detector *d, const tpcd_legs *legs,
                              const tpcd_chains *chains, uint32_t first)
{
    if (legs->lists.list[first].source != TPCD_TIME0_ASSUMED)
        return legs->lists.list[first].time;
    const float time = legs->fit[first].state[TPCD_INNER].time;
    if (chains->link[first].next == TPCD_NO_LIST)
        return time;
    float earliest = INFINITY, latest = -INFINITY;
    for (uint32_t leg = first; leg != TPCD_NO_LIST; leg = chains->link[leg].next)
        for (int end = 0; end < TPCD_ENDS; end++) {
            const tpcd_state *s = &legs->fit[leg].state[end];
            const float lag = s->time - time - tpcd_side_of(d, s->sector) * s->z / d->cm_per_bin;
            earliest = TPCD_MIN(earliest, lag);
            latest = TPCD_MAX(latest, lag);
        }
    const vf shift =
        tpcd_whole_steps(vf_all(TPCD_MAX(TPCD_MIN(earliest + d->drift_bins, 0), latest)));
    return time + vf_first(shift);
}

#endif
