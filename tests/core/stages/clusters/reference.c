#include "tests/core/stages/clusters/reference.h"

#include <math.h>
#include <stdlib.h>

#include "tests/gpu/strict/memory.h"

enum { UNIT = 16, MARGIN = 3 };

typedef struct {
    int charge, share; /* in 1/16 count */
    bool noisy, peak, survivor, near, split;
} cell;

static cell *image;
static int pads;

static cell *at(int pad, int time)
{
    return &image[(time + MARGIN) * (pads + 2 * MARGIN) + pad + MARGIN];
}

static int sign(int value)
{
    return value < 0 ? -1 : value > 0;
}

static bool is_inner(int i, int j)
{
    return abs(i) <= 1 && abs(j) <= 1;
}

static int status_of(int sector, int row, int pad)
{
    const uint8_t *status = config.calibration ? config.calibration->status : NULL;
    return status ? status[tpcd_pad_index(&config, sector, row, pad)] : TPCD_PAD_GOOD;
}

/* One over the gain is held in 4096ths, and a digit never fades to nothing. */
static double corrected(int sector, const tpcd_digit *d)
{
    const float *gain = config.calibration ? config.calibration->gain : NULL;
    const double charge = fmin(d->charge, 1024 * UNIT - 1);
    if (!gain)
        return charge;
    const double factor = roundf(4096 / gain[tpcd_pad_index(&config, sector, d->row, d->pad)]);
    return fmax(1, fmin(floor(charge * factor / 4096), 1024 * UNIT - 1));
}

static void map(int sector, int row, exact_row *result)
{
    const digit_list *list = &input[sector];
    for (const tpcd_digit *d = list->digits; d < list->digits + list->count; d++) {
        if (d->row != row || d->pad >= pads || d->time >= bins)
            continue;
        cell *c = at(d->pad, (int)d->time);
        result->accepted++;
        if (d->charge > 0 && status_of(sector, row, d->pad) == TPCD_PAD_DEAD) {
            result->on_dead_pads++;
        } else if (d->charge > 0) {
            result->repeated += c->charge > 0;
            c->charge = (int)fmax(c->charge, corrected(sector, d));
        }
    }
}

static bool is_noisy(int pad)
{
    const int window = bins < 4000 ? (int)bins : 4000;
    int fired = 0, run = 0, longest = 0;
    for (int t = 0; t < window; t++) {
        const int charge = at(pad, t)->charge;
        if (charge >= 700 * UNIT)
            return false;
        fired += charge > 0;
        run = charge > 0 ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    return longest >= 200 || (2 * fired >= window && fired >= 32);
}

static bool is_peak(int p, int t)
{
    const int q = at(p, t)->charge;
    if (at(p, t)->noisy || (double)q / UNIT <= config.peak_threshold)
        return false;
    for (int j = -1; j <= 1; j++) {
        for (int i = -1; i <= 1; i++) {
            const int other = at(p + i, t + j)->charge;
            if (other > q || (other == q && (i == 1 || (i == 0 && j == 1))))
                return false;
        }
    }
    return true;
}

static bool is_valley(int q, const cell *c)
{
    return q - c->charge > 10 * UNIT && (double)(q - c->charge) / q > 76.0 / 255;
}

static bool survives(int p, int t)
{
    const int q = at(p, t)->charge;
    for (int j = -3; j <= 3; j++) {
        for (int i = -2; i <= 2; i++) {
            const cell *rival = at(p + i, t + j);
            if (rival->peak && rival->charge > q && !is_valley(q, at(p + sign(i), t + sign(j))) &&
                !(abs(j) == 3 && is_valley(q, at(p + sign(i), t + 2 * sign(j)))))
                return false;
        }
    }
    return true;
}

static void deconvolve(int p, int t)
{
    int inner = 0, outer = 0;
    for (int j = -2; j <= 2; j++) {
        for (int i = -2; i <= 2; i++) {
            const cell *link = at(p + i / 2, t + j / 2);
            if (is_inner(i, j))
                inner += at(p + i, t + j)->survivor;
            else
                outer += at(p + i, t + j)->survivor && link->charge > 0 && !link->noisy;
        }
    }
    cell *c = at(p, t);
    const int peaks = inner > 0 ? inner : outer;
    c->near = inner > 0;
    c->split = peaks > 1;
    c->share = c->split && config.share_charge ? c->charge / peaks : c->charge;
}

static exact_cluster build(int p, int t)
{
    double q = 0, qi = 0, qj = 0, qii = 0, qjj = 0;
    int flags = 0;
    for (int j = -2; j <= 2; j++) {
        for (int i = -2; i <= 2; i++) {
            const cell *c = at(p + i, t + j);
            if (!is_inner(i, j) && (c->near || at(p + sign(i), t + sign(j))->charge == 0))
                continue;
            const double share = c->share;
            q += share;
            qi += share * i;
            qj += share * j;
            qii += share * i * i;
            qjj += share * j * j;
            flags |= c->split && i != 0 ? TPCD_CLUSTER_SPLIT_PAD : 0;
            flags |= c->split && j != 0 ? TPCD_CLUSTER_SPLIT_TIME : 0;
        }
    }
    exact_cluster made = {.flags = flags,
                          .pad = p + qi / q,
                          .time = t + qj / q,
                          .qmax = (double)at(p, t)->charge / UNIT,
                          .qtot = q / UNIT,
                          .sigma_pad = sqrt(qii * q - qi * qi) / q,
                          .sigma_time = sqrt(qjj * q - qj * qj) / q};
    made.flags |= made.sigma_pad == 0 || made.sigma_time == 0 ? TPCD_CLUSTER_SINGLE : 0;
    made.flags |= p < 2 || p >= pads - 2 ? TPCD_CLUSTER_EDGE : 0;
    if ((p < 2 && made.pad > p) || (p >= pads - 2 && made.pad < p))
        made.pad = p;
    return made;
}

enum { PEAKS, SUPPRESSION, DECONVOLUTION, BUILDING, STEPS };

static void take_step(int step, int p, int t, exact_row *result)
{
    cell *c = at(p, t);
    if (step == PEAKS)
        c->peak = is_peak(p, t);
    if (step == SUPPRESSION)
        c->survivor = c->peak && (!config.suppress_noise || survives(p, t));
    if (step == DECONVOLUTION)
        deconvolve(p, t);
    if (step == BUILDING && c->survivor) {
        const exact_cluster made = build(p, t);
        if (round(made.qtot) > config.charge_threshold)
            result->clusters[result->count++] = made;
    }
}

exact_row reference_row(int sector, int row)
{
    pads = config.row[row].pads;
    image = strict_calloc((size_t)(pads + 2 * MARGIN) * (bins + 2 * MARGIN), sizeof *image);
    exact_row result = {0};
    map(sector, row, &result);
    result.clusters = strict_calloc(result.accepted + 1, sizeof *result.clusters);
    for (int p = 0; p < pads; p++) {
        const bool found_noisy = config.mask_noisy_pads && is_noisy(p);
        const bool noisy = found_noisy || status_of(sector, row, p) == TPCD_PAD_NOISY;
        result.noisy_pads += found_noisy;
        for (int t = 0; noisy && t < (int)bins; t++)
            at(p, t)->noisy = true;
    }
    for (int step = 0; step < STEPS; step++)
        for (int t = 0; t < (int)bins; t++)
            for (int p = 0; p < pads; p++)
                if (at(p, t)->charge > 0)
                    take_step(step, p, t, &result);
    free(image);
    return result;
}
