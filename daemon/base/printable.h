/* Keeps a user's text from passing for anything but text, on a terminal or in a log. */
#ifndef TPCD_DAEMON_BASE_PRINTABLE_H
#define TPCD_DAEMON_BASE_PRINTABLE_H

#include <stdio.h>

#include "core/base/portable.h"

/* The length of the printable UTF-8 character at `text`, or 0. */
size_t tpcd_printable_length(const uint8_t *text, size_t size);

/* Control characters and bytes that are not UTF-8 become escapes, such as \x0a. */
void tpcd_print_escaped(FILE *file, const void *text, size_t size);

#endif
