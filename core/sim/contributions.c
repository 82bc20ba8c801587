#include "core/sim/contributions.h"

static const float LEAST_LABELLED_FRACTION = 0.1F;

static float sum_of(tpcd_sim_pulse pulse)
{
    return pulse[0] + pulse[1] + pulse[2] + pulse[3];
}

void tpcd_sim_contributions_add(tpcd_sim_contributions *contributions, uint32_t particle,
                                tpcd_sim_pulse pulse)
{
    for (int i = 0; i < TPCD_SIM_CONTRIBUTIONS; i++) {
        if (contributions->particle[i] == particle) {
            contributions->pulse[i] += pulse;
            return;
        }
    }
    int weakest = 0;
    for (int i = 1; i < TPCD_SIM_CONTRIBUTIONS; i++)
        if (sum_of(contributions->pulse[i]) < sum_of(contributions->pulse[weakest]))
            weakest = i;
    contributions->particle[weakest] = particle;
    contributions->pulse[weakest] = pulse;
}

void tpcd_sim_contributions_take(tpcd_sim_contributions *contributions, float signal,
                                 uint32_t *labels)
{
    float first = LEAST_LABELLED_FRACTION * signal, second = first;
    labels[0] = labels[1] = TPCD_SIM_NOBODY;
    for (int i = 0; i < TPCD_SIM_CONTRIBUTIONS; i++) {
        const float contribution = contributions->pulse[i][0];
        if (contribution > first) {
            second = first;
            labels[1] = labels[0];
            first = contribution;
            labels[0] = contributions->particle[i];
        } else if (contribution > second) {
            second = contribution;
            labels[1] = contributions->particle[i];
        }
        contributions->pulse[i] = tpcd_sim_next_bin(contributions->pulse[i]);
    }
}
