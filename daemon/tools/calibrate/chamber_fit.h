/* Fits each chamber's charge, and the attachment, to the segments of the tracks that are pions. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_CHAMBER_FIT_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_CHAMBER_FIT_H

#include "daemon/tools/calibrate/charges.h"

/* Levels are logarithms of the charge before attachment, in tpcd_segment's unit. An error is
 * statistical, and infinite for what was not measured. */
typedef struct {
    double level[TPCD_MAX_CHAMBERS], level_error[TPCD_MAX_CHAMBERS];
    double segments[TPCD_MAX_CHAMBERS];
    double kind_error[TPCD_CHAMBERS];          /* of the mean level of a kind's chambers */
    double relative_kind_error[TPCD_CHAMBERS]; /* beside other kinds', where all tracks count */
    double attachment, attachment_error;       /* 1/µs; the levels go with this value */
    double mean_drift_us, pile_up_error;       /* the latter is systematic, and relative */
    bool attachment_changed; /* else it is the given one, from which the fit's hardly differs */
    double fitted_attachment;
    bool absolute; /* the tracks' ionisation is known, and so is the levels' zero */
    size_t tracks;
} tpcd_chamber_fit;

/* `attachment` is the given one. */
void tpcd_fit_chambers(const tpcd_charges *charges, double attachment, tpcd_chamber_fit *fit);

/* The nearest value that the key at this offset in tpcd_config may have. */
float tpcd_within_key_range(size_t field, double value);

#endif
