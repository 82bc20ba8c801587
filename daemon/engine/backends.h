/* Turns --backend, --threads and --lanes into a back end. */
#ifndef TPCD_DAEMON_ENGINE_BACKENDS_H
#define TPCD_DAEMON_ENGINE_BACKENDS_H

#include "core/cpu/cpu.h"

enum { TPCD_BACKEND_AUTO, TPCD_BACKEND_CPU, TPCD_BACKEND_CUDA };

/* All zeros are the defaults. */
typedef struct {
    int backend;
    uint64_t threads;
    int lanes;              /* a position in tpcd_lane_choices */
    tpcd_error gpu_missing; /* out: why `auto` took the CPU, where a GPU was to be expected */
} tpcd_backend_flags;

enum { TPCD_LANE_CHOICES = 4 };
extern const int tpcd_lane_choices[TPCD_LANE_CHOICES]; /* 0, for the widest, and then 1, 8, 16 */

/* clang-format off */
#define TPCD_THREADS_OPTION(threads) \
    {"threads", "N", "busy threads (default: one for each CPU)", .count = &(threads), .least = 1, .greatest = TPCD_MAX_THREADS}
#define TPCD_BACKEND_OPTIONS(flags) \
    {"backend", "auto|cpu|cuda", "where to compute (default auto: a GPU that passes a self-test)", .choice = &(flags).backend}, \
    TPCD_THREADS_OPTION((flags).threads), \
    {"lanes", "auto|1|8|16", "the CPU's vector width: 8 is AVX2, 16 is AVX-512 (default auto)", .choice = &(flags).lanes}
/* clang-format on */

/* `requested`, or for 0 the number of CPUs that this process may use. */
int tpcd_thread_count(uint64_t requested);

tpcd_backend *tpcd_backend_open(const tpcd_backend_flags *flags, tpcd_error *error);
/* The same, and fills in `gpu_missing`. */
tpcd_backend *tpcd_backend_choose(tpcd_backend_flags *flags, tpcd_error *error);
void tpcd_backend_close(tpcd_backend *backend);
/* For one with a stuck stream, which would hang both its closing and the driver's exit handlers:
 * closing it then does nothing, and the program's exit skips all handlers. */
void tpcd_backend_abandon(tpcd_backend *backend);

#endif
