/* The numbers in a user's CSV or .npy file, as an array that knows where each came from. */
#ifndef TPCD_PROTO_CONFIG_NUMBERS_H
#define TPCD_PROTO_CONFIG_NUMBERS_H

#include "core/base/error.h"

enum { TPCD_MAX_NUMBER_COLUMNS = 7, TPCD_MAX_AXES = 6, TPCD_MAX_NUMBERS = 1 << 26 };

/* A file's bytes. Both are borrowed. */
typedef struct {
    const char *name;
    const char *bytes;
    size_t size;
} tpcd_file_image;

typedef struct {
    const char *name;
    float least, greatest;
    const char *hint; /* what to say of a value outside these, or NULL */
    bool whole;
    const char *const *words; /* NULL, or what may stand for 0, 1 and so on; ends with NULL */
    const char *unit;         /* "cm", "rad", "ADC", or NULL for a pure number */
    bool optional;            /* a CSV file may lack the column, whose values are then NaN */
} tpcd_number_column;

typedef struct {
    int count;
    tpcd_number_column column[TPCD_MAX_NUMBER_COLUMNS];
} tpcd_number_columns;

typedef struct {
    const char *name; /* the file's */
    int axes;
    size_t shape[TPCD_MAX_AXES], count;
    float *values;  /* the last axis runs fastest */
    uint32_t *line; /* of each record of a CSV file; NULL for .npy */
} tpcd_numbers;

/* Tells the two formats apart by content. CSV gives the shape (records, columns), in the order of
 * `columns`. `numbers` must be freed also after a failure. */
bool tpcd_numbers_read(tpcd_numbers *numbers, tpcd_file_image file,
                       const tpcd_number_columns *columns, tpcd_error *error);
void tpcd_numbers_free(tpcd_numbers *numbers);

/* Checks that the last axis holds the columns, and that each value suits its column. */
bool tpcd_numbers_check_table(const tpcd_numbers *numbers, const tpcd_number_columns *columns,
                              tpcd_error *error);
bool tpcd_number_check(const tpcd_number_column *column, float value, tpcd_error *error);

/* Fails with the file and a record's line or index, followed by the cause. */
bool tpcd_numbers_blame(const tpcd_numbers *numbers, size_t record, tpcd_error *error,
                        const char *format, ...) __attribute__((format(printf, 4, 5)));

typedef struct {
    char text[160];
} tpcd_short_text;

tpcd_short_text tpcd_numbers_shape(const tpcd_numbers *numbers);
/* Of those that a file needs. */
tpcd_short_text tpcd_number_column_names(const tpcd_number_columns *columns);

/* The two formats' own readers. */
bool tpcd_is_npy(tpcd_file_image file);
bool tpcd_npy_read(tpcd_numbers *numbers, tpcd_file_image file, tpcd_error *error);
bool tpcd_csv_read(tpcd_numbers *numbers, tpcd_file_image file, const tpcd_number_columns *columns,
                   tpcd_error *error);

#endif
