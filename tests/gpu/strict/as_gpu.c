/* gpu/gpu.h for tpcd-strict, which takes its options from the environment. */
#include "gpu/gpu.h"

#include <stdlib.h>

#include "tests/gpu/strict/strict.h"

bool tpcd_gpu_compiled(void)
{
    return true;
}

static bool read_number(const char *variable, uint64_t *number, tpcd_error *error)
{
    const char *text = getenv(variable);
    if (!text)
        return true;
    char *end;
    *number = strtoull(text, &end, 10);
    return (end != text && !*end) || tpcd_fail(error, "%s is '%s', not a number", variable, text);
}

tpcd_backend *tpcd_gpu_create(int threads, tpcd_error *error)
{
    strict_options options = {.seed = 1,
                              .threads = threads,
                              .corrupt = getenv("TPCD_STRICT_CORRUPT"),
                              .stall = getenv("TPCD_STRICT_STALL"),
                              .fail = getenv("TPCD_STRICT_FAIL")};
    if (!read_number("TPCD_STRICT_SEED", &options.seed, error) ||
        !read_number("TPCD_STRICT_ROOM", &options.largest_bytes, error))
        return NULL;
    return strict_create(options, error);
}
