#include "daemon/node/gate.h"

enum { VERSION, REQUEST_ID, ZAP_DOMAIN, ADDRESS, IDENTITY, MECHANISM, CLIENT_KEY, REQUEST_PARTS };
enum { KEY_BYTES = 32 };

bool tpcd_gate_init(tpcd_gate *gate, const tpcd_node_settings *settings, tpcd_error *error)
{
    const char *secret = settings->secret_key.text, *allowed = settings->allowed_keys.text;
    gate->secured = *secret || *allowed;
    if (gate->secured && !(*secret && *allowed))
        return tpcd_fail(error, "CURVE needs both security.key and security.allowed");
    return !gate->secured || (tpcd_secret_key_read(secret, &gate->secret, error) &&
                              tpcd_public_keys_read(allowed, &gate->allowed, error));
}

static bool is_allowed(const tpcd_gate *gate, zmq_msg_t *key)
{
    tpcd_curve_key client;
    if (zmq_msg_size(key) != KEY_BYTES ||
        !zmq_z85_encode(client.text, zmq_msg_data(key), KEY_BYTES))
        return false;
    for (size_t i = 0; i < gate->allowed.count; i++)
        if (strcmp(client.text, gate->allowed.key[i].text) == 0)
            return true;
    return false;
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
