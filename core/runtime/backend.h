/* The table through which the pipeline drives a CPU or a GPU.
 *
 * A stream runs its calls in order, possibly later: nothing is known to be done before `wait`
 * returns. One thread at a time uses a stream; different streams may be used at once. The first
 * failure sticks: later work on that stream may be skipped, and `wait` reports it. The pipeline
 * never passes a size or count of 0. */
#ifndef TPCD_CORE_RUNTIME_BACKEND_H
#define TPCD_CORE_RUNTIME_BACKEND_H

#include "core/base/count.h"
#include "core/base/error.h"
#include "core/base/pool.h"
#include "core/runtime/kernel_list.h"

TPCD_BEGIN_C

typedef struct tpcd_backend tpcd_backend;
typedef struct tpcd_stream tpcd_stream; /* each back end casts to a type of its own */

typedef enum {
    TPCD_MEMORY_DEVICE,
    TPCD_MEMORY_HOST, /* pinned on a GPU: the only valid target of a download */
    /* Device memory that other streams' kernels may read too, once its own has waited. */
    TPCD_MEMORY_ALL_STREAMS,
} tpcd_memory_kind;

enum { TPCD_MAX_FRAMES_TOGETHER = 8 }; /* that share a launch */

/* One frame's part in a launch. */
typedef struct {
    const void *args;
    tpcd_extent extent; /* in items, or blocks */
} tpcd_part;

typedef struct {
    void (*destroy)(tpcd_backend *backend);
    tpcd_stream *(*open_stream)(tpcd_backend *backend, tpcd_error *error);
    void (*close_stream)(tpcd_stream *stream);

    /* Aligned to 16 bytes at least, contents undefined. NULL if there is no room, which is no
     * sticky failure. `release` first lets the stream's pending work end. */
    void *(*allocate)(tpcd_stream *stream, tpcd_memory_kind kind, size_t bytes);
    void (*release)(tpcd_stream *stream, tpcd_memory_kind kind, void *memory, size_t bytes);
    /* Frees what the stream keeps for its own scans and sorts. */
    void (*release_scratch)(tpcd_stream *stream);

    /* `host` is any memory, and stays unchanged until the next wait. */
    void (*upload)(tpcd_stream *stream, void *device, const void *host, size_t bytes);
    void (*download)(tpcd_stream *stream, void *host, const void *device, size_t bytes);
    void (*zero)(tpcd_stream *stream, void *device, size_t bytes);

    /* Runs a kernel for `count` frames. Their arguments are copied before the call returns. */
    void (*launch)(tpcd_stream *stream, tpcd_kernel kernel, const tpcd_part *parts, int count);
    /* Replaces each value by the sum of those before it. */
    void (*scan)(tpcd_stream *stream, uint32_t *values, uint32_t count);
    /* Stable and in place, by keys that are all below 2^key_bits. */
    void (*sort)(tpcd_stream *stream, uint64_t *keys, uint32_t *values, uint32_t count,
                 int key_bits);

    /* Adds the stream's time since its last lap to `*seconds`, by the next wait. NULL drops it. */
    void (*lap)(tpcd_stream *stream, double *seconds);
    bool (*wait)(tpcd_stream *stream, tpcd_error *error);
} tpcd_backend_ops;

/* The first member of each back end's own struct. */
struct tpcd_backend {
    const tpcd_backend_ops *ops;
    const char *name;      /* "cpu" or "cuda" */
    char description[128]; /* for people: the card, or the threads and lanes */
    int streams;           /* how many frames are worth having in flight */
    bool host_is_device;   /* the host may read device memory, so results need no download */
    size_t block_bytes;    /* arenas allocate at least this much at once and keep it; with 0,
                              every buffer is allocated and released alone */
    /* A column that is forecast to be so large comes down only once its size is known. That takes a
     * second wait, and spares the bus the forecast's margin. 0 is never. */
    size_t late_download_bytes;
    tpcd_pool *pool; /* the host's threads, which its code may use between calls */
    bool uses_avx2;  /* that code runs a CPU's own forms of some kernels */
};

TPCD_END_C

#endif
