/* The units that a table's header may give its columns. */
#ifndef TPCD_PROTO_CONFIG_COLUMN_UNITS_H
#define TPCD_PROTO_CONFIG_COLUMN_UNITS_H

#include "proto/config/numbers.h"

/* What a value in this unit, which may stand in brackets, is multiplied by to be in the column's
 * own. Nothing and a dash mean its own. 0 if it is none for this column. */
double tpcd_unit_factor(const tpcd_number_column *column, const char *unit);

/* If the heading is the column's name, alone or with a unit as in `x (cm)`, `x [cm]`, `x/cm` and
 * `x_cm`, returns the text of that unit, and else NULL. One in brackets may be unknown. */
const char *tpcd_heading_unit(const tpcd_number_column *column, const char *heading);

#endif
