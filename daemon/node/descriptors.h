/* Keeps clients from using up the node's descriptors. */
#ifndef TPCD_DAEMON_NODE_DESCRIPTORS_H
#define TPCD_DAEMON_NODE_DESCRIPTORS_H

#include "core/base/portable.h"

/* The process's soft limit. */
uint64_t tpcd_descriptor_limit(void);
/* Connections that were closed at once, because too few descriptors were left. Any thread. */
uint64_t tpcd_connections_turned_away(void);

#endif
