/* Holds one back end to another's bytes, on frames from the simulator. */
#ifndef TPCD_CORE_SELFTEST_SELFTEST_H
#define TPCD_CORE_SELFTEST_SELFTEST_H

#include "core/pipeline/pipeline.h"

typedef enum {
    TPCD_SELFTEST_SHORT, /* for start-up */
    TPCD_SELFTEST_FULL,
} tpcd_selftest_length;

/* On a difference the error names the frame and the first stage whose bytes differ. */
bool tpcd_selftest(tpcd_backend *reference, tpcd_backend *tested, tpcd_selftest_length length,
                   tpcd_error *error);

/* Is shown each frame with the reference's result, which hold only during the call. */
typedef struct {
    bool (*see)(void *context, const tpcd_config *config, const tpcd_frame *frame,
                const tpcd_result *result, tpcd_error *error);
    void *context;
} tpcd_selftest_observer;

/* The same with an observer, whose `see` may be NULL. With no `tested`, only the reference runs. */
bool tpcd_selftest_observed(tpcd_backend *reference, tpcd_backend *tested,
                            tpcd_selftest_length length, tpcd_selftest_observer observer,
                            tpcd_error *error);

/* The part of both lengths that tries raw pages. */
bool tpcd_selftest_pages(tpcd_backend *reference, tpcd_backend *tested,
                         tpcd_selftest_observer observer, tpcd_error *error);

/* Compares digests, columns and counters. The error names the first stage that differs. */
bool tpcd_same_results(const tpcd_result *expected, const tpcd_result *found, tpcd_error *error);

/* Holds a frame's result on `tested` to the `expected` one of `reference`: first with digests, and
 * then `repeats` times together, on the forecast that the first run has taught. With no
 * `tested`, it only makes `expected`. */
bool tpcd_selftest_frame(tpcd_pipeline *reference, tpcd_pipeline *tested, const tpcd_frame *frame,
                         int repeats, tpcd_result *expected, tpcd_error *error);

#endif
