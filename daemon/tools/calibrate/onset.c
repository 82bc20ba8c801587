#include "daemon/tools/calibrate/onset.h"

#include <math.h>

#include "daemon/tools/calibrate/collision_times.h"
#include "daemon/tools/calibrate/drift_parameters.h"

/* Times are in *widths*. The windows reach 2.5 of them from the step, which may lie within 0.75. */
static const double REACH = 3.25, FURTHEST_STEP = 0.75;

/* In bins: more than half of what a steep track's cluster spans. */
static double width_of(const tpcd_detector *d)
{
    double longest = 0;
    for (int row = 0; row < d->rows; row++)
        longest = fmax(longest, d->pad_length[row]);
    return fmax(tpcd_drift_parameters.onset_least_bins,
                tpcd_drift_parameters.onset_pad_lengths * longest / d->cm_per_bin);
}

/* Whether no other collision's charge begins or ends within `reach` bins of this one's beginning.
 */
static bool is_alone(const tpcd_detector *d, const tpcd_collisions *c, uint32_t i, double reach)
{
    if (i + 1 < c->count && c->time[i + 1] - c->time[i] < reach)
        return false;
    for (uint32_t k = i; k-- > 0 && c->time[i] - c->time[k] < d->drift_bins + reach;) {
        const double before = c->time[i] - c->time[k];
        if (before < reach || before > d->drift_bins - reach)
            return false;
    }
    return true;
}

static bool is_usable(const tpcd_detector *d, uint32_t bins, const tpcd_collisions *c, uint32_t i,
                      double reach)
{
    const double start = c->time[i] + d->delay_bins - d->drift_bins;
    return start > reach && start + reach < bins && is_alone(d, c, i, reach);
}

void tpcd_onset_add(tpcd_onset *onset, const tpcd_detector *d, uint32_t bins,
                    const tpcd_result *result)
{
    const tpcd_clusters *clusters = &result->clusters;
    const tpcd_collisions *c = &result->collisions;
    const double reach = REACH * width_of(d), lag = d->delay_bins - d->drift_bins;
    double mean = 0;
    for (uint32_t k = 0; k < clusters->count; k++)
        mean += fmaxf(clusters->qtot[k], 0) / (double)clusters->count;
    for (uint32_t k = 0; k < clusters->count; k++) {
        const double time = clusters->time[k] - lag;
        const double charge =
            fmin(fmaxf(clusters->qtot[k], 0), tpcd_drift_parameters.onset_charge_cap * mean);
        for (uint32_t i = tpcd_first_collision_from(c, time - reach);
             i < c->count && c->time[i] < time + reach; i++) {
            if (!is_usable(d, bins, c, i, reach))
                continue;
            const int cell =
                TPCD_MIN((int)((time - c->time[i] + reach) / (2 * reach) * TPCD_ONSET_CELLS),
                         TPCD_ONSET_CELLS - 1);
            onset->charge[0][(clusters->sector[k] + i) % TPCD_ONSET_GROUPS][cell] += charge;
            onset->charge[1][(onset->collisions + i) % TPCD_ONSET_GROUPS][cell] += charge;
        }
    }
    onset->collisions += c->count;
}

typedef struct {
    double moment, height;
} step_sums;

/* Triangular windows before and after `centre` give the two levels, and a trapezium between them
 * the charge around it. A step that lies x later has moment / height = x, on any linear background.
 */
static step_sums sums_of(const double charge[TPCD_ONSET_CELLS], double centre)
{
    const double middle = 1.5; /* of the triangles */
    step_sums s = {0, 0};
    for (int cell = 0; cell < TPCD_ONSET_CELLS; cell++) {
        const double time = REACH * (2 * (cell + 0.5) / TPCD_ONSET_CELLS - 1) - centre;
        const double level = fmax(1 - fabs(fabs(time) - middle), 0);
        const double between = fmin(fmax(middle - fabs(time), 0), 1);
        s.moment += (level - between) * charge[cell];
        s.height += copysign(level, time) * charge[cell];
    }
    return s;
}

/* From the groups' scatter. Infinite if a single one has all the charge. */
static double error_of(const double charge[TPCD_ONSET_GROUPS][TPCD_ONSET_CELLS], double centre,
                       double height)
{
    double squares = 0, groups = 0;
    for (int g = 0; g < TPCD_ONSET_GROUPS; g++) {
        const step_sums s = sums_of(charge[g], centre);
        squares += s.moment * s.moment;
        groups += s.height != 0;
    }
    return groups > 1 ? sqrt(squares * groups / (groups - 1)) / height : INFINITY;
}

bool tpcd_onset_find(const tpcd_onset *onset, const tpcd_detector *detector, double *late_bins,
                     double *error_bins)
{
    const int steps = 6;
    double all[TPCD_ONSET_CELLS] = {0}, centre = 0, height = 0;
    for (int g = 0; g < TPCD_ONSET_GROUPS; g++)
        for (int cell = 0; cell < TPCD_ONSET_CELLS; cell++)
            all[cell] += onset->charge[0][g][cell];
    for (int step = 0; step < steps; step++) {
        const step_sums s = sums_of(all, centre);
        height = s.height;
        centre += s.moment / height;
        if (!(height > 0 && fabs(centre) < FURTHEST_STEP))
            return false;
    }
    const double by_collisions = error_of(onset->charge[1], centre, height);
    *late_bins = width_of(detector) * centre;
    *error_bins = width_of(detector) * fmax(error_of(onset->charge[0], centre, height),
                                            isfinite(by_collisions) ? by_collisions : 0);
    return isfinite(*error_bins);
}
