/* Says how much data there is, as the calibration that was given reconstructs it. */
#include "daemon/tools/calibrate/calibrator.h"

typedef struct {
    double frames, bins, clusters, tracks, collisions;
} sample;

static void count(void *context, const tpcd_frame *frame, const tpcd_result *result)
{
    sample *s = context;
    s->frames++;
    s->bins += frame->bins;
    s->clusters += result->clusters.count;
    s->tracks += result->tracks.count;
    s->collisions += result->collisions.count;
}

bool tpcd_measure_sample(tpcd_calibrator *calibrator, tpcd_error *error)
{
    sample s = {0};
    const tpcd_pass pass = {.name = "clusters", .result = count, .context = &s};
    if (!tpcd_calibrator_pass(calibrator, &pass, error))
        return false;
    tpcd_json *section = tpcd_report_section(calibrator->report, "Input");
    tpcd_report_note(section,
                     "%.0f frame%s of %.3g ms in all, with %.0f clusters. The calibration that was "
                     "given finds %.0f tracks and %.0f collisions in them.",
                     s.frames, s.frames == 1 ? "" : "s",
                     1e-3 * s.bins * calibrator->settings.config.bin_us, s.clusters, s.tracks,
                     s.collisions);
    return true;
}
