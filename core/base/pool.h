/* Threads that share a loop. The caller is one of them. */
#ifndef TPCD_CORE_BASE_POOL_H
#define TPCD_CORE_BASE_POOL_H

#include "core/base/error.h"

typedef struct tpcd_pool tpcd_pool;

/* `worker` is below the number of threads, and no two running tasks have the same. */
typedef void (*tpcd_task)(void *context, size_t index, int worker);

/* The pool's own threads block all signals but faults. */
tpcd_pool *tpcd_pool_create(int threads, tpcd_error *error);
void tpcd_pool_destroy(tpcd_pool *pool);
/* Wall time so far in loops that were open to several threads. */
double tpcd_pool_shared_seconds(tpcd_pool *pool);
int tpcd_pool_threads(const tpcd_pool *pool);

/* Runs the task for each index below `count`, and returns when all are done. A worker starts with
 * the same part of every loop, whose data it may still have in its cache, and then helps the
 * others. Callers on several threads take turns; a task must not call it. */
void tpcd_pool_run(tpcd_pool *pool, tpcd_task task, void *context, size_t count);

#endif
