/* Calls only queue work. A thread that waits runs slices from all the streams, chosen at random,
 * until its own work is done. */
#include "tests/gpu/strict/strict.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/gpu/strict/job.h"

enum { STREAMS = 3, LONGEST_BURST = 6 };

typedef struct device device;

typedef struct queue {
    device *device;
    struct queue *next;
    strict_job *first, *last;
    uint64_t queued, finished; /* jobs */
    bool failed, reported;
    double last_lap;
    tpcd_error error;
    strict_memory memory;
} queue;

struct device {
    tpcd_backend base;
    const strict_kernel *kernels, *corrupt, *stall, *fail;
    size_t largest_bytes;
    bool broken;
    bool lends; /* a buffer for all streams has been allocated */
    uint8_t poison;

    /* A lock that serves in turn: a plain mutex would let a waiting thread keep it. */
    pthread_mutex_t mutex;
    pthread_cond_t turn_over;
    uint64_t tickets, serving;

    tpcd_random random;
    queue *queues;
    queue *open; /* the one whose memory can be touched, if any */
    int burst;   /* slices until the next choice; changing streams costs system calls */

    const queue *stalled;
    size_t bytes_during_stall;
};

static void lock(device *d)
{
    pthread_mutex_lock(&d->mutex);
    const uint64_t ticket = d->tickets++;
    while (d->serving != ticket)
        pthread_cond_wait(&d->turn_over, &d->mutex);
    pthread_mutex_unlock(&d->mutex);
}

static void unlock(device *d)
{
    pthread_mutex_lock(&d->mutex);
    d->serving++;
    pthread_cond_broadcast(&d->turn_over);
    pthread_mutex_unlock(&d->mutex);
}

static void open_memory_of(device *d, queue *q)
{
    if (d->open == q)
        return;
    if (d->open)
        strict_set_open(&d->open->memory, false);
    for (const queue *other = d->queues; d->lends && other; other = other->next)
        strict_set_lent(&other->memory, q != NULL);
    if (q)
        strict_set_open(&q->memory, true);
    d->open = q;
}

/* Starts a call of the host's: locks the device, and closes all that the stream can reach. */
static queue *enter(tpcd_stream *stream)
{
    queue *q = (queue *)stream;
    lock(q->device);
    if (q->device->open == q || q->device->lends)
        open_memory_of(q->device, NULL);
    return q;
}

static void drop_first(queue *q)
{
    strict_job *job = q->first;
    q->first = job->next;
    q->finished++;
    strict_job_free(job);
}

static void fail(queue *q, const tpcd_error *cause)
{
    if (!q->failed)
        tpcd_fail_as(&q->error, TPCD_ERROR_GPU, "strict back end: %s", cause->text);
    q->failed = true;
    while (q->first)
        drop_first(q);
}

static bool can_run(const queue *q)
{
    return q->first && q != q->device->stalled;
}

static queue *choose_queue(device *d)
{
    if (d->open && can_run(d->open) && d->burst-- > 0)
        return d->open;
    queue *chosen = NULL;
    uint64_t busy = 0;
    for (queue *q = d->queues; q; q = q->next)
        if (can_run(q) && tpcd_random_bits(&d->random) % ++busy == 0)
            chosen = q;
    /* A long queue has many buffers to open. */
    const uint64_t pending = chosen ? chosen->queued - chosen->finished : 0;
    d->burst = (int)(tpcd_random_bits(&d->random) % (LONGEST_BURST + pending));
    return chosen;
}

/* `job` has just run a slice. */
static void update_stall(device *d, const queue *q, const strict_job *job)
{
    if (d->stalled && job->kind == STRICT_UPLOAD)
        d->bytes_during_stall += job->count;
    if (!d->stall || job->kernel != d->stall)
        return;
    if (d->stalled) {
        fprintf(stderr, "strict back end: %s resumes after uploads of %zu bytes\n", d->stall->name,
                d->bytes_during_stall);
        d->stalled = NULL;
        d->stall = NULL;
    } else if (job->done < job->count) {
        fprintf(stderr, "strict back end: %s stalls\n", d->stall->name);
        d->stalled = q;
    }
}

