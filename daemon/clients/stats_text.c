#include "daemon/clients/stats_text.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/base/json.h"
#include "daemon/base/printable.h"

enum { MAX_DEPTH = 8, NAME_WIDTH = 30, JSON_DIGITS = 9 };

static void print_scalar(FILE *file, const tpcd_token *token)
{
    if (token->kind == TPCD_TOKEN_UINT)
        fprintf(file, "%" PRIu64, token->count);
    else if (token->kind == TPCD_TOKEN_NEGATIVE)
        fprintf(file, "%.0f", token->number);
    else if (token->kind == TPCD_TOKEN_FLOAT && isfinite(token->number))
        fprintf(file, "%.6g", token->number);
    else if (token->kind == TPCD_TOKEN_BOOL)
        fputs(token->count ? "true" : "false", file);
    else if (token->kind == TPCD_TOKEN_STR)
        tpcd_print_escaped(file, token->body, token->count);
    else
        fputs("null", file);
}

static tpcd_token next_value(tpcd_cursor *cursor)
{
    tpcd_token token = {.kind = TPCD_TOKEN_NIL};
    tpcd_cursor_value(cursor, &token);
    return token;
}

static tpcd_cursor contents(const tpcd_token *container, const tpcd_bytes *reply)
{
    return (tpcd_cursor){reply->data, reply->size, (size_t)(container->body - reply->data)};
}

static tpcd_json *json_of_scalar(const tpcd_token *token)
{
    return token->kind == TPCD_TOKEN_UINT   ? tpcd_json_count(token->count)
           : tpcd_token_is_number(token)    ? tpcd_json_number(token->number, JSON_DIGITS)
           : token->kind == TPCD_TOKEN_BOOL ? tpcd_json_bool(token->count)
           : token->kind == TPCD_TOKEN_STR  ? tpcd_json_bytes(token->body, token->count)
                                            : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static tpcd_json *json_of(const tpcd_token *token, const tpcd_bytes *reply, int depth)
{
    const bool map = token->kind == TPCD_TOKEN_MAP;
    if ((!map && token->kind != TPCD_TOKEN_ARRAY) || depth == MAX_DEPTH)
        return json_of_scalar(token);
    tpcd_cursor cursor = contents(token, reply);
    tpcd_json *container = map ? tpcd_json_map() : tpcd_json_list();
    for (uint64_t i = 0; i < token->count; i++) {
        const tpcd_token key = map ? next_value(&cursor) : (tpcd_token){0};
        const tpcd_token value = next_value(&cursor);
        if (map)
            tpcd_json_set_under(
                container, key.kind == TPCD_TOKEN_STR ? json_of_scalar(&key) : tpcd_json_text(""),
                json_of(&value, reply, depth + 1));
        else
            tpcd_json_add(container, json_of(&value, reply, depth + 1));
    }
    return container;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void print_table(FILE *file, const tpcd_token *map, const tpcd_bytes *reply, int depth)
{
    tpcd_cursor cursor = contents(map, reply);
    for (uint64_t i = 0; i < map->count; i++) {
        const tpcd_token key = next_value(&cursor);
        const tpcd_token value = next_value(&cursor);
        const int indent = fprintf(file, "%*s", 2 * depth, "");
        print_scalar(file, &key);
        if (value.kind == TPCD_TOKEN_MAP && depth < MAX_DEPTH) {
            fputc('\n', file);
            print_table(file, &value, reply, depth + 1);
            continue;
        }
        const int gap = NAME_WIDTH - indent - (int)TPCD_MIN(key.count, NAME_WIDTH);
        fprintf(file, "%*s", TPCD_MAX(gap, 1), "");
        if (value.kind == TPCD_TOKEN_ARRAY)
            tpcd_json_print(file, json_of(&value, reply, depth));
        else
            print_scalar(file, &value);
        fputc('\n', file);
    }
}

bool tpcd_print_stats(FILE *file, const tpcd_bytes *reply, bool json)
{
    tpcd_token map;
    if (tpcd_cursor_value(&(tpcd_cursor){reply->data, reply->size, 0}, &map) != TPCD_READ_OK ||
        map.kind != TPCD_TOKEN_MAP)
        return false;
    if (json)
        return tpcd_json_print_spaced_line(file, json_of(&map, reply, 0));
    print_table(file, &map, reply, 0);
    return true;
}
