/* One frame in progress: its stream, its memory, and the calls that stages make.
 *
 * After a failure every call does nothing, memory comes back NULL and counts come back 0. So a
 * stage checks `failed` only before the host touches memory that it took. */
#ifndef TPCD_CORE_PIPELINE_WORK_H
#define TPCD_CORE_PIPELINE_WORK_H

#include "core/detector/detector.h"
#include "core/frame.h"
#include "core/pipeline/arena.h"

typedef struct tpcd_work {
    tpcd_backend *backend;
    tpcd_stream *stream;
    tpcd_arena lasting; /* device: until the configuration changes */
    tpcd_arena kept;    /* device: lasts until the next frame */
    tpcd_arena stage;   /* device: what outlasts a step, until the clusters or tracks are done */
    tpcd_arena scratch; /* device: rewound by whoever took from it */
    tpcd_arena host;    /* lasts until the next frame */
    tpcd_detector detector;
    const tpcd_detector *device_detector;
    const struct tpcd_wiring *wiring; /* device, or NULL */
    bool keeps_digests;

    const tpcd_frame *frame;
    tpcd_result *result;
    uint32_t *counters;     /* device: by tpcd_counter; added to the result's at the end */
    tpcd_clusters clusters; /* device */
    tpcd_calls calls;
    double stage_start_s;

    bool failed;
    tpcd_error error;
} tpcd_work;

#define TPCD_WORK_FAIL(work, ...)                                                                  \
    ((void)((work)->failed = (work)->failed || !tpcd_fail(&(work)->error, __VA_ARGS__)))

void *tpcd_take(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size);
void *tpcd_take_zeroed(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size);
#define TPCD_TAKE(work, arena, type, count)                                                        \
    ((type *)tpcd_take(work, &(work)->arena, count, sizeof(type)))
#define TPCD_TAKE_ZEROED(work, arena, type, count)                                                 \
    ((type *)tpcd_take_zeroed(work, &(work)->arena, count, sizeof(type)))

void tpcd_zero(tpcd_work *work, void *device, size_t bytes);
void tpcd_upload(tpcd_work *work, void *device, const void *host, size_t bytes);
void tpcd_launch(tpcd_work *work, tpcd_kernel kernel, const void *args, size_t count);
void tpcd_sort(tpcd_work *work, uint64_t *keys, uint32_t *values, uint32_t count, int key_bits);
bool tpcd_wait(tpcd_work *work);

/* Device memory as the host can read it after the next wait: itself, or a copy. */
void *tpcd_fetch(tpcd_work *work, void *device, size_t bytes);
/* Waits, and returns one number from the device. */
uint32_t tpcd_read(tpcd_work *work, uint32_t *device);

/* Scratch memory for `count` counts and their total, zeroed. */
uint32_t *tpcd_take_counts(tpcd_work *work, size_t count);
/* Turns counts into offsets, with the total last. Waits, and returns the total. */
uint32_t tpcd_scan_counts(tpcd_work *work, uint32_t *counts, size_t count);

typedef struct {
    uint32_t *items; /* device, scratch */
    uint32_t count;
} tpcd_list;

/* The items whose count is 1 and not 0, in order. Scans the flags. */
tpcd_list tpcd_list_where(tpcd_work *work, uint32_t *flags, size_t count);

/* The same, with the list in another arena. */
tpcd_list tpcd_list_in(tpcd_work *work, tpcd_arena *arena, uint32_t *flags, size_t count);

/* Adds device memory to the stage's digest, if digests are kept. It must hold no padding. */
void tpcd_digest(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes);

/* Both digests and fetches a column. */
void *tpcd_fetch_result(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes);

/* Waits, and books the time since the last call on the stage. */
void tpcd_book_time(tpcd_work *work, tpcd_stage stage);
double tpcd_now_s(void);

/* How many bits it takes to write every number below `count`. */
int tpcd_bits_below(uint64_t count);

#endif
