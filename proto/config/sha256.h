/* The sum that checksums of configurations and calibration files use. Nettle has the processor's
 * own instructions for it, which matters for a distortion map of many MB. */
#ifndef TPCD_PROTO_CONFIG_SHA256_H
#define TPCD_PROTO_CONFIG_SHA256_H

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <nettle/version.h>

#include "core/model/config.h"

static_assert(BASE16_ENCODE_LENGTH(SHA256_DIGEST_SIZE) == TPCD_CHECKSUM_CHARS, "it is in hex");

static inline void tpcd_finish_checksum(struct sha256_ctx *sum, char text[TPCD_CHECKSUM_CHARS + 1])
{
    uint8_t digest[SHA256_DIGEST_SIZE];
#if NETTLE_VERSION_MAJOR < 4
    sha256_digest(sum, sizeof digest, digest);
#else
    sha256_digest(sum, digest);
#endif
    base16_encode_update(text, sizeof digest, digest);
    text[TPCD_CHECKSUM_CHARS] = '\0';
}

#endif
