/* Holds one back end to another's bytes, on frames from the simulator. */
#ifndef TPCD_CORE_PIPELINE_SELFTEST_H
#define TPCD_CORE_PIPELINE_SELFTEST_H

#include "core/pipeline/pipeline.h"

typedef enum {
    TPCD_SELFTEST_SHORT, /* for start-up */
    TPCD_SELFTEST_FULL,
} tpcd_selftest_length;

/* On a difference the error names the frame and the first stage whose bytes differ. */
bool tpcd_selftest(tpcd_backend *reference, tpcd_backend *tested, tpcd_selftest_length length,
                   tpcd_error *error);

/* The same, and adds up the frames' counters, which show what they exercise. */
bool tpcd_selftest_counted(tpcd_backend *reference, tpcd_backend *tested,
                           tpcd_selftest_length length, uint64_t totals[TPCD_COUNTER_COUNT],
                           tpcd_error *error);

/* The part of both lengths that tries raw pages. */
bool tpcd_selftest_pages(tpcd_backend *reference, tpcd_backend *tested,
                         uint64_t totals[TPCD_COUNTER_COUNT], tpcd_error *error);

/* Compares digests, columns and counters. The error names the first stage that differs. */
bool tpcd_same_results(const tpcd_result *expected, const tpcd_result *found, tpcd_error *error);

/* Holds a frame's result on `tested` to the `expected` one of `reference`: first with digests, and
 * then `repeats` times together, on the forecast that the first run has taught. */
bool tpcd_selftest_frame(tpcd_pipeline *reference, tpcd_pipeline *tested, const tpcd_frame *frame,
                         int repeats, tpcd_result *expected, tpcd_error *error);

#endif
