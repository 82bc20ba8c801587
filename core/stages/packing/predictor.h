/* What the clusters so far say of the next: a context for each of its symbols, and its position.
 * Packing and unpacking both run this, with a block in each lane. It is part of the format, and
 * frozen with format.h, down to the order of the operations. It uses nothing of the tracker.
 *
 * A block is a run of *chains*. A chain is a track's leg within a sector, or loose clusters that
 * lie near each other. Its first cluster, the *head*, is coded against the head before. The others
 * are predicted by a Kalman filter, as in ALICE O2's track model. */
#ifndef TPCD_CORE_STAGES_PACKING_PREDICTOR_H
#define TPCD_CORE_STAGES_PACKING_PREDICTOR_H

#include "core/base/lanes.h"
#include "core/model/schema.h"
#include "core/stages/packing/format.h"

/* The filter of one axis, in cm. y counts from the row's middle, and z from the last cluster. */
typedef struct {
    vf at, slope, curvature;
    vf pp, ps, pc, ss, sc, cc; /* the covariance of position, slope and curvature */
    vf surprise;               /* the recent mean of residual² / variance */
} tpcd_axis_filter;

typedef struct {
    vi link, kind, row, time, flags; /* of the last cluster */
    vf age;                          /* clusters in its chain */
    vf x;
    vi head_row, head_time;
    vf head_gap; /* the recent mean distance between heads, in 1/256 bin */
    vf log_charge, splits, width[TPCD_CODED_AXES]; /* recent means along the chain */
    tpcd_axis_filter filter[TPCD_CODED_AXES];
} tpcd_predictor;

/* What is known of the cluster that is being coded. */
typedef struct {
    vi link, row, flags, level[TPCD_LEVELLED];
    vf value[TPCD_LEVELLED]; /* of those levels */
    vm head, on_track;       /* the second only after a head */
    vm settled;              /* on a track, with enough before it for means */
    vf x, pitch, pad_width, pads;
    vf jitter[TPCD_CODED_AXES];
    vf pad; /* predicted */
} tpcd_next_cluster;

/* How a position is coded. It is `centre` plus a multiple of 2^step, which is split into
 * `grain - step` low bits and a number of grains. That number's distance from `reference` gives the
 * symbol. */
typedef struct {
    vi step, grain, centre, reference, context;
    vm mirrored; /* the distance has the opposite sign */
    vf cell, variance;
} tpcd_position_code;

TPCD_INLINE vi tpcd_clamp_whole(vi value, int32_t low, int32_t high)
{
    value = vi_select(vi_lt(value, vi_all(low)), vi_all(low), value);
    return vi_select(vi_lt(vi_all(high), value), vi_all(high), value);
}

TPCD_INLINE vm tpcd_has_bits(vi value, int32_t bits)
{
    return vi_ne(value & bits, vi_all(0));
}

/* One of `count` ranges from `least` on, each of which is 2^log2_octaves octaves wide. */
TPCD_INLINE vi tpcd_log_range(vf value, float least, int log2_octaves, int32_t count)
{
    const int shift = 23 + log2_octaves;
    const int32_t first = (int32_t)tpcd_float_bits(least);
    const float greatest = tpcd_bits_float((uint32_t)(first + (count << shift) - 1));
    return (vf_bits(vf_clamp(value, least, greatest)) - first) >> shift;
}

TPCD_INLINE vf tpcd_level_value(const tpcd_levels *levels, vi level)
{
    return vf_where(vi_lt(vi_all(0), level),
                    vf_from_bits((level - 1) * (int32_t)levels->step + (int32_t)levels->least));
}

/* As many as it takes to count the units up to the next level. */
TPCD_INLINE vi tpcd_low_bits(const tpcd_packing_model *m, int which, vi level)
{
    const tpcd_levels *levels = &m->levels[which];
    if (levels->unit == 0)
        return vi_all(0);
    const vf gap = tpcd_level_value(levels, level + 1) - tpcd_level_value(levels, level);
    return tpcd_clamp_whole(
        (vf_bits(gap) >> 23) - (int32_t)(tpcd_float_bits(levels->unit) >> 23), 0,
        which < TPCD_LEVEL_SIGMA_PAD ? TPCD_CHARGE_LOW_BITS : TPCD_WIDTH_LOW_BITS);
}

TPCD_INLINE void tpcd_set_level(const tpcd_packing_model *m, tpcd_next_cluster *c, int which,
                                vi level)
{
    c->level[which] = level;
    c->value[which] = tpcd_level_value(&m->levels[which], level);
}

