/* A stand-in for the CUDA runtime, the kernels and CUB, so that the host code in gpu/ can run with
 * no GPU. All streams share one stream of the strict back end, and one thread makes all calls. */
#ifndef TPCD_TESTS_GPU_STAND_IN_H
#define TPCD_TESTS_GPU_STAND_IN_H

#include <cuda_runtime_api.h>

typedef struct {
    long calls;           /* so far, of those that can be made to fail */
    long failing_call;    /* counted from 1 */
    cudaError_t failure;  /* what that call returns */
    size_t largest_bytes; /* an allocation above this fails, unless it is 0 */
    int objects;          /* streams, events and buffers that are alive */
    int copies_to_device;
} stand_in_state;

extern stand_in_state stand_in;

void stand_in_open(void);
void stand_in_close(void);

#endif
