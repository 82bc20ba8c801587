/* SIGINT and SIGTERM, for the commands that have no event loop. */
#ifndef TPCD_DAEMON_BASE_INTERRUPT_H
#define TPCD_DAEMON_BASE_INTERRUPT_H

#include <stdbool.h>

/* A signal may come just before a wait begins, so no wait is longer than this. */
enum { TPCD_WAIT_STEP_MS = 100 };

/* From now on either signal ends blocking calls with EINTR, and is remembered. */
void tpcd_catch_interrupts(void);
bool tpcd_interrupted(void);
/* True once the two seconds have passed that a command has to finish what it was doing. */
bool tpcd_interrupted_long_ago(void);

/* A signal cuts it short. */
void tpcd_nap(double seconds);

/* Spaces frames evenly. One that is late is not made up for by a burst. */
typedef struct {
    double frames_per_second; /* 0: flat out */
    double due;
} tpcd_pace;

/* Returns when the next frame is due, or with false on an interrupt. */
bool tpcd_pace_wait(tpcd_pace *pace);

#endif
