#include "proto/config/column_units.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

/* clang-format off */
static const struct {
    const char *name, *base;
    double factor;
} units[] = {
    {"cm", "cm", 1}, {"mm", "cm", 0.1}, {"um", "cm", 1e-4}, {"m", "cm", 100},
    {"rad", "rad", 1}, {"radians", "rad", 1}, {"mrad", "rad", 1e-3},
    {"deg", "rad", M_PI / 180}, {"degrees", "rad", M_PI / 180}, {"\u00b0", "rad", M_PI / 180},
    {"ADC", "ADC", 1}, {"counts", "ADC", 1},
    {"1", "", 1}, {"#", "", 1}, {"a.u.", "", 1}, {"rel", "", 1}, {"rel.", "", 1},
    {"relative", "", 1}, {"%", "", 0.01}};
/* clang-format on */

static bool in_brackets(const char *text)
{
    const size_t length = strlen(text);
    return (*text == '(' && text[length - 1] == ')') || (*text == '[' && text[length - 1] == ']');
}

double tpcd_unit_factor(const tpcd_number_column *column, const char *unit)
{
    size_t length = strlen(unit);
    if (in_brackets(unit)) {
        const size_t opening = 1 + strspn(unit + 1, " ");
        unit += opening;
        length -= opening + 1;
        while (length > 0 && unit[length - 1] == ' ')
            length--;
    }
    if (length == 0 || (length == 1 && *unit == '-'))
        return 1;
    for (size_t i = 0; i < TPCD_LENGTH(units); i++)
        if (strcmp(units[i].base, column->unit ? column->unit : "") == 0 &&
            length == strlen(units[i].name) && strncasecmp(unit, units[i].name, length) == 0)
            return units[i].factor;
    return 0;
}

/* In any case, and with a blank in place of an underscore. */
static bool starts_with_name(const char *heading, const char *name)
{
    for (; *name; name++, heading++)
        if (tolower((unsigned char)*heading) != tolower((unsigned char)*name) &&
            !(*name == '_' && *heading == ' '))
            return false;
    return true;
}

const char *tpcd_heading_unit(const tpcd_number_column *column, const char *heading)
{
    if (!starts_with_name(heading, column->name))
        return NULL;
    const char *after_name = heading + strlen(column->name);
    const char *unit = after_name + strspn(after_name, " _/");
    if (!*after_name || in_brackets(unit))
        return unit;
    /* Without brackets it may be another column, such as gain_error or gain_1. */
    return column->unit && unit > after_name && *unit && tpcd_unit_factor(column, unit) != 0 ? unit
                                                                                             : NULL;
}
