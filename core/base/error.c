#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool tpcd_fail(tpcd_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->code = TPCD_ERROR_OTHER;
    return false;
}

bool tpcd_fail_as(tpcd_error *error, tpcd_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->code = code;
    return false;
}
