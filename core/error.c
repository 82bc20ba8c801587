#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

bool tpcd_fail(tpcd_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}
