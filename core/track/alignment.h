/* Moves a position on a row to where the row's chamber really lies. */
#ifndef TPCD_CORE_TRACK_ALIGNMENT_H
#define TPCD_CORE_TRACK_ALIGNMENT_H

#include "core/track/correction.h"

/* The detector must have an alignment. */
TPCD_FN tpcd_shift tpcd_alignment_at(const tpcd_detector *d, vi sector, vi row, vf y)
{
    vf values[4];
    vf_gather_four(d->alignment, sector * d->rows + row, values);
    const tpcd_shift shift = {vf_fma(-values[3], y, values[0]), values[1], values[2]};
    return shift;
}

#endif
