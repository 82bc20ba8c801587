#include "daemon/clients/receipt.h"

void tpcd_receipt_add(tpcd_receipt *receipt, tpcd_frame_id id, tpcd_verdict verdict)
{
    if (receipt->count == TPCD_RECEIPT_VERDICTS) {
        const size_t kept = --receipt->count;
        memmove(receipt->run, receipt->run + 1, kept * sizeof *receipt->run);
        memmove(receipt->frame, receipt->frame + 1, kept * sizeof *receipt->frame);
        memmove(receipt->verdict, receipt->verdict + 1, kept * sizeof *receipt->verdict);
    }
    receipt->run[receipt->count] = id.run;
    receipt->frame[receipt->count] = id.frame;
    receipt->verdict[receipt->count++] = (uint8_t)verdict;
    receipt->sequence++;
}

bool tpcd_receipt_send(const tpcd_receipt *receipt, tpcd_sink sink, tpcd_error *error)
{
    const size_t count = receipt->count;
    tpcd_packet packet;
    tpcd_packet_start(&packet, TPCD_RECEIPT_TOPIC);
    tpcd_packet_uint(&packet, "archiver", receipt->archiver);
    tpcd_packet_uint(&packet, "sequence", receipt->sequence);
    tpcd_packet_uint(&packet, "count", count);
    tpcd_packet_column(&packet, "runs", receipt->run, count * sizeof *receipt->run);
    tpcd_packet_column(&packet, "frames", receipt->frame, count * sizeof *receipt->frame);
    tpcd_packet_column(&packet, "verdicts", receipt->verdict, count * sizeof *receipt->verdict);
    return tpcd_packet_send(&packet, sink, error);
}

static bool get_uint(const tpcd_bytes *bytes, const char *key, uint64_t *value)
{
    tpcd_token token;
    if (!tpcd_message_lookup(bytes->data, bytes->size, key, &token))
        return false;
    *value = token.count;
    return token.kind == TPCD_TOKEN_UINT;
}

static bool get_column(const tpcd_bytes *bytes, const char *key, void *values, size_t size)
{
    tpcd_token token;
    if (!tpcd_message_lookup(bytes->data, bytes->size, key, &token) ||
        token.kind != TPCD_TOKEN_BIN || token.count != size)
        return false;
    memcpy(values, token.body, size);
    return true;
}

bool tpcd_receipt_decode(const tpcd_bytes *bytes, tpcd_receipt *receipt)
{
    uint64_t version, count;
    if (!get_uint(bytes, "version", &version) || version != TPCD_FORMAT_VERSION ||
        !get_uint(bytes, "archiver", &receipt->archiver) ||
        !get_uint(bytes, "sequence", &receipt->sequence) || !get_uint(bytes, "count", &count) ||
        count > TPCD_MIN(receipt->sequence, TPCD_RECEIPT_VERDICTS))
        return false;
    receipt->count = count;
    return get_column(bytes, "runs", receipt->run, count * sizeof *receipt->run) &&
           get_column(bytes, "frames", receipt->frame, count * sizeof *receipt->frame) &&
           get_column(bytes, "verdicts", receipt->verdict, count * sizeof *receipt->verdict);
}
