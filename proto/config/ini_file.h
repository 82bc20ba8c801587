/* Reads an INI file through inih, and knows the line that each key stands on. */
#ifndef TPCD_PROTO_CONFIG_INI_FILE_H
#define TPCD_PROTO_CONFIG_INI_FILE_H

#include "core/base/error.h"

/* `key` is "section.name", or the name alone above the first section. */
typedef bool (*tpcd_ini_entry)(void *context, const char *key, const char *value, int line,
                               tpcd_error *error);

/* Stops at the first error, and puts the file and the line before its text. */
bool tpcd_ini_read(const char *path, tpcd_ini_entry entry, void *context, tpcd_error *error);

#endif
