/* Messages that have several holders, and whose memory is on an account until the last lets go.
 * Any thread may hold and release them. */
#ifndef TPCD_DAEMON_NODE_SHARED_BYTES_H
#define TPCD_DAEMON_NODE_SHARED_BYTES_H

#include <stdatomic.h>

#include "proto/wire/message.h"
#include "proto/wire/packet.h"

/* Bytes. It must outlive what is on it. */
typedef atomic_uint_fast64_t tpcd_account;

/* What a message costs besides its own bytes, so that a flood of tiny ones counts too. */
enum { TPCD_MESSAGE_OVERHEAD_BYTES = 512 };

/* Each returns NULL if there is no memory. The first takes over `bytes` on success. */
tpcd_bytes *tpcd_shared_wrap(tpcd_bytes *bytes, tpcd_account *account);
tpcd_bytes *tpcd_shared_copy(const tpcd_outgoing *message, tpcd_pool *pool, tpcd_account *account);

/* Adds a holder to one of the above, and returns it. */
tpcd_bytes *tpcd_shared_hold(tpcd_bytes *shared);

#endif
