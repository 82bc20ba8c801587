/* Turns an address as users type it into one that ZeroMQ takes. */
#ifndef TPCD_DAEMON_NET_ADDRESS_H
#define TPCD_DAEMON_NET_ADDRESS_H

#include "core/base/portable.h"

enum { TPCD_URL_BYTES = 512 };

typedef struct {
    char url[TPCD_URL_BYTES];
    bool ipv6; /* the socket needs ZMQ_IPV6 */
} tpcd_address;

/* ZeroMQ binds to no host's name, so for `bind` a name becomes its address. A name stands for its
 * IPv4 address if it has one, on both ends. False if the URL is too long, or its port is none. */
bool tpcd_address_resolve(const char *url, bool bind, tpcd_address *address);

#endif
