/* Tracks that other detectors have measured. They tell the distortions' fit where the same
 * particles really flew, which the TPC's own tracks do only in part. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_REFERENCES_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_REFERENCES_H

#include "core/model/detector.h"

/* A record of the file; see docs/calibrating.md. */
typedef struct {
    float frame, time0, dca, phi, tgl, qpt, sigma;
} tpcd_reference;

typedef struct tpcd_references {
    tpcd_reference *items; /* by frame and tgl; the caller frees them */
    size_t count;
} tpcd_references;

bool tpcd_references_read(tpcd_references *references, const char *path, tpcd_error *error);

/* How far a global place lies to the left of its helix, in cm. */
double tpcd_reference_distance(const tpcd_reference *reference, const tpcd_detector *detector,
                               double x, double y);

/* The one that resembles a track, or NULL if there are none or several. */
const tpcd_reference *tpcd_references_match(const tpcd_references *references,
                                            const tpcd_detector *detector, tpcd_reference track);

#endif
