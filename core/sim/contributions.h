/* Truth for one pad: which particles its pulse comes from. A zeroed struct has none. */
#ifndef TPCD_CORE_SIM_CONTRIBUTIONS_H
#define TPCD_CORE_SIM_CONTRIBUTIONS_H

#include "core/sim/model.h"

enum { TPCD_SIM_CONTRIBUTIONS = 4, TPCD_SIM_LABELS = 2 };

typedef struct {
    tpcd_sim_pulse pulse[TPCD_SIM_CONTRIBUTIONS];
    uint32_t particle[TPCD_SIM_CONTRIBUTIONS];
} tpcd_sim_contributions;

/* Of more particles than TPCD_SIM_CONTRIBUTIONS, the weakest is forgotten. */
void tpcd_sim_contributions_add(tpcd_sim_contributions *contributions, uint32_t particle,
                                tpcd_sim_pulse pulse);

/* Labels the present sample, whose height without noise is `signal`, and moves on by a bin. */
void tpcd_sim_contributions_take(tpcd_sim_contributions *contributions, float signal,
                                 uint32_t *labels);

TPCD_INLINE tpcd_sim_pulse tpcd_sim_next_bin(tpcd_sim_pulse pulse)
{
#ifdef __clang__
    return __builtin_shufflevector(pulse, (tpcd_sim_pulse){0}, 1, 2, 3, 4);
#else /* gcc has that only from version 12 */
    typedef int32_t places __attribute__((vector_size(sizeof pulse)));
    return __builtin_shuffle(pulse, (tpcd_sim_pulse){0}, (places){1, 2, 3, 4});
#endif
}

#endif
