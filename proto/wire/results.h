/* Encodes what a node publishes about a frame. */
#ifndef TPCD_PROTO_WIRE_RESULTS_H
#define TPCD_PROTO_WIRE_RESULTS_H

#include "proto/wire/message.h"
#include "proto/wire/packet.h"

enum { TPCD_LEAST_PART_BYTES = 16384, TPCD_GREATEST_PART_BYTES = 1 << 30 };

/* Starts a message with the keys that every message of a frame has. */
void tpcd_encode_header(tpcd_packet *packet, const char *type, const tpcd_header *header,
                        uint32_t part, uint32_t parts);

/* Adds the key `messages`, unless they are the default ones. */
void tpcd_encode_message_list(tpcd_packet *packet, uint32_t messages);

/* Sends the messages of the configuration's `output`, each in parts if it would pass `part_bytes`.
 */
bool tpcd_encode_result(const tpcd_header *header, const tpcd_config *config,
                        const tpcd_result *result, size_t part_bytes, tpcd_sink sink,
                        tpcd_error *error);

/* Sends `clusters` that were unpacked, with the conditions that `source`, a part of their `packed`,
 * states. */
bool tpcd_encode_unpacked(const tpcd_header *header, const tpcd_bytes *source,
                          const tpcd_clusters *clusters, tpcd_sink sink, tpcd_error *error);

bool tpcd_encode_dropped(const tpcd_header *header, const char *reason, tpcd_sink sink,
                         tpcd_error *error);

#endif
