/* numpy's .npy format: a magic string, a Python dict as text, and the array's bytes. */
#include <stdlib.h>

#include "proto/config/numbers.h"

static const char MAGIC[] = "\x93NUMPY";

enum { VERSION_AT = sizeof MAGIC - 1, LENGTH_AT = VERSION_AT + 2, LONGEST_HEADER = 4095 };

typedef struct {
    char kind; /* f, i, u or b */
    size_t bytes;
    bool big_endian, first_axis_fastest;
} layout;

bool tpcd_is_npy(tpcd_file_image file)
{
    return file.size >= VERSION_AT && memcmp(file.bytes, MAGIC, VERSION_AT) == 0;
}

static uint64_t bits_at(const char *at, size_t bytes, bool big_endian)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes; i++)
        bits = bits << 8 | (uint8_t)at[big_endian ? i : bytes - 1 - i];
    return bits;
}

static float value_at(const char *at, const layout *type)
{
    const uint64_t bits = bits_at(at, type->bytes, type->big_endian);
    if (type->kind == 'f' && type->bytes == sizeof(float))
        return tpcd_bits_float((uint32_t)bits);
    if (type->kind == 'f') {
        double value;
        memcpy(&value, &bits, sizeof value);
        return (float)value;
    }
    const uint64_t sign = (uint64_t)(type->kind == 'i') << (8 * type->bytes - 1);
    return bits & sign ? -(float)((~bits & (sign - 1)) + 1) : (float)bits;
}

/* What follows a key of the dict; empty if it is absent. */
static const char *entry(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_type(const char *text, layout *type)
{
    static const char *const known[] = {"f4'", "f8'", "i1'", "i2'", "i4'", "i8'",
                                        "u1'", "u2'", "u4'", "u8'", "b1'"};
    if (text[0] != '\'' || !text[1] || !strchr("<>|", text[1]))
        return false;
    for (size_t i = 0; i < TPCD_LENGTH(known); i++)
        if (strncmp(text + 2, known[i], strlen(known[i])) == 0) {
            *type = (layout){text[2], (size_t)(text[3] - '0'), text[1] == '>', false};
            return true;
        }
    return false;
}

static bool parse_shape(const char *text, tpcd_numbers *numbers)
{
    if (*text++ != '(')
        return false;
    for (numbers->count = 1; *text != ')'; text += strspn(text, ", ")) {
        char *end;
        const long length = strtol(text, &end, 10);
        if (end == text || length < 0 || length > TPCD_MAX_NUMBERS ||
            numbers->axes == TPCD_MAX_AXES ||
            (uint64_t)numbers->count * (uint64_t)length > TPCD_MAX_NUMBERS)
            return false;
        numbers->shape[numbers->axes++] = (size_t)length;
        numbers->count *= (size_t)length;
        text = end;
    }
    return true;
}

static size_t transposed(const tpcd_numbers *numbers, size_t index)
{
    size_t place = 0;
    for (int axis = numbers->axes - 1; axis >= 0; axis--) {
        place = place * numbers->shape[axis] + index % numbers->shape[axis];
        index /= numbers->shape[axis];
    }
    return place;
}

/* Returns where the array begins, or 0. */
static size_t copy_header(tpcd_file_image file, char header[LONGEST_HEADER + 1])
{
    const int newest_version = 3;
    if (file.size < LENGTH_AT + sizeof(uint32_t) || file.bytes[VERSION_AT] < 1 ||
        file.bytes[VERSION_AT] > newest_version)
        return 0;
    const size_t width = file.bytes[VERSION_AT] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    const size_t start = LENGTH_AT + width, length = bits_at(file.bytes + LENGTH_AT, width, false);
    if (length > LONGEST_HEADER || length > file.size - start)
        return 0;
    memcpy(header, file.bytes + start, length);
    header[length] = '\0';
    return start + length;
}

bool tpcd_npy_read(tpcd_numbers *numbers, tpcd_file_image file, tpcd_error *error)
{
    char header[LONGEST_HEADER + 1];
    const size_t start = copy_header(file, header);
    const char *order = start ? entry(header, "'fortran_order'") : "";
    if (*order != 'T' && *order != 'F')
        return tpcd_fail(error, "%s: the .npy header is damaged", file.name);
    layout type;
    if (!parse_type(entry(header, "'descr'"), &type))
        return tpcd_fail(error, "%s: not a plain array of float32, float64 or integers", file.name);
    type.first_axis_fastest = *order == 'T';
    if (!parse_shape(entry(header, "'shape'"), numbers))
        return tpcd_fail(error, "%s: the shape is damaged, or has over %d axes or %d values",
                         file.name, TPCD_MAX_AXES, TPCD_MAX_NUMBERS);
    if (file.size - start != numbers->count * type.bytes)
        return tpcd_fail(error, "%s: %zu bytes of values, where the shape (%s) needs %zu",
                         file.name, file.size - start, tpcd_numbers_shape(numbers).text,
                         numbers->count * type.bytes);

    numbers->values = calloc(numbers->count + 1, sizeof *numbers->values);
    if (!numbers->values)
        return tpcd_fail(error, "%s: out of memory", file.name);
    for (size_t i = 0; i < numbers->count; i++) {
        const size_t place = type.first_axis_fastest ? transposed(numbers, i) : i;
        numbers->values[i] = value_at(file.bytes + start + place * type.bytes, &type);
    }
    return true;
}
