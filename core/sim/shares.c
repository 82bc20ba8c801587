#include "core/sim/shares.h"

static const float LEAST_LABELLED_SHARE = 0.1F;

static float sum_of(tpcd_sim_pulse pulse)
{
    return pulse[0] + pulse[1] + pulse[2] + pulse[3];
}

void tpcd_sim_shares_add(tpcd_sim_shares *shares, uint32_t particle, tpcd_sim_pulse pulse)
{
    for (int i = 0; i < TPCD_SIM_SHARES; i++) {
        if (shares->particle[i] == particle) {
            shares->pulse[i] += pulse;
            return;
        }
    }
    int weakest = 0;
    for (int i = 1; i < TPCD_SIM_SHARES; i++)
        if (sum_of(shares->pulse[i]) < sum_of(shares->pulse[weakest]))
            weakest = i;
    shares->particle[weakest] = particle;
    shares->pulse[weakest] = pulse;
}

void tpcd_sim_shares_take(tpcd_sim_shares *shares, float signal, uint32_t *labels)
{
    float first = LEAST_LABELLED_SHARE * signal, second = first;
    labels[0] = labels[1] = TPCD_SIM_NOBODY;
    for (int i = 0; i < TPCD_SIM_SHARES; i++) {
        const float share = shares->pulse[i][0];
        if (share > first) {
            second = first;
            labels[1] = labels[0];
            first = share;
            labels[0] = shares->particle[i];
        } else if (share > second) {
            second = share;
            labels[1] = shares->particle[i];
        }
        shares->pulse[i] = tpcd_sim_next_bin(shares->pulse[i]);
    }
}
