#include "daemon/clients/stats_text.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/base/log.h"

enum { MAX_DEPTH = 8, NAME_WIDTH = 30 };

static void print_scalar(FILE *file, const tpcd_token *token, bool json)
{
    if (token->kind == TPCD_TOKEN_UINT)
        fprintf(file, "%" PRIu64, token->count);
    else if (token->kind == TPCD_TOKEN_NEGATIVE)
        fprintf(file, "%.0f", token->number);
    else if (token->kind == TPCD_TOKEN_FLOAT && isfinite(token->number))
        fprintf(file, json ? "%.9g" : "%.6g", token->number);
    else if (token->kind == TPCD_TOKEN_BOOL)
        fputs(token->count ? "true" : "false", file);
    else if (token->kind == TPCD_TOKEN_STR)
        tpcd_print_escaped(file, token->body, token->count, json);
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

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void print_json(FILE *file, const tpcd_token *token, const tpcd_bytes *reply, int depth)
{
    const bool map = token->kind == TPCD_TOKEN_MAP;
    if ((!map && token->kind != TPCD_TOKEN_ARRAY) || depth == MAX_DEPTH) {
        print_scalar(file, token, true);
        return;
    }
    tpcd_cursor cursor = contents(token, reply);
    fputc(map ? '{' : '[', file);
    for (uint64_t i = 0; i < token->count; i++) {
        fputs(i ? ", " : "", file);
        if (map) {
            const tpcd_token key = next_value(&cursor);
            tpcd_print_escaped(file, key.body, key.kind == TPCD_TOKEN_STR ? key.count : 0, true);
            fputs(": ", file);
        }
        const tpcd_token value = next_value(&cursor);
        print_json(file, &value, reply, depth + 1);
    }
    fputc(map ? '}' : ']', file);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void print_table(FILE *file, const tpcd_token *map, const tpcd_bytes *reply, int depth)
{
    tpcd_cursor cursor = contents(map, reply);
    for (uint64_t i = 0; i < map->count; i++) {
        const tpcd_token key = next_value(&cursor);
        const tpcd_token value = next_value(&cursor);
        const int indent = fprintf(file, "%*s", 2 * depth, "");
        print_scalar(file, &key, false);
        if (value.kind == TPCD_TOKEN_MAP && depth < MAX_DEPTH) {
            fputc('\n', file);
            print_table(file, &value, reply, depth + 1);
            continue;
        }
        const int gap = NAME_WIDTH - indent - (int)TPCD_MIN(key.count, NAME_WIDTH);
        fprintf(file, "%*s", TPCD_MAX(gap, 1), "");
        if (value.kind == TPCD_TOKEN_ARRAY)
            print_json(file, &value, reply, depth);
        else
            print_scalar(file, &value, false);
        fputc('\n', file);
    }
}

bool tpcd_print_stats(FILE *file, const tpcd_bytes *reply, bool json)
{
    tpcd_token map;
    if (tpcd_cursor_value(&(tpcd_cursor){reply->data, reply->size, 0}, &map) != TPCD_READ_OK ||
        map.kind != TPCD_TOKEN_MAP)
        return false;
    (json ? print_json : print_table)(file, &map, reply, 0);
    fputs(json ? "\n" : "", file);
    return true;
}
