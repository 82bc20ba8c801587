/* A calibration file is either refused by name, or usable. */
#include <math.h>

#include "core/model/detector.h"
#include "proto/calibration/calibration.h"
#include "tests/fuzz/target.h"

/* Two sectors of three rows by four pads, so that a whole file is short. */
static tpcd_config tiny_detector(void)
{
    tpcd_config config;
    tpcd_config_preset(&config, "alice");
    config.sectors_per_side = 1;
    config.drift_length = 10;
    config.rows = 3;
    for (int row = 0; row < config.rows; row++)
        config.row[row] = (tpcd_row){10 + (float)row, 1, 1, 4, 0};
    return config;
}

static void require_usable(const tpcd_config *config)
{
    const tpcd_calibration *c = config->calibration;
    for (size_t i = 0; i < tpcd_pad_index(config, 2, 0, 0) && (c->gain || c->status); i++)
        REQUIRE(c->gain ? c->gain[i] >= TPCD_LEAST_PAD_GAIN && c->gain[i] <= TPCD_GREATEST_PAD_GAIN
                        : c->status[i] <= TPCD_PAD_NOISY);
    for (size_t i = 0; i < tpcd_pad_index(config, 2, 0, 0) && c->baseline; i++)
        REQUIRE(tpcd_level_of_pad(config, i).threshold >= tpcd_level_of_pad(config, i).pedestal);
    for (int i = 0; i < 8; i++) {
        const double at[3] = {i & 1 ? -11 : 1e4, i & 2 ? -1 : 1, i & 4 ? -10 : 3};
        double value[3] = {0, 0, 0};
        if (c->field)
            tpcd_field_at(c->field, at, value);
        if (c->distortions)
            tpcd_distortion_at(config, at[2] < 0, at, value);
        REQUIRE(isfinite(value[0] + value[1] + value[2]));
    }
}

/* The first byte picks the kind of file. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const tpcd_calibration_part part = data[0] % TPCD_CALIBRATION_PARTS;
    const tpcd_file_image file = {"input", (const char *)data + 1, size - 1};
    tpcd_config config = tiny_detector();
    tpcd_error error = {0};
    const bool accepted = tpcd_calibration_add(&config, part, file, &error);
    REQUIRE(strlen(config.calibration->checksum[part]) == (accepted ? TPCD_CHECKSUM_CHARS : 0));
    if (accepted)
        require_usable(&config);
    else
        REQUIRE(strncmp(error.text, file.name, strlen(file.name)) == 0);
    tpcd_calibration_close(&config);
    return 0;
}
