/* A mutex with its one condition, and the start of a thread. */
#ifndef TPCD_DAEMON_BASE_THREADS_H
#define TPCD_DAEMON_BASE_THREADS_H

#include <pthread.h>

#include "core/base/error.h"

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} tpcd_monitor;

void tpcd_monitor_init(tpcd_monitor *monitor);
void tpcd_monitor_destroy(tpcd_monitor *monitor);
void tpcd_monitor_enter(tpcd_monitor *monitor);
void tpcd_monitor_leave(tpcd_monitor *monitor);

/* Between enter and leave. A wait may end for no reason. */
void tpcd_monitor_notify(tpcd_monitor *monitor);
void tpcd_monitor_wait(tpcd_monitor *monitor);
/* False at `deadline` (tpcd_seconds). */
bool tpcd_monitor_wait_until(tpcd_monitor *monitor, double deadline);

bool tpcd_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, tpcd_error *error);

#endif
