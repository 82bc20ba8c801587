/* The detector as a result's `conditions` describe it. */
#ifndef TPCD_PROTO_FRAMES_CONDITIONS_H
#define TPCD_PROTO_FRAMES_CONDITIONS_H

#include "core/model/conditions.h"
#include "core/model/gas.h"
#include "proto/frames/records.h"

typedef struct {
    int sides, sectors_per_side, rows;
    tpcd_row_shape row_shape;
    double first_sector_angle; /* degrees */
    double beam_x, beam_y;     /* cm */
    double drift_length;       /* cm */
    double bz;                 /* kG */
    double cm_per_bin;
    double delay_bins;                             /* shaping and time offset */
    double drift_velocity, gain, distortion_scale; /* the last two are NaN if not stated */
    tpcd_scale_knots scale; /* against a track's time0; no intervals if the scale is even */
    /* Of the files that the frame was fitted with; empty for none. */
    char distortions_checksum[TPCD_CHECKSUM_CHARS + 1], alignment_checksum[TPCD_CHECKSUM_CHARS + 1];
    tpcd_bethe_bloch curve;
    tpcd_row row[TPCD_MAX_ROWS];
} tpcd_conditions;

#define TPCD_CURVATURE_PER_KG (-2.99792458e-4) /* 1/cm, for a q/pT of 1 c/GeV */

/* `fallback` stands in for what the message does not say. */
bool tpcd_conditions_read(const tpcd_bytes *bytes, const tpcd_config *fallback,
                          tpcd_conditions *conditions, tpcd_error *error);

/* False, with the first difference in words, if the message states another geometry, or a field or
 * a drift velocity that is further off than a new calibration would be. */
bool tpcd_conditions_suit(const tpcd_bytes *bytes, const tpcd_config *config,
                          tpcd_error *difference);

/* What a result's message would say. */
tpcd_conditions tpcd_conditions_of(const tpcd_config *config, const tpcd_frame_conditions *frame);
/* The distortion map's scale for a track. */
double tpcd_conditions_scale_at(const tpcd_conditions *conditions, double time0);

static inline double tpcd_conditions_side(const tpcd_conditions *c, int sector)
{
    return sector < c->sectors_per_side ? 1 : -1;
}

/* From a collision until the signal from the central electrode. */
static inline double tpcd_conditions_drift_bins(const tpcd_conditions *c)
{
    return c->drift_length / c->cm_per_bin + c->delay_bins;
}

#endif
