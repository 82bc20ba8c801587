#include "proto/wire/fields.h"

#include <inttypes.h>

#define FAIL_AT_LIMIT(all, ...) (*(all)->over_limit = true, tpcd_fail((all)->error, __VA_ARGS__))

/* As tpcd_cursor_value, but gives up at a limit, so that no message can keep its reader busy. */
static tpcd_read_status read_value(const tpcd_fields *all, tpcd_cursor *cursor, tpcd_token *value)
{
    uint64_t left[TPCD_MAX_NESTING] = {1}, items = 0; /* values to come, at each depth */
    for (int depth = 0; depth >= 0;) {
        tpcd_token inner, *token = depth == 0 ? value : &inner;
        const tpcd_read_status status = tpcd_cursor_next(cursor, token);
        if (status != TPCD_READ_OK)
            return status;
        left[depth]--;
        if (token->kind == TPCD_TOKEN_MAP || token->kind == TPCD_TOKEN_ARRAY) {
            if (token->count > cursor->size - cursor->at)
                return TPCD_READ_CUT;
            items += token->count;
            if (++depth == TPCD_MAX_NESTING)
                FAIL_AT_LIMIT(all, "nested deeper than the limit of %d", TPCD_MAX_NESTING);
            else if (items > TPCD_MAX_ITEMS)
                FAIL_AT_LIMIT(all, "a value's items are over the limit of %d", TPCD_MAX_ITEMS);
            if (*all->over_limit)
                return TPCD_READ_INVALID;
            left[depth] = token->kind == TPCD_TOKEN_MAP ? 2 * token->count : token->count;
        }
        while (depth >= 0 && left[depth] == 0)
            depth--;
    }
    return TPCD_READ_OK;
}

bool tpcd_fields_list(const uint8_t *data, size_t size, tpcd_fields *all)
{
    if (size == 0 || !tpcd_starts_map(data[0]))
        return tpcd_fail(all->error, "not a MessagePack map");
    tpcd_cursor cursor = {data, size, 0};
    tpcd_token map = {0};
    tpcd_read_status status = tpcd_cursor_next(&cursor, &map);
    if (status == TPCD_READ_OK && map.count > TPCD_MAX_KEYS)
        return FAIL_AT_LIMIT(all, "%" PRIu64 " keys, over the limit of %d", map.count,
                             TPCD_MAX_KEYS);
    for (; status == TPCD_READ_OK && all->count < map.count; all->count++) {
        status = read_value(all, &cursor, &all->key[all->count]);
        if (status != TPCD_READ_OK)
            break;
        if (all->key[all->count].kind != TPCD_TOKEN_STR)
            return tpcd_fail(all->error, "a key is not a string");
        status = read_value(all, &cursor, &all->value[all->count]);
    }
    if (*all->over_limit)
        return false;
    if (status == TPCD_READ_CUT)
        return tpcd_fail(all->error, "cut short after %zu bytes", size);
    if (status == TPCD_READ_INVALID)
        return tpcd_fail(all->error, "not MessagePack at its byte %zu", cursor.at);
    if (cursor.at != size)
        return tpcd_fail(all->error, "%zu bytes follow the map", size - cursor.at);
    all->end = data + size;
    return true;
}

const tpcd_token *tpcd_fields_find_even_nil(const tpcd_fields *all, const char *key)
{
    for (size_t i = all->count; i-- > 0;)
        if (tpcd_token_is(&all->key[i], key))
            return &all->value[i];
    return NULL;
}

static bool is_nil(const tpcd_fields *all, const char *key)
{
    const tpcd_token *value = tpcd_fields_find_even_nil(all, key);
    return value && value->kind == TPCD_TOKEN_NIL;
}

const tpcd_token *tpcd_fields_find(const tpcd_fields *all, const char *key)
{
    static const tpcd_token empty = {.kind = TPCD_TOKEN_BIN, .body = (const uint8_t *)""};
    const tpcd_token *value = tpcd_fields_find_even_nil(all, key);
    if (!value || value->kind != TPCD_TOKEN_NIL)
        return value;
    return strcmp(key, "data") == 0 ? &empty : NULL;
}

const tpcd_token *tpcd_fields_require(const tpcd_fields *all, const char *key, tpcd_token_kind kind,
                                      const char *kind_name)
{
    const tpcd_token *value = tpcd_fields_find(all, key);
    if (value && value->kind == kind)
        return value;
    if (value)
        tpcd_fail(all->error, "`%s` is not %s", key, kind_name);
    else
        tpcd_fail(all->error, "no `%s` key", key);
    return NULL;
}

bool tpcd_fields_u64(const tpcd_fields *all, const char *key, uint64_t *number)
{
    const tpcd_token *value = tpcd_fields_require(all, key, TPCD_TOKEN_UINT, "an unsigned integer");
    if (value)
        *number = value->count;
    return value != NULL;
}

bool tpcd_fields_u32(const tpcd_fields *all, const char *key, uint32_t least, uint32_t greatest,
                     uint32_t *number)
{
    uint64_t wide;
    if (!tpcd_fields_u64(all, key, &wide))
        return false;
    if (wide < least || wide > greatest)
        return tpcd_fail(all->error, "`%s` is %" PRIu64 ", outside %u to %u", key, wide, least,
                         greatest);
    *number = (uint32_t)wide;
    return true;
}

bool tpcd_fields_within_limit(const tpcd_fields *all, const char *key, uint32_t limit)
{
    const tpcd_token *value = tpcd_fields_find(all, key);
    return !value || value->kind != TPCD_TOKEN_UINT || value->count <= limit ||
           FAIL_AT_LIMIT(all, "`%s` is %" PRIu64 ", over the limit of %u", key, value->count,
                         limit);
}

bool tpcd_fields_column(const tpcd_fields *all, const char *key, uint64_t bytes,
                        const uint8_t **data)
{
    if (bytes == 0 && is_nil(all, key)) {
        *data = all->end;
        return true;
    }
    const tpcd_token *value = tpcd_fields_require(all, key, TPCD_TOKEN_BIN, "a bin");
    if (!value)
        return false;
    if (value->count != bytes)
        return tpcd_fail(all->error, "column `%s` has %" PRIu64 " bytes, not %" PRIu64, key,
                         value->count, bytes);
    *data = value->body;
    return true;
}

bool tpcd_fields_bytes(const tpcd_fields *all, const char *key, tpcd_token_kind kind,
                       tpcd_token *bytes)
{
    const tpcd_token *value =
        tpcd_fields_require(all, key, kind, kind == TPCD_TOKEN_STR ? "a string" : "a bin");
    if (value)
        *bytes = *value;
    return value != NULL;
}
