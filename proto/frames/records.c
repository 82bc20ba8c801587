#include "proto/frames/records.h"

#include <inttypes.h>

#include "proto/wire/fields.h"

bool tpcd_bytes_key(const tpcd_bytes *bytes, const char *key, tpcd_token *value)
{
    return tpcd_message_lookup(bytes->data, bytes->size, key, value);
}

bool tpcd_bytes_uint(const tpcd_bytes *bytes, const char *key, uint64_t greatest, uint64_t *number,
                     tpcd_error *error)
{
    tpcd_token value = {0};
    if (!tpcd_bytes_key(bytes, key, &value))
        return tpcd_fail(error, "no `%s` key", key);
    if (value.kind != TPCD_TOKEN_UINT || value.count > greatest)
        return tpcd_fail(error, "`%s` is not a whole number from 0 to %" PRIu64, key, greatest);
    *number = value.count;
    return true;
}

/* `value` is NULL for a key that is absent. */
static bool take_column(const tpcd_token *value, const char *key, uint64_t size,
                        const uint8_t **column, tpcd_error *error)
{
    if (!value || value->kind != TPCD_TOKEN_BIN)
        return tpcd_fail(error, "no column `%s`", key);
    if (value->count != size)
        return tpcd_fail(error, "column `%s` has %" PRIu64 " bytes, not %" PRIu64, key,
                         value->count, size);
    *column = value->body;
    return true;
}

bool tpcd_bytes_column(const tpcd_bytes *bytes, const char *key, uint64_t size,
                       const uint8_t **column, tpcd_error *error)
{
    tpcd_token value;
    return take_column(tpcd_bytes_key(bytes, key, &value) ? &value : NULL, key, size, column,
                       error);
}

bool tpcd_bytes_address(const tpcd_bytes *bytes, tpcd_frame_address *a, tpcd_error *error)
{
    tpcd_token value;
    uint64_t version = 0;
    *a = (tpcd_frame_address){.parts = 1};
    if (!tpcd_bytes_uint(bytes, "version", UINT64_MAX, &version, error))
        return false;
    if (version != TPCD_FORMAT_VERSION)
        return tpcd_fail(error, "`version` is %" PRIu64 ", and this tpcd reads version %d", version,
                         TPCD_FORMAT_VERSION);
    if (!tpcd_bytes_uint(bytes, "run", UINT32_MAX, &a->run, error) ||
        !tpcd_bytes_uint(bytes, "frame", UINT64_MAX, &a->frame, error) ||
        !tpcd_bytes_uint(bytes, "bins", TPCD_MAX_BINS, &a->bins, error) ||
        (tpcd_bytes_key(bytes, "parts", &value) &&
         !tpcd_bytes_uint(bytes, "parts", TPCD_MAX_PARTS, &a->parts, error)))
        return false;
    if (a->bins == 0 || a->parts == 0)
        return tpcd_fail(error, "`%s` is 0", a->bins ? "parts" : "bins");
    return !tpcd_bytes_key(bytes, "part", &value) ||
           tpcd_bytes_uint(bytes, "part", a->parts - 1, &a->part, error);
}

static bool is_required(const tpcd_record_type *type, const tpcd_field *field)
{
    for (const char *const *name = type->needed; name && *name; name++)
        if (strcmp(*name, field->name) == 0)
            return true;
    return field->required;
}

bool tpcd_append_records(const tpcd_bytes *bytes, const tpcd_record_type *type, void *items,
                         size_t *count, size_t *capacity, tpcd_error *error)
{
    uint64_t more = 0;
    const uint8_t *column = NULL;
    tpcd_fields all = {.error = error, .over_limit = &(bool){false}}; /* parsed once for them all */
    /* The first column bounds the count, before any memory is taken for it. */
    if (!tpcd_bytes_uint(bytes, type->count_key, UINT32_MAX, &more, error) ||
        !tpcd_fields_list(bytes->data, bytes->size, &all) ||
        !take_column(tpcd_fields_find(&all, type->fields->name), type->fields->name,
                     more * type->fields->bytes, &column, error))
        return false;
    if (*count + more > *capacity && !tpcd_array_grow(items, capacity, *count + more, type->bytes))
        return tpcd_fail(error, "out of memory");
    char *records;
    memcpy(&records, items, sizeof records);
    for (size_t i = *count; i < *count + more; i++)
        memcpy(records + i * type->bytes, type->absent, type->bytes);
    for (const tpcd_field *f = type->fields; f->name; f++) {
        const tpcd_token *value = tpcd_fields_find(&all, f->name);
        if (!value && !is_required(type, f))
            continue;
        if (!take_column(value, f->name, more * f->bytes, &column, error))
            return false;
        for (size_t i = 0; column && i < more; i++)
            memcpy(records + (*count + i) * type->bytes + f->offset, column + i * f->bytes,
                   f->bytes);
    }
    *count += more;
    return true;
}

bool tpcd_fail_at(tpcd_error *error, tpcd_origin origin)
{
    const tpcd_error cause = *error;
    return tpcd_fail(error, "%s: the message at byte %" PRIu64 ": %s", origin.name, origin.offset,
                     cause.text);
}
