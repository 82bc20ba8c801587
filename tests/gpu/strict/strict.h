/* A test device: it runs a GPU's launches on the CPU, by a GPU's rules and as awkwardly as they
 * allow. docs/gpu.md lists what it checks. A broken rule fails the stream's next wait, except that
 * touching memory out of reach raises SIGSEGV. */
#ifndef TPCD_TESTS_GPU_STRICT_STRICT_H
#define TPCD_TESTS_GPU_STRICT_STRICT_H

#include "core/runtime/backend.h"

/* It has one of the two functions. */
typedef struct {
    const char *name;
    size_t args_bytes;
    void (*clear_padding)(void *args);
    void (*item)(const void *args, uint32_t item, uint32_t count);
    void (*phase)(const void *args, void *shared, tpcd_block_thread self, int phase);
    size_t shared_bytes;
    int phases;
} strict_kernel;

/* Those of core/runtime/kernel_list.h. */
extern const strict_kernel strict_kernels[TPCD_KERNEL_COUNT];

typedef struct {
    uint64_t seed; /* of every order, and of the poison */
    /* Optional: a kernel's name. After each of its launches one bit that it wrote is flipped. */
    const char *corrupt;
    /* Optional: a kernel's name. Its first launch stops part of the way, until another stream has
     * begun the same kernel. Both moments are reported on the standard error. */
    const char *stall;
    /* Optional: a kernel's name. From its first launch on all work fails, as after a sticky error.
     */
    const char *fail;
    const strict_kernel *kernels; /* optional: TPCD_KERNEL_COUNT others to run */
    size_t largest_bytes;         /* of a buffer that there is room for; 0 for any */
    int threads;                  /* the host's; 0 is 1 */
} strict_options;

tpcd_backend *strict_create(strict_options options, tpcd_error *error);

/* The byte that fills all memory that nothing has written yet. */
uint8_t strict_poison(const tpcd_backend *backend);

/* Like an event: marks the work queued so far, and waits for just that. */
uint64_t strict_mark(tpcd_stream *stream);
bool strict_wait_for_mark(tpcd_stream *stream, uint64_t mark, tpcd_error *error);

#endif
