#include "proto/wire/packet.h"

#include "proto/wire/message.h"

static int append(void *context, const char *data, size_t size)
{
    tpcd_packet *packet = context;
    if (!packet->failure && size > 0 && msgpack_sbuffer_write(&packet->packed, data, size) != 0)
        packet->failure = "out of memory";
    return 0;
}

static void pack_string(tpcd_packet *packet, const char *text)
{
    msgpack_pack_str(&packet->packer, strlen(text));
    msgpack_pack_str_body(&packet->packer, text, strlen(text));
}

/* Always in the 16-bit form, so that the count can be filled in once it is known. */
static void open_map(tpcd_packet *packet)
{
    assert(packet->depth < TPCD_PACKET_DEPTH);
    packet->map[packet->depth].header = packet->packed.size;
    packet->map[packet->depth++].keys = 0;
    msgpack_pack_map(&packet->packer, UINT16_MAX);
}

void tpcd_packet_open_map(tpcd_packet *packet, const char *key)
{
    tpcd_packet_key(packet, key);
    open_map(packet);
}

void tpcd_packet_close_map(tpcd_packet *packet)
{
    assert(packet->depth > 0);
    packet->depth--;
    if (packet->failure)
        return;
    uint8_t *header = (uint8_t *)packet->packed.data + packet->map[packet->depth].header;
    header[1] = (uint8_t)(packet->map[packet->depth].keys >> 8);
    header[2] = (uint8_t)packet->map[packet->depth].keys;
}

void tpcd_packet_start(tpcd_packet *packet, const char *type)
{
    *packet = (tpcd_packet){.type = type};
    msgpack_packer_init(&packet->packer, packet, append);
    open_map(packet);
    if (type) {
        tpcd_packet_string(packet, "type", type);
        tpcd_packet_uint(packet, "version", TPCD_FORMAT_VERSION);
    }
}

msgpack_packer *tpcd_packet_key(tpcd_packet *packet, const char *key)
{
    packet->map[packet->depth - 1].keys++;
    pack_string(packet, key);
    return &packet->packer;
}

void tpcd_packet_uint(tpcd_packet *packet, const char *key, uint64_t value)
{
    msgpack_pack_uint64(tpcd_packet_key(packet, key), value);
}

void tpcd_packet_float(tpcd_packet *packet, const char *key, float value)
{
    msgpack_pack_float(tpcd_packet_key(packet, key), value);
}

void tpcd_packet_double(tpcd_packet *packet, const char *key, double value)
{
    msgpack_pack_double(tpcd_packet_key(packet, key), value);
}

void tpcd_packet_string(tpcd_packet *packet, const char *key, const char *value)
{
    tpcd_packet_key(packet, key);
    pack_string(packet, value);
}

void tpcd_packet_column(tpcd_packet *packet, const char *key, const void *data, size_t bytes)
{
    assert(packet->column_count < TPCD_PACKET_COLUMNS);
    if (bytes > UINT32_MAX) /* msgpack-c would write the length's low bits */
        packet->failure = "a column passes MessagePack's limit of 4 GiB";
    msgpack_pack_bin(tpcd_packet_key(packet, key), bytes);
    packet->column[packet->column_count].after = packet->packed.size;
    packet->column[packet->column_count++].span = (tpcd_span){data, bytes};
}

static bool pass_on(const tpcd_packet *packet, tpcd_sink sink, tpcd_error *error)
{
    tpcd_span spans[2 * TPCD_PACKET_COLUMNS + 1];
    tpcd_outgoing message = {packet->type, spans, 0, packet->packed.size};
    size_t done = 0;
    for (size_t i = 0; i < packet->column_count; i++) {
        const size_t after = packet->column[i].after;
        spans[message.span_count++] = (tpcd_span){packet->packed.data + done, after - done};
        if (packet->column[i].span.size > 0)
            spans[message.span_count++] = packet->column[i].span;
        message.size += packet->column[i].span.size;
        done = after;
    }
    if (done < packet->packed.size)
        spans[message.span_count++] =
            (tpcd_span){packet->packed.data + done, packet->packed.size - done};
    return sink.take(sink.context, &message, error);
}

bool tpcd_packet_send(tpcd_packet *packet, tpcd_sink sink, tpcd_error *error)
{
    tpcd_packet_close_map(packet);
    const bool sent = packet->failure
                          ? tpcd_fail(error, "cannot encode a message: %s", packet->failure)
                          : pass_on(packet, sink, error);
    msgpack_sbuffer_destroy(&packet->packed);
    return sent;
}

void tpcd_outgoing_copy(const tpcd_outgoing *message, void *target)
{
    tpcd_join_spans(NULL, target, message->spans, message->span_count);
}
