/* Text as editors, spreadsheets and web pages leave it, made plain enough to parse. */
#ifndef TPCD_PROTO_CONFIG_TYPED_TEXT_H
#define TPCD_PROTO_CONFIG_TYPED_TEXT_H

#include <stdio.h>

#include "core/base/error.h"

/* Reads to the end, since a pipe has no size. The caller frees `bytes`, also after a failure. */
bool tpcd_read_whole_file(FILE *file, int limit_mib, char **bytes, size_t *size, tpcd_error *error);
/* The same by its path, which an error names. After a failure there is nothing to free. */
bool tpcd_read_path(const char *path, int limit_mib, char **bytes, size_t *size, tpcd_error *error);

/* A file's bytes as UTF-8, with LF for each line's end, and without a byte order mark or the fences
 * of a Markdown block. The caller frees it. NULL if the bytes are no text. */
char *tpcd_typed_text(const char *bytes, size_t size, tpcd_error *error);

/* Puts ASCII for the blanks, dashes and signs that look like it. Not for the names of files. */
void tpcd_make_plain(char *text);

/* The length of the blank at `text`, of any kind, or 0. */
size_t tpcd_blank_length(const char *text);
/* Cuts such blanks off both ends. */
char *tpcd_trim(char *text);

/* The end of the quotation that `text` begins with, at its next closing mark, or NULL. */
const char *tpcd_quotation_end(const char *text);
/* Cuts off a pair of quotation marks around the whole text. */
char *tpcd_unquote(char *text);
/* An opening and a closing mark between which the text reads back from a line, or NULL. */
const char *const *tpcd_quotation_marks_for(const char *text);

typedef struct {
    char text[64];
} tpcd_remark;

/* For the end of an error: names the first character that is not printable ASCII, or is empty. */
tpcd_remark tpcd_odd_character(const char *text);

typedef enum {
    TPCD_NO_NUMBER,
    TPCD_PLAIN_NUMBER,
    TPCD_DECIMAL_COMMA,
    TPCD_AMBIGUOUS_COMMA, /* as in 1,250, which may also be a thousand times the value given */
} tpcd_number_form;

tpcd_number_form tpcd_parse_typed_number(char *text, double *value);

#endif
