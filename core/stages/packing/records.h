/* A cluster as the packing kernels hold it: a *record* of four words, with its charges and widths
 * rounded to levels. A cluster that no record can hold is *odd*, and is stored verbatim. */
#ifndef TPCD_CORE_STAGES_PACKING_RECORDS_H
#define TPCD_CORE_STAGES_PACKING_RECORDS_H

#include "core/stages/packing/predictor.h"

/* From the highest bits:
 *
 *   flags : 5, time : 27
 *   is a head : 1, kind : 2, row : 8, pad : 21
 *   sigma_pad's level : 5 and low bits : 5, qtot's level : 7 and low bits : 15
 *   the same of sigma_time and qmax
 *
 * Positions are rounded down, and have a further last bit that is set if something was cut off. So
 * rounding them again gives what rounding the float would. */
enum {
    TPCD_RECORD_WORDS = 4,
    TPCD_RECORD_TIME_BITS = 27,
    TPCD_RECORD_PAD_BITS = 21,
    TPCD_RECORD_KIND_SHIFT = TPCD_RECORD_PAD_BITS + TPCD_ROW_BITS,
    TPCD_RECORD_WIDTH_SHIFT = 22,
};

/* The model, with what only packing needs. */
typedef struct {
    tpcd_packing_model model;
    float zero_up_to[TPCD_LEVELLED]; /* greater values get level 1 at least */
} tpcd_rounding;

TPCD_INLINE vi tpcd_bits_of(vi word, int first, int count)
{
    return (word >> first) & ((1 << count) - 1);
}

/* Returns the level above its low bits. Clears `fits` where the value has no level. */
TPCD_INLINE vi tpcd_round_to_level(const tpcd_rounding *r, int which, vf given, vm *fits)
{
    const tpcd_levels *levels = &r->model.levels[which];
    const bool charge = which < TPCD_LEVEL_SIGMA_PAD;
    const int low_bits = charge ? TPCD_CHARGE_LOW_BITS : TPCD_WIDTH_LOW_BITS;
    const uint32_t top = (charge ? TPCD_SYMBOLS_qtot : TPCD_SYMBOLS_sigma_pad) - 1;
    const float least = tpcd_bits_float(levels->least);
    const vf value = vf_clamp(given, 0, tpcd_bits_float(levels->least + (top - 1) * levels->step));
    const vf steps =
        vf_of(vf_bits(vf_max(value, vf_all(least))) - (int32_t)levels->least) / (float)levels->step;
    if (levels->unit == 0) {
        const float whole = 1 << 23; /* a sum with it rounds to the nearest, and ties to even */
        *fits = *fits & vi_eq(vf_bits(value), vf_bits(given));
        return vi_where(vf_above(value, r->zero_up_to[which]), vi_of(steps + whole - whole) + 1)
               << low_bits;
    }
    const vi level = vi_where(vm_not(vf_below(value, least)), vi_of(steps) + 1);
    const vf base = tpcd_level_value(levels, level);
    const vi low = vi_of(vf_clamp((value - base) / levels->unit, 0, (float)(1 << low_bits))) &
                   ((vi_all(1) << tpcd_low_bits(&r->model, which, level)) - 1);
    *fits = *fits & vi_eq(vf_bits(base + vf_of(low) * levels->unit), vf_bits(given));
    return level << low_bits | low;
}

TPCD_INLINE vi tpcd_record_position(const tpcd_packing_model *m, vf given, int before, vf last,
                                    vm whole, vm *fits)
{
    const vf cells = vf_min(vf_max(given, vf_all((float)-before)), last), steps = cells * 256.0F;
    const vi toward_zero = vi_of(steps);
    const vi below = toward_zero - vi_count(vf_lt(steps, vf_of(toward_zero)));
    const vi position =
        (below + (before << TPCD_CELL_BITS)) * 2 + vi_count(vf_lt(vf_of(below), steps));
    const vi must_be_zero = vi_select(whole, vi_all(511), vi_all(m->step_bits == 0));
    *fits =
        *fits & vi_eq(vf_bits(cells), vf_bits(given)) & vi_eq(position & must_be_zero, vi_all(0));
    return position;
}

/* The records of a batch of clusters, but for their place in a chain. Returns which are not odd. */
TPCD_INLINE vm tpcd_make_records(const tpcd_rounding *r, const tpcd_clusters *c, uint32_t first,
                                 vm live, vi *word)
{
    const tpcd_packing_model *m = &r->model;
    const vi row = vi_where(live, vi_load_bytes(c->row + first)),
             flags = vi_load_bytes(c->flags + first);
    vm fits = vi_lt(flags, vi_all(TPCD_SYMBOLS_flags));
#define TPCD_ROUND(which, column) tpcd_round_to_level(r, which, vf_load(c->column + first), &fits)
    const vi qtot = TPCD_ROUND(TPCD_LEVEL_QTOT, qtot);
    const vi qmax = TPCD_ROUND(TPCD_LEVEL_QMAX, qmax);
    const vi across = TPCD_ROUND(TPCD_LEVEL_SIGMA_PAD, sigma_pad);
    const vi along = TPCD_ROUND(TPCD_LEVEL_SIGMA_TIME, sigma_time);
#undef TPCD_ROUND
    const vf last_pad = vf_gather(&m->row[0].pads, row * 4) + (TPCD_PADS_BEFORE - 1.0F);
    const vi pad = tpcd_record_position(m, vf_load(c->pad + first), TPCD_PADS_BEFORE, last_pad,
                                        tpcd_is_whole(flags, across >> TPCD_WIDTH_LOW_BITS), &fits);
    const vi time = tpcd_record_position(m, vf_load(c->time + first), TPCD_BINS_BEFORE,
                                         vf_all(2 * TPCD_BINS_BEFORE - 1),
                                         tpcd_is_whole(flags, along >> TPCD_WIDTH_LOW_BITS), &fits);
    word[0] = vi_shift_left(flags, TPCD_RECORD_TIME_BITS) | time;
    word[1] = row << TPCD_RECORD_PAD_BITS | pad;
    word[2] = vi_shift_left(across, TPCD_RECORD_WIDTH_SHIFT) | qtot;
    word[3] = vi_shift_left(along, TPCD_RECORD_WIDTH_SHIFT) | qmax;
    return fits;
}

#endif
