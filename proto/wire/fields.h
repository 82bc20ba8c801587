/* The keys and values of one message, for the decoders of its types. A call that fails says why in
 * the fields' `error`. */
#ifndef TPCD_PROTO_WIRE_FIELDS_H
#define TPCD_PROTO_WIRE_FIELDS_H

#include "proto/wire/message.h"

typedef struct {
    tpcd_token key[TPCD_MAX_KEYS], value[TPCD_MAX_KEYS];
    size_t count;
    const uint8_t *end;
    tpcd_error *error;
    bool *over_limit;
} tpcd_fields;

/* `all` starts with only `error` and `over_limit` set. Its tokens point into `data`. */
bool tpcd_fields_list(const uint8_t *data, size_t size, tpcd_fields *all);

/* Of two equal keys the later holds, as in most MessagePack readers. */
const tpcd_token *tpcd_fields_find_even_nil(const tpcd_fields *all, const char *key);
/* Nil counts as absent. But some languages' packers write it for an empty array, so a nil `data` is
 * an empty bin. */
const tpcd_token *tpcd_fields_find(const tpcd_fields *all, const char *key);

/* These fail if the key is absent, or its value is not what is asked for. */
const tpcd_token *tpcd_fields_require(const tpcd_fields *all, const char *key, tpcd_token_kind kind,
                                      const char *kind_name);
bool tpcd_fields_u64(const tpcd_fields *all, const char *key, uint64_t *number);
bool tpcd_fields_u32(const tpcd_fields *all, const char *key, uint32_t least, uint32_t greatest,
                     uint32_t *number);
bool tpcd_fields_column(const tpcd_fields *all, const char *key, uint64_t bytes,
                        const uint8_t **data);
bool tpcd_fields_bytes(const tpcd_fields *all, const char *key, tpcd_token_kind kind,
                       tpcd_token *bytes);

/* Fails only for a number above the limit, and then sets `over_limit`. */
bool tpcd_fields_within_limit(const tpcd_fields *all, const char *key, uint32_t limit);

#endif
