/* Copies a message's columns into an array of structs. More lenient than proto/wire/message.h,
 * since the files that are judged or shown may come from other programs. */
#ifndef TPCD_PROTO_FRAMES_RECORDS_H
#define TPCD_PROTO_FRAMES_RECORDS_H

#include "core/base/array.h"
#include "proto/wire/message.h"

typedef struct {
    const char *name;
    size_t offset, bytes;
    bool required;
} tpcd_field;

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): `prefix` is joined to a string */
#define TPCD_FIELD(record, prefix, field, required) \
    {prefix #field, offsetof(record, field), sizeof (record){0}.field, required}
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

typedef struct {
    const char *count_key;
    const tpcd_field *fields;  /* ends with an empty one */
    const char *const *needed; /* optional, and ends with NULL: required besides those so marked */
    const void *absent;        /* a record with the values for columns that are absent */
    size_t bytes;
} tpcd_record_type;

/* The keys that place a message. */
typedef struct {
    uint64_t run, frame, bins, part, parts;
} tpcd_frame_address;

bool tpcd_bytes_key(const tpcd_bytes *bytes, const char *key, tpcd_token *value);
bool tpcd_bytes_uint(const tpcd_bytes *bytes, const char *key, uint64_t greatest, uint64_t *number,
                     tpcd_error *error);
bool tpcd_bytes_column(const tpcd_bytes *bytes, const char *key, uint64_t size,
                       const uint8_t **column, tpcd_error *error);
bool tpcd_bytes_address(const tpcd_bytes *bytes, tpcd_frame_address *address, tpcd_error *error);

/* Appends to a TPCD_ARRAY. */
#define TPCD_APPEND_RECORDS(bytes, type, array, error)                                             \
    tpcd_append_records(bytes, type, &(array).items, &(array).count, &(array).capacity, error)
bool tpcd_append_records(const tpcd_bytes *bytes, const tpcd_record_type *type, void *items,
                         size_t *count, size_t *capacity, tpcd_error *error);

/* Where a message was read. */
typedef struct {
    const char *name;
    uint64_t offset;
} tpcd_origin;

/* Puts the file and the message's offset before the error's text, and returns false. */
bool tpcd_fail_at(tpcd_error *error, tpcd_origin origin);

#endif
