/* Everything that a result depends on besides the digits. */
#ifndef TPCD_CORE_MODEL_CONFIG_H
#define TPCD_CORE_MODEL_CONFIG_H

#include "core/base/error.h"
#include "core/model/output.h"

TPCD_BEGIN_C

enum {
    TPCD_MAX_SECTORS = 256,
    TPCD_MAX_ROWS = 256,
    TPCD_MAX_PADS = 256,       /* in a row that `plain` digits can name */
    TPCD_MAX_WIDE_PADS = 2048, /* in any row */
    TPCD_MAX_BINS = 65536,     /* in a frame: a float holds 1/256 bin exactly up to here */
    TPCD_CHECKSUM_CHARS = 64,  /* a SHA-256 in hexadecimal */
};

#define TPCD_MAX_DISTORTION_SCALE 4
#define TPCD_NOMINAL_IONISATIONS_PER_CM 14.0F /* in Ne-CO₂-N₂ */

typedef enum { TPCD_PRECISION_EXACT, TPCD_PRECISION_FINE, TPCD_PRECISION_COARSE } tpcd_precision;
#define TPCD_PRECISION_NAMES "exact", "fine", "coarse"

typedef enum { TPCD_ROWS_STRAIGHT, TPCD_ROWS_ARC } tpcd_row_shape;
#define TPCD_ROW_SHAPE_NAMES "straight", "arc"
#define TPCD_MAX_ARC_HALF_ANGLE 1.1F /* radians: a little over that of three sectors a side */

/* Degrees, or TPCD_HALF_A_SECTOR, which follows the number of sectors. */
typedef float tpcd_sector_angle;
#define TPCD_HALF_A_SECTOR (-1000)

