/* One frame in progress: its stream, its memory, and the calls that stages make. It holds no
 * stage's result: a stage takes and returns structs of its own.
 *
 * After a failure every call does nothing, memory comes back NULL and counts come back 0. So a
 * stage checks `failed` only before the host touches memory that it took.
 *
 * A stage never branches on a count, since on a forecast the host knows only its `upper_bound`. */
#ifndef TPCD_CORE_RUNTIME_WORK_H
#define TPCD_CORE_RUNTIME_WORK_H

#include "core/model/columns.h"
#include "core/model/detector.h"
#include "core/model/frame.h"
#include "core/model/result.h"
#include "core/runtime/arena.h"
#include "core/runtime/forecast.h"

/* A count that is to be added to a counter, once the host knows it. */
typedef struct {
    tpcd_counter counter;
    tpcd_count count;
} tpcd_pending_count;

/* A column that is to come down, once the host knows its length. */
typedef struct {
    void *host;
    const void *device;
    tpcd_count rows;
    size_t row_bytes;
} tpcd_late_download;

/* The frame's counts so far, by step. */
typedef struct {
    const tpcd_forecast *forecast; /* or NULL: the host waits for each */
    size_t input_bytes;
    TPCD_ARRAY(uint32_t) values; /* on a forecast, known only once the frame is done */
    TPCD_ARRAY(tpcd_pending_count) pending;
    TPCD_ARRAY(tpcd_late_download) late;
    uint32_t *device, *halted; /* on a forecast: a word for each of its steps, and then the flag */
    const uint32_t *fetched;   /* their copy */
} tpcd_device_counts;

/* What any stage may add to, as in tpcd_result. */
typedef struct {
    uint64_t counter[TPCD_COUNTER_COUNT];
    double seconds[TPCD_STAGE_COUNT];
    uint64_t digest[TPCD_STAGE_COUNT];
} tpcd_measurements;

typedef struct tpcd_work {
    tpcd_backend *backend;
    tpcd_command_buffer commands;
    tpcd_arena lasting; /* device: until the configuration changes */
    tpcd_arena kept;    /* device: lasts until the next frame */
    tpcd_arena stage;   /* device: what outlasts a step, until the clusters or tracks are done */
    tpcd_arena scratch; /* device: rewound by whoever took from it */
    tpcd_arena host;    /* lasts until the next frame */
    tpcd_detector detector;
    const tpcd_detector *device_detector;
    bool keeps_digests, keeps_time;

    const tpcd_frame *frame;
    float first_time; /* where the clusters begin, in bins: before 0 if some are borrowed */
    tpcd_device_counts counts;
    tpcd_measurements measured;
    uint32_t *counters; /* device: by tpcd_counter; added to the measured ones at the end */
    const uint32_t *fetched_counters;

    bool failed;
    tpcd_error error;
} tpcd_work;

/* The first failure stays. */
#define TPCD_WORK_FAIL_AS(work, code, ...)                                                         \
    ((void)((work)->failed = (work)->failed || !tpcd_fail_as(&(work)->error, code, __VA_ARGS__)))
#define TPCD_WORK_FAIL(work, ...) TPCD_WORK_FAIL_AS(work, TPCD_ERROR_OTHER, __VA_ARGS__)

/* The arenas grow by at least `block_bytes`. The struct must not move afterwards. */
void tpcd_work_init(tpcd_work *work, tpcd_backend *backend, tpcd_stream *stream,
                    size_t block_bytes);
void tpcd_work_free(tpcd_work *work);
/* Between frames: these empty, and free, all arenas but the lasting one. */
void tpcd_work_reset_memory(tpcd_work *work);
void tpcd_work_release_memory(tpcd_work *work);

/* A frame goes through these four in turn, with the stages' calls after the second, and a wait
 * after the third. With no forecast the host waits for each count on the way. The last fails a
 * frame that exceeded its forecast. */
void tpcd_begin_work(tpcd_work *work, const tpcd_frame *frame);
void tpcd_open_counts(tpcd_work *work, const tpcd_forecast *forecast, size_t input_bytes);
void tpcd_fetch_counts(tpcd_work *work);
void tpcd_close_counts(tpcd_work *work);

void *tpcd_take(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size);
void *tpcd_take_zeroed(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size);
#define TPCD_TAKE(work, arena, type, count)                                                        \
    ((type *)tpcd_take(work, &(work)->arena, count, sizeof(type)))
#define TPCD_TAKE_ZEROED(work, arena, type, count)                                                 \
    ((type *)tpcd_take_zeroed(work, &(work)->arena, count, sizeof(type)))

