/* The CURVE keys with which this process connects to nodes: those of its flags, or else the files
 * named by TPCD_KEY and TPCD_SERVER_KEY. With neither it connects in the clear. */
#ifndef TPCD_DAEMON_NET_CLIENT_KEYS_H
#define TPCD_DAEMON_NET_CLIENT_KEYS_H

#include "proto/config/key_file.h"

/* Set while the flags are parsed, and constant afterwards. */
extern const char *tpcd_client_key_path, *tpcd_server_key_path;

/* clang-format off */
#define TPCD_KEY_OPTIONS \
    {"key", "FILE", "this client's secret key, for a node that uses CURVE", .text = &tpcd_client_key_path}, \
    {"server-key", "FILE", "the nodes' public key, or one for each node in order", .text = &tpcd_server_key_path}
/* clang-format on */

/* From the flags or the environment; NULL for none. */
const char *tpcd_client_key_file(void);

/* Before an output is opened. The keys are read only when a socket connects, which may be later. */
void tpcd_spare_client_keys(void);

/* As tpcd_public_keys_read, and logs its warning. */
bool tpcd_read_key_list(const char *path, tpcd_public_keys *keys, tpcd_error *error);

/* Before the socket connects to the client's `node`th node. */
bool tpcd_client_keys_apply(void *socket, size_t node, tpcd_error *error);

#endif
