/* The command's side of tpcd_calibrator_pass: the input files, the pipeline and the kept clusters.
 */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_PASSES_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_PASSES_H

#include "daemon/tools/calibrate/calibrator.h"

typedef struct tpcd_passes {
    tpcd_paths inputs;
    uint32_t orbits;
    bool show_progress;
    tpcd_pipeline *pipeline;
    tpcd_pool *pool; /* its back end's, or NULL */

    FILE *kept;           /* has no name, and lies in the output folder */
    uint64_t kept_frames; /* 0 until a pass has put all frames there */
    int count, readings;  /* of all passes, and of those that read the input */
    bool losses_told;     /* those that show only when a frame is reconstructed */
    bool input_damaged;   /* the first reading has logged how */
} tpcd_passes;

#endif
