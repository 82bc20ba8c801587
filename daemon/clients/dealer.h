/* A sender's nodes, and the rule of docs/cluster.md by which whole frames are dealt to them. */
#ifndef TPCD_DAEMON_CLIENTS_DEALER_H
#define TPCD_DAEMON_CLIENTS_DEALER_H

#include "daemon/base/options.h"
#include "daemon/clients/link.h"

enum { TPCD_NO_NODE = TPCD_MAX_REPEATS };

typedef struct {
    tpcd_link link;
    bool stalled; /* set by the sender: it counts as down until it has room again */
    bool was_down;
} tpcd_dealt_node;

typedef struct {
    uint64_t turn_frames;
    size_t count;
    tpcd_dealt_node node[TPCD_MAX_REPEATS];
} tpcd_dealer;

/* Start with zeros and `turn_frames`, and close the dealer even if this fails. Without `probed`
 * every node counts as up. Waits until a node is there. */
bool tpcd_dealer_open(tpcd_dealer *dealer, void *context, const tpcd_text_list *urls, bool probed,
                      double timeout_seconds, tpcd_error *error);
void tpcd_dealer_close(tpcd_dealer *dealer);

/* Logs a change. */
bool tpcd_dealer_is_up(tpcd_dealer *dealer, size_t node);
/* TPCD_NO_NODE if all are down. */
size_t tpcd_dealer_choose(tpcd_dealer *dealer, uint64_t frame);

#endif