void tpcd_zero(tpcd_work *work, void *device, size_t bytes);
void tpcd_upload(tpcd_work *work, void *device, const void *host, size_t bytes);
void tpcd_sort(tpcd_work *work, uint64_t *keys, uint32_t *values, tpcd_count count, int key_bits);
bool tpcd_wait(tpcd_work *work);

/* Launches the kernel `name` over a number of items, over a tpcd_count of them, or over either
 * of blocks. None compiles unless `args` points to the type that the kernel's body takes. */
#define TPCD_LAUNCH(work, name, args, items) tpcd_launch(work, TPCD_BIND(name, args), items)
#define TPCD_LAUNCH_ON(work, name, args, count) tpcd_launch_on(work, TPCD_BIND(name, args), count)
#define TPCD_LAUNCH_BLOCKS(work, name, args, blocks)                                               \
    tpcd_launch(work, TPCD_BIND_BLOCK(name, args), blocks)
#define TPCD_LAUNCH_BLOCKS_ON(work, name, args, count)                                             \
    tpcd_launch_on(work, TPCD_BIND_BLOCK(name, args), count)

void tpcd_launch(tpcd_work *work, tpcd_bound_kernel bound, size_t count);
void tpcd_launch_on(tpcd_work *work, tpcd_bound_kernel bound, tpcd_count count);
/* With no flag in the extent, it runs also in a frame that has halted. */
void tpcd_launch_over(tpcd_work *work, tpcd_bound_kernel bound, tpcd_extent extent);

/* Device memory as the host can read it after the next wait: itself, or a copy. */
void *tpcd_fetch(tpcd_work *work, void *device, size_t bytes);
/* The same for a column that no kernel changes any more, as the host can read it once the counts
 * are closed. */
void *tpcd_fetch_rows(tpcd_work *work, void *device, tpcd_count rows, size_t row_bytes);
void tpcd_download(tpcd_work *work, void *host, const void *device, size_t bytes);

/* Scratch memory for `count` counts and their total, zeroed. */
uint32_t *tpcd_take_counts(tpcd_work *work, size_t count);
/* Turns counts into offsets, with the total last. */
void tpcd_scan(tpcd_work *work, uint32_t *counts, size_t count);

/* Adds device memory to the stage's digest, if digests are kept. It must hold no padding. */
void tpcd_digest(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes);

/* Both digests and fetches a column. */
void *tpcd_fetch_result(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes);
/* The same by tpcd_fetch_rows, for a column that the output may not need. A GPU then keeps it, and
 * this gives NULL. */
void *tpcd_fetch_result_if(tpcd_work *work, bool wanted, tpcd_stage stage, void *device,
                           tpcd_count rows, size_t row_bytes);

/* `table` is a side table's struct, such as tpcd_collisions. The first gives it columns in the kept
 * arena. The second digests them, and puts their fetched copies in their place. */
void tpcd_take_table(tpcd_work *work, tpcd_side_table_id id, void *table, size_t rows);
void tpcd_fetch_table(tpcd_work *work, tpcd_side_table_id id, void *table, size_t rows);

/* Books the stream's time since the last call on the stage. */
void tpcd_book_time(tpcd_work *work, tpcd_stage stage);

/* How many bits it takes to write every number below `count`. */
int tpcd_bits_below(uint64_t count);

/* Each of the next five takes a step of the device counts. */

/* The number that the device holds there by now, which cannot be over `limit`. */
tpcd_count tpcd_count_at(tpcd_work *work, uint32_t *device, size_t limit);
tpcd_count tpcd_sum_of(tpcd_work *work, tpcd_count a, tpcd_count b);
/* Scans, and returns the total. */
tpcd_count tpcd_scan_counts(tpcd_work *work, uint32_t *counts, size_t count);

typedef struct {
    uint32_t *items; /* device, scratch */
    tpcd_count count;
} tpcd_list;

/* The items whose count is 1 and not 0, in order. Scans the flags. */
tpcd_list tpcd_list_where(tpcd_work *work, uint32_t *flags, size_t count);

/* The same, with the list in another arena. */
tpcd_list tpcd_list_in(tpcd_work *work, tpcd_arena *arena, uint32_t *flags, size_t count);

/* The next step's upper bound; with no forecast, the `guess`. */
uint32_t tpcd_expect(const tpcd_work *work, uint32_t guess);

/* Adds a count to a counter, by the frame's end. */
void tpcd_add_to_counter(tpcd_work *work, tpcd_counter counter, tpcd_count count);

/* Once the counts are closed. */
uint32_t tpcd_value_of(const tpcd_work *work, tpcd_count count);

#endif
