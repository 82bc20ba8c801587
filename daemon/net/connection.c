#include "daemon/net/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FIN_BYTES = 1 }; /* TCP counts the end of a direction as a byte */

int tpcd_connection_copy(int descriptor)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || getpeername(copy, (struct sockaddr *)&address, &size) == 0)
        return copy;
    close(copy);
    return -1;
}

bool tpcd_connection_has_room(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, 0) > 0;
}

bool tpcd_connection_peer_hung_up(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLRDHUP, 0}, 1, 0) > 0;
}

static uint64_t queued_bytes(int descriptor, unsigned long queue)
{
    int bytes = 0;
    return ioctl(descriptor, queue, &bytes) == 0 ? (uint64_t)bytes : 0;
}

uint64_t tpcd_connection_unread_bytes(int descriptor)
{
    return queued_bytes(descriptor, SIOCINQ);
}

tpcd_peer_progress tpcd_connection_finish(int copy)
{
    shutdown(copy, SHUT_WR);
    char ignored[256]; /* such as pings and subscriptions */
    const ssize_t size = recv(copy, ignored, sizeof ignored, MSG_DONTWAIT);
    if (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)))
        return TPCD_PEER_READING;
    /* A peer that closes with bytes unread resets the connection. */
    return size == 0 && queued_bytes(copy, SIOCOUTQ) <= FIN_BYTES ? TPCD_PEER_READ_ALL
                                                                  : TPCD_PEER_LOST;
}

bool tpcd_connection_cut(int copy)
{
    return shutdown(copy, SHUT_RDWR) == 0;
}
