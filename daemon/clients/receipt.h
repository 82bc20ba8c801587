/* The `receipt` message, by which an archiver tells senders what became of their frames. Each
 * repeats the latest verdicts, so a sender that misses some messages misses no verdict. */
#ifndef TPCD_DAEMON_CLIENTS_RECEIPT_H
#define TPCD_DAEMON_CLIENTS_RECEIPT_H

#include "proto/frames/frame_names.h"
#include "proto/wire/message.h"
#include "proto/wire/packet.h"

#define TPCD_RECEIPT_TOPIC "receipt"

enum { TPCD_RECEIPT_VERDICTS = 256 };

/* The values are those of the message. */
typedef enum {
    TPCD_VERDICT_WHOLE,      /* its result is on the disk */
    TPCD_VERDICT_INCOMPLETE, /* so is this one's, with sectors missing */
    TPCD_VERDICT_DROPPED,    /* only a `dropped` message is */
    TPCD_VERDICT_AGAIN,      /* it did not come whole, so every sender is to send it again */
    TPCD_VERDICT_COUNT,
} tpcd_verdict;

typedef struct {
    uint64_t archiver; /* drawn when it starts */
    uint64_t sequence; /* verdicts since then; these are the last `count` */
    size_t count;
    uint32_t run[TPCD_RECEIPT_VERDICTS];
    uint64_t frame[TPCD_RECEIPT_VERDICTS];
    uint8_t verdict[TPCD_RECEIPT_VERDICTS];
} tpcd_receipt;

/* Forgets the oldest if it must. */
void tpcd_receipt_add(tpcd_receipt *receipt, tpcd_frame_id id, tpcd_verdict verdict);

bool tpcd_receipt_send(const tpcd_receipt *receipt, tpcd_sink sink, tpcd_error *error);
/* False for anything but a valid receipt. */
bool tpcd_receipt_decode(const tpcd_bytes *bytes, tpcd_receipt *receipt);

#endif
