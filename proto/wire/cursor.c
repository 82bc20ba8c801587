#include "proto/wire/cursor.h"

enum { FIXMAP = 0x80, FIXARRAY = 0x90, FIXSTR = 0xa0, FIRST_TAG = 0xc0, NEVER_USED = 0xc1 };
enum { NEGATIVE_FIXINT = 0xe0 };

typedef struct {
    tpcd_token_kind kind;
    uint8_t width; /* bytes after the tag that hold the count or the value */
    uint8_t base;  /* added to the count; an ext's includes its type byte */
} format;

/* clang-format off */
static const format tagged[NEGATIVE_FIXINT - FIRST_TAG] = {
    {TPCD_TOKEN_NIL, 0, 0}, {TPCD_TOKEN_NIL, 0, 0}, {TPCD_TOKEN_BOOL, 0, 0}, {TPCD_TOKEN_BOOL, 0, 1},
    {TPCD_TOKEN_BIN, 1, 0}, {TPCD_TOKEN_BIN, 2, 0}, {TPCD_TOKEN_BIN, 4, 0},
    {TPCD_TOKEN_EXT, 1, 1}, {TPCD_TOKEN_EXT, 2, 1}, {TPCD_TOKEN_EXT, 4, 1},
    {TPCD_TOKEN_FLOAT, 4, 0}, {TPCD_TOKEN_FLOAT, 8, 0},
    {TPCD_TOKEN_UINT, 1, 0}, {TPCD_TOKEN_UINT, 2, 0}, {TPCD_TOKEN_UINT, 4, 0}, {TPCD_TOKEN_UINT, 8, 0},
    {TPCD_TOKEN_NEGATIVE, 1, 0}, {TPCD_TOKEN_NEGATIVE, 2, 0}, {TPCD_TOKEN_NEGATIVE, 4, 0}, {TPCD_TOKEN_NEGATIVE, 8, 0},
    {TPCD_TOKEN_EXT, 0, 2}, {TPCD_TOKEN_EXT, 0, 3}, {TPCD_TOKEN_EXT, 0, 5}, {TPCD_TOKEN_EXT, 0, 9}, {TPCD_TOKEN_EXT, 0, 17},
    {TPCD_TOKEN_STR, 1, 0}, {TPCD_TOKEN_STR, 2, 0}, {TPCD_TOKEN_STR, 4, 0},
    {TPCD_TOKEN_ARRAY, 2, 0}, {TPCD_TOKEN_ARRAY, 4, 0}, {TPCD_TOKEN_MAP, 2, 0}, {TPCD_TOKEN_MAP, 4, 0}};
/* clang-format on */

static format format_of(uint8_t tag)
{
    if (tag < FIXMAP)
        return (format){TPCD_TOKEN_UINT, 0, tag};
    if (tag < FIXARRAY)
        return (format){TPCD_TOKEN_MAP, 0, tag - FIXMAP};
    if (tag < FIXSTR)
        return (format){TPCD_TOKEN_ARRAY, 0, tag - FIXARRAY};
    if (tag < FIRST_TAG)
        return (format){TPCD_TOKEN_STR, 0, tag - FIXSTR};
    if (tag < NEGATIVE_FIXINT)
        return tagged[tag - FIRST_TAG];
    return (format){TPCD_TOKEN_NEGATIVE, 0, tag};
}

static void set_number(tpcd_token *token, int width)
{
    const uint64_t bits = token->count;
    if (token->kind == TPCD_TOKEN_FLOAT && width == sizeof(float)) {
        token->number = tpcd_bits_float((uint32_t)bits);
    } else if (token->kind == TPCD_TOKEN_FLOAT) {
        memcpy(&token->number, &bits, sizeof bits);
    } else if (token->kind == TPCD_TOKEN_NEGATIVE) {
        const uint64_t sign = UINT64_C(1) << (8 * TPCD_MAX(width, 1) - 1);
        token->number = (double)(int64_t)((bits ^ sign) - sign);
        if (!(bits & sign))
            token->kind = TPCD_TOKEN_UINT;
    } else {
        token->number = (double)bits;
    }
}

static tpcd_read_status read_token(tpcd_cursor *cursor, tpcd_token *token, uint64_t *wanted)
{
    const size_t left = cursor->size - cursor->at;
    *wanted = 1;
    if (left == 0)
        return TPCD_READ_CUT;
    const uint8_t *start = cursor->data + cursor->at;
    if (*start == NEVER_USED)
        return TPCD_READ_INVALID;

    const format form = format_of(*start);
    uint64_t length = 1U + form.width;
    if (length <= left) {
        uint64_t count = 0;
        for (int i = 1; i <= form.width; i++)
            count = count << 8 | start[i];
        *token = (tpcd_token){form.kind, count + form.base, 0, start + length};
        if (form.kind == TPCD_TOKEN_STR || form.kind == TPCD_TOKEN_BIN ||
            form.kind == TPCD_TOKEN_EXT)
            length += token->count;
    }
    if (length > left) {
        *wanted = length - left;
        return TPCD_READ_CUT;
    }
    set_number(token, form.width);
    cursor->at += length;
    return TPCD_READ_OK;
}

static uint64_t values_inside(const tpcd_token *token)
{
    if (token->kind == TPCD_TOKEN_MAP)
        return 2 * token->count;
    return token->kind == TPCD_TOKEN_ARRAY ? token->count : 0;
}

tpcd_read_status tpcd_cursor_next(tpcd_cursor *cursor, tpcd_token *token)
{
    uint64_t wanted;
    return read_token(cursor, token, &wanted);
}

tpcd_read_status tpcd_cursor_walk(tpcd_cursor *cursor, tpcd_walk *walk)
{
    while (walk->pending > 0) {
        /* Every value takes a byte at least. Stopping here also keeps `pending` from wrapping. */
        const size_t left = cursor->size - cursor->at;
        if (walk->pending > left) {
            walk->wanted = walk->pending - left;
            return TPCD_READ_CUT;
        }
        tpcd_token token;
        const tpcd_read_status status = read_token(cursor, &token, &walk->wanted);
        if (status != TPCD_READ_OK)
            return status;
        walk->pending = walk->pending - 1 + values_inside(&token);
    }
    return TPCD_READ_OK;
}

tpcd_read_status tpcd_cursor_value(tpcd_cursor *cursor, tpcd_token *token)
{
    const tpcd_read_status status = tpcd_cursor_next(cursor, token);
    if (status != TPCD_READ_OK)
        return status;
    tpcd_walk walk = {.pending = values_inside(token)};
    return tpcd_cursor_walk(cursor, &walk);
}

bool tpcd_starts_map(uint8_t first_byte)
{
    return format_of(first_byte).kind == TPCD_TOKEN_MAP;
}

bool tpcd_token_is(const tpcd_token *token, const char *text)
{
    return token->kind == TPCD_TOKEN_STR && token->count == strlen(text) &&
           memcmp(token->body, text, token->count) == 0;
}

bool tpcd_token_is_number(const tpcd_token *token)
{
    return token->kind == TPCD_TOKEN_UINT || token->kind == TPCD_TOKEN_NEGATIVE ||
           token->kind == TPCD_TOKEN_FLOAT;
}
