/* What a measurement of `tpcd calibrate` works with. Measurements run one after another, on the
 * main thread. Each goes over the input as often as it needs, changes the settings where the data
 * allow it, and adds a section to the report. Later ones work with what earlier ones found. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_CALIBRATOR_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_CALIBRATOR_H

#include "core/pipeline/pipeline.h"
#include "daemon/base/options.h"
#include "daemon/tools/calibrate/map_terms.h"
#include "daemon/tools/calibrate/report.h"

typedef struct {
    tpcd_settings settings; /* all that is known so far: a pass uses it, and it is the result */
    tpcd_json *report;      /* for tpcd_report_section */
    float given_velocity;   /* the distortions' measurement may change the settings' roughly */
    double map_terms[2][TPCD_MAX_UNKNOWNS];   /* by side: what that measurement added to the map */
    const struct tpcd_references *references; /* may be empty */
    const char *folder;
    struct tpcd_passes *passes;
    bool moved_chambers;
    bool has_given_clusters; /* in the input; known once the bad pads are measured */
} tpcd_calibrator;

/* In the order in which they run. X(name) is the function tpcd_measure_name. Too little
 * data is no failure: the measurement then changes nothing, and says so in the report. */
#define TPCD_MEASUREMENTS(X)                                                                       \
    X(pedestals)                                                                                   \
    X(bad_pads) X(sample) X(distortions) X(drift) X(gains) X(alignment) X(drift_again) X(errors)

#define TPCD_DECLARE_MEASUREMENT(name)                                                             \
    bool tpcd_measure_##name(tpcd_calibrator *calibrator, tpcd_error *error);
TPCD_MEASUREMENTS(TPCD_DECLARE_MEASUREMENT)

/* One look at every frame, in the input's order. What the callbacks get holds for the call only. */
typedef struct {
    const char *name; /* beside the progress bar */
    /* Optional: the frame as it came, with its digits, pages or clusters. */
    void (*input)(void *context, const tpcd_frame *frame);
    /* Optional: without it nothing is reconstructed. Of the frame only `bins` and the trigger hold.
     * The result's counters of digits hold only if `input` is set too. */
    void (*result)(void *context, const tpcd_frame *frame, const tpcd_result *result);
    void *context;
    const bool *enough;    /* optional: once this is true, the remaining frames may be left out */
    bool ignores_triggers; /* the pipeline seeks collisions in a triggered frame too */
} tpcd_pass;

/* Clusters are found once and kept on disk, so a pass without `input` only tracks. */
bool tpcd_calibrator_pass(tpcd_calibrator *calibrator, const tpcd_pass *pass, tpcd_error *error);
/* After a change that clusters depend on, such as gains: the next pass finds them anew. */
void tpcd_calibrator_forget_clusters(tpcd_calibrator *calibrator);

/* Writes a table of floats as the .npy file `name` in the folder, sets `key`, which is a field of
 * settings.files, and reads all files again. Pointers into the calibration are stale after it. */
bool tpcd_calibrator_adopt_table(tpcd_calibrator *calibrator, tpcd_key_path *key, const char *name,
                                 const float *values, size_t rows, size_t columns,
                                 tpcd_error *error);
/* The same for a file of any form. */
bool tpcd_calibrator_adopt(tpcd_calibrator *calibrator, tpcd_key_path *key, const char *name,
                           const void *bytes, size_t size, tpcd_error *error);

#endif
