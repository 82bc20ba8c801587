#include "daemon/net/client_keys.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <zmq.h>

#include "daemon/base/log.h"
#include "daemon/base/spared.h"

const char *tpcd_client_key_path, *tpcd_server_key_path;

static const char *path_of(const char *flag, const char *variable)
{
    const char *value = getenv(variable);
    return flag ? flag : value && *value ? value : NULL;
}

const char *tpcd_client_key_file(void)
{
    return path_of(tpcd_client_key_path, "TPCD_KEY");
}

static const char *server_key_file(void)
{
    return path_of(tpcd_server_key_path, "TPCD_SERVER_KEY");
}

void tpcd_spare_client_keys(void)
{
    tpcd_spare(tpcd_client_key_file(), "the client's key file");
    tpcd_spare(server_key_file(), "the server's key file");
}

bool tpcd_read_key_list(const char *path, tpcd_public_keys *keys, tpcd_error *error)
{
    tpcd_warnings warnings = {0};
    const bool read = tpcd_public_keys_read(path, keys, &warnings, error);
    for (size_t i = 0; i < warnings.count; i++)
        tpcd_log_warning("%s", warnings.text[i]);
    return read;
}

/* Each socket reads them, and only the first warns. */
static bool read_servers(const char *path, tpcd_public_keys *keys, tpcd_error *error)
{
    static atomic_flag read_before = ATOMIC_FLAG_INIT;
    return atomic_flag_test_and_set(&read_before)
               ? tpcd_public_keys_read(path, keys, &(tpcd_warnings){0}, error)
               : tpcd_read_key_list(path, keys, error);
}

static bool set_key(void *socket, int option, const tpcd_curve_key *key)
{
    return zmq_setsockopt(socket, option, key->text, sizeof key->text) == 0;
}

bool tpcd_client_keys_apply(void *socket, size_t node, tpcd_error *error)
{
    const char *own_path = tpcd_client_key_file();
    const char *server_path = server_key_file();
    if (!own_path && !server_path)
        return true;
    if (!own_path || !server_path)
        return tpcd_fail(error, "CURVE needs both --key (TPCD_KEY) and --server-key "
                                "(TPCD_SERVER_KEY)");
    tpcd_curve_key secret, own;
    tpcd_public_keys servers;
    if (!tpcd_secret_key_read(own_path, &secret, error) ||
        !read_servers(server_path, &servers, error))
        return false;
    if (servers.count > 1 && node >= servers.count)
        return tpcd_fail(error, "%s has %zu keys, and there are more nodes", server_path,
                         servers.count);
    return (zmq_curve_public(own.text, secret.text) == 0 &&
            set_key(socket, ZMQ_CURVE_SERVERKEY, &servers.key[servers.count > 1 ? node : 0]) &&
            set_key(socket, ZMQ_CURVE_PUBLICKEY, &own) &&
            set_key(socket, ZMQ_CURVE_SECRETKEY, &secret)) ||
           tpcd_fail(error, "ZeroMQ cannot use CURVE: %s", zmq_strerror(errno));
}
