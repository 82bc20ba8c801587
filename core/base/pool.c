#include "core/base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/portable.h"

/* A frame is hundreds of short loops, and waking a sleeper takes longer than many of them. */
enum { YIELDS_BEFORE_SLEEP = 200 };
enum { CACHE_LINE_BYTES = 64 };

typedef struct {
    atomic_size_t next; /* in its own part of the loop */
    size_t end;
    tpcd_pool *pool;
    pthread_t thread;
    int number;
    char apart[CACHE_LINE_BYTES];
} worker;

struct tpcd_pool {
    pthread_mutex_t turn; /* held by the caller whose loop runs */
    pthread_mutex_t lock;
    pthread_cond_t started, finished;
    atomic_uint generation; /* changes under the lock */
    atomic_int busy;        /* helpers inside the loop; changes under the lock */
    bool open, stopping;

    tpcd_task task;
    void *context;

    double shared_s; /* guarded by `turn` */
    int helper_count;
    worker workers[]; /* the caller, then the helpers */
};

static void deal_tasks(tpcd_pool *pool, size_t count)
{
    const size_t threads = (size_t)tpcd_pool_threads(pool);
    for (size_t i = 0, first = 0; i < threads; i++) {
        atomic_store_explicit(&pool->workers[i].next, first, memory_order_relaxed);
        first = pool->workers[i].end = (count * (i + 1) + threads - 1) / threads;
    }
}

static void take_tasks(tpcd_pool *pool, int number)
{
    const int threads = tpcd_pool_threads(pool);
    for (int step = 0; step < threads; step++) {
        worker *owner = &pool->workers[(number + step) % threads];
        for (size_t i; owner->next < owner->end && (i = owner->next++) < owner->end;)
            pool->task(pool->context, i, number);
    }
}

static void *help(void *argument)
{
    const worker *self = argument;
    tpcd_pool *pool = self->pool;
    for (unsigned seen = 0;;) {
        for (int i = 0; i < YIELDS_BEFORE_SLEEP && pool->generation == seen; i++)
            sched_yield();
        pthread_mutex_lock(&pool->lock);
        while (pool->generation == seen)
            pthread_cond_wait(&pool->started, &pool->lock);
        seen = pool->generation;
        const bool stopping = pool->stopping, joined = pool->open;
        pool->busy += joined;
        pthread_mutex_unlock(&pool->lock);
        if (stopping)
            return NULL;
        if (!joined)
            continue;
        take_tasks(pool, self->number);
        pthread_mutex_lock(&pool->lock);
        if (--pool->busy == 0)
            pthread_cond_signal(&pool->finished);
        pthread_mutex_unlock(&pool->lock);
    }
}

static void announce(tpcd_pool *pool, bool *flag)
{
    pthread_mutex_lock(&pool->lock);
    *flag = true;
    pool->generation++;
    pthread_cond_broadcast(&pool->started);
    pthread_mutex_unlock(&pool->lock);
}

tpcd_pool *tpcd_pool_create(int threads, tpcd_error *error)
{
    tpcd_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(worker));
    if (!pool) {
        TPCD_FAIL_NO_MEMORY(error, "%d threads", threads);
        return NULL;
    }
    pthread_mutex_init(&pool->turn, NULL);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->started, NULL);
    pthread_cond_init(&pool->finished, NULL);

    /* A fault is raised on the thread that causes it, and must still reach its handler. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int status = 0;
    while (status == 0 && pool->helper_count < threads - 1) {
        worker *next = &pool->workers[pool->helper_count + 1];
        *next = (worker){.pool = pool, .number = pool->helper_count + 1};
        status = pthread_create(&next->thread, NULL, help, next);
        pool->helper_count += status == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status != 0) {
        tpcd_fail(error, "cannot start %d threads: %s", threads, strerror(status));
        tpcd_pool_destroy(pool);
        return NULL;
    }
    return pool;
}

void tpcd_pool_destroy(tpcd_pool *pool)
{
    if (!pool)
        return;
    announce(pool, &pool->stopping);
    for (int i = 1; i <= pool->helper_count; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->started);
    pthread_mutex_destroy(&pool->lock);
    pthread_mutex_destroy(&pool->turn);
    free(pool);
}

int tpcd_pool_threads(const tpcd_pool *pool)
{
    return pool->helper_count + 1;
}

void tpcd_pool_run(tpcd_pool *pool, tpcd_task task, void *context, size_t count)
{
    pthread_mutex_lock(&pool->turn);
    pool->task = task;
    pool->context = context;
    deal_tasks(pool, count);
    const bool shared = count > 1 && pool->helper_count > 0;
    const double start_s = shared ? tpcd_seconds() : 0;
    if (shared)
        announce(pool, &pool->open);
    take_tasks(pool, 0);
    if (shared) {
        for (int i = 0; i < YIELDS_BEFORE_SLEEP && pool->busy; i++)
            sched_yield();
        pthread_mutex_lock(&pool->lock);
        pool->open = false;
        while (pool->busy)
            pthread_cond_wait(&pool->finished, &pool->lock);
        pthread_mutex_unlock(&pool->lock);
        pool->shared_s += tpcd_seconds() - start_s;
    }
    pthread_mutex_unlock(&pool->turn);
}

double tpcd_pool_shared_seconds(tpcd_pool *pool)
{
    pthread_mutex_lock(&pool->turn);
    const double seconds = pool->shared_s;
    pthread_mutex_unlock(&pool->turn);
    return seconds;
}
