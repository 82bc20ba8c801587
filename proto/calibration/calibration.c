#include "proto/calibration/calibration.h"

#include <stdlib.h>

#include "proto/calibration/calibration_parts.h"
#include "proto/config/sha256.h"
#include "proto/config/typed_text.h"

enum { LARGEST_FILE_MIB = 512 };

static const void *read_part(tpcd_calibration *to, const tpcd_config *config,
                             tpcd_calibration_part part, tpcd_file_image file, tpcd_error *error)
{
    switch (part) {
    case TPCD_CALIBRATION_GAIN:
        return to->gain = tpcd_read_gains(config, file, error);
    case TPCD_CALIBRATION_PADS:
        return to->status = tpcd_read_pad_status(config, file, error);
    case TPCD_CALIBRATION_FIELD:
        return to->field = tpcd_read_field(config, file, error);
    case TPCD_CALIBRATION_PEDESTALS:
        return to->baseline = tpcd_read_pedestals(config, file, error);
    case TPCD_CALIBRATION_ALIGNMENT:
        return to->alignment = tpcd_read_alignment(config, file, error);
    default:
        return to->distortions = tpcd_read_distortions(config, file, error);
    }
}

bool tpcd_calibration_add(tpcd_config *config, tpcd_calibration_part part, tpcd_file_image file,
                          tpcd_error *error)
{
    if (!config->calibration)
        config->calibration = calloc(1, sizeof *config->calibration);
    tpcd_calibration *calibration = (tpcd_calibration *)config->calibration;
    if (!calibration)
        return tpcd_fail(error, "out of memory");
    if (!read_part(calibration, config, part, file, error))
        return false;
    struct sha256_ctx sum;
    sha256_init(&sum);
    sha256_update(&sum, file.size, (const uint8_t *)file.bytes);
    tpcd_finish_checksum(&sum, calibration->checksum[part]);
    return true;
}

static bool add_file(tpcd_config *config, tpcd_calibration_part part, const char *path,
                     tpcd_error *error)
{
    char *bytes;
    size_t size;
    if (!tpcd_read_path(path, LARGEST_FILE_MIB, &bytes, &size, error))
        return false;
    const bool added =
        tpcd_calibration_add(config, part, (tpcd_file_image){path, bytes, size}, error);
    free(bytes);
    return added;
}

bool tpcd_calibration_open(const tpcd_setting_files *files, tpcd_config *config, tpcd_error *error)
{
    const struct {
        const char *key, *path;
    } named[TPCD_CALIBRATION_PARTS] = {{"calibration.gain", files->gain.text},
                                       {"calibration.pads", files->pads.text},
                                       {"calibration.field", files->field.text},
                                       {"calibration.distortions", files->distortions.text},
                                       {"calibration.pedestals", files->pedestals.text},
                                       {"calibration.alignment", files->alignment.text}};
    config->calibration = NULL;
    tpcd_error cause;
    for (tpcd_calibration_part part = 0; part < TPCD_CALIBRATION_PARTS; part++)
        if (*named[part].path && !add_file(config, part, named[part].path, &cause))
            return tpcd_fail(error, "%s: %s", named[part].key, cause.text);
    return true;
}

void tpcd_calibration_close(tpcd_config *config)
{
    const tpcd_calibration *calibration = config->calibration;
    if (!calibration)
        return;
    free((void *)calibration->gain);
    free((void *)calibration->status);
    free((void *)calibration->field);
    free((void *)calibration->distortions);
    free((void *)calibration->baseline);
    free((void *)calibration->alignment);
    free((void *)calibration);
    config->calibration = NULL;
}
