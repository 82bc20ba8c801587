#include <math.h>

#include "proto/calibration/calibration.h"
#include "proto/calibration/wiring.h"
#include "proto/config/checksum.h"

static void warn_of_idle_files(tpcd_settings *settings)
{
    const tpcd_config *config = &settings->config;
    const tpcd_calibration *read = config->calibration;
    if (!read)
        return;
    const size_t pads = tpcd_pad_index(config, tpcd_config_sectors(config), 0, 0);
    bool gains_set = false, pads_set = false, pedestals_set = false;
    for (size_t i = 0; i < pads; i++) {
        gains_set |= read->gain && read->gain[i] != 1;
        pads_set |= read->status && read->status[i] != TPCD_PAD_GOOD;
        pedestals_set |= read->baseline && !isnan(read->baseline[i].pedestal);
    }
    if (read->gain && !gains_set)
        tpcd_warn(&settings->warnings, "calibration.gain: %s sets nothing: every gain stays 1",
                  settings->files.gain.text);
    if (read->status && !pads_set)
        tpcd_warn(&settings->warnings, "calibration.pads: %s sets nothing: every pad stays good",
                  settings->files.pads.text);
    if (read->baseline && !pedestals_set)
        tpcd_warn(&settings->warnings, "calibration.pedestals: %s sets nothing: it lists no pad",
                  settings->files.pedestals.text);
}

static void warn_of_smoothing(tpcd_settings *settings)
{
    const double greatest_cm = 0.1, rms_cm = 0.02; /* about a cluster's error, and half a track's */
    const tpcd_config *config = &settings->config;
    if (!config->calibration || !config->calibration->distortions)
        return;
    const tpcd_smoothing lost = tpcd_smoothing_of_map(config);
    if (lost.greatest_cm > greatest_cm || lost.rms_cm > rms_cm)
        tpcd_warn(&settings->warnings,
                  "calibration.distortions: %s is finer than the %d by %d knots of a row, and is "
                  "smoothed by %.2f mm RMS, and by %.1f mm at r = %.0f, phi = %.2f, z = %.0f",
                  settings->files.distortions.text, TPCD_CORRECTION_ACROSS, TPCD_CORRECTION_ALONG,
                  10 * lost.rms_cm, 10 * lost.greatest_cm, lost.radius, lost.azimuth, lost.z);
}

bool tpcd_settings_open_files(tpcd_settings *settings, tpcd_error *error)
{
    bool sectors_off[TPCD_MAX_SECTORS];
    if (!tpcd_settings_sectors_off(settings, sectors_off, error))
        return false;
    if (tpcd_calibration_open(&settings->files, &settings->config, error) &&
        tpcd_wiring_open(settings->files.wiring.text, &settings->config, error)) {
        warn_of_idle_files(settings);
        warn_of_smoothing(settings);
        tpcd_config_set_checksum(&settings->config, sectors_off, settings->node.stitch);
        return true;
    }
    tpcd_settings_close_files(settings);
    return false;
}

void tpcd_settings_close_files(tpcd_settings *settings)
{
    tpcd_calibration_close(&settings->config);
    tpcd_wiring_close(&settings->config);
}

bool tpcd_settings_file_at(const tpcd_settings *settings, size_t index, tpcd_named_file *file)
{
    const char *wiring = settings->files.wiring.text;
#define NAMED(type, field, key, ...) {settings->files.field.text, "the file of " key},
    const struct {
        const char *path, *role;
    } named[] = {{settings->node.secret_key.text, "the file of security.key"},
                 {settings->node.allowed_keys.text, "the file of security.allowed"},
                 {settings->row_file.text, "the file of detector.rows"},
                 TPCD_FILE_KEYS(NAMED)};
    for (size_t i = 0; i < TPCD_LENGTH(named); i++)
        if (*named[i].path && named[i].path != wiring && index-- == 0) {
            snprintf(file->path, sizeof file->path, "%s", named[i].path);
            file->role = named[i].role;
            return true;
        }
    if (!*wiring || index >= TPCD_WIRING_TABLES)
        return false;
    snprintf(file->path, sizeof file->path, "%s/%s", wiring, tpcd_wiring_tables[index]);
    file->role = "a table of readout.wiring";
    return true;
}
