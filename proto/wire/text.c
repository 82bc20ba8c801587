#include "proto/wire/text.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_NAME = 63 };

tpcd_decimal tpcd_decimal_of(float value)
{
    /* %g drops trailing zeros, so starting at FLT_DIG misses no shorter form. */
    tpcd_decimal decimal;
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(decimal.text, sizeof decimal.text, "%.*g", digits, value);
        if ((float)strtod(decimal.text, NULL) == value)
            break;
    }
    return decimal;
}

bool tpcd_parse_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*value);
}

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *word, const char *name)
{
    const size_t length = strnlen(name, LONGEST_NAME);
    size_t cost[LONGEST_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        cost[j] = j;
    for (; *word; word++) {
        size_t diagonal = cost[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t replace = diagonal + (tolower((unsigned char)*word) != name[j - 1]);
            const size_t insert_or_delete = TPCD_MIN(cost[j], cost[j - 1]) + 1;
            diagonal = cost[j];
            cost[j] = TPCD_MIN(replace, insert_or_delete);
        }
    }
    return cost[length];
}

static const char *without_section(const char *key)
{
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

void tpcd_guess_offer(tpcd_guess *guess, const char *name)
{
    /* A key in the wrong section, or in none, is as good as one slip. */
    const size_t whole = edit_distance(guess->word, name);
    const size_t last = 2 * edit_distance(without_section(guess->word), without_section(name)) + 1;
    const size_t distance = TPCD_MIN(whole, last);
    if (!guess->nearest || distance < guess->distance) {
        guess->nearest = name;
        guess->distance = distance;
    }
}
