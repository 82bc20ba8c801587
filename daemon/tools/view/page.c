#include "daemon/tools/view/page.h"

#include <errno.h>
#include <math.h>

#include "daemon/base/spared.h"

FILE *tpcd_page_open(const char *path, const char *title, const char *style, const char *body,
                     tpcd_error *error)
{
    if (!tpcd_may_write(path, error))
        return NULL;
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (!file) {
        tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
        return NULL;
    }
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>",
          file);
    for (const unsigned char *c = (const unsigned char *)title; *c; c++)
        fprintf(file, *c < ' ' || strchr("<>&\"'", *c) ? "&#%d;" : "%c", *c);
    fprintf(file,
            "</title>\n<style>\n%s</style>\n<body>\n%s<script id=\"data\" "
            "type=\"application/json\">\n",
            style, body);
    return file;
}

bool tpcd_page_close(FILE *file, const char *path, const char *const *scripts, tpcd_error *error)
{
    fputs("</script>\n", file);
    for (; *scripts; scripts++)
        fprintf(file, "<script>\n%s</script>\n", *scripts);
    const bool written = fflush(file) == 0 && !ferror(file);
    const bool closed = file == stdout || fclose(file) == 0;
    return (written && closed) || tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
}

void tpcd_json_number(FILE *file, double value)
{
    fprintf(file, !isfinite(value) ? "null" : value == floor(value) ? "%.17g" : "%.7g", value);
}
