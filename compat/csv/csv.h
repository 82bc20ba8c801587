/* Stands in for libcsv as far as tpcd uses it: always strict, and each csv_parse is given whole
 * records. */
#ifndef TPCD_COMPAT_CSV_H
#define TPCD_COMPAT_CSV_H

#include <stddef.h>

enum { CSV_STRICT = 1, CSV_STRICT_FINI = 4 };

struct csv_parser {
    char separator;
    char *field;
    size_t capacity; /* of `field` */
};

typedef void (*csv_field_callback)(void *field, size_t length, void *context);
typedef void (*csv_record_callback)(int end, void *context);

int csv_init(struct csv_parser *parser, unsigned char options);
void csv_free(struct csv_parser *parser);
void csv_set_delim(struct csv_parser *parser, unsigned char separator);
unsigned char csv_get_delim(struct csv_parser *parser);

/* Returns `length` unless a quotation mark is out of place or open. `end_record` must be NULL. */
size_t csv_parse(struct csv_parser *parser, const void *text, size_t length,
                 csv_field_callback take, csv_record_callback end_record, void *context);
/* Returns 0: csv_parse leaves nothing to finish. */
int csv_fini(struct csv_parser *parser, csv_field_callback take, csv_record_callback end_record,
             void *context);

#endif