/* 0 for a head, 1 on the same row, 2 on the next and 3 on another. */
TPCD_INLINE vi tpcd_link_class(vi link)
{
    return vi_where(vi_lt(link, vi_all(TPCD_LINK_HEAD)), tpcd_clamp_whole(link, 0, 2) + 1);
}

TPCD_INLINE vi tpcd_link_context(const tpcd_packing_model *m, const tpcd_predictor *p)
{
    const vi place = vi_select(vi_eq(p->row, vi_all((int32_t)m->rows - 1)), vi_all(2),
                               vi_count(tpcd_has_bits(p->flags, TPCD_CLUSTER_EDGE)));
    return ((p->kind * 4 + tpcd_link_class(p->link)) * 3 + place) * 2 +
           vi_count(vf_above(p->age, 3));
}

TPCD_INLINE vm tpcd_row_is_given(vi link)
{
    return vi_lt(vi_all(TPCD_LINK_JUMP - 1), link) & tpcd_has_bits(link, 1);
}

TPCD_INLINE void tpcd_move_filters(tpcd_predictor *p, vm on_track, vf distance, const vf *walks)
{
    tpcd_axis_filter *y = &p->filter[TPCD_ALONG_PAD], *z = &p->filter[TPCD_ALONG_TIME];
    const vf d = distance, h = 0.5F * d * d;

    /* On a helix the path for each cm of x grows by this fraction, and with it dz/dx and d²y/dx².
     */
    const vf secant2 = vf_min(1.0F + y->slope * y->slope, vf_all(16));
    const vf growth =
        vf_where(on_track, vf_clamp(y->slope * y->curvature * d / secant2, -0.125F, 0.125F));
    const vf path = vf_abs(d) * vf_select(on_track, secant2 * secant2, vf_all(1));
    y->at = y->at + d * y->slope + h * y->curvature;
    y->slope = y->slope + d * y->curvature;
    y->curvature = y->curvature + 3.0F * growth * y->curvature;
    z->slope = z->slope + growth * z->slope;
    z->at = z->at + d * z->slope;

    const vf ps = y->ps + d * y->ss + h * y->sc, pc = y->pc + d * y->sc + h * y->cc;
    const vf sc = y->sc + d * y->cc;
    y->pp = y->pp + d * y->ps + h * y->pc + d * ps + h * pc;
    y->ps = ps + d * pc;
    y->pc = pc;
    y->ss = y->ss + d * y->sc + d * sc + path * walks[0];
    y->sc = sc;
    y->cc = y->cc + path * walks[1];

    const vf z_ps = z->ps + d * z->ss;
    z->pp = z->pp + d * z->ps + d * z_ps;
    z->ps = z_ps;
    z->ss = z->ss + path * walks[2];
}

/* Takes the link and the row, which must be below `rows`, and moves the filters there. */
TPCD_INLINE void tpcd_begin_cluster(const tpcd_packing_model *m, tpcd_predictor *p,
                                    tpcd_next_cluster *c)
{
    vf row[4], y[4], z[4];
    c->head = vi_lt(vi_all(TPCD_LINK_HEAD - 1), c->link);
    p->kind = vi_select(c->head, (c->link >> 1) & (TPCD_CHAIN_KINDS - 1), p->kind);
    p->age = vf_where(vm_not(c->head), p->age);
    c->on_track = vm_not(c->head) & vi_lt(vi_all(0), p->kind);
    c->settled = c->on_track & vf_above(p->age, 2);
    vf_gather_four_unaligned((const float *)m->row, c->row, row);
    vf_gather_four_unaligned((const float *)m->prior, p->kind * 2, y);
    vf_gather_four_unaligned((const float *)m->prior, p->kind * 2 + 1, z);
    c->x = row[0], c->pitch = row[1], c->pad_width = row[2], c->pads = row[3];
    c->jitter[TPCD_ALONG_PAD] = y[2], c->jitter[TPCD_ALONG_TIME] = z[2];

    /* A loose chain's slope is its step for each link, so it holds only for links of one class. */
    const vm restarts = vf_below(p->age, 2) | (vm_not(c->on_track) & vi_ne(c->link, p->link));
    for (int axis = 0; axis < TPCD_CODED_AXES; axis++) {
        tpcd_axis_filter *f = &p->filter[axis];
        const vm keeps = vm_not(restarts);
        f->slope = vf_where(keeps, f->slope);
        f->ps = vf_where(keeps, f->ps);
        f->ss = vf_select(keeps, f->ss, axis == TPCD_ALONG_PAD ? y[0] : z[0]);
        if (axis == TPCD_ALONG_PAD) {
            f->curvature = vf_where(keeps, f->curvature);
            f->pc = vf_where(keeps, f->pc);
            f->sc = vf_where(keeps, f->sc);
            f->cc = vf_select(keeps, f->cc, y[3]);
        }
    }
    const vf walks[] = {y[1], z[3], z[1]};
    tpcd_move_filters(p, c->on_track, vf_select(c->on_track, c->x - p->x, vf_all(1)), walks);
    c->pad = p->filter[TPCD_ALONG_PAD].at / c->pad_width + 0.5F * (c->pads - 1.0F);
}