/* The scalar keys: X(type, field, key, default, least, greatest, unit, meaning). */
/* clang-format off */
#define TPCD_CONFIG_KEYS(X) \
    X(int, sides, "detector.sides", 2, 1, 2, "", "drift volumes: side A alone, or A and C") \
    X(int, sectors_per_side, "detector.sectors_per_side", 18, 1, 128, "", "sectors around each side") \
    X(tpcd_sector_angle, first_sector_angle, "detector.first_sector_angle", TPCD_HALF_A_SECTOR, TPCD_HALF_A_SECTOR, 360, "degrees", "the azimuth of sector 0's middle; auto is half a sector") \
    X(tpcd_row_shape, row_shape, "detector.row_shape", TPCD_ROWS_STRAIGHT, TPCD_ROWS_STRAIGHT, TPCD_ROWS_ARC, "", "straight, or arc: a row's x is then its radius, and a pad's width is measured along it") \
    X(float, drift_length, "detector.drift_length", 250, 1, 1000, "cm", "from the central electrode to the pads") \
    X(float, bz, "field.bz", -5.00668F, -50, 50, "kG", "the uniform field along z") \
    X(float, drift_velocity, "drift.velocity", 2.58F, 0.1F, 20, "cm/us", "speed of the drifting electrons") \
    X(float, bin_us, "readout.bin", 0.1996F, 0.01F, 2, "us", "length of a time bin") \
    X(float, shaping_us, "readout.shaping_delay", 0.195F, 0, 10, "us", "from an electron's arrival to its pulse's centre") \
    X(float, time_offset_us, "drift.time_offset", 0, -100, 100, "us", "by how much all signals are late, besides the shaping delay") \
    X(float, attachment, "drift.attachment", 0.00125F, 0, 0.01F, "1/us", "the rate at which drifting electrons are lost, for dE/dx") \
    X(float, gain, "readout.gain", 2000, 10, 100000, "", "mean gas gain, at which a minimum-ionising particle gets a dE/dx of 50") \
    X(float, distortion_scale, "calibration.distortion_scale", 1, -TPCD_MAX_DISTORTION_SCALE, TPCD_MAX_DISTORTION_SCALE, "", "multiplies the distortion map") \
    X(float, distortion_scale_error, "calibration.distortion_scale_error", 0, 0, 1, "", "the error of that scale, which the tracks' errors then include") \
    X(bool, distortions_as_o2, "calibration.distortions_as_o2", false, 0, 1, "", "the map's drphi turns a point by drphi / r, as in O2, and does not move it along the tangent") \
    X(bool, follow, "calibration.follow", false, 0, 1, "", "let each frame measure the map's scale, the drift velocity and the gain") \
    X(float, wall_thickness, "detector.inner_material", 0.03F, 0, 1, "X0", "between the beam line and the first row, for pointing back and for loopers") \
    X(float, tracker_thickness, "detector.tracker_material", 0.05F, 0, 1, "X0", "a beam pipe and inner tracker besides that, for V0s and constrained states; the simulator has none") \
    X(float, outer_thickness, "detector.outer_material", 0.5F, 0, 10, "X0", "beyond the last row, for particles that curl back in") \
    X(float, gas_density, "gas.density", 1.025e-3F, 0, 0.1F, "g/cm3", "for the energy loss") \
    X(float, radiation_length, "gas.radiation_length", 28812, 100, 1e9F, "cm", "for multiple scattering") \
    X(float, diffusion_across, "gas.diffusion_across", 0.0209F, 0, 0.1F, "sqrt(cm)", "an electron's RMS spread across the drift, over the root of its length") \
    X(float, diffusion_along, "gas.diffusion_along", 0.0221F, 0, 0.1F, "sqrt(cm)", "the same along the drift") \
    X(float, ionisations, "gas.ionisations", TPCD_NOMINAL_IONISATIONS_PER_CM, 1, 100, "1/cm", "primary ionisations by a minimum-ionising particle") \
    X(float, bethe_bloch_1, "gas.bethe_bloch_1", 0.0820172F, 0.001F, 10, "", "the factor p1 of ALEPH's form of the Bethe-Bloch curve") \
    X(float, bethe_bloch_2, "gas.bethe_bloch_2", 9.94795F, 0, 100, "", "its p2") \
    X(float, bethe_bloch_3, "gas.bethe_bloch_3", 8.97292e-5F, 0, 1, "", "its p3") \
    X(float, bethe_bloch_4, "gas.bethe_bloch_4", 2.05873F, 0.5F, 4, "", "its p4") \
    X(float, bethe_bloch_5, "gas.bethe_bloch_5", 1.65272F, 0.1F, 4, "", "its p5") \
    X(float, digit_threshold, "readout.threshold", 3, 0.25F, 100, "ADC", "the least charge that the electronics send, for dE/dx and the simulator") \
    X(float, pedestal, "readout.pedestal", 0, 0, 500, "ADC", "a baseline that the electronics leave in every digit, to be subtracted") \
    X(float, peak_threshold, "clusters.peak_threshold", 3, 0, 1023, "ADC", "a peak's charge must exceed this") \
    X(float, noise_sigmas, "clusters.noise_sigmas", 3, 0, 20, "", "with calibration.pedestals, a digit counts from so many times its pad's noise above the pedestal") \
    X(float, charge_threshold, "clusters.charge_threshold", 5, 0, 25000, "ADC", "a cluster's rounded total charge must exceed this") \
    X(bool, mask_noisy_pads, "clusters.mask_noisy_pads", true, 0, 1, "", "find no peaks on pads that fire all the time") \
    X(bool, suppress_noise, "clusters.suppress_noise", true, 0, 1, "", "drop a peak that no valley parts from a higher one") \
    X(bool, share_charge, "clusters.share_charge", true, 0, 1, "", "divide a digit among overlapping peaks; false only marks them as split") \
    X(float, error_floor, "errors.floor", 0, 0, 1, "cm", "added in quadrature to every cluster's errors, for misalignment and distortions") \
    X(float, error_counting_y, "errors.counting_y", 0.95F, 0, 100, "cm2", "variance along the row, times the cluster's total charge") \
    X(float, error_counting_z, "errors.counting_z", 1, 0, 100, "cm2", "the same along the drift") \
    X(float, error_angle, "errors.angle", 0.02F, 0, 10, "cm", "variance for each cm of row pitch, times the track's squared slope") \
    X(float, seed_tolerance, "tracker.seed_tolerance", 1.2F, 0.1F, 20, "cells", "how far a seed's hit may lie from the line through two others, in pads or time bins, whichever is larger") \
    X(float, follow_chi2, "tracker.max_chi2", 14, 1, 1000, "", "greatest chi-squared of a cluster that a tracklet takes") \
    X(int, min_clusters, "tracker.min_clusters", 29, 5, 256, "", "fewest clusters on a stiff track; a soft one needs a half or a third") \
    X(bool, extrapolate, "extrapolation.enabled", true, 0, 1, "", "follow tracks into neighbouring sectors") \
    X(bool, merge_electrode, "merger.central_electrode", true, 0, 1, "", "join tracks across the central electrode") \
    X(float, merge_chi2, "merger.max_chi2", 25, 1, 1000, "", "greatest chi-squared between two segments or legs that are joined") \
    X(bool, join_loopers, "merger.loopers", true, 0, 1, "", "join the legs of a curling particle into one track") \
    X(bool, join_cosmics, "merger.cosmics", true, 0, 1, "", "join the two halves of a cosmic muon into one track") \
    X(bool, resolve_bundles, "bundles.enabled", true, 0, 1, "", "split the clusters that stiff tracks share, and pick their hits again") \
    X(bool, find_kinks, "kinks.enabled", true, 0, 1, "", "part tracks where they break, and pair mothers with daughters") \
    X(float, break_chi2, "kinks.break_chi2", 13, 5, 1e6F, "", "the scale for the fall in chi-squared at which a track is parted on trial") \
    X(bool, find_collisions, "collisions.enabled", true, 0, 1, "", "find collisions, and give their tracks their time") \
    X(float, vertex_sigma_z, "collisions.sigma_z", 6, 0.1F, 100, "cm", "RMS length of the region where the beams collide") \
    X(float, beam_x, "collisions.beam_x", 0, -10, 10, "cm", "where that region lies, in global x") \
    X(float, beam_y, "collisions.beam_y", 0, -10, 10, "cm", "the same in y") \
    X(bool, pileup, "trigger.pileup", false, 0, 1, "", "in a triggered frame, a track that cannot be the trigger's gets its own time") \
    X(bool, find_v0s, "v0s.enabled", true, 0, 1, "", "find K0S, Lambdas and conversions, and give their daughters their collision") \
    X(float, v0_min_log_odds, "v0s.min_log_odds", -2, -20, 20, "", "the least odds of a V0 against a chance pair; lower finds more, and more false ones") \
    X(bool, attach, "attachment.enabled", true, 0, 1, "", "let tracks claim the clusters along their path") \
    X(bool, fit_mass, "fit.species_mass", true, 0, 1, "", "fit with the likeliest species' mass, not always the pion's") \
    X(float, outlier_chi2, "fit.outlier_chi2", 12, 1, 1000, "", "a cluster this far from the track's other clusters is an outlier") \
    X(float, electrode_sigma_y, "fit.electrode_sigma_y", 0, 0, 3, "cm", "added to the error of y where a track crosses the central electrode") \
    X(float, electrode_sigma_z, "fit.electrode_sigma_z", 0, 0, 3, "cm", "the same for z") \
    X(float, electrode_sigma_snp, "fit.electrode_sigma_snp", 0, 0, 0.3F, "", "the same for snp") \
    X(float, electrode_sigma_tgl, "fit.electrode_sigma_tgl", 0, 0, 0.3F, "", "the same for tgl") \
    X(float, electrode_sigma_qpt, "fit.electrode_sigma_qpt", 0, 0, 3, "c/GeV", "the same for q/pT") \
    X(bool, electrode_correlated, "fit.electrode_keeps_correlations", false, 0, 1, "", "add those errors so that the correlation coefficients stay") \
    X(bool, fit_material, "fit.material", true, 0, 1, "", "allow for scattering and energy loss in the gas") \
    X(bool, reject_outliers, "fit.reject_outliers", true, 0, 1, "", "leave out clusters that lie far from the track") \
    X(bool, to_reference, "fit.move_to_reference", false, 0, 1, "", "publish the state at fit.reference_x, not at the innermost cluster") \
    X(float, reference_x, "fit.reference_x", 83, 1, 1000, "cm", "the reference plane") \
    X(tpcd_precision, precision, "packing.precision", TPCD_PRECISION_FINE, TPCD_PRECISION_EXACT, TPCD_PRECISION_COARSE, "", "how finely a packed message keeps clusters: exact, fine or coarse") \
    X(bool, drop_loopers, "packing.drop_loopers", false, 0, 1, "", "leave the clusters of particles under 50 MeV/c out of packed messages")
