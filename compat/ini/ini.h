/* Stands in for inih as far as tpcd uses it: each line is `[section]`, or a name up to its `=` or
 * `:`, with no indent, value or comment. */
#ifndef TPCD_COMPAT_INI_H
#define TPCD_COMPAT_INI_H

typedef char *(*ini_reader)(char *line, int capacity, void *stream);
typedef int (*ini_handler)(void *context, const char *section, const char *name, const char *value);

/* Returns the first line that is malformed or that `take` has refused with 0, or else 0. */
int ini_parse_stream(ini_reader read_line, void *stream, ini_handler take, void *context);

#endif