TPCD_INLINE vi tpcd_qtot_context(const tpcd_predictor *p, const tpcd_next_cluster *c)
{
    const vi settled = vi_of(vf_clamp(4.0F * p->log_charge - 16.0F, 0, 31));
    const vi other = vi_of(vf_clamp(2.0F * p->log_charge - 7.0F, 0, 13)) * 2 +
                     vi_count(vi_eq(c->link, vi_all(0)));
    return vi_select(c->head, p->kind + 60, vi_select(c->settled, settled, other + 32));
}

TPCD_INLINE vi tpcd_flags_context(const tpcd_predictor *p, const tpcd_next_cluster *c)
{
    const vf inside = vf_min(c->pad, c->pads - 1.0F - c->pad);
    const vi edge =
        vi_where(vm_not(c->head), vi_count(vf_below(inside, 3)) + vi_count(vf_below(inside, 1.5F)));
    const vi splits = vi_of(vf_clamp(5.0F * p->splits, 0, 4));
    const vi history = vi_select(
        c->settled, splits, vi_select(c->head, vi_all(5), vi_count(vf_above(p->splits, 0.5F)) + 6));
    return ((vi_count(tpcd_has_bits(p->flags, TPCD_CLUSTER_BORROWED)) * 3 + edge) * 8 + history) *
               6 +
           tpcd_log_range(c->value[TPCD_LEVEL_QTOT], 12, 0, 6);
}

TPCD_INLINE vm tpcd_is_split_along(const tpcd_next_cluster *c, int axis)
{
    return tpcd_has_bits(c->flags,
                         axis == TPCD_ALONG_PAD ? TPCD_CLUSTER_SPLIT_PAD : TPCD_CLUSTER_SPLIT_TIME);
}

TPCD_INLINE vi tpcd_width_context(const tpcd_predictor *p, const tpcd_next_cluster *c, int axis)
{
    vm narrow = tpcd_has_bits(c->flags, TPCD_CLUSTER_SINGLE);
    if (axis == TPCD_ALONG_TIME)
        narrow = narrow & vi_lt(vi_all(0), c->level[TPCD_LEVEL_SIGMA_PAD]);
    const vi usual = vi_select(c->head, vi_all(8), tpcd_log_range(p->width[axis], 0.3125F, -2, 8));
    return ((vi_select(narrow, vi_all(9), usual) * 2 + vi_count(c->settled)) * 2 +
            vi_count(tpcd_is_split_along(c, axis))) *
               4 +
           tpcd_log_range(c->value[TPCD_LEVEL_QTOT], 32, 0, 4);
}

/* The symbol is the level of qtot less that of qmax, which the cluster's area decides. */
TPCD_INLINE vi tpcd_qmax_context(const tpcd_next_cluster *c)
{
    const vf area =
        (c->value[TPCD_LEVEL_SIGMA_PAD] + 0.25F) * (c->value[TPCD_LEVEL_SIGMA_TIME] + 0.25F);
    const vm split = tpcd_has_bits(c->flags, TPCD_CLUSTER_SPLIT_PAD | TPCD_CLUSTER_SPLIT_TIME);
    return (tpcd_log_range(area, 0.125F, -2, 16) * 2 + vi_count(split)) * 2 +
           vi_count(vf_above(c->value[TPCD_LEVEL_QTOT], 80));
}

/* A cluster on a single pad or bin lies at a whole number. */
TPCD_INLINE vm tpcd_is_whole(vi flags, vi width_level)
{
    return tpcd_has_bits(flags, TPCD_CLUSTER_SINGLE) & vi_eq(width_level, vi_all(0));
}

