/* What is valid in a configuration or a frame, but most likely not meant. The caller owns the
 * struct. */
#ifndef TPCD_PROTO_CONFIG_WARNINGS_H
#define TPCD_PROTO_CONFIG_WARNINGS_H

#include "core/base/error.h"

enum { TPCD_MAX_WARNINGS = 8 }; /* each kind is given once */

typedef struct {
    size_t count;
    char text[TPCD_MAX_WARNINGS][TPCD_ERROR_BYTES];
} tpcd_warnings;

void tpcd_warn(tpcd_warnings *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* NULL after the last. */
static inline const char *tpcd_warning_at(const tpcd_warnings *warnings, size_t index)
{
    return index < warnings->count ? warnings->text[index] : NULL;
}

#endif
