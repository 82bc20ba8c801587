#include "daemon/node/peers.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/log.h"

void tpcd_peers_destroy(tpcd_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->peer[i].copy >= 0)
            close(peers->peer[i].copy);
    free(peers->peer);
}

/* 0 for anything but a socket. */
static ino_t identity_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* ZeroMQ does not say why a connection ended. Our copy shows whether the other side did it. */
static void judge_end(tpcd_peers *peers, int copy)
{
    if (poll(&(struct pollfd){copy, POLLRDHUP, 0}, 1, 0) == 0) {
        peers->cut++;
        tpcd_log_warning("ZeroMQ cut a sender off: a message was over twice node.message_bytes, or "
                         "its protocol or key was wrong");
    }
    close(copy);
}

static void forget(tpcd_peers *peers, int descriptor)
{
    for (size_t i = peers->count; i-- > 0;) {
        if (peers->peer[i].descriptor != descriptor)
            continue;
        if (peers->peer[i].copy >= 0)
            judge_end(peers, peers->peer[i].copy);
        peers->peer[i] = peers->peer[--peers->count];
    }
}

/* -1 if the number has come to stand for something else. */
static int copy_of_connection(int descriptor)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || getpeername(copy, (struct sockaddr *)&address, &size) == 0)
        return copy;
    close(copy);
    return -1;
}

static void remember(tpcd_peers *peers, int descriptor)
{
    forget(peers, descriptor);
    if (peers->count == peers->capacity) {
        const size_t capacity = 2 * peers->capacity + 1;
        tpcd_peer *grown = realloc(peers->peer, capacity * sizeof *grown);
        if (!grown)
            return;
        peers->peer = grown;
        peers->capacity = capacity;
    }
    const int copy = peers->counts_cuts ? copy_of_connection(descriptor) : -1;
    peers->peer[peers->count++] =
        (tpcd_peer){descriptor, copy, identity_of(descriptor), tpcd_seconds()};
}

static void take_event(tpcd_peers *peers, const uint8_t *record)
{
    uint16_t event;
    int32_t descriptor;
    memcpy(&event, record, sizeof event);
    memcpy(&descriptor, record + sizeof event, sizeof descriptor);
    if (event == ZMQ_EVENT_ACCEPTED) {
        peers->connects++;
        remember(peers, descriptor);
    } else if (event == ZMQ_EVENT_DISCONNECTED) {
        peers->disconnects++;
        forget(peers, descriptor);
    } else {
        peers->refused++;
        tpcd_log_warning("a client was refused: %s",
                         event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH
                             ? "its key is not in security.allowed"
                             : "only one side uses CURVE, or it has the wrong key for this node");
    }
}

void tpcd_peers_serve(tpcd_peers *peers)
{
    zmq_msg_t part;
    zmq_msg_init(&part);
    /* An event is its record, and then an address. */
    while (tpcd_socket_receive(peers->monitor, &part))
        if (zmq_msg_more(&part) && zmq_msg_size(&part) == sizeof(uint16_t) + sizeof(int32_t))
            take_event(peers, zmq_msg_data(&part));
    zmq_msg_close(&part);
}

void tpcd_peers_probe(tpcd_peers *peers)
{
    for (tpcd_peer *peer = peers->peer; peer < peers->peer + peers->count; peer++)
        if (poll(&(struct pollfd){peer->descriptor, POLLOUT, 0}, 1, 0) != 0)
            peer->last_had_room = tpcd_seconds();
}

bool tpcd_peers_cut_slowest(tpcd_peers *peers, double seconds)
{
    tpcd_peers_serve(peers);
    tpcd_peer *slowest = NULL;
    for (size_t i = 0; i < peers->count; i++)
        if (!slowest || peers->peer[i].last_had_room < slowest->last_had_room)
            slowest = &peers->peer[i];
    if (!slowest || tpcd_seconds() - slowest->last_had_room < seconds)
        return false;
    /* A copy of the descriptor cannot turn into another file between the check and the cut. */
    const int copy = fcntl(slowest->descriptor, F_DUPFD_CLOEXEC, 0);
    const bool cut = copy >= 0 && slowest->identity != 0 &&
                     identity_of(copy) == slowest->identity && shutdown(copy, SHUT_RDWR) == 0;
    if (copy >= 0)
        close(copy);
    slowest->last_had_room = tpcd_seconds();
    return cut;
}
