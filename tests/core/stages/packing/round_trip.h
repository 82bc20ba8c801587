#ifndef TPCD_TESTS_CORE_STAGES_PACKING_ROUND_TRIP_H
#define TPCD_TESTS_CORE_STAGES_PACKING_ROUND_TRIP_H

#include "core/base/pool.h"
#include "core/model/result.h"

/* Unpacks the result's `packed`, and holds that to its clusters by the greatest errors that
 * docs/packing.md gives. `pool` may be NULL. */
void expect_round_trip(const tpcd_config *config, const tpcd_result *result, tpcd_pool *pool);

#endif
