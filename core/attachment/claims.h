/* Tracks claim the clusters that they fitted, and then the free ones in a tube around their path:
 * beside their own, on the rows that they missed, and between their legs. Tracks are ordered by
 * falling pT, so of equal claims the first track's wins. */
#ifndef TPCD_CORE_ATTACHMENT_CLAIMS_H
#define TPCD_CORE_ATTACHMENT_CLAIMS_H

#include "core/lanes/maths.h"
#include "core/track/hits.h"
#include "core/track/lists.h"
#include "core/track/sorted.h"

#define TPCD_TUBE_CM 1.0F /* for a track at right angles to the row */
#define TPCD_TUBE_PER_CM_OF_GAP 0.01F
#define TPCD_TUBE_MAX_CM 2.5F

/* A claim's two highest bits; the others are the track's number, inverted. */
enum { TPCD_CLAIM_NEARBY, TPCD_CLAIM_REJECTED, TPCD_CLAIM_LATER_LEG, TPCD_CLAIM_FIRST_LEG };
enum {
    TPCD_CLAIM_SHIFT = 30,
    TPCD_CLAIM_TRACKS = (1 << TPCD_CLAIM_SHIFT) - 1,
    TPCD_MOST_IN_TUBE = 64
};

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_tracks tracks; /* `best_track` holds the claims, from 0, until they are settled */
    uint32_t *order;    /* the tracks, by their place in the frame */
    uint64_t *key;
} tpcd_claim_args;

TPCD_INLINE uint32_t tpcd_claim(uint32_t kind, uint32_t track)
{
    return kind << TPCD_CLAIM_SHIFT | (TPCD_CLAIM_TRACKS - track);
}

TPCD_FN void tpcd_key_claimants(const tpcd_claim_args *a, uint32_t item)
{
    const tpcd_tracks *t = &a->tracks;
    const uint32_t hit = t->cluster[(t->first_cluster[item] + t->first_cluster[item + 1]) / 2];
    const uint32_t time = (uint32_t)tpcd_clamp(a->hits.clusters.time[hit], 0, TPCD_MAX_BINS - 1);
    a->key[item] = (uint32_t)a->hits.clusters.sector[hit] << 14 | time >> 2;
    a->order[item] = item;
}

enum { TPCD_CLAIMANT_KEY_BITS = 22 };

/* A point as it is read out, in a sector's frame. */
typedef struct {
    int sector;
    float x, y, time;
} tpcd_spot;

TPCD_INLINE float tpcd_side_of(const tpcd_detector *d, int sector)
{
    return sector < d->config.sectors_per_side ? 1 : -1;
}

TPCD_INLINE tpcd_spot tpcd_spot_of(const tpcd_hits *h, uint32_t hit, uint32_t tag)
{
    const tpcd_detector *d = h->detector;
    const int sector = (int)(tag >> 24), row = (int)(tag >> 16 & 0xff);
    const tpcd_spot spot = {sector, d->row_x[row],
                            (h->clusters.pad[hit] - d->middle_pad[row]) * d->pad_width[row] *
                                tpcd_side_of(d, sector),
                            h->clusters.time[hit]};
    return spot;
}

/* `lag` counts from the spot's time, which keeps the precision. */
TPCD_INLINE void tpcd_claim_around(const tpcd_claim_args *a, uint32_t claim, tpcd_spot spot,
                                   int row, float lag, float tube)
{
    const tpcd_hits *h = &a->hits;
    const tpcd_detector *d = h->detector;
    const uint32_t *grid = h->grid + (size_t)(spot.sector * d->rows + row) * h->cells;
    const float bins = tube / d->cm_per_bin;
    const float pad =
        spot.y * tpcd_side_of(d, spot.sector) / d->pad_width[row] + d->middle_pad[row];
    const uint32_t begin = grid[tpcd_cell_of(h, spot.time + lag - bins)];
    const uint32_t end = grid[tpcd_cell_of(h, spot.time + lag + bins) + 1];
    for (uint32_t i = begin; i < end && i - begin < TPCD_MOST_IN_TUBE; i++) {
        const float dy = (h->clusters.pad[i] - pad) * d->pad_width[row];
        const float dz = (h->clusters.time[i] - spot.time - lag) * d->cm_per_bin;
        if (dy * dy + dz * dz < tube * tube)
            tpcd_atomic_max(&a->tracks.best_track[i], claim);
    }
}

