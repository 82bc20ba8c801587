/* One key's value, of any kind: how it is read from text, compared and printed. */
#ifndef TPCD_PROTO_CONFIG_KEY_VALUES_H
#define TPCD_PROTO_CONFIG_KEY_VALUES_H

#include "proto/config/settings.h"

typedef enum {
    TPCD_KEY_int,
    TPCD_KEY_float,
    TPCD_KEY_bool,
    TPCD_KEY_tpcd_precision,
    TPCD_KEY_tpcd_row_shape,
    TPCD_KEY_tpcd_sector_angle,
    TPCD_KEY_tpcd_key_text,
    TPCD_KEY_tpcd_key_path,
    TPCD_KEY_messages,
    TPCD_KEY_preset,
    TPCD_KEY_gas,
    TPCD_KEY_regions,
    TPCD_KEY_pads
} tpcd_key_kind;

typedef struct {
    const char *name;
    tpcd_key_kind kind;
    size_t offset; /* in tpcd_settings */
    double least, greatest;
    const char *unit, *meaning;
} tpcd_key;

/* The value as typed, without its quotes and comment. The caller frees it. NULL without memory. */
char *tpcd_key_copy_value(const tpcd_key *k, const char *typed);

/* `file` is the one that a relative path counts from, or NULL. A preset and a list of pads set
 * `rows_with_pads`. */
bool tpcd_key_set(tpcd_settings *settings, const tpcd_key *k, const char *text, const char *file,
                  int *rows_with_pads, tpcd_error *error);

/* Of the rows, only their number and their pads are compared. */
bool tpcd_key_differs(const tpcd_key *k, const tpcd_settings *a, const tpcd_settings *b);

/* Whether a line of an INI file can hold the value. */
bool tpcd_key_is_printable(const tpcd_settings *settings, const tpcd_key *k, tpcd_error *error);
/* A printable key as such a line, under a comment with its meaning. */
void tpcd_key_print(const tpcd_settings *settings, const tpcd_key *k, FILE *file);

#endif
