#include "daemon/clients/kept_messages.h"

#include <stdlib.h>

bool tpcd_kept_add(tpcd_kept_messages *kept, zmq_msg_t *message, tpcd_error *error)
{
    if (kept->count == kept->capacity) {
        const size_t capacity = 2 * kept->capacity + 1;
        zmq_msg_t *grown = realloc(kept->message, capacity * sizeof *grown);
        if (!grown)
            return TPCD_FAIL_NO_MEMORY(error, "a list of %zu messages", capacity);
        kept->message = grown;
        kept->capacity = capacity;
    }
    zmq_msg_init(&kept->message[kept->count]);
    zmq_msg_move(&kept->message[kept->count++], message);
    return true;
}

void tpcd_kept_clear(tpcd_kept_messages *kept)
{
    while (kept->count > 0)
        zmq_msg_close(&kept->message[--kept->count]);
    free(kept->message);
    *kept = (tpcd_kept_messages){0};
}

bool tpcd_frame_of(zmq_msg_t *message, tpcd_frame_id *id)
{
    const tpcd_bytes bytes = {zmq_msg_data(message), zmq_msg_size(message), NULL};
    uint64_t frame;
    if (!tpcd_message_find_frame(&bytes, &frame, &(size_t){0}, &(size_t){0}))
        return false;
    tpcd_token run = {0};
    tpcd_message_lookup(bytes.data, bytes.size, "run", &run);
    *id = (tpcd_frame_id){(uint32_t)run.count, frame};
    return true;
}