/* The row nearest to x. */
TPCD_FN int tpcd_row_under(const tpcd_detector *d, float x, int guess)
{
    while (guess + 1 < d->rows && x > 0.5F * (d->row_x[guess] + d->row_x[guess + 1]))
        guess++;
    while (guess > 0 && x <= 0.5F * (d->row_x[guess - 1] + d->row_x[guess]))
        guess--;
    return guess;
}

/* Walks the arc between two hits in steps of less than a row, from sector to sector. `curvature`
 * is along the way. A long arc goes round the far side of the circle. */
TPCD_FN void tpcd_claim_on_arc(const tpcd_claim_args *a, uint32_t claim, tpcd_spot from,
                               tpcd_spot to, float curvature, bool long_way)
{
    const float step_cm = 0.7F, most_steps = 1024, least_cm = 1e-3F;
    const tpcd_detector *d = a->hits.detector;
    const int around = d->config.sectors_per_side, first = from.sector / around * around;
    const int turn = (to.sector - from.sector + around) % around;
    const float dx = to.x * d->turn_cos[turn] - to.y * d->turn_sin[turn] - from.x;
    const float dy = to.x * d->turn_sin[turn] + to.y * d->turn_cos[turn] - from.y;
    const float chord = sqrtf(dx * dx + dy * dy) + least_cm,
                sine = tpcd_clamp(0.5F * curvature * chord, -1, 1);
    const float cosine = (long_way ? -1.0F : 1.0F) * sqrtf(1 - sine * sine),
                half = tpcd_angle(sine, cosine);
    const float arc = fabsf(sine) > least_cm ? chord * half / sine : chord;
    const int steps = (int)tpcd_clamp(arc / step_cm, 1, most_steps) + 1;
    const float step = arc / (float)steps, bend = half / (float)steps, bend2 = bend * bend;
    const float bend_cos = 1 - bend2 / 2, bend_sin = bend * (1 - bend2 / 6);
    const float climb = (to.time - from.time) / (float)steps;
    const float tube = TPCD_MIN(TPCD_TUBE_CM + TPCD_TUBE_PER_CM_OF_GAP * arc, TPCD_TUBE_MAX_CM);

    float way_x = (dx * cosine + dy * sine) / chord, way_y = (dy * cosine - dx * sine) / chord;
    int row = 0;
#define TPCD_TURN(x, y, c, s)                                                                      \
    do {                                                                                           \
        const float turned = (x) * (c) - (y) * (s);                                                \
        (y) = (x) * (s) + (y) * (c);                                                               \
        (x) = turned;                                                                              \
    } while (0)
    for (int i = 1; i < steps; i++) {
        TPCD_TURN(way_x, way_y, bend_cos, bend_sin);
        from.x += step * way_x;
        from.y += step * way_y;
        TPCD_TURN(way_x, way_y, bend_cos, bend_sin);
        if (d->has_neighbours && fabsf(from.y) > from.x * d->edge_slope) {
            const int next = from.y > 0 ? 1 : around - 1;
            TPCD_TURN(from.x, from.y, d->turn_cos[next], -d->turn_sin[next]);
            TPCD_TURN(way_x, way_y, d->turn_cos[next], -d->turn_sin[next]);
            from.sector = first + (from.sector + next) % around;
        }
        row = tpcd_row_under(d, from.x, row);
        if (fabsf(from.x - d->row_x[row]) < d->row_pitch[row])
            tpcd_claim_around(a, claim, from, row, climb * (float)i, tube);
    }
#undef TPCD_TURN
}

