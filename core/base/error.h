/* A failure's cause: a code for the program, and words for the user. The caller owns the struct.
 * Nothing is decided by the words, which may hold a user's text. */
#ifndef TPCD_CORE_BASE_ERROR_H
#define TPCD_CORE_BASE_ERROR_H

#include "core/base/portable.h"

TPCD_BEGIN_C

enum { TPCD_ERROR_BYTES = 512 };

typedef enum {
    TPCD_ERROR_NONE,      /* of a zeroed struct */
    TPCD_ERROR_OTHER,     /* callers can only pass it on */
    TPCD_ERROR_NO_MEMORY, /* no harm is done, and a smaller job may succeed */
    TPCD_ERROR_NO_GPU,    /* CUDA finds no driver or no card, or is not in this build */
    TPCD_ERROR_GPU,       /* a GPU is there, and fails or is stuck */
} tpcd_error_code;

typedef struct {
    char text[TPCD_ERROR_BYTES];
    tpcd_error_code code;
} tpcd_error;

/* These fill in the error and return false, for `return tpcd_fail(error, ...)`. The first gives it
 * the code TPCD_ERROR_OTHER. */
bool tpcd_fail(tpcd_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool tpcd_fail_as(tpcd_error *error, tpcd_error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Takes a literal format, which follows the words "out of memory for ". */
#define TPCD_FAIL_NO_MEMORY(error, ...)                                                            \
    tpcd_fail_as(error, TPCD_ERROR_NO_MEMORY, "out of memory for " __VA_ARGS__)

TPCD_END_C

#endif
