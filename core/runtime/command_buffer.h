/* A frame's calls to its stream. They go there at once, or are recorded, so that several frames'
 * can be submitted side by side and share their launches. */
#ifndef TPCD_CORE_RUNTIME_COMMAND_BUFFER_H
#define TPCD_CORE_RUNTIME_COMMAND_BUFFER_H

#include "core/model/result.h"
#include "core/runtime/backend.h"

typedef enum {
    TPCD_CALL_UPLOAD,
    TPCD_CALL_DOWNLOAD,
    TPCD_CALL_ZERO,
    TPCD_CALL_LAUNCH,
    TPCD_CALL_SCAN,
    TPCD_CALL_SORT,
    TPCD_CALL_LAP,
    TPCD_CALL_RELEASE,
} tpcd_call_kind;

/* The arguments of the back end's function of that name. */
typedef struct {
    tpcd_call_kind kind;
    void *target;
    const void *source; /* of a copy; a launch's arguments */
    size_t size;        /* bytes, also of the arguments; or values to scan or sort */
    tpcd_kernel kernel;
    tpcd_extent extent;
    uint64_t *keys;
    int key_bits;
    tpcd_memory_kind memory;
} tpcd_call;

typedef struct {
    const tpcd_backend *backend;
    tpcd_stream *stream;
    bool recording;
    tpcd_call *calls;
    size_t submitted, count, capacity, launches_left;
    tpcd_calls made; /* a shared launch counts on one of its buffers */
} tpcd_command_buffer;

/* A launch's arguments are copied. */
void tpcd_commands_add(tpcd_command_buffer *commands, tpcd_call call);

/* Hands the recorded calls of some buffers to the stream that they all use. */
void tpcd_commands_submit(tpcd_command_buffer *const *buffers, int count);

void tpcd_commands_free(tpcd_command_buffer *commands);

#endif