/* Of a loose cluster after its head: 0 to 5. */
TPCD_INLINE vi tpcd_loose_situation(const tpcd_predictor *p, const tpcd_next_cluster *c)
{
    const vi run = vi_select(vf_below(p->age, 2), vi_all(0), vi_count(vi_eq(c->link, p->link)) + 1);
    return run * 2 + vi_count(vi_eq(c->link, vi_all(0)));
}

/* `pad_moved` is the square of the pad's residual in pads, for the time's context. */
TPCD_INLINE tpcd_position_code tpcd_plan_position(const tpcd_packing_model *m,
                                                  const tpcd_predictor *p,
                                                  const tpcd_next_cluster *c, int axis,
                                                  vf pad_moved)
{
    const tpcd_axis_noise *noise = &m->noise[axis];
    const tpcd_axis_filter *f = &p->filter[axis];
    const bool along_pad = axis == TPCD_ALONG_PAD;
    const vm split = tpcd_is_split_along(c, axis);
    const vm whole = tpcd_is_whole(c->flags, c->level[TPCD_LEVEL_SIGMA_PAD + axis]);
    tpcd_position_code code;
    code.cell = along_pad ? c->pad_width : vf_all(m->cm_per_bin);
    const vf cell2 = code.cell * code.cell;
    const vf width = c->value[TPCD_LEVEL_SIGMA_PAD + axis] * code.cell, width2 = width * width;
    const vf own = noise->counting / vf_max(c->value[TPCD_LEVEL_QTOT], vf_all(1)) +
                   width2 * (noise->wide * width2 + vf_where(split, vf_all(noise->split))) +
                   noise->floor * cell2;
    code.variance = own + c->jitter[axis] +
                    vf_where(c->on_track, noise->angle * c->pitch * (f->slope * f->slope));
    code.grain = vi_select(whole, vi_all(TPCD_CELL_BITS),
                           tpcd_log_range(m->grain * own / cell2, 1.0F / 4096, 1, 6) + 2);
    code.step =
        vi_select(whole, code.grain, tpcd_clamp_whole(code.grain, 0, (int32_t)m->step_bits));

    const vi half = vi_all(1) << (code.grain - 1);
    vi predicted;
    if (along_pad) {
        predicted = vi_of(vf_clamp((c->pad + (float)TPCD_PADS_BEFORE) * 256.0F, 0, 1 << 20));
    } else {
        const vi ahead = vi_of(vf_clamp(f->at / code.cell * 256.0F, -(1 << 20), 1 << 20));
        predicted = vi_select(c->head, p->head_time,
                              tpcd_clamp_whole(p->time + ahead, 0, TPCD_LATEST_TIME));
    }
    predicted = predicted + vi_where(whole, half);
    code.reference = predicted >> code.grain;
    code.mirrored = c->on_track & vi_eq(predicted & half, vi_all(0));

    /* A wide step has its value in its middle, so that rounding keeps the nearest pad and bin. */
    code.centre = vi_where(vm_not(whole) & vi_lt(vi_all(TPCD_FINE_STEP_BITS), code.step),
                           vi_all(1) << code.step >> 1);

    /* The context is the residual's expected size in grains, in one of several situations. */
    const vf grain = vf_of(half) * (1.0F / 128);
    vf expected = (f->pp + code.variance) * f->surprise / cell2;
    vi situation = vi_select(whole, vi_all(2), vi_count(split)), loose = tpcd_loose_situation(p, c);
    if (!along_pad)
        loose = loose * 2 + vi_count(vf_above(pad_moved, 2));
    situation = vi_select(c->on_track, situation, loose + 3);
    if (!along_pad) {
        const vf gap = p->head_gap * (1.0F / 1024);
        expected = vf_select(c->head, gap * gap, expected);
        situation = vi_select(c->head, vi_all(15), situation);
    }
    code.context = situation * 16 + tpcd_log_range(expected / (grain * grain), 0.125F, 0, 16);
    if (!along_pad)
        return code;

    /* A head's pad is given outright: its symbol is one of 32 to 64 stretches of the row. */
    const vi span = vi_of(c->pads) + 2 * TPCD_PADS_BEFORE;
    const vi doublings = tpcd_log_range(vf_of(span), 32, 0, 8);
    const vi stretches = tpcd_clamp_whole((span >> doublings) - 32, 0, 31);
    code.grain = vi_select(c->head, doublings + TPCD_CELL_BITS, code.grain);
    code.context = vi_select(
        c->head, (vi_count(tpcd_has_bits(c->flags, TPCD_CLUSTER_EDGE)) + 9) * 16 + (stretches >> 1),
        code.context);
    return code;
}

