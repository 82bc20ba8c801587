/* gpu/gpu.h for tpcd-strict, which takes its options from the environment. */
#include "gpu/gpu.h"

#include <stdlib.h>

#include "tests/device/strict/strict.h"

bool tpcd_gpu_compiled(void)
{
    return true;
}

tpcd_backend *tpcd_gpu_create(tpcd_error *error)
{
    strict_options options = {.seed = 1,
                              .corrupt = getenv("TPCD_STRICT_CORRUPT"),
                              .stall = getenv("TPCD_STRICT_STALL"),
                              .fail = getenv("TPCD_STRICT_FAIL")};
    const char *seed = getenv("TPCD_STRICT_SEED");
    if (seed) {
        char *end;
        options.seed = strtoull(seed, &end, 10);
        if (end == seed || *end) {
            tpcd_fail(error, "TPCD_STRICT_SEED is '%s', not a number", seed);
            return NULL;
        }
    }
    return strict_create(options, error);
}
