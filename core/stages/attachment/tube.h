/* A track leaves clusters that the tracker did not pick up, such as where it runs along a row. This
 * follows its path between two of its hits, and claims every cluster within a tube around it. It
 * works in the readout's coordinates, so it needs neither the track's time0 nor a correction. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_TUBE_H
#define TPCD_CORE_STAGES_ATTACHMENT_TUBE_H

#include "core/runtime/kernel_list.h"
#include "core/stages/attachment/searches.h"

TPCD_INLINE tpcd_tube_point tpcd_tube_point_of(const tpcd_hits *h, uint32_t hit)
{
    const tpcd_detector *d = h->detector;
    const int place = tpcd_place_of(h, hit), sector = place >> 8, row = place & 0xff;
    const tpcd_tube_point point = {sector, row, d->row_x[row],
                                   (h->clusters.pad[hit] - d->middle_pad[row]) * d->pad_width[row] *
                                       tpcd_side_of(d, sector),
                                   h->clusters.time[hit]};
    return point;
}

/* The search starts at the row `guess`. */
TPCD_FN int tpcd_row_nearest_to(const tpcd_detector *d, float x, int guess)
{
    while (guess + 1 < d->rows && x > 0.5F * (d->row_x[guess] + d->row_x[guess + 1]))
        guess++;
    while (guess > 0 && x <= 0.5F * (d->row_x[guess - 1] + d->row_x[guess]))
        guess--;
    return guess;
}

/* Follows the arc between two hits in steps of a row's pitch, from sector to sector. `curvature` is
 * for that direction. Over a chord c the arc turns by 2h, where sin h = curvature c / 2, and its
 * length is c h / sin h. With `long_way` it is the arc of more than half a turn. Every member of
 * the team walks all steps, and they take turns at the searches. */
TPCD_FN void tpcd_claim_on_arc(tpcd_tube_searches *q, tpcd_tube_point from, tpcd_tube_point to,
                               float curvature, bool long_way, tpcd_team team)
{
    const tpcd_detector *d = q->hits->detector;
    const float step_cm = d->row_pitch[from.row],
                max_steps = tpcd_attachment_parameters.max_arc_steps;
    const float epsilon = 1e-3F; /* keeps the divisions by the chord and the sine finite */
    const int sectors = d->config.sectors_per_side, first = from.sector / sectors * sectors;
    const int turn = (to.sector - from.sector + sectors) % sectors;
    const tpcd_row_shape shape = d->config.row_shape;
    tpcd_xy at = tpcd_point_on_row(shape, from.x, from.y);
    const tpcd_xy end = tpcd_point_on_row(shape, to.x, to.y);
    const float dx = end.x * d->turn_cos[turn] - end.y * d->turn_sin[turn] - at.x;
    const float dy = end.x * d->turn_sin[turn] + end.y * d->turn_cos[turn] - at.y;
    const float chord = sqrtf(dx * dx + dy * dy) + epsilon,
                sine = tpcd_clamp(0.5F * curvature * chord, -1, 1);
    const float cosine = (long_way ? -1.0F : 1.0F) * sqrtf(1 - sine * sine),
                half = tpcd_angle(sine, cosine);
    const float arc = fabsf(sine) > epsilon ? chord * half / sine : chord;
    const int steps = (int)tpcd_clamp(arc / step_cm, 1, max_steps) + 1;
    if (arc / step_cm > max_steps && team.member == 0)
        tpcd_atomic_add(&q->hits->counters[TPCD_COUNT_capped_tube_steps], 1);
    /* Each step turns the direction by half its angle before the move, and by half after it. */
    const float step = arc / (float)steps, angle = half / (float)steps, angle2 = angle * angle;
    const float angle_cos = 1 - angle2 / 2, angle_sin = angle * (1 - angle2 / 6);
    const float step_bins = (to.time - from.time) / (float)steps;
    const float max_tube = tpcd_attachment_parameters.max_tube_cm;
    const float widened =
        tpcd_attachment_parameters.tube_cm + tpcd_attachment_parameters.tube_per_arc * arc;
    const float tube = TPCD_MIN(widened, max_tube);

    float heading_x = (dx * cosine + dy * sine) / chord,
          heading_y = (dy * cosine - dx * sine) / chord;
    int row = from.row;
#define TPCD_TURN(x, y, c, s)                                                                      \
    do {                                                                                           \
        const float turned = (x) * (c) - (y) * (s);                                                \
        (y) = (x) * (s) + (y) * (c);                                                               \
        (x) = turned;                                                                              \
    } while (0)
    for (int i = 0, own = 1 + (int)team.member; own < steps; own += (int)team.members) {
        for (; i < own; i++) {
            TPCD_TURN(heading_x, heading_y, angle_cos, angle_sin);
            at.x += step * heading_x;
            at.y += step * heading_y;
            TPCD_TURN(heading_x, heading_y, angle_cos, angle_sin);
            if (d->has_neighbours && fabsf(at.y) > at.x * d->boundary_slope) {
                const int next = at.y > 0 ? 1 : sectors - 1;
                TPCD_TURN(at.x, at.y, d->turn_cos[next], -d->turn_sin[next]);
                TPCD_TURN(heading_x, heading_y, d->turn_cos[next], -d->turn_sin[next]);
                from.sector = first + (from.sector + next) % sectors;
            }
        }
        const tpcd_xy place = tpcd_row_coordinates(shape, at.x, at.y);
        from.x = place.x;
        from.y = place.y;
        row = tpcd_row_nearest_to(d, from.x, row);
        if (fabsf(from.x - d->row_x[row]) < d->row_pitch[row])
            tpcd_queue_tube_search(q, from, row, step_bins * (float)i, tube);
    }
#undef TPCD_TURN
}

/* Between two hits of one leg, whose `curvature` is for going outward. A short gap within a sector
 * is crossed on a straight line. */
TPCD_INLINE void tpcd_claim_in_gap(tpcd_tube_searches *q, tpcd_tube_point from, tpcd_tube_point to,
                                   float curvature)
{
    const int max_straight_rows = tpcd_attachment_parameters.max_straight_rows;
    const tpcd_detector *d = q->hits->detector;
    if (tpcd_side_of(d, from.sector) != tpcd_side_of(d, to.sector))
        return;
    if (from.sector != to.sector || to.row - from.row > max_straight_rows) {
        const tpcd_team alone = {0, 1};
        tpcd_claim_on_arc(q, from, to, curvature, false, alone);
        return;
    }
    for (int row = from.row + 1; row < to.row; row++) {
        const float fraction = (d->row_x[row] - from.x) / (to.x - from.x);
        const tpcd_tube_point point = {from.sector, row, d->row_x[row],
                                       from.y + fraction * (to.y - from.y), from.time};
        tpcd_queue_tube_search(q, point, row, fraction * (to.time - from.time),
                               tpcd_attachment_parameters.tube_cm);
    }
}

#endif
