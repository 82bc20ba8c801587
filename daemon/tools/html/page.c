#include "daemon/tools/html/page.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/base/spared.h"

static bool print_page(const tpcd_page *page, FILE *file)
{
    fprintf(file,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'unsafe-inline'; style-src 'unsafe-inline'%s\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>",
            page->served ? "; connect-src 'self'; frame-src 'self'" : "");
    for (const unsigned char *c = (const unsigned char *)page->title; *c; c++)
        fprintf(file, *c < ' ' || strchr("<>&\"'", *c) ? "&#%d;" : "%c", *c);
    fprintf(file,
            "</title>\n<style>\n%s</style>\n<body>\n%s<script id=\"data\" "
            "type=\"application/json\">\n",
            page->style, page->body);
    const bool printed = tpcd_json_print_line(file, page->data);
    fputs("</script>\n", file);
    for (const char *const *script = page->scripts; *script; script++)
        fprintf(file, "<script>\n%s</script>\n", *script);
    return printed;
}

bool tpcd_page_write(const tpcd_page *page, const char *path, tpcd_error *error)
{
    const bool allowed = tpcd_may_write(path, error);
    FILE *file = !allowed ? NULL : strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (!file) {
        if (allowed)
            tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
        tpcd_json_free(page->data);
        return false;
    }
    const bool printed = print_page(page, file);
    const bool written = fflush(file) == 0 && !ferror(file);
    const bool closed = file == stdout || fclose(file) == 0;
    if (!printed)
        return TPCD_FAIL_NO_MEMORY(error, "the data of %s", path);
    return (written && closed) || tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
}

char *tpcd_page_text(const tpcd_page *page, size_t *size)
{
    char *text = NULL;
    FILE *stream = open_memstream(&text, size);
    if (!stream) {
        tpcd_json_free(page->data);
        return NULL;
    }
    const bool printed = print_page(page, stream) && !ferror(stream);
    if (fclose(stream) == 0 && printed)
        return text;
    free(text);
    return NULL;
}