/* clang-format on */

#define TPCD_CONFIG_FIELD(type, field, ...) type field;

typedef struct {
    float x;         /* of the row's centre, or an arc's radius, cm; rises with the row's number */
    float pitch;     /* the room that the row takes along x, cm */
    float pad_width; /* cm */
    int pads;
    float short_length; /* of pads that do not fill the pitch, cm; else 0 */
} tpcd_row;

TPCD_FN float tpcd_pad_length(const tpcd_row *row)
{
    return row->short_length > 0 ? row->short_length : row->pitch;
}

typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): in the keys' order */
    TPCD_CONFIG_KEYS(TPCD_CONFIG_FIELD)
    tpcd_output output; /* changes no value, so the checksum leaves it out */
    int rows;
    int pad_stride; /* a row's room in tables by pad: a multiple of TPCD_MAX_PADS that holds any */
    tpcd_row row[TPCD_MAX_ROWS];
    const struct tpcd_calibration *calibration; /* in host memory, borrowed; or NULL */
    const struct tpcd_wiring *wiring;           /* likewise */
    /* Of all that results depend on, for them to state; set by whoever reads the files. */
    char checksum[TPCD_CHECKSUM_CHARS + 1];
} tpcd_config;

/* The presets' names, ending with NULL. The first is the default. */
extern const char *const tpcd_preset_names[];

/* Sets every field to the preset's value. False, with nothing changed, for an unknown name. */
bool tpcd_config_preset(tpcd_config *config, const char *name);

/* Gives the keys that depend on a detector's size the values that suit `config`, by scaling those
 * of `model`, a detector that they suit. */
void tpcd_config_scale_defaults(tpcd_config *config, const tpcd_config *model);

/* Checks every key's range and the row table. */
bool tpcd_config_check(const tpcd_config *config, tpcd_error *error);

/* Whether the keys and rows are equal, apart from the drift velocity, the gain, the map's scale and
 * its error, and the clusters' errors, whose defaults follow the first two. */
bool tpcd_config_same_but_conditions(const tpcd_config *a, const tpcd_config *b);

TPCD_FN int tpcd_config_sectors(const tpcd_config *config)
{
    return config->sides * config->sectors_per_side;
}

/* The azimuth of a sector's middle in units of π, from 0 to under 2. */
double tpcd_sector_half_turns(const tpcd_config *config, int sector);

/* To be called once the rows' pads have changed. */
void tpcd_config_fit_pad_stride(tpcd_config *config);

TPCD_END_C

#endif