static void run_slice(queue *q)
{
    device *d = q->device;
    strict_job *job = q->first;
    open_memory_of(d, q);
    tpcd_error cause;
    if (!strict_job_run_slice(job, &q->memory, &d->random, &cause)) {
        fail(q, &cause);
        return;
    }
    update_stall(d, q, job);
    if (job->done == job->count)
        drop_first(q);
}

static void run_until(queue *q, uint64_t mark)
{
    static const struct timespec nap = {.tv_nsec = 1000000};
    while (q->first && q->finished < mark) {
        queue *chosen = choose_queue(q->device);
        if (chosen)
            run_slice(chosen);
        unlock(q->device);
        if (!chosen)
            nanosleep(&nap, NULL);
        lock(q->device);
    }
    open_memory_of(q->device, NULL);
}

uint64_t strict_mark(tpcd_stream *stream)
{
    return ((const queue *)stream)->queued;
}

bool strict_wait_for_mark(tpcd_stream *stream, uint64_t mark, tpcd_error *error)
{
    queue *q = enter(stream);
    run_until(q, mark);
    const bool failed = q->reported = q->failed;
    if (failed)
        *error = q->error;
    unlock(q->device);
    return !failed;
}

static bool wait_for(tpcd_stream *stream, tpcd_error *error)
{
    return strict_wait_for_mark(stream, strict_mark(stream), error);
}

static void submit(tpcd_stream *stream, strict_job call)
{
    queue *q = enter(stream);
    strict_job *job = strict_calloc(1, sizeof *job);
    *job = call;
    tpcd_error cause;
    q->device->broken |= job->kernel && job->kernel == q->device->fail;
    if (q->device->broken)
        fail(q, &(tpcd_error){.text =
                                  "an injected fault, whose words \"out of memory\" mean nothing"});
    else if (!strict_job_check(job, &q->memory, &cause))
        fail(q, &cause);
    if (q->failed) {
        strict_job_free(job);
    } else {
        *(q->first ? &q->last->next : &q->first) = job;
        q->last = job;
        q->queued++;
    }
    unlock(q->device);
}

static void upload(tpcd_stream *stream, void *to, const void *from, size_t bytes)
{
    submit(stream,
           (strict_job){.kind = STRICT_UPLOAD, .count = bytes, .target = to, .source = from});
}

static void download(tpcd_stream *stream, void *to, const void *from, size_t bytes)
{
    submit(stream,
           (strict_job){.kind = STRICT_DOWNLOAD, .count = bytes, .target = to, .source = from});
}

static void zero(tpcd_stream *stream, void *memory, size_t bytes)
{
    submit(stream, (strict_job){.kind = STRICT_ZERO, .count = bytes, .target = memory});
}

static void launch_part(tpcd_stream *stream, tpcd_kernel id, tpcd_part part)
{
    const device *d = ((queue *)stream)->device;
    const strict_kernel *kernel = &d->kernels[id];
    void *copy = memcpy(strict_calloc(1, kernel->args_bytes), part.args, kernel->args_bytes);
    submit(stream, (strict_job){.kind = STRICT_LAUNCH,
                                .count = part.extent.count.upper_bound,
                                .extent = part.extent,
                                .kernel = kernel,
                                .corrupt = kernel == d->corrupt,
                                .args = copy});
}

static void launch(tpcd_stream *stream, tpcd_kernel id, const tpcd_part *parts, int count)
{
    for (int i = count - 1; i >= 0; i--)
        launch_part(stream, id, parts[i]);
}

static void lap(tpcd_stream *stream, double *seconds)
{
    submit(stream, (strict_job){.kind = STRICT_LAP,
                                .count = 1,
                                .last_lap = &((queue *)stream)->last_lap,
                                .target = seconds});
}

static void scan(tpcd_stream *stream, uint32_t *values, uint32_t count)
{
    submit(stream, (strict_job){.kind = STRICT_SCAN, .count = count, .target = values});
}

static void sort(tpcd_stream *stream, uint64_t *keys, uint32_t *values, uint32_t count,
                 int key_bits)
{
    submit(stream, (strict_job){.kind = STRICT_SORT,
                                .count = count,
                                .target = values,
                                .keys = keys,
                                .key_bits = key_bits});
}

