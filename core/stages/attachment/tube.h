/* Claims the hits in a tube around the way from one of a track's hits to the next. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_TUBE_H
#define TPCD_CORE_STAGES_ATTACHMENT_TUBE_H

#include "core/stages/attachment/claim.h"
#include "core/track/nearest.h"

/* A point as it is read out, in a sector's frame. */
typedef struct {
    int sector, row;
    float x, y, time;
} tpcd_spot;

TPCD_INLINE tpcd_spot tpcd_spot_of(const tpcd_hits *h, uint32_t hit)
{
    const tpcd_detector *d = h->detector;
    const int sector = h->clusters.sector[hit], row = h->clusters.row[hit];
    const tpcd_spot spot = {sector, row, d->row_x[row],
                            (h->clusters.pad[hit] - d->middle_pad[row]) * d->pad_width[row] *
                                tpcd_side_of(d, sector),
                            h->clusters.time[hit]};
    return spot;
}

enum { TPCD_QUEUED_STOPS = 32 };

/* Places at which a track claims what lies around it. They wait in a queue, so that their memory
 * can be fetched all at once. */
typedef struct {
    const tpcd_hits *hits;
    uint32_t claim;
    int count;
    tpcd_hit_range range[TPCD_QUEUED_STOPS];
    float pad[TPCD_QUEUED_STOPS];
} tpcd_stops;

TPCD_FN void tpcd_claim_at_stops(tpcd_stops *q)
{
    const tpcd_hits *h = q->hits;
    for (int s = 0; s < q->count; s++) {
        TPCD_PREFETCH(h->packed, *q->range[s].begin);
        TPCD_PREFETCH(h->packed, *q->range[s].begin + TPCD_WITHIN_HITS - 1);
    }
    for (int s = 0; s < q->count; s++) {
        const tpcd_hit_range range = q->range[s];
        tpcd_range near = {*range.begin, *range.end};
        if (near.end - near.begin > TPCD_MAX_IN_TUBE)
            near = tpcd_cap_range(tpcd_narrow_hit_range(h->packed, near, range.window),
                                  TPCD_MAX_IN_TUBE, &h->counters[TPCD_COUNT_capped_tube_searches]);
        for (uint32_t i = near.begin; i < near.end; i += TPCD_WITHIN_HITS)
            for (uint32_t bits = tpcd_within(h->packed + i, near.end - i, range.window); bits;
                 bits &= bits - 1) {
                const uint32_t hit = i + (uint32_t)tpcd_trailing_zeros(bits);
                if (!tpcd_is_alias(h, hit, q->pad[s]))
                    tpcd_atomic_max(&h->owner[hit], q->claim);
            }
    }
    q->count = 0;
}

/* `lag` counts from the spot's time. */
TPCD_INLINE void tpcd_claim_around(tpcd_stops *q, tpcd_spot spot, int row, float lag, float tube)
{
    const tpcd_hits *h = q->hits;
    const tpcd_detector *d = h->detector;
    const float per_width = 1 / d->pad_width[row];
    const float pad = spot.y * tpcd_side_of(d, spot.sector) * per_width + d->middle_pad[row];
    const tpcd_hit_range range =
        tpcd_hit_range_around(h, h->grid + (size_t)(spot.sector * d->rows + row) * h->shape->cells,
                              pad, tube * per_width, spot.time, lag, tube / d->cm_per_bin);
    TPCD_PREFETCH(range.begin, 0);
    q->pad[q->count] = pad;
    q->range[q->count++] = range;
    if (q->count == TPCD_QUEUED_STOPS)
        tpcd_claim_at_stops(q);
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

/* Walks the arc between two hits in steps of a row's pitch, from sector to sector. `curvature`
 * is along the way. A long arc goes round the far side of the circle. */
TPCD_FN void tpcd_claim_on_arc(tpcd_stops *q, tpcd_spot from, tpcd_spot to, float curvature,
                               bool long_way)
{
    const tpcd_detector *d = q->hits->detector;
    const float step_cm = d->row_pitch[from.row], max_steps = 1024, least_cm = 1e-3F;
    const int around = d->config.sectors_per_side, first = from.sector / around * around;
    const int turn = (to.sector - from.sector + around) % around;
    const float dx = to.x * d->turn_cos[turn] - to.y * d->turn_sin[turn] - from.x;
    const float dy = to.x * d->turn_sin[turn] + to.y * d->turn_cos[turn] - from.y;
    const float chord = sqrtf(dx * dx + dy * dy) + least_cm,
                sine = tpcd_clamp(0.5F * curvature * chord, -1, 1);
    const float cosine = (long_way ? -1.0F : 1.0F) * sqrtf(1 - sine * sine),
                half = tpcd_angle(sine, cosine);
    const float arc = fabsf(sine) > least_cm ? chord * half / sine : chord;
    const int steps = (int)tpcd_clamp(arc / step_cm, 1, max_steps) + 1;
    if (arc / step_cm > max_steps)
        tpcd_atomic_add(&q->hits->counters[TPCD_COUNT_capped_tube_steps], 1);
    const float step = arc / (float)steps, bend = half / (float)steps, bend2 = bend * bend;
    const float bend_cos = 1 - bend2 / 2, bend_sin = bend * (1 - bend2 / 6);
    const float climb = (to.time - from.time) / (float)steps;
    const float tube = TPCD_MIN(TPCD_TUBE_CM + TPCD_TUBE_PER_CM_OF_GAP * arc, TPCD_TUBE_MAX_CM);

    float way_x = (dx * cosine + dy * sine) / chord, way_y = (dy * cosine - dx * sine) / chord;
    int row = from.row;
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
        if (d->has_neighbours && fabsf(from.y) > from.x * d->boundary_slope) {
            const int next = from.y > 0 ? 1 : around - 1;
            TPCD_TURN(from.x, from.y, d->turn_cos[next], -d->turn_sin[next]);
            TPCD_TURN(way_x, way_y, d->turn_cos[next], -d->turn_sin[next]);
            from.sector = first + (from.sector + next) % around;
        }
        row = tpcd_row_under(d, from.x, row);
        if (fabsf(from.x - d->row_x[row]) < d->row_pitch[row])
            tpcd_claim_around(q, from, row, climb * (float)i, tube);
    }
#undef TPCD_TURN
}

/* Within a leg. `curvature` is for going outward. */
TPCD_INLINE void tpcd_claim_in_gap(tpcd_stops *q, tpcd_spot from, tpcd_spot to, float curvature)
{
    const int max_straight_rows = 4;
    const tpcd_detector *d = q->hits->detector;
    if (tpcd_side_of(d, from.sector) != tpcd_side_of(d, to.sector))
        return;
    if (from.sector != to.sector || to.row - from.row > max_straight_rows) {
        tpcd_claim_on_arc(q, from, to, curvature, false);
        return;
    }
    for (int row = from.row + 1; row < to.row; row++) {
        const float share = (d->row_x[row] - from.x) / (to.x - from.x);
        const tpcd_spot spot = {from.sector, row, d->row_x[row], from.y + share * (to.y - from.y),
                                from.time};
        tpcd_claim_around(q, spot, row, share * (to.time - from.time), TPCD_TUBE_CM);
    }
}

#endif
