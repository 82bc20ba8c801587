#include "proto/config/numbers.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool tpcd_numbers_read(tpcd_numbers *numbers, tpcd_file_image file,
                       const tpcd_number_columns *columns, tpcd_error *error)
{
    *numbers = (tpcd_numbers){.name = file.name};
    if (tpcd_is_npy(file))
        return tpcd_npy_read(numbers, file, error);
    return tpcd_csv_read(numbers, file, columns, error);
}

void tpcd_numbers_free(tpcd_numbers *numbers)
{
    free(numbers->values);
    free(numbers->line);
}

static void append(tpcd_short_text *to, const char *before, const char *text)
{
    const size_t used = strlen(to->text);
    snprintf(to->text + used, sizeof to->text - used, "%s%s", used ? before : "", text);
}

static tpcd_short_text list_of(const size_t *values, int count)
{
    tpcd_short_text list = {""};
    for (int i = 0; i < count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", values[i]);
        append(&list, ", ", number);
    }
    return list;
}

tpcd_short_text tpcd_numbers_shape(const tpcd_numbers *numbers)
{
    return list_of(numbers->shape, numbers->axes);
}

tpcd_short_text tpcd_number_column_names(const tpcd_number_columns *columns)
{
    tpcd_short_text names = {""};
    for (int i = 0; i < columns->count; i++)
        if (!columns->column[i].optional)
            append(&names, ",", columns->column[i].name);
    return names;
}

bool tpcd_numbers_blame(const tpcd_numbers *numbers, size_t record, tpcd_error *error,
                        const char *format, ...)
{
    tpcd_error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    if (numbers->line)
        return tpcd_fail(error, "%s:%u: %s", numbers->name, numbers->line[record], cause.text);
    size_t index[TPCD_MAX_AXES] = {0};
    for (int axis = numbers->axes - 2; axis >= 0; axis--) {
        index[axis] = record % numbers->shape[axis];
        record /= numbers->shape[axis];
    }
    return tpcd_fail(error, "%s[%s]: %s", numbers->name, list_of(index, numbers->axes - 1).text,
                     cause.text);
}

bool tpcd_number_check(const tpcd_number_column *column, float value, tpcd_error *error)
{
    if (column->optional && isnan(value))
        return true;
    if (!(value >= column->least && value <= column->greatest))
        return tpcd_fail(error, "%s is %g, outside %g to %g%s%s", column->name, value,
                         column->least, column->greatest, column->hint ? "; " : "",
                         column->hint ? column->hint : "");
    return !column->whole || value == floorf(value) ||
           tpcd_fail(error, "%s is %g, not a whole number", column->name, value);
}

bool tpcd_numbers_check_table(const tpcd_numbers *numbers, const tpcd_number_columns *columns,
                              tpcd_error *error)
{
    const size_t width = (size_t)columns->count;
    if (numbers->axes < 2 || numbers->shape[numbers->axes - 1] != width)
        return tpcd_fail(error, "%s: the shape is (%s), not (N, %zu) for %s", numbers->name,
                         tpcd_numbers_shape(numbers).text, width,
                         tpcd_number_column_names(columns).text);
    tpcd_error cause;
    for (size_t i = 0; i < numbers->count; i++)
        if (!tpcd_number_check(&columns->column[i % width], numbers->values[i], &cause))
            return tpcd_numbers_blame(numbers, i / width, error, "%s", cause.text);
    return true;
}
