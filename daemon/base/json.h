/* All JSON that the program writes. It is built with json-c; this adds what that lacks: numbers
 * with the digits that they deserve, text from any bytes, and one report of a lack of memory. */
#ifndef TPCD_DAEMON_BASE_JSON_H
#define TPCD_DAEMON_BASE_JSON_H

#include <stdio.h>

#include "core/base/portable.h"

typedef struct json_object tpcd_json; /* NULL is null */

tpcd_json *tpcd_json_map(void);
tpcd_json *tpcd_json_list(void);
void tpcd_json_free(tpcd_json *value);
/* These take over the value, and return it. */
tpcd_json *tpcd_json_add(tpcd_json *list, tpcd_json *value);
tpcd_json *tpcd_json_set(tpcd_json *map, const char *key, tpcd_json *value);
/* For a key that is a text of `tpcd_json_bytes`, and is taken over too. */
tpcd_json *tpcd_json_set_under(tpcd_json *map, tpcd_json *key, tpcd_json *value);

tpcd_json *tpcd_json_bool(bool value);
tpcd_json *tpcd_json_count(uint64_t value);
/* A whole number is exact, another has so many significant digits, and one not finite is null. */
tpcd_json *tpcd_json_number(double value, int digits);
/* With the fewest digits that give the same float again. */
tpcd_json *tpcd_json_float(float value);
/* A byte that is not UTF-8 stands for the character of its number. NULL is a failed allocation. */
tpcd_json *tpcd_json_bytes(const void *text, size_t size);
tpcd_json *tpcd_json_text(const char *text);

/* Prints the value with no control character in it and no newline after it, and frees it. If memory
 * ran out while this thread built it, nothing is printed and the result is false. */
bool tpcd_json_print(FILE *file, tpcd_json *value);
/* With a newline. The second has a space after each colon; users' scripts match either form. */
bool tpcd_json_print_line(FILE *file, tpcd_json *value);
bool tpcd_json_print_spaced_line(FILE *file, tpcd_json *value);

#endif
