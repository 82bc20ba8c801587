/* What `tpcd bench` measures, and the parts that do it. */
#ifndef TPCD_DAEMON_TOOLS_BENCH_BENCH_H
#define TPCD_DAEMON_TOOLS_BENCH_BENCH_H

#include <sys/types.h>

#include "daemon/base/options.h"
#include "daemon/engine/backends.h"
#include "proto/readout/reader.h"

/* One frame's `digits` messages, in memory. */
typedef struct {
    uint8_t **message;
    size_t *size;
    tpcd_piece *pieces;
    tpcd_frame frame;
} tpcd_bench_frame;

typedef struct {
    tpcd_backend_flags flags;
    bool sustains; /* whether to run all of the back end's streams at once, too */
    char description[sizeof((tpcd_backend *)0)->description];
    uint64_t digits, clusters, tracks;

    double seconds; /* for the frame, in the median run, which the others here are of too */
    double stage_seconds[TPCD_STAGE_COUNT];
    double stage_bytes[TPCD_STAGE_COUNT];
    double unshared_seconds; /* that only one thread could work in; 0 with one thread, or a GPU */
    uint64_t launches, waits, uploaded_bytes, downloaded_bytes;

    int streams;
    double sustained_seconds; /* from one frame to the next, with all of them busy */

    double peak_bytes;       /* of the process, the input included */
    double bytes_per_second; /* of the host's memory, read and written, on as many threads */
    double latency_seconds;  /* 0 if it was not measured */
} tpcd_bench_row;

/* Starts this program with the words, which end with NULL, and the settings' flags. Returns the
 * reading end of a pipe from the child's `stream`, or -1. */
int tpcd_bench_spawn(const char *const *words, const tpcd_settings_flags *settings, int stream,
                     pid_t *child, tpcd_error *error);

/* The first frame of a file, or with a NULL path a simulated one. */
bool tpcd_bench_load(const char *path, uint64_t bins, const tpcd_settings_flags *settings,
                     tpcd_bench_frame *frame, tpcd_error *error);
void tpcd_bench_unload(tpcd_bench_frame *frame);

bool tpcd_bench_sustain(const tpcd_frame *frame, const tpcd_config *config, tpcd_backend *backend,
                        int repeats, tpcd_bench_row *row, tpcd_error *error);

/* Both take the row's first two members, and fill in its figures. */
bool tpcd_bench_measure(const tpcd_bench_frame *frame, const tpcd_config *config, int repeats,
                        tpcd_bench_row *row, tpcd_error *error);
bool tpcd_bench_latency(const tpcd_bench_frame *frame, const tpcd_settings_flags *settings,
                        tpcd_output output, int repeats, tpcd_bench_row *row, tpcd_error *error);

/* False if memory is short. */
bool tpcd_bench_print(const tpcd_bench_row *rows, size_t count, bool json);

enum { TPCD_BENCH_MAX_REPEATS = 99 };

/* The position of the median. */
int tpcd_bench_median(const double *values, int count);

#endif
