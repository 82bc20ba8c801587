#include "proto/config/warnings.h"

#include <stdarg.h>
#include <stdio.h>

void tpcd_warn(tpcd_warnings *warnings, const char *format, ...)
{
    assert(warnings->count < TPCD_MAX_WARNINGS);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warnings->text[warnings->count++], TPCD_ERROR_BYTES, format, arguments);
    va_end(arguments);
}
