#include "daemon/base/threads.h"

#include <errno.h>
#include <math.h>

void tpcd_monitor_init(tpcd_monitor *monitor)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&monitor->lock, NULL);
}

void tpcd_monitor_destroy(tpcd_monitor *monitor)
{
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->lock);
}

void tpcd_monitor_enter(tpcd_monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
}

void tpcd_monitor_leave(tpcd_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

void tpcd_monitor_notify(tpcd_monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}

void tpcd_monitor_wait(tpcd_monitor *monitor)
{
    /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp) */
    pthread_cond_wait(&monitor->changed, &monitor->lock);
}

bool tpcd_monitor_wait_until(tpcd_monitor *monitor, double deadline)
{
    const struct timespec end = {(time_t)deadline, (long)((deadline - floor(deadline)) * 1e9)};
    return pthread_cond_timedwait(&monitor->changed, &monitor->lock, &end) != ETIMEDOUT;
}

bool tpcd_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, tpcd_error *error)
{
    const int status = pthread_create(thread, NULL, body, argument);
    return status == 0 || tpcd_fail(error, "cannot start a thread: %s", strerror(status));
}
