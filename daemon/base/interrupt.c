#include "daemon/base/interrupt.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "daemon/base/log.h"

enum { GRACE_SECONDS = 2 };

static atomic_bool interrupted, grace_is_over;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    grace_is_over = interrupted; /* by the alarm below, or by a second signal */
    interrupted = true;
    /* A call that blocks only after the signal has come must be woken too. */
    alarm(GRACE_SECONDS);
}

void tpcd_catch_interrupts(void)
{
    const struct sigaction action = {.sa_handler = on_interrupt};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
}

bool tpcd_interrupted(void)
{
    return interrupted;
}

bool tpcd_interrupted_long_ago(void)
{
    return grace_is_over;
}

void tpcd_nap(double seconds)
{
    assert(seconds < 1);
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

bool tpcd_pace_wait(tpcd_pace *pace)
{
    if (pace->frames_per_second > 0) {
        pace->due = fmax(pace->due, tpcd_seconds());
        for (double left; !interrupted && (left = pace->due - tpcd_seconds()) > 0;)
            tpcd_nap(fmin(left, TPCD_WAIT_STEP_MS * 1e-3));
        pace->due += 1 / pace->frames_per_second;
    }
    return !interrupted;
}
