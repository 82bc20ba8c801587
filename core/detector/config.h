/* Everything that a result depends on besides the digits. Plain data, valid on any back end. */
#ifndef TPCD_CORE_DETECTOR_CONFIG_H
#define TPCD_CORE_DETECTOR_CONFIG_H

#include "core/error.h"

TPCD_BEGIN_C

enum {
    TPCD_MAX_SECTORS = 256,
    TPCD_MAX_ROWS = 256,
    TPCD_MAX_PADS = 256,   /* in a row */
    TPCD_MAX_BINS = 65536, /* in a frame: a float holds 1/256 bin exactly up to here */
};

/* The scalar keys: X(type, field, key, default, least, greatest, unit, meaning). */
/* clang-format off */
#define TPCD_CONFIG_KEYS(X) \
    X(int, sides, "detector.sides", 2, 1, 2, "", "drift volumes: side A alone, or A and C") \
    X(int, sectors_per_side, "detector.sectors_per_side", 18, 1, 128, "", "sectors around each side") \
    X(float, drift_length, "detector.drift_length", 250, 1, 1000, "cm", "from the central electrode to the pads") \
    X(float, bz, "field.bz", -5.00668F, -50, 50, "kG", "the uniform field along z") \
    X(float, drift_velocity, "drift.velocity", 2.58F, 0.1F, 20, "cm/us", "speed of the drifting electrons") \
    X(float, bin_us, "readout.bin", 0.1996F, 0.01F, 2, "us", "length of a time bin") \
    X(float, shaping_us, "readout.shaping_delay", 0.195F, 0, 10, "us", "from an electron's arrival to its pulse's centre") \
    X(float, gas_density, "gas.density", 1.025e-3F, 0, 0.1F, "g/cm3", "for the energy loss") \
    X(float, radiation_length, "gas.radiation_length", 28812, 100, 1e9F, "cm", "for multiple scattering") \
    X(float, peak_threshold, "clusters.peak_threshold", 3, 0, 1023, "ADC", "a peak's charge must exceed this") \
    X(float, charge_threshold, "clusters.charge_threshold", 5, 0, 25000, "ADC", "a cluster's rounded total charge must exceed this") \
    X(bool, mask_noisy_pads, "clusters.mask_noisy_pads", true, 0, 1, "", "find no peaks on pads that fire all the time") \
    X(bool, suppress_noise, "clusters.suppress_noise", true, 0, 1, "", "drop a peak that no valley parts from a higher one") \
    X(bool, share_charge, "clusters.share_charge", true, 0, 1, "", "divide a digit among overlapping peaks; false only marks them as split") \
    X(float, error_floor, "errors.floor", 0, 0, 1, "cm", "added in quadrature to every cluster's errors, for misalignment and distortions") \
    X(int, min_clusters, "tracker.min_clusters", 29, 5, 256, "", "fewest clusters on a stiff track; a soft one needs a half or a third") \
    X(bool, extrapolate, "extrapolation.enabled", true, 0, 1, "", "follow tracks into neighbouring sectors") \
    X(bool, merge_electrode, "merger.central_electrode", true, 0, 1, "", "join tracks across the central electrode") \
    X(bool, fit_material, "fit.material", true, 0, 1, "", "allow for scattering and energy loss in the gas") \
    X(bool, reject_outliers, "fit.reject_outliers", true, 0, 1, "", "leave out clusters that lie far from the track") \
    X(bool, to_reference, "fit.move_to_reference", false, 0, 1, "", "publish the state at fit.reference_x, not at the innermost cluster") \
    X(float, reference_x, "fit.reference_x", 83, 1, 1000, "cm", "the reference plane")
/* clang-format on */

typedef struct {
    float x;         /* of the row's centre, cm; rises with the row's number */
    float pitch;     /* the pads' length along x, cm */
    float pad_width; /* cm */
    int pads;
} tpcd_row;

typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): in the keys' order */
#define TPCD_CONFIG_FIELD(type, field, ...) type field;
    TPCD_CONFIG_KEYS(TPCD_CONFIG_FIELD)
#undef TPCD_CONFIG_FIELD
    int rows;
    tpcd_row row[TPCD_MAX_ROWS];
} tpcd_config;

/* The presets' names, ending with NULL. The first is the default. */
extern const char *const tpcd_preset_names[];

/* Sets every field to the preset's value. False, with nothing changed, for an unknown name. */
bool tpcd_config_preset(tpcd_config *config, const char *name);

/* Checks every key's range and the row table. */
bool tpcd_config_check(const tpcd_config *config, tpcd_error *error);

TPCD_FN int tpcd_config_sectors(const tpcd_config *config)
{
    return config->sides * config->sectors_per_side;
}

TPCD_END_C

#endif
