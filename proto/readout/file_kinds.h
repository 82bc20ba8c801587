/* Guesses what bytes are, from their first few. */
#ifndef TPCD_PROTO_READOUT_FILE_KINDS_H
#define TPCD_PROTO_READOUT_FILE_KINDS_H

#include "proto/wire/packet.h"

enum { TPCD_TELLING_BYTES = 64 }; /* no more are looked at */

bool tpcd_starts_as_messages(tpcd_span bytes);
bool tpcd_starts_as_time_frames(tpcd_span bytes);

/* Words that can follow "it looks like". */
const char *tpcd_looks_like(tpcd_span bytes);

#endif
