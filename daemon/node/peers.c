#include "daemon/node/peers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"

enum { LEAST_MESSAGE_BYTES = 48 }; /* fewer bytes are a ping, and no loss */

/* 0 for anything but a socket. */
static ino_t identity_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* A copy of the descriptor cannot turn into another file between a check and its use. */
static int copy_of(const tpcd_peer *peer)
{
    const int copy = tpcd_connection_copy(peer->descriptor);
    if (copy < 0 || identity_of(copy) == peer->identity)
        return copy;
    close(copy);
    return -1;
}

static uint64_t unread_bytes(int descriptor)
{
    const uint64_t bytes = tpcd_connection_unread_bytes(descriptor);
    return bytes >= LEAST_MESSAGE_BYTES ? bytes : 0;
}

static void remove_peer(tpcd_peers *peers, tpcd_peer *peer)
{
    if (peer->copy >= 0)
        close(peer->copy);
    *peer = peers->peer[--peers->count];
}

void tpcd_peers_destroy(tpcd_peers *peers)
{
    while (peers->count > 0)
        remove_peer(peers, peers->peer);
    free(peers->peer);
    free(peers->ended_early.items);
}

/* ZeroMQ does not say why a connection ended. Our copy shows whether the other side did it. */
static void judge_senders_end(tpcd_peers *peers, int copy)
{
    const uint64_t unread = unread_bytes(copy);
    peers->bytes_unread += unread;
    if (!tpcd_connection_peer_hung_up(copy)) {
        peers->cut++;
        tpcd_log_warning("ZeroMQ cut a sender off: a message was over twice node.message_bytes, or "
                         "its protocol or key was wrong");
    } else if (unread > 0) {
        tpcd_log_warning("a sender hung up while it was held back, and ZeroMQ threw away its last "
                         "%" PRIu64 " bytes",
                         unread);
    }
}

/* False if there was no such peer. */
static bool forget(tpcd_peers *peers, int descriptor)
{
    const size_t before = peers->count;
    for (size_t i = peers->count; i-- > 0;) {
        tpcd_peer *peer = &peers->peer[i];
        if (peer->descriptor != descriptor)
            continue;
        if (peer->copy >= 0 && peers->max_watched > 0)
            judge_senders_end(peers, peer->copy);
        peers->lost += peers->held && peer->copy >= 0 && !peer->had_read_all &&
                       !tpcd_connection_was_read(peer->copy);
        remove_peer(peers, peer);
    }
    return peers->count < before;
}

static void remember(tpcd_peers *peers, int descriptor)
{
    for (size_t i = 0; i < peers->ended_early.count; i++)
        if (peers->ended_early.items[i] == descriptor) {
            peers->ended_early.items[i] = peers->ended_early.items[--peers->ended_early.count];
            return;
        }
    forget(peers, descriptor);
    if (peers->count == peers->capacity) {
        const size_t capacity = 2 * peers->capacity + 1;
        tpcd_peer *grown = realloc(peers->peer, capacity * sizeof *grown);
        if (!grown)
            return;
        peers->peer = grown;
        peers->capacity = capacity;
    }
    const int copy = peers->count < peers->max_watched ? tpcd_connection_copy(descriptor) : -1;
    peers->peer[peers->count++] =
        (tpcd_peer){descriptor, copy, identity_of(descriptor), tpcd_seconds(), false};
}

void tpcd_peers_serve(tpcd_peers *peers)
{
    for (tpcd_socket_event event; tpcd_socket_next_event(peers->monitor, &event);) {
        if (event.kind == ZMQ_EVENT_ACCEPTED) {
            peers->connects++;
            remember(peers, event.descriptor);
        } else if (event.kind == ZMQ_EVENT_DISCONNECTED) {
            peers->disconnects++;
            if (!forget(peers, event.descriptor) && !peers->held &&
                TPCD_RESERVE(peers->ended_early, 1))
                peers->ended_early.items[peers->ended_early.count++] = event.descriptor;
        } else if (event.kind == ZMQ_EVENT_MONITOR_STOPPED) {
            peers->socket_gone = true;
        } else {
            peers->refused++;
            tpcd_log_warning(
                "a client was refused: %s",
                event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH
                    ? "its key is not in security.allowed"
                    : "only one side uses CURVE, or it has the wrong key for this node");
        }
    }
}

bool tpcd_peers_probe(tpcd_peers *peers)
{
    size_t roomy = 0;
    for (tpcd_peer *peer = peers->peer; peer < peers->peer + peers->count; peer++) {
        if (!tpcd_connection_has_room(peer->descriptor))
            continue;
        peer->last_had_room = tpcd_seconds();
        roomy++;
    }
    return roomy == peers->count;
}

static bool cut(const tpcd_peer *peer)
{
    const int copy = copy_of(peer);
    const bool done = copy >= 0 && tpcd_connection_cut(copy);
    if (copy >= 0)
        close(copy);
    return done;
}

void tpcd_peers_cut_all(tpcd_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        cut(&peers->peer[i]);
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
    slowest->last_had_room = tpcd_seconds();
    return cut(slowest);
}

uint64_t tpcd_peers_waiting_bytes(const tpcd_peers *peers)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < peers->count; i++)
        bytes += unread_bytes(peers->peer[i].descriptor);
    return bytes;
}

void tpcd_peers_hold(tpcd_peers *peers)
{
    tpcd_peers_serve(peers);
    peers->held = true;
    for (tpcd_peer *peer = peers->peer; peer < peers->peer + peers->count; peer++) {
        if (peer->copy < 0)
            peer->copy = copy_of(peer);
        peer->had_read_all = peer->copy >= 0 && tpcd_connection_was_read(peer->copy);
        if (peer->copy < 0) /* this is the last chance to look */
            peers->bytes_unread += unread_bytes(peer->descriptor);
    }
}

bool tpcd_peers_released(const tpcd_peers *peers)
{
    for (const tpcd_peer *peer = peers->peer; peer < peers->peer + peers->count; peer++)
        if (peer->identity != 0 && identity_of(peer->descriptor) == peer->identity &&
            peer->descriptor != peer->copy)
            return false;
    return true;
}

void tpcd_peers_hang_up(tpcd_peers *peers)
{
    while (peers->count > 0) {
        if (peers->peer->copy >= 0)
            peers->bytes_unread += unread_bytes(peers->peer->copy);
        remove_peer(peers, peers->peer);
    }
}

bool tpcd_peers_finish(tpcd_peers *peers)
{
    for (size_t i = peers->count; i-- > 0;) {
        tpcd_peer *peer = &peers->peer[i];
        const tpcd_peer_progress progress =
            peer->copy >= 0 ? tpcd_connection_finish(peer->copy) : TPCD_PEER_READ_ALL;
        peers->lost += progress == TPCD_PEER_LOST;
        if (progress != TPCD_PEER_READING)
            remove_peer(peers, peer);
    }
    return peers->count == 0;
}
