#include "daemon/tools/html/column.h"

#include <stdlib.h>

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
enum { DIGIT_BITS = 6, DIGIT_MASK = 63 };

tpcd_base64 tpcd_base64_open(size_t bytes)
{
    return (tpcd_base64){.text = malloc(bytes * 8 / DIGIT_BITS + 1)};
}

void tpcd_base64_add(tpcd_base64 *column, const void *data, size_t size)
{
    tpcd_base64 e = *column; /* a copy stays in registers, which stores of characters could alias */
    for (size_t i = 0; e.text && i < size; i++) {
        e.bits = e.bits << 8 | ((const uint8_t *)data)[i];
        for (e.held += 8; e.held >= DIGIT_BITS; e.held -= DIGIT_BITS)
            e.text[e.length++] = DIGITS[e.bits >> (e.held - DIGIT_BITS) & DIGIT_MASK];
    }
    *column = e;
}

/* A browser's atob needs no padding. */
tpcd_json *tpcd_base64_close(tpcd_base64 *column)
{
    if (column->held)
        column->text[column->length++] =
            DIGITS[column->bits << (DIGIT_BITS - column->held) & DIGIT_MASK];
    tpcd_json *text = tpcd_json_bytes(column->text, column->length);
    free(column->text);
    return text;
}

tpcd_json *tpcd_base64_of(const void *data, size_t size)
{
    tpcd_base64 column = tpcd_base64_open(size);
    tpcd_base64_add(&column, data, size);
    return tpcd_base64_close(&column);
}
