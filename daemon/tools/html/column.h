/* A packed array as base64 text, which decodeColumn in columns.js reads. */
#ifndef TPCD_DAEMON_TOOLS_HTML_COLUMN_H
#define TPCD_DAEMON_TOOLS_HTML_COLUMN_H

#include "daemon/base/json.h"

typedef struct {
    char *text; /* NULL if there was no memory */
    size_t length;
    uint32_t bits;
    int held; /* of those */
} tpcd_base64;

/* With room for so many bytes. */
tpcd_base64 tpcd_base64_open(size_t bytes);
void tpcd_base64_add(tpcd_base64 *column, const void *data, size_t size);
tpcd_json *tpcd_base64_close(tpcd_base64 *column);

/* All three at once. */
tpcd_json *tpcd_base64_of(const void *data, size_t size);

#endif
