/* Moves a position on a row to where the row's chamber really lies. */
#ifndef TPCD_CORE_TRACK_ALIGNMENT_H
#define TPCD_CORE_TRACK_ALIGNMENT_H

#include "core/track/arcs.h"
#include "core/track/correction.h"

/* The detector must have an alignment. */
TPCD_FN tpcd_shift tpcd_alignment_at(const tpcd_detector *d, vi sector, vi row, vf y)
{
    vf values[4];
    vf_gather_four(d->alignment, sector * d->rows + row, values);
    tpcd_shift shift = {vf_fma(-values[3], y, values[0]), values[1], values[2]};
    if (tpcd_has_arcs(d)) /* whose ends lie at a smaller x than the middle */
        shift.y = shift.y - values[3] * y * y / (2.0F * vf_gather(d->row_x, row));
    return shift;
}

#endif
