/* Builds one message without copying its columns: keys and scalars are packed into a buffer, and
 * columns are noted as spans between them. A failure sticks, and tpcd_packet_send reports it. */
#ifndef TPCD_PROTO_WIRE_PACKET_H
#define TPCD_PROTO_WIRE_PACKET_H

#include <msgpack.h>

#include "core/base/spans.h"

enum { TPCD_PACKET_COLUMNS = 160, TPCD_PACKET_DEPTH = 4 };

/* A message's bytes, in order. Valid only during the call that it is passed to. */
typedef struct {
    const char *type;
    const tpcd_span *spans;
    size_t span_count;
    size_t size;
} tpcd_outgoing;

/* Where messages go: a file, a socket or a queue. */
typedef struct {
    bool (*take)(void *context, const tpcd_outgoing *message, tpcd_error *error);
    void *context;
} tpcd_sink;

/* Must not be moved between tpcd_packet_start and tpcd_packet_send. */
typedef struct {
    const char *type;
    const char *failure;
    msgpack_sbuffer packed;
    msgpack_packer packer;
    struct {
        size_t after; /* bytes of `packed` that go before it */
        tpcd_span span;
    } column[TPCD_PACKET_COLUMNS];
    size_t column_count;
    struct {
        size_t header; /* offset in `packed` */
        uint16_t keys;
    } map[TPCD_PACKET_DEPTH];
    int depth;
} tpcd_packet;

/* Opens the message's map. `type` is a literal; NULL leaves the `type` and `version` keys out. */
void tpcd_packet_start(tpcd_packet *packet, const char *type);
/* Passes the message to the sink, and frees the packet's memory in every case. */
bool tpcd_packet_send(tpcd_packet *packet, tpcd_sink sink, tpcd_error *error);

void tpcd_packet_uint(tpcd_packet *packet, const char *key, uint64_t value);
void tpcd_packet_float(tpcd_packet *packet, const char *key, float value);
void tpcd_packet_double(tpcd_packet *packet, const char *key, double value);
void tpcd_packet_string(tpcd_packet *packet, const char *key, const char *value);
/* `data` is borrowed until the packet is sent. */
void tpcd_packet_column(tpcd_packet *packet, const char *key, const void *data, size_t bytes);
void tpcd_packet_open_map(tpcd_packet *packet, const char *key);
void tpcd_packet_close_map(tpcd_packet *packet);
/* For any other kind of value, which the caller then packs. */
msgpack_packer *tpcd_packet_key(tpcd_packet *packet, const char *key);

/* `target` holds message->size bytes. */
void tpcd_outgoing_copy(const tpcd_outgoing *message, void *target);

#endif
