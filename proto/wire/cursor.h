/* Reads MessagePack in place. msgpack-c's unpacker allocates whatever count a header declares;
 * this allocates nothing, never recurses, and does not touch the body of a string or a bin. */
#ifndef TPCD_PROTO_WIRE_CURSOR_H
#define TPCD_PROTO_WIRE_CURSOR_H

#include "core/base/portable.h"

typedef struct {
    const uint8_t *data;
    size_t size;
    size_t at;
} tpcd_cursor;

typedef enum {
    TPCD_TOKEN_NIL,
    TPCD_TOKEN_BOOL,
    TPCD_TOKEN_UINT, /* any integer that is not negative, however it was written */
    TPCD_TOKEN_NEGATIVE,
    TPCD_TOKEN_FLOAT,
    TPCD_TOKEN_STR,
    TPCD_TOKEN_BIN,
    TPCD_TOKEN_EXT,
    TPCD_TOKEN_ARRAY,
    TPCD_TOKEN_MAP,
} tpcd_token_kind;

typedef struct {
    tpcd_token_kind kind;
    uint64_t count;      /* a bool's or uint's value; else bytes, items or pairs */
    double number;       /* of any integer or float */
    const uint8_t *body; /* what follows the header: bytes, or a container's first item */
} tpcd_token;

typedef enum { TPCD_READ_OK, TPCD_READ_CUT, TPCD_READ_INVALID } tpcd_read_status;

/* A walk over whole values, which can go on when more bytes have come. Start with `pending` 1. */
typedef struct {
    uint64_t pending; /* values still to pass */
    uint64_t wanted;  /* after TPCD_READ_CUT: at least this many more bytes belong to them */
} tpcd_walk;

/* Reads a scalar, or a container's header. The cursor moves only on success. */
tpcd_read_status tpcd_cursor_next(tpcd_cursor *cursor, tpcd_token *token);
tpcd_read_status tpcd_cursor_walk(tpcd_cursor *cursor, tpcd_walk *walk);
/* As tpcd_cursor_next, but also passes over a container's contents. */
tpcd_read_status tpcd_cursor_value(tpcd_cursor *cursor, tpcd_token *token);

bool tpcd_starts_map(uint8_t first_byte);
bool tpcd_token_is(const tpcd_token *token, const char *text);
bool tpcd_token_is_number(const tpcd_token *token);

#endif