/* Hits are ordered by time, so those in the tube lie next to this one. */
TPCD_INLINE void tpcd_claim_beside(const tpcd_claim_args *a, uint32_t claim, uint32_t hit,
                                   uint32_t tag)
{
    const tpcd_hits *h = &a->hits;
    const tpcd_detector *d = h->detector;
    const float pad = h->clusters.pad[hit], time = h->clusters.time[hit],
                width = d->pad_width[tag >> 16 & 0xff];
    for (int way = -1; way <= 1; way += 2) {
        uint32_t i = hit + (uint32_t)way;
        for (int n = 0; n < TPCD_MOST_IN_TUBE && i < h->clusters.count; n++, i += (uint32_t)way) {
            const float dy = (h->clusters.pad[i] - pad) * width,
                        dz = (h->clusters.time[i] - time) * d->cm_per_bin;
            if (fabsf(dz) >= TPCD_TUBE_CM)
                break;
            if (dy * dy + dz * dz < TPCD_TUBE_CM * TPCD_TUBE_CM && (h->tag[i] ^ tag) >> 16 == 0)
                tpcd_atomic_max(&a->tracks.best_track[i], claim);
        }
    }
}

TPCD_INLINE void tpcd_claim_between(const tpcd_claim_args *a, uint32_t claim, uint32_t last,
                                    uint32_t hit, float curvature)
{
    const int most_straight_rows = 4;
    const tpcd_hits *h = &a->hits;
    const tpcd_detector *d = h->detector;
    const int from_row = (int)(h->tag[last] >> 16 & 0xff), to_row = (int)(h->tag[hit] >> 16 & 0xff);
    const tpcd_spot from = tpcd_spot_of(h, last, h->tag[last]),
                    to = tpcd_spot_of(h, hit, h->tag[hit]);
    if (tpcd_side_of(d, from.sector) != tpcd_side_of(d, to.sector))
        return;
    if (from.sector != to.sector || to_row - from_row > most_straight_rows) {
        tpcd_claim_on_arc(a, claim, from, to, curvature, false);
        return;
    }
    for (int row = from_row + 1; row < to_row; row++) {
        const float share = (d->row_x[row] - from.x) / (to.x - from.x);
        const tpcd_spot spot = {from.sector, d->row_x[row], from.y + share * (to.y - from.y),
                                from.time};
        tpcd_claim_around(a, claim, spot, row, share * (to.time - from.time), TPCD_TUBE_CM);
    }
}

/* Fills `ends` with the leg's innermost and outermost fitted hits. */
TPCD_FN void tpcd_claim_on_leg(const tpcd_claim_args *a, uint32_t track, uint32_t leg,
                               uint32_t ends[TPCD_ENDS])
{
    const tpcd_hits *h = &a->hits;
    const tpcd_hit_list list = a->legs.lists.list[leg];
    const float curvature = a->legs.fit[leg].state[TPCD_INNER].qpt * h->detector->curvature_per_qpt;
    const uint32_t nearby = tpcd_claim(TPCD_CLAIM_NEARBY, track);
    const uint32_t fitted =
        tpcd_claim(a->chains.link[leg].number ? TPCD_CLAIM_LATER_LEG : TPCD_CLAIM_FIRST_LEG, track);
    uint32_t last = TPCD_NO_HIT, last_tag = 0;
    for (uint32_t entry = list.begin; entry < list.begin + list.count; entry++) {
        const uint32_t hit = a->legs.lists.hit[entry], tag = h->tag[hit];
        if (a->legs.fate[entry] != TPCD_HIT_FITTED) {
            tpcd_atomic_max(&a->tracks.best_track[hit], tpcd_claim(TPCD_CLAIM_REJECTED, track));
            continue;
        }
        tpcd_atomic_max(&a->tracks.best_track[hit], fitted);
        if (last == TPCD_NO_HIT)
            ends[TPCD_INNER] = hit;
        if (h->detector->config.attach) {
            tpcd_claim_beside(a, nearby, hit, tag);
            if (last != TPCD_NO_HIT && (tag >> 16) - (last_tag >> 16) > 1)
                tpcd_claim_between(a, nearby, last, hit, curvature);
        }
        last = hit;
        last_tag = tag;
    }
    ends[TPCD_OUTER] = last;
}

