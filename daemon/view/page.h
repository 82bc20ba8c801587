/* Writes an HTML page that holds its own style, scripts and data, and may load nothing. */
#ifndef TPCD_DAEMON_VIEW_PAGE_H
#define TPCD_DAEMON_VIEW_PAGE_H

#include <stdio.h>

#include "core/error.h"

/* Refuses a path that leads to one of `inputs`, of which any may be NULL. */
bool tpcd_page_spares(const char *path, const char *const *inputs, size_t count, tpcd_error *error);

/* "-" is the standard output. Writes up to the opening of the element with the id "data", which
 * the caller fills with JSON that holds no text from a user. The title may be any bytes. */
FILE *tpcd_page_open(const char *path, const char *title, const char *style, const char *body,
                     tpcd_error *error);
/* `scripts` ends with NULL. */
bool tpcd_page_close(FILE *file, const char *path, const char *const *scripts, tpcd_error *error);

/* One that is not finite becomes null. */
void tpcd_json_number(FILE *file, double value);

#endif
