/* Tracks as lists of hits, which is what the tracker and the merger make and the fit takes. */
#ifndef TPCD_CORE_TRACK_LISTS_H
#define TPCD_CORE_TRACK_LISTS_H

#include "core/track/state.h"

enum { TPCD_MERGE_ROUNDS = 2 };
enum { TPCD_SIDE_A = 1, TPCD_SIDE_C = 2, TPCD_BOTH_SIDES = 3 };

typedef struct {
    uint32_t begin, count; /* in the hits: by rising row, with at most two on one */
    float time;            /* z counts from here; for a track on both sides, the electrode's */
    uint32_t sides;        /* as published */
} tpcd_hit_list;

/* A merged list takes the place of its first part and empties the others. Its hits are appended,
 * so `hit` has room for as many again in each round of merging. */
typedef struct {
    tpcd_hit_list *list;
    uint32_t *hit;
    uint32_t count, hit_count;
} tpcd_hit_lists;

/* Asked before any merging. */
TPCD_FN size_t tpcd_hit_room(const tpcd_hit_lists *lists)
{
    return (size_t)lists->hit_count * (1 + TPCD_MERGE_ROUNDS);
}

typedef struct {
    tpcd_state state[TPCD_ENDS]; /* at the fitted hit nearest to each end */
    int32_t row[TPCD_ENDS];      /* of those hits */
    float chi2;
    int32_t points; /* rows that were fitted; 0 if the fit failed */
    int32_t hits;   /* on those rows */
} tpcd_fit;

/* The lists with their fits. */
typedef struct {
    tpcd_hit_lists lists;
    tpcd_fit *fit;   /* by list */
    uint8_t *fitted; /* beside the hits: 1 if the fit used it */
} tpcd_legs;

#endif
