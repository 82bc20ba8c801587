#include "daemon/net/address.h"

#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

static const char TCP[] = "tcp://";

/* ZeroMQ reads a port with atoi and cuts it to 16 bits, so 70000 would quietly mean 4464. */
static bool is_port(const char *port)
{
    char *end;
    const unsigned long number = strtoul(port, &end, 10);
    return strcmp(port, "*") == 0 || (end != port && *end == '\0' && number <= UINT16_MAX);
}

static bool look_up(const char *host, int family, char numeric[NI_MAXHOST])
{
    struct addrinfo *found;
    const struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(host, NULL, &hints, &found) != 0)
        return false;
    const bool named = getnameinfo(found->ai_addr, found->ai_addrlen, numeric, NI_MAXHOST, NULL, 0,
                                   NI_NUMERICHOST) == 0;
    freeaddrinfo(found);
    return named;
}

bool tpcd_address_resolve(const char *url, bool bind, tpcd_address *address)
{
    address->ipv6 = false;
    if (snprintf(address->url, sizeof address->url, "%s", url) >= (int)sizeof address->url)
        return false;
    if (strncmp(url, TCP, strlen(TCP)) != 0)
        return true;
    const char *start = url + strlen(TCP), *colon = strrchr(start, ':');
    if (!colon || !is_port(colon + 1))
        return false;
    char host[TPCD_URL_BYTES], numeric[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)(colon - start), start);
    address->ipv6 = strchr(host, '[') != NULL;
    if (address->ipv6 || strcmp(host, "*") == 0 || (bind && if_nametoindex(host) != 0))
        return true;
    if (!look_up(host, AF_INET, numeric) && !(address->ipv6 = look_up(host, AF_INET6, numeric)))
        return true; /* ZeroMQ names the fault, or tries again later */
    return !bind ||
           snprintf(address->url, sizeof address->url, address->ipv6 ? "%s[%s]%s" : "%s%s%s", TCP,
                    numeric, colon) < (int)sizeof address->url;
}
