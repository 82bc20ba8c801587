#include "core/model/config.h"

#include <math.h>

double tpcd_sector_half_turns(const tpcd_config *config, int sector)
{
    const int per_side = config->sectors_per_side;
    if (config->first_sector_angle == TPCD_HALF_A_SECTOR)
        return (2 * (sector % per_side) + 1) / (double)per_side;
    const double half_turns =
        config->first_sector_angle / 180.0 + 2.0 * (sector % per_side) / per_side;
    return half_turns - 2 * floor(half_turns / 2);
}

void tpcd_config_fit_pad_stride(tpcd_config *config)
{
    config->pad_stride = TPCD_MAX_PADS;
    for (int row = 0; row < config->rows; row++)
        while (config->pad_stride < TPCD_MIN(config->row[row].pads, (int)TPCD_MAX_WIDE_PADS))
            config->pad_stride += TPCD_MAX_PADS;
}

typedef struct {
    double y, z;
} variances;

/* Of one electron's place as read out, in cm², times the charge that it gives. */
static variances electron_variances(const tpcd_config *c)
{
    /* With two sides, tracks start near the electrode. Sampling costs more than a twelfth of a
     * squared bin, because its error is alike from row to row. */
    const double drift = c->drift_length * (c->sides == 2 ? 0.75 : 0.5), per_squared_bin = 0.12;
    const double bin = (double)c->drift_velocity * c->bin_us;
    /* A pulse that lasts several bins is sampled well, and counted in each that a cluster has. */
    const double pulse_bins = fmin(fmax((double)c->shaping_us / c->bin_us, 1), 2.5);
    const double charge = c->gain * pulse_bins;
    const double sampling = per_squared_bin / (pulse_bins * pulse_bins * pulse_bins * pulse_bins);
    double pad = 0;
    for (int row = 0; row < c->rows; row++)
        pad += (double)c->row[row].pad_width / c->rows;
    return (variances){
        charge * (drift * c->diffusion_across * c->diffusion_across + pad * pad / 12),
        charge * (drift * c->diffusion_along * c->diffusion_along + bin * bin * sampling)};
}

static void keep_in_range(tpcd_config *config)
{
#define CLAMP(type, field, key, value, least, greatest, ...)                                       \
    config->field = (type)tpcd_clamp((float)config->field, least, greatest);
    TPCD_CONFIG_KEYS(CLAMP)
#undef CLAMP
}

void tpcd_config_scale_defaults(tpcd_config *config, const tpcd_config *model)
{
    const variances own = electron_variances(config), other = electron_variances(model);
    config->error_counting_y = (float)(model->error_counting_y * own.y / other.y);
    config->error_counting_z = (float)(model->error_counting_z * own.z / other.z);
    config->min_clusters =
        (int)lround(model->min_clusters * sqrt((double)config->rows / model->rows));
    config->reference_x = model->reference_x * (config->row[0].x / model->row[0].x);
    config->tracker_thickness = config->row[0].x == model->row[0].x ? model->tracker_thickness : 0;
    keep_in_range(config);
}

static bool in_range(const char *name, float value, float least, float greatest, tpcd_error *error)
{
    return (value >= least && value <= greatest) ||
           tpcd_fail(error, "%s is %g, outside %g to %g", name, value, least, greatest);
}

static bool check_row(const tpcd_config *config, int number, tpcd_error *error)
{
    static const float least_cm = 0.01F, greatest_size_cm = 20, greatest_x_cm = 1000;
    const tpcd_row *row = &config->row[number];
    tpcd_error cause;
    if (!in_range("x", row->x, least_cm, greatest_x_cm, &cause) ||
        !in_range("the pitch", row->pitch, least_cm, greatest_size_cm, &cause) ||
        !in_range("the pad width", row->pad_width, least_cm, greatest_size_cm, &cause) ||
        !in_range("the pad length", tpcd_pad_length(row), least_cm, row->pitch, &cause) ||
        !in_range("the pad count", (float)row->pads, 1, (float)config->pad_stride, &cause))
        return tpcd_fail(error, "row %d: %s", number, cause.text);
    const float half_angle = (float)row->pads * row->pad_width / (2 * row->x);
    if (config->row_shape == TPCD_ROWS_ARC && half_angle > TPCD_MAX_ARC_HALF_ANGLE)
        return tpcd_fail(error, "row %d: the arc spans %.0f degrees, over the limit of %.0f",
                         number, half_angle * 360 / M_PI, TPCD_MAX_ARC_HALF_ANGLE * 360 / M_PI);
    if (number > 0 && row->x <= row[-1].x)
        return tpcd_fail(error, "row %d: x is %g, not beyond the previous row's %g", number, row->x,
                         row[-1].x);
    return true;
}

bool tpcd_config_check(const tpcd_config *config, tpcd_error *error)
{
    bool valid = in_range("the number of rows", (float)config->rows, 1, TPCD_MAX_ROWS, error);
#define CHECK_RANGE(type, field, key, value, least, greatest, ...)                                 \
    valid = valid && in_range(key, (float)config->field, least, greatest, error);
    TPCD_CONFIG_KEYS(CHECK_RANGE)
#undef CHECK_RANGE
    for (int row = 0; valid && row < config->rows; row++)
        valid = check_row(config, row, error);
    return valid;
}

bool tpcd_config_same_but_conditions(const tpcd_config *a, const tpcd_config *b)
{
    tpcd_config moved = *a;
    moved.drift_velocity = b->drift_velocity;
    moved.gain = b->gain;
    moved.distortion_scale = b->distortion_scale;
    moved.distortion_scale_error = b->distortion_scale_error;
    moved.error_counting_y = b->error_counting_y;
    moved.error_counting_z = b->error_counting_z;
    bool same = a->rows == b->rows && a->output.messages == b->output.messages &&
                a->output.cluster_lists == b->output.cluster_lists;
#define COMPARE_KEY(type, field, ...) same &= moved.field == b->field;
    TPCD_CONFIG_KEYS(COMPARE_KEY)
    for (int i = 0; same && i < a->rows; i++) {
        const tpcd_row *left = &a->row[i], *right = &b->row[i];
        same = left->x == right->x && left->pitch == right->pitch &&
               left->pad_width == right->pad_width && left->pads == right->pads &&
               left->short_length == right->short_length;
    }
    return same;
}
