/* A failure's cause, in words for the user. The caller owns the struct. */
#ifndef TPCD_CORE_ERROR_H
#define TPCD_CORE_ERROR_H

#include "core/portable.h"

TPCD_BEGIN_C

enum { TPCD_ERROR_BYTES = 512 };

typedef struct {
    char text[TPCD_ERROR_BYTES];
} tpcd_error;

/* Sets the text and returns false, for `return tpcd_fail(error, ...)`. */
bool tpcd_fail(tpcd_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

TPCD_END_C

#endif
