#include "daemon/base/json.h"

#include <json.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/base/printable.h"
#include "proto/wire/text.h"

static const double LARGEST_EXACT_WHOLE = 0x1p53;

static _Thread_local bool short_of_memory;

static tpcd_json *made(tpcd_json *value)
{
    short_of_memory |= value == NULL;
    return value;
}

static tpcd_json *placed(bool success, tpcd_json *value)
{
    if (success)
        return value;
    json_object_put(value);
    return made(NULL);
}

tpcd_json *tpcd_json_map(void)
{
    return made(json_object_new_object());
}

tpcd_json *tpcd_json_list(void)
{
    return made(json_object_new_array());
}

void tpcd_json_free(tpcd_json *value)
{
    json_object_put(value);
    short_of_memory = false;
}

tpcd_json *tpcd_json_set(tpcd_json *map, const char *key, tpcd_json *value)
{
    return placed(map && json_object_object_add(map, key, value) == 0, value);
}

tpcd_json *tpcd_json_set_under(tpcd_json *map, tpcd_json *key, tpcd_json *value)
{
    value = key ? tpcd_json_set(map, json_object_get_string(key), value) : placed(false, value);
    json_object_put(key);
    return value;
}

tpcd_json *tpcd_json_add(tpcd_json *list, tpcd_json *value)
{
    return placed(list && json_object_array_add(list, value) == 0, value);
}

tpcd_json *tpcd_json_bool(bool value)
{
    return made(json_object_new_boolean(value));
}

tpcd_json *tpcd_json_count(uint64_t value)
{
    return made(json_object_new_uint64(value));
}

tpcd_json *tpcd_json_number(double value, int digits)
{
    if (!isfinite(value))
        return NULL;
    if (value == floor(value) && fabs(value) <= LARGEST_EXACT_WHOLE)
        return made(json_object_new_int64((int64_t)value));
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, value);
    return made(json_object_new_double_s(value, text));
}

tpcd_json *tpcd_json_float(float value)
{
    return isfinite(value) ? made(json_object_new_double_s(value, tpcd_decimal_of(value).text))
                           : NULL;
}

tpcd_json *tpcd_json_bytes(const void *text, size_t size)
{
    const uint8_t *bytes = text;
    uint8_t *utf8 = text && size < INT_MAX / 2 ? malloc(2 * size + 1) : NULL, *end = utf8;
    if (!utf8)
        return made(NULL);
    for (size_t at = 0; at < size;) {
        const size_t length = bytes[at] < 0x80 ? 1 : tpcd_printable_length(bytes + at, size - at);
        if (length == 0) {
            *end++ = 0xc0 | bytes[at] >> 6;
            *end++ = 0x80 | (bytes[at++] & 0x3f);
        }
        end = mempcpy(end, bytes + at, length);
        at += length;
    }
    tpcd_json *value = json_object_new_string_len((const char *)utf8, (int)(end - utf8));
    free(utf8);
    return made(value);
}

tpcd_json *tpcd_json_text(const char *text)
{
    return tpcd_json_bytes(text, strlen(text));
}

/* JSON lets DEL and the controls from U+0080 stand as they are, but a terminal would obey them. */
static void print_with_controls_escaped(FILE *file, const char *text)
{
    while (*text) {
        const size_t plain = strcspn(text, "\x7f\xc2");
        (void)fwrite(text, 1, plain, file); /* the stream keeps the error */
        text += plain;
        if (*text == '\0')
            break;
        text += *text != '\x7f';
        fprintf(file, "\\u%04x", (uint8_t)*text);
        text += *text != '\0';
    }
}

static bool print_with(FILE *file, tpcd_json *value, int flags)
{
    flags |= JSON_C_TO_STRING_NOSLASHESCAPE;
    const char *text = short_of_memory ? NULL : json_object_to_json_string_ext(value, flags);
    if (text)
        print_with_controls_escaped(file, text);
    tpcd_json_free(value);
    return text != NULL;
}

bool tpcd_json_print(FILE *file, tpcd_json *value)
{
    return print_with(file, value, JSON_C_TO_STRING_PLAIN);
}

static bool end_line(FILE *file, bool printed)
{
    fputs(printed ? "\n" : "", file);
    return printed;
}

bool tpcd_json_print_line(FILE *file, tpcd_json *value)
{
    return end_line(file, tpcd_json_print(file, value));
}

bool tpcd_json_print_spaced_line(FILE *file, tpcd_json *value)
{
    return end_line(file, print_with(file, value, JSON_C_TO_STRING_SPACED));
}
