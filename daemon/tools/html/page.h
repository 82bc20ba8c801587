/* Writes an HTML page that holds its own style, scripts and data, and may load nothing. */
#ifndef TPCD_DAEMON_TOOLS_HTML_PAGE_H
#define TPCD_DAEMON_TOOLS_HTML_PAGE_H

#include "core/base/error.h"
#include "daemon/base/json.h"

typedef struct {
    const char *title; /* any bytes */
    const char *style, *body;
    tpcd_json *data;            /* for the element with the id "data"; holds no text from a user */
    const char *const *scripts; /* ends with NULL */
    bool served;                /* it may load data and frames from the server that it came from */
} tpcd_page;

/* Takes over the data. "-" is the standard output. Refuses a file of daemon/base/spared.h. */
bool tpcd_page_write(const tpcd_page *page, const char *path, tpcd_error *error);
/* The same as a text for the caller to free, or NULL if memory is short. */
char *tpcd_page_text(const tpcd_page *page, size_t *size);

#endif