/* The way between two legs is walked if it is less than a turn, and stays on one side. */
TPCD_FN void tpcd_claim_on_turn(const tpcd_claim_args *a, uint32_t track, uint32_t leg,
                                uint32_t last, uint32_t next)
{
    const tpcd_hits *h = &a->hits;
    const tpcd_detector *d = h->detector;
    const bool inward = a->chains.link[leg].inward;
    const tpcd_state *s = &a->legs.fit[leg].state[inward ? TPCD_INNER : TPCD_OUTER];
    const tpcd_spot from = tpcd_spot_of(h, last, h->tag[last]),
                    to = tpcd_spot_of(h, next, h->tag[next]);
    const float curvature = (inward ? -s->qpt : s->qpt) * d->curvature_per_qpt;
    const float turns = a->chains.link[leg].turns;
    if (turns < 1 && tpcd_side_of(d, from.sector) == tpcd_side_of(d, to.sector))
        tpcd_claim_on_arc(a, tpcd_claim(TPCD_CLAIM_NEARBY, track), from, to, curvature,
                          turns > 0.5F);
}

TPCD_FN void tpcd_claim_clusters(const tpcd_claim_args *a, uint32_t item)
{
    const uint32_t track = a->order[item];
    uint32_t last = TPCD_NO_HIT, last_leg = TPCD_NO_LIST;
    for (uint32_t leg = a->chains.first[track]; leg != TPCD_NO_LIST;
         leg = a->chains.link[leg].next) {
        const bool inward = a->chains.link[leg].inward;
        uint32_t ends[TPCD_ENDS] = {TPCD_NO_HIT, TPCD_NO_HIT};
        tpcd_claim_on_leg(a, track, leg, ends);
        if (last != TPCD_NO_HIT && ends[inward] != TPCD_NO_HIT && a->hits.detector->config.attach)
            tpcd_claim_on_turn(a, track, last_leg, last, ends[inward]);
        last = ends[!inward];
        last_leg = leg;
    }
}

/* An item settles this many clusters, and counts those of them that are attached. */
enum { TPCD_CLUSTERS_PER_ITEM = 64 };

TPCD_INLINE bool tpcd_is_attachment(uint32_t claim)
{
    return claim - 1 < TPCD_CLAIM_TRACKS;
}

typedef struct {
    tpcd_tracks tracks;
    uint32_t clusters;
    uint32_t *place; /* by item: counts, then offsets */
    uint64_t *key;   /* by attached cluster: its track */
    uint32_t attached;
} tpcd_settle_args;

TPCD_FN void tpcd_count_attached(const tpcd_settle_args *a, uint32_t item)
{
    const uint32_t begin = item * TPCD_CLUSTERS_PER_ITEM,
                   end = TPCD_MIN(begin + TPCD_CLUSTERS_PER_ITEM, a->clusters);
    uint32_t count = 0;
    for (uint32_t i = begin; i < end; i++)
        count += tpcd_is_attachment(a->tracks.best_track[i]);
    a->place[item] = count;
}

TPCD_FN void tpcd_settle_claims(const tpcd_settle_args *a, uint32_t item)
{
    const uint32_t begin = item * TPCD_CLUSTERS_PER_ITEM,
                   end = TPCD_MIN(begin + TPCD_CLUSTERS_PER_ITEM, a->clusters);
    uint32_t *best = a->tracks.best_track;
    for (uint32_t i = begin, place = a->place[item]; place < a->place[item + 1]; i++) {
        a->key[place] = TPCD_CLAIM_TRACKS - (best[i] & TPCD_CLAIM_TRACKS);
        a->tracks.attached[place] = i;
        place += tpcd_is_attachment(best[i]);
    }
    for (uint32_t i = begin; i < end; i++)
        best[i] = best[i] ? TPCD_CLAIM_TRACKS - (best[i] & TPCD_CLAIM_TRACKS) : TPCD_NO_TRACK;
}

TPCD_FN void tpcd_find_first_attached(const tpcd_settle_args *a, uint32_t item)
{
    a->tracks.first_attached[item] = tpcd_first_at_least(a->key, a->attached, item);
}

#endif
