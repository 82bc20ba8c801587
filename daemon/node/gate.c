#include "daemon/node/gate.h"

#include <sys/stat.h>

#include "daemon/net/client_keys.h"

enum { VERSION, REQUEST_ID, ZAP_DOMAIN, ADDRESS, IDENTITY, MECHANISM, CLIENT_KEY, REQUEST_PARTS };
enum { KEY_BYTES = 32 };

bool tpcd_gate_init(tpcd_gate *gate, const tpcd_node_settings *settings, tpcd_error *error)
{
    const char *secret = settings->secret_key.text, *allowed = settings->allowed_keys.text;
    gate->secured = *secret || *allowed;
    if (gate->secured && !(*secret && *allowed))
        return tpcd_fail(error, "CURVE needs both security.key and security.allowed");
    return !gate->secured || (tpcd_secret_key_read(secret, &gate->secret, error) &&
                              tpcd_read_key_list(allowed, &gate->allowed, error));
}

static bool lists(const tpcd_public_keys *keys, const tpcd_curve_key *key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(key->text, keys->key[i].text) == 0)
            return true;
    return false;
}

static bool lists_all(const tpcd_public_keys *keys, const tpcd_public_keys *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!lists(keys, &wanted->key[i]))
            return false;
    return true;
}

/* Keys may have come through a pipe, or from a file that was removed once it had been read. */
static bool can_read_again(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool tpcd_gate_check_files(const tpcd_gate *gate, const tpcd_node_settings *settings,
                           tpcd_error *error)
{
    const char *secret = settings->secret_key.text, *allowed = settings->allowed_keys.text;
    tpcd_gate now = *gate;
    tpcd_error cause;
    if (can_read_again(secret) && !tpcd_secret_key_read(secret, &now.secret, &cause))
        return tpcd_fail(error, "security.key: %s", cause.text);
    if (can_read_again(allowed) && !tpcd_read_key_list(allowed, &now.allowed, &cause))
        return tpcd_fail(error, "security.allowed: %s", cause.text);
    if (strcmp(now.secret.text, gate->secret.text) != 0)
        return tpcd_fail(error, "security.key: %s has another key, which needs a restart", secret);
    return (lists_all(&now.allowed, &gate->allowed) && lists_all(&gate->allowed, &now.allowed)) ||
           tpcd_fail(error, "security.allowed: %s has other keys, which need a restart", allowed);
}

static bool is_allowed(const tpcd_gate *gate, zmq_msg_t *key)
{
    tpcd_curve_key client;
    return zmq_msg_size(key) == KEY_BYTES &&
           zmq_z85_encode(client.text, zmq_msg_data(key), KEY_BYTES) &&
           lists(&gate->allowed, &client);
}

static bool answer(const tpcd_gate *gate, void *socket)
{
    zmq_msg_t part[REQUEST_PARTS];
    for (int i = 0; i < REQUEST_PARTS; i++)
        zmq_msg_init(&part[i]);
    int count = 0;
    for (bool more = true; more && count < REQUEST_PARTS; count++) {
        if (!tpcd_socket_receive(socket, &part[count]))
            break;
        more = zmq_msg_more(&part[count]);
    }
    if (count > 0) {
        const bool allowed = is_allowed(gate, &part[CLIENT_KEY]);
        tpcd_socket_send(socket, &part[VERSION], ZMQ_SNDMORE);
        tpcd_socket_send(socket, &part[REQUEST_ID], ZMQ_SNDMORE);
        tpcd_socket_send_text(socket, allowed ? "200" : "400", ZMQ_SNDMORE);
        tpcd_socket_send_text(socket, allowed ? "OK" : "unknown key", ZMQ_SNDMORE);
        tpcd_socket_send_text(socket, "", ZMQ_SNDMORE); /* the user's name */
        tpcd_socket_send_text(socket, "", 0);           /* metadata */
    }
    for (int i = 0; i < REQUEST_PARTS; i++)
        zmq_msg_close(&part[i]);
    return count > 0;
}

void tpcd_gate_serve(const tpcd_gate *gate, void *socket)
{
    while (answer(gate, socket))
        continue;
}
