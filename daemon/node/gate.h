/* Admits the clients whose CURVE keys are allowed. Without a handler of its authentication
 * protocol, ZAP, ZeroMQ would admit any key. For the loop only. */
#ifndef TPCD_DAEMON_NODE_GATE_H
#define TPCD_DAEMON_NODE_GATE_H

#include "daemon/net/sockets.h"
#include "proto/config/node_keys.h"

#define TPCD_ZAP_URL "inproc://zeromq.zap.01"

typedef struct {
    bool secured;
    tpcd_curve_key secret;
    tpcd_public_keys allowed;
} tpcd_gate;

/* Reads the key files, if the settings name any. */
bool tpcd_gate_init(tpcd_gate *gate, const tpcd_node_settings *settings, tpcd_error *error);
/* Fails if those files no longer hold the gate's keys. Any thread may call it. */
bool tpcd_gate_check_files(const tpcd_gate *gate, const tpcd_node_settings *settings,
                           tpcd_error *error);
/* Answers all requests on a REP socket that is bound to TPCD_ZAP_URL. */
void tpcd_gate_serve(const tpcd_gate *gate, void *socket);

#endif
