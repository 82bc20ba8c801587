/* Guesses what bytes are, for the error about an input that cannot be read. */
#ifndef TPCD_PROTO_FILE_KINDS_H
#define TPCD_PROTO_FILE_KINDS_H

#include "proto/packet.h"

enum { TPCD_TELLING_BYTES = 64 }; /* no more are looked at */

/* Words that can follow "it looks like". */
const char *tpcd_looks_like(tpcd_span bytes);

#endif
