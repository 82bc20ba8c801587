/* Where a track meets a pad row, which distortions have displaced. */
#ifndef TPCD_CORE_STAGES_TRACKER_ROW_CROSSING_H
#define TPCD_CORE_STAGES_TRACKER_ROW_CROSSING_H

#include "core/track/hits.h"

/* Whether a track at `y`, as read out, must be expected to leave a hit. */
TPCD_INLINE vm tpcd_over_live_pads(const tpcd_detector *d, vi sector, vi row,
                                   const tpcd_row_lanes *r, vf y)
{
    const vm inside = vf_lt(vf_abs(y), (r->middle_pad - 0.5F) * r->pad_width);
    if (!d->flawed_pads)
        return inside;
    const vi pad = vi_of(
        vf_where(inside, tpcd_side_sign(d, sector) * y / r->pad_width + r->middle_pad + 0.5F));
    const vi word =
        vi_gather(d->flawed_pads, (sector * d->rows + row) * (int)d->pad_words + (pad >> 5));
    return inside & vi_eq(word >> (pad & 31) & 1, vi_all(0));
}

/* The x at which the track crosses a row that is displaced by `shift`. */
TPCD_INLINE vf tpcd_x_on_row(const tpcd_detector *d, const tpcd_track *t, vf row_x,
                             tpcd_shift shift)
{
    return tpcd_has_arcs(d) ? tpcd_x_on_arc(d, t, row_x, shift.x, shift.y) : row_x + shift.x;
}

/* Where in the map the track crosses a row of its sector, which lies at `x`. The map is indexed by
 * the position as read out, which is the true one minus the distortion. So this needs a `guess`. */
TPCD_INLINE tpcd_table_place tpcd_crossing_in_map(const tpcd_detector *d, const tpcd_track *t,
                                                  vi row, vf x, tpcd_shift guess)
{
    const vf arc = (tpcd_x_on_row(d, t, x, guess) - t->x) / vf_cosine_of(t->snp);
    const vf y = vf_fma(arc, t->snp, t->y) - guess.y;
    return tpcd_place_in_table(d, t->sector, row, tpcd_has_arcs(d) ? tpcd_along_arc(x, y) : y,
                               vf_fma(arc, t->tgl, t->z) - guess.z);
}

/* The distortion there, which improves the guess by one step of fixed-point iteration. */
TPCD_INLINE tpcd_shift tpcd_distortion_on_row(const tpcd_detector *d, const tpcd_track *t, vi row,
                                              vf x, tpcd_shift guess)
{
    return tpcd_correction_in(d, tpcd_crossing_in_map(d, t, row, x, guess), t->time);
}

#endif
