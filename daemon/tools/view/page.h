/* Writes an HTML page that holds its own style, scripts and data, and may load nothing. */
#ifndef TPCD_DAEMON_TOOLS_VIEW_PAGE_H
#define TPCD_DAEMON_TOOLS_VIEW_PAGE_H

#include <stdio.h>

#include "core/base/error.h"

/* "-" is the standard output. Refuses a file of daemon/base/spared.h. Writes up to the opening of
 * the element with the id "data", which the caller fills with JSON that holds no text from a user.
 * The title may be any bytes. */
FILE *tpcd_page_open(const char *path, const char *title, const char *style, const char *body,
                     tpcd_error *error);
/* `scripts` ends with NULL. */
bool tpcd_page_close(FILE *file, const char *path, const char *const *scripts, tpcd_error *error);

/* One that is not finite becomes null. */
void tpcd_json_number(FILE *file, double value);

#endif
