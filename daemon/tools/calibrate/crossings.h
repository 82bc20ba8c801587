/* Where and how a published track crosses the pad rows, in the global x and y of a detector without
 * flaws. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_CROSSINGS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_CROSSINGS_H

#include <math.h>

#include "core/model/result.h"
#include "core/model/rows.h"

typedef struct {
    double x, y;
    double normal_x, normal_y; /* the unit vector that leads outward across the row */
} tpcd_row_place;

/* A track at its inner end: its place, its unit direction, and its curvature in 1/cm. */
typedef struct {
    double x, y, dx, dy, curvature;
} tpcd_circle;

static inline tpcd_row_place tpcd_place_on_row(const tpcd_detector *d, int sector, int row,
                                               float pad)
{
    const double cosine = d->alpha_cos[sector], sine = d->alpha_sin[sector];
    const tpcd_xy at = tpcd_pad_position(d, sector, row, pad);
    const double x = at.x * cosine - at.y * sine, y = at.x * sine + at.y * cosine;
    if (d->config.row_shape == TPCD_ROWS_ARC)
        return (tpcd_row_place){x, y, x / d->row_x[row], y / d->row_x[row]};
    return (tpcd_row_place){x, y, cosine, sine};
}

static inline tpcd_circle tpcd_circle_of(const tpcd_detector *d, const tpcd_tracks *t, uint32_t i)
{
    const double alpha = t->alpha[i], phi = alpha + asinf(t->snp[i]);
    return (tpcd_circle){t->x[i] * cos(alpha) - t->y[i] * sin(alpha),
                         t->x[i] * sin(alpha) + t->y[i] * cos(alpha), cos(phi), sin(phi),
                         (double)d->curvature_per_qpt * t->qpt[i]};
}

/* Of the angle from the row's normal to the track. Along a circle the direction changes by the
 * curvature times the chord, turned by 90°. */
static inline double tpcd_crossing_sine(const tpcd_circle *c, tpcd_row_place at)
{
    const double dx = c->dx - c->curvature * (at.y - c->y);
    const double dy = c->dy + c->curvature * (at.x - c->x);
    return (dy * at.normal_x - dx * at.normal_y) / sqrt(dx * dx + dy * dy);
}

/* How far the place lies along the circle from its start, and to the left of it, in cm. */
static inline void tpcd_along_circle(const tpcd_circle *c, tpcd_row_place at, double *arc,
                                     double *left)
{
    const double kappa = c->curvature, x = at.x - c->x, y = at.y - c->y;
    const double ahead = x * c->dx + y * c->dy, aside = y * c->dx - x * c->dy;
    const double power = 2 * aside - kappa * (x * x + y * y);
    *arc = kappa != 0 ? atan2(kappa * ahead, 1 - kappa * aside) / kappa : ahead;
    *left = power / (1 + sqrt(fmax(1 - kappa * power, 0)));
}

#endif
