#include "daemon/node/descriptors.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/log.h"

enum { RESERVED_DESCRIPTORS = 16 }; /* for the recording, reloads and measuring the memory */

static atomic_uint_fast64_t turned_away;

uint64_t tpcd_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

uint64_t tpcd_connections_turned_away(void)
{
    return turned_away;
}

/* Takes the place of the C library's in this program. ZeroMQ accepts on a thread of its own, has no
 * limit on connections, and aborts when an ipc:// socket meets EMFILE, so nothing that the loop
 * does afterwards would be in time. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's are reserved
__attribute__((visibility("default"))) int accept4(int listener, __SOCKADDR_ARG address,
                                                   socklen_t *restrict size, int flags)
{
    const int connection = (int)syscall(SYS_accept4, listener, address.__sockaddr__, size, flags);
    if (connection < 0 && errno == EMFILE)
        errno = ENFILE; /* after which ZeroMQ tries again */
    /* The kernel gives out the lowest number that is free. */
    const uint64_t limit = tpcd_descriptor_limit();
    if (connection < 0 || (uint64_t)connection + RESERVED_DESCRIPTORS < limit)
        return connection;
    close(connection);
    turned_away++;
    tpcd_log_warning("a client is turned away: the limit of %" PRIu64
                     " descriptors (ulimit -n) is reached",
                     limit);
    errno = ECONNABORTED;
    return -1;
}
