#include "daemon/net/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FIN_BYTES = 1 };  /* TCP counts the end of a direction as a byte */
enum { CLOSE_WAIT = 8 }; /* the state after the peer's FIN, unless a reset has followed */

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

static bool describe_tcp(int descriptor, struct tcp_info *info)
{
    return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, info, &(socklen_t){sizeof *info}) == 0;
}

static int send_buffer_bytes(int descriptor)
{
    int bytes = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &bytes, &(socklen_t){sizeof bytes});
    return bytes;
}

bool tpcd_connection_make_room(int descriptor)
{
    if (describe_tcp(descriptor, &(struct tcp_info){0}))
        return tpcd_connection_has_room(descriptor);
    /* While we waited, the peer might read all and hang up. Linux doubles the size that it is
     * given. */
    const int bytes = send_buffer_bytes(descriptor);
    setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
    return send_buffer_bytes(descriptor) / 2 >= bytes || tpcd_connection_has_room(descriptor);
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

uint64_t tpcd_connection_written_bytes(int descriptor)
{
    struct tcp_info info = {0};
    return describe_tcp(descriptor, &info)
               ? info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes
               : 0;
}

bool tpcd_connection_was_read(int descriptor)
{
    struct tcp_info info = {0};
    return queued_bytes(descriptor, SIOCOUTQ) == 0 &&
           (describe_tcp(descriptor, &info) ? info.tcpi_state == CLOSE_WAIT
                                            : !tpcd_connection_peer_hung_up(descriptor));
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
