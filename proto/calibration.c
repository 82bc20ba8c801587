#include "proto/calibration.h"

#include <errno.h>
#include <sha2.h>
#include <stdlib.h>

#include "proto/calibration_parts.h"

enum { FIRST_READ_BYTES = 1 << 16, LARGEST_FILE_MIB = 512, MIB = 1 << 20 };

static_assert(SHA256_DIGEST_STRING_LENGTH == TPCD_CHECKSUM_CHARS + 1, "a checksum is a SHA-256");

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
    SHA256Data((const uint8_t *)file.bytes, file.size, calibration->checksum[part]);
    return true;
}

/* To its end, since a pipe has no size. Returns NULL, or the cause of a failure. */
static const char *read_all(FILE *file, char **bytes, size_t *size)
{
    for (size_t capacity = FIRST_READ_BYTES; capacity <= (size_t)LARGEST_FILE_MIB * MIB;
         capacity *= 2) {
        char *grown = realloc(*bytes, capacity);
        if (!grown)
            return "out of memory";
        *bytes = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        if (*size < capacity)
            return ferror(file) ? strerror(errno) : NULL;
    }
    return "it has 512 MiB or more";
}

static bool add_file(tpcd_config *config, tpcd_calibration_part part, const char *path,
                     tpcd_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return tpcd_fail(error, "cannot open %s: %s", path, strerror(errno));
    char *bytes = NULL;
    size_t size = 0;
    const char *failure = read_all(file, &bytes, &size);
    fclose(file);
    const bool added =
        failure ? tpcd_fail(error, "cannot read %s: %s", path, failure)
                : tpcd_calibration_add(config, part, (tpcd_file_image){path, bytes, size}, error);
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
                                       {"calibration.distortions", files->distortions.text}};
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
    free((void *)calibration);
    config->calibration = NULL;
}