/* A distance's symbol is twice its size class, plus 1 if it is negative. Classes 0 to 7 are the
 * size itself. The others are half an octave wide, and the last takes any size. */
enum { TPCD_PLAIN_SIZES = 8, TPCD_ANY_SIZE = 31, TPCD_SIZE_CLASS_BIAS = 252 };

TPCD_INLINE vi tpcd_least_size(vi size_class)
{
    const vi least = vi_of(vf_from_bits((size_class + TPCD_SIZE_CLASS_BIAS) << 22));
    return vi_select(vi_lt(size_class, vi_all(TPCD_PLAIN_SIZES)), size_class,
                     vi_where(vi_lt(size_class, vi_all(TPCD_ANY_SIZE)), least));
}

TPCD_INLINE vi tpcd_size_bits(vi size_class, vi grain)
{
    return vi_select(
        vi_lt(size_class, vi_all(TPCD_ANY_SIZE)),
        vi_where(vi_lt(vi_all(TPCD_PLAIN_SIZES - 1), size_class), (size_class >> 1) - 2),
        TPCD_POSITION_BITS - grain);
}

/* Adds a measurement to an axis's filter, and returns the square of its residual in cells. */
TPCD_INLINE vf tpcd_learn_position(tpcd_predictor *p, const tpcd_next_cluster *c, int axis,
                                   const tpcd_position_code *code, vi position)
{
    tpcd_axis_filter *f = &p->filter[axis];
    const vf cells = axis == TPCD_ALONG_PAD ? vf_of(position) * (1.0F / 256) -
                                                  (0.5F * c->pads + (TPCD_PADS_BEFORE - 0.5F))
                                            : vf_of(position - p->time) * (1.0F / 256);
    const vf measured = cells * code->cell, residual = measured - f->at,
             square = residual * residual;
    const vf per_variance = 1.0F / (f->pp + code->variance);
    const vf surprise = vf_clamp(square * per_variance, 0.125F, 8);
    const vf gain = f->pp * per_variance, slope_gain = f->ps * per_variance;
    f->surprise = vf_select(c->head, vf_all(1), f->surprise + (surprise - f->surprise) * 0.09375F);
    f->at = vf_select(c->head, measured, f->at + gain * residual);
    f->slope = f->slope + slope_gain * residual;
    if (axis == TPCD_ALONG_PAD) {
        const vf curvature_gain = f->pc * per_variance;
        f->curvature = f->curvature + curvature_gain * residual;
        f->cc = f->cc - curvature_gain * f->pc;
        f->sc = f->sc - slope_gain * f->pc;
        f->pc = f->pc - gain * f->pc;
    } else {
        f->at = f->at - measured;
    }
    f->ss = f->ss - slope_gain * f->ps;
    f->ps = f->ps - gain * f->ps;
    f->pp = vf_select(c->head, code->variance, f->pp - gain * f->pp);
    return square / (code->cell * code->cell);
}

TPCD_INLINE void tpcd_end_cluster(tpcd_predictor *p, const tpcd_next_cluster *c, vi time)
{
    p->age = p->age + 1.0F;
    const vf weight = vf_max(1.0F / p->age, vf_all(0.125F));
    const vf charge = vf_max(c->value[TPCD_LEVEL_QTOT], vf_all(1));
    const vf log_charge = vf_of(vf_bits(charge)) * (1.0F / (1 << 23)) - 127.0F;
    const vf split = vf_where(
        tpcd_has_bits(c->flags, TPCD_CLUSTER_SPLIT_PAD | TPCD_CLUSTER_SPLIT_TIME), vf_all(1));
    p->log_charge = p->log_charge + (log_charge - p->log_charge) * weight;
    p->splits = p->splits + (split - p->splits) * vf_max(weight, vf_all(0.625F));
    for (int axis = 0; axis < TPCD_CODED_AXES; axis++)
        p->width[axis] =
            p->width[axis] + (c->value[TPCD_LEVEL_SIGMA_PAD + axis] - p->width[axis]) * weight;

    const vf gap = vf_min(vf_abs(vf_of(time - p->head_time)), 4.0F * p->head_gap + 1024.0F);
    p->head_gap = vf_select(c->head, p->head_gap + (gap - p->head_gap) * 0.125F, p->head_gap);
    p->head_row = vi_select(c->head, c->row, p->head_row);
    p->head_time = vi_select(c->head, time, p->head_time);
    p->link = c->link, p->row = c->row, p->flags = c->flags, p->time = time, p->x = c->x;
}

#endif
