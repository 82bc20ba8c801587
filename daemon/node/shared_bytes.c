#include "daemon/node/shared_bytes.h"

#include <stdlib.h>

typedef struct {
    tpcd_bytes bytes;
    atomic_int holders;
    tpcd_account *account;
    tpcd_bytes *wrapped; /* or NULL, and the data follow */
    uint8_t data[];
} shared_bytes;

static void release(tpcd_bytes *bytes)
{
    shared_bytes *self = (shared_bytes *)bytes;
    if (--self->holders > 0)
        return;
    *self->account -= bytes->size + TPCD_MESSAGE_OVERHEAD_BYTES;
    if (self->wrapped)
        self->wrapped->release(self->wrapped);
    free(self);
}

static tpcd_bytes *open_account(shared_bytes *self, tpcd_bytes *wrapped, size_t size,
                                tpcd_account *account)
{
    self->bytes = (tpcd_bytes){wrapped ? wrapped->data : self->data, size, release};
    atomic_init(&self->holders, 1);
    self->account = account;
    self->wrapped = wrapped;
    *account += size + TPCD_MESSAGE_OVERHEAD_BYTES;
    return &self->bytes;
}

tpcd_bytes *tpcd_shared_wrap(tpcd_bytes *bytes, tpcd_account *account)
{
    shared_bytes *self = malloc(sizeof *self);
    return self ? open_account(self, bytes, bytes->size, account) : NULL;
}

tpcd_bytes *tpcd_shared_copy(const tpcd_outgoing *message, tpcd_pool *pool, tpcd_account *account)
{
    shared_bytes *self = malloc(sizeof *self + message->size);
    if (!self)
        return NULL;
    tpcd_bytes *bytes = open_account(self, NULL, message->size, account);
    tpcd_join_spans(pool, self->data, message->spans, message->span_count);
    return bytes;
}

tpcd_bytes *tpcd_shared_hold(tpcd_bytes *shared)
{
    ((shared_bytes *)shared)->holders++;
    return shared;
}
