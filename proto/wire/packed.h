/* The keys that are particular to a `packed` message, and its checksums. */
#ifndef TPCD_PROTO_WIRE_PACKED_H
#define TPCD_PROTO_WIRE_PACKED_H

#include "core/base/pool.h"
#include "proto/wire/fields.h"
#include "proto/wire/packet.h"

/* The blocks of one part: whole sectors, and at least one of them. */
typedef struct {
    uint32_t first, end;
    size_t first_byte, bytes, clusters;
} tpcd_packed_part;

/* The part that follows `before`, or a zeroed one. It has at most `capacity` bytes if it can. */
tpcd_packed_part tpcd_next_packed_part(const tpcd_packed *packed, tpcd_packed_part before,
                                       size_t capacity);

/* Adds the part to a packet that has the keys of every result, and sends that. */
bool tpcd_send_packed_part(tpcd_packet *packet, const tpcd_config *config,
                           const tpcd_result *result, tpcd_packed_part part, tpcd_sink sink,
                           tpcd_error *error);

/* For tpcd_message_decode. The second checks the list of blocks, but not the blocks. */
bool tpcd_check_packed_codec(const tpcd_fields *all);
bool tpcd_get_packed_keys(const tpcd_fields *all, tpcd_message *message);

typedef struct {
    uint32_t blocks, clusters;
    bool sectors[TPCD_MAX_SECTORS]; /* these count as missing */
} tpcd_packed_damage;

/* Whether positions in the frame's `tracks` hold among its clusters, if no block is damaged. */
bool tpcd_packed_keeps_positions(const tpcd_message *message);

/* By the blocks' checksums alone, for a reader that does not unpack. */
tpcd_packed_damage tpcd_find_packed_damage(const tpcd_message *message);

/* Each of the columns must be aligned for its type and have room for `message->count` values. They
 * get the clusters of the sound blocks, in the order of a result, and their count. A frame's parts
 * can be joined as they come. `pool` may be NULL. Fails for want of memory, or for a model that is
 * not valid. */
bool tpcd_unpack_message(const tpcd_message *message, tpcd_pool *pool, tpcd_clusters *clusters,
                         tpcd_packed_damage *damage, tpcd_error *error);

#endif