static void *allocate(tpcd_stream *stream, tpcd_memory_kind kind, size_t bytes)
{
    queue *q = enter(stream);
    const size_t largest = q->device->largest_bytes;
    q->device->lends |= kind == TPCD_MEMORY_ALL_STREAMS;
    const bool fits = !largest || bytes <= largest;
    void *memory = bytes && fits ? strict_allocate(&q->memory, kind, bytes) : NULL;
    if (bytes == 0)
        fail(q, &(tpcd_error){.text = "allocate: size 0"});
    unlock(q->device);
    return memory;
}

static void release(tpcd_stream *stream, tpcd_memory_kind kind, void *memory, size_t bytes)
{
    queue *q = enter(stream);
    run_until(q, q->queued);
    tpcd_error cause;
    if (!strict_release(&q->memory, kind, memory, bytes, &cause))
        fail(q, &cause);
    unlock(q->device);
}

/* It keeps none. */
static void release_scratch(tpcd_stream *stream)
{
    (void)stream;
}

static tpcd_stream *open_stream(tpcd_backend *backend, tpcd_error *error)
{
    (void)error;
    device *d = (device *)backend;
    queue *q = strict_calloc(1, sizeof *q);
    q->device = d;
    q->memory.poison = d->poison;
    lock(d);
    q->next = d->queues;
    d->queues = q;
    unlock(d);
    return (tpcd_stream *)q;
}

/* No wait is left to report to. */
static void abort_with(const char *text)
{
    fprintf(stderr, "%s\n", text);
    abort();
}

static void close_stream(tpcd_stream *stream)
{
    queue *q = enter(stream);
    if (q->memory.newest)
        abort_with("strict back end: a stream was closed with buffers still allocated");
    if (q->failed && !q->reported)
        abort_with(q->error.text);
    run_until(q, q->queued);
    queue **link = &q->device->queues;
    while (*link != q)
        link = &(*link)->next;
    *link = q->next;
    unlock(q->device);
    strict_memory_free(&q->memory);
    free(q);
}

static void destroy(tpcd_backend *backend)
{
    device *d = (device *)backend;
    if (d->queues)
        abort_with("strict back end: destroyed with a stream still open");
    tpcd_pool_destroy(backend->pool);
    pthread_cond_destroy(&d->turn_over);
    pthread_mutex_destroy(&d->mutex);
    free(d);
}

static const tpcd_backend_ops strict_ops = {
    destroy, open_stream, close_stream, allocate, release, release_scratch, upload, download,
    zero,    launch,      scan,         sort,     lap,     wait_for};

static bool find_kernel(const strict_kernel *kernels, const char *name, const strict_kernel **found,
                        tpcd_error *error)
{
    for (int i = 0; name && i < TPCD_KERNEL_COUNT; i++)
        if (kernels[i].name && strcmp(kernels[i].name, name) == 0)
            *found = &kernels[i];
    return !name || *found || tpcd_fail(error, "strict back end: no kernel is named '%s'", name);
}

tpcd_backend *strict_create(strict_options options, tpcd_error *error)
{
    /* As floats: NaN, huge, and tiny. Each could hide a fault that another shows. */
    static const uint8_t poisons[] = {0xff, 0x7f, 0xa5};
    const strict_kernel *kernels = options.kernels ? options.kernels : strict_kernels;
    const strict_kernel *corrupt = NULL, *stall = NULL, *failing = NULL;
    if (!find_kernel(kernels, options.corrupt, &corrupt, error) ||
        !find_kernel(kernels, options.fail, &failing, error) ||
        !find_kernel(kernels, options.stall, &stall, error))
        return NULL;
    tpcd_pool *pool = tpcd_pool_create(TPCD_MAX(options.threads, 1), error);
    if (!pool)
        return NULL;
    device *d = strict_calloc(1, sizeof *d);
    *d = (device){.base = {.ops = &strict_ops,
                           .name = "strict",
                           .description = "the strict test device (no GPU)",
                           .streams = STREAMS,
                           .pool = pool},
                  .kernels = kernels,
                  .corrupt = corrupt,
                  .stall = stall,
                  .fail = failing,
                  .largest_bytes = options.largest_bytes,
                  .poison = poisons[options.seed % TPCD_LENGTH(poisons)],
                  .random = {options.seed}};
    pthread_mutex_init(&d->mutex, NULL);
    pthread_cond_init(&d->turn_over, NULL);
    return &d->base;
}

uint8_t strict_poison(const tpcd_backend *backend)
{
    return ((const device *)backend)->poison;
}
