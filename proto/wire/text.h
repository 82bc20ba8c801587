/* Numbers and names as people write and read them. */
#ifndef TPCD_PROTO_WIRE_TEXT_H
#define TPCD_PROTO_WIRE_TEXT_H

#include "core/base/portable.h"

typedef struct {
    char text[32];
} tpcd_decimal;

/* The fewest digits that, read as a double and rounded, give this float again. */
tpcd_decimal tpcd_decimal_of(float value);

/* The whole text must be one finite number. */
bool tpcd_parse_number(const char *text, double *value);

/* Finds, of the names offered, the one that a misspelt word most likely meant. */
typedef struct {
    const char *word;
    const char *nearest; /* NULL before the first offer */
    size_t distance;
} tpcd_guess;

void tpcd_guess_offer(tpcd_guess *guess, const char *name);

#endif
