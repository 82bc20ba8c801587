/* Where a pad lies in its sector's frame. A place has two *row coordinates*: the row's x, and the
 * distance `along` the row from its middle, in cm toward larger y. On straight rows these are x and
 * y themselves. On arcs they are the radius R and R θ, with θ the azimuth from the sector's middle.
 */
#ifndef TPCD_CORE_MODEL_ROWS_H
#define TPCD_CORE_MODEL_ROWS_H

#include "core/base/maths.h"
#include "core/model/detector.h"

typedef struct {
    float x, y;
} tpcd_xy;

/* sin θ by its series, within 1e-7 up to TPCD_MAX_ARC_HALF_ANGLE. */
TPCD_INLINE vf vf_arc_sine(vf angle)
{
    const vf square = angle * angle;
    vf sum = vf_fma(square, vf_all(1.0F / 362880), vf_all(-1.0F / 5040));
    sum = vf_fma(square, vf_fma(square, sum, vf_all(1.0F / 120)), vf_all(-1.0F / 6));
    return vf_fma(angle * square, sum, angle);
}

/* The point of the sector's frame that has these row coordinates. */
TPCD_INLINE tpcd_xy tpcd_point_on_row(tpcd_row_shape shape, float row_x, float along)
{
    tpcd_xy point = {row_x, along};
    if (shape == TPCD_ROWS_ARC) {
        const vf sine = vf_clamp(vf_arc_sine(vf_all(along / row_x)), -1, 1);
        const vf cosine = vf_cosine_of(sine);
        point.x = row_x * vf_first(cosine);
        point.y = row_x * vf_first(sine);
    }
    return point;
}

/* The inverse: x is the row's x, and y the distance along it. */
TPCD_INLINE tpcd_xy tpcd_row_coordinates(tpcd_row_shape shape, float x, float y)
{
    tpcd_xy place = {x, y};
    if (shape == TPCD_ROWS_ARC) {
        place.x = sqrtf(x * x + y * y);
        place.y = place.x * tpcd_angle(y, x);
    }
    return place;
}

/* Pads count toward larger y on side A, and the other way on side C. */
TPCD_INLINE float tpcd_along_row(const tpcd_detector *d, int sector, int row, float pad)
{
    const float along = (pad - d->middle_pad[row]) * d->pad_width[row];
    return sector < d->config.sectors_per_side ? along : -along;
}

/* In the sector's frame, as read out: without alignment and distortions. */
TPCD_INLINE tpcd_xy tpcd_pad_position(const tpcd_detector *d, int sector, int row, float pad)
{
    return tpcd_point_on_row(d->config.row_shape, d->row_x[row],
                             tpcd_along_row(d, sector, row, pad));
}

#endif
