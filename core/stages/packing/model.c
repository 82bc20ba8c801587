#include "core/stages/packing/model.h"

#include <math.h>

#include "core/track/parameters.h"

static_assert((int)TPCD_MAX_WIDE_PADS <= TPCD_CODED_MAX_PADS &&
                  (int)TPCD_MAX_ROWS <= TPCD_CODED_MAX_ROWS &&
                  (int)TPCD_MAX_BINS <= TPCD_BINS_BEFORE,
              "the format holds every detector and frame");
static_assert(TPCD_COUNT_OF(TPCD_CLUSTER_COLUMNS) == 9, "a new column needs a new codec");

enum { OCTAVE = 1 << 23, HEAD_BYTES = offsetof(tpcd_packing_model, row) };

/* The step of a coarse position is between a half and the whole of √GRAIN times its error, as the
 * tracker reckons that for a cluster with no neighbours (empirical). */
static const float GRAIN = 0.4F;

/* Coarse levels in an octave (empirical). */
static const float CHARGE_LEVELS = 3, WIDTH_LEVELS = 2;

/* What pads, bins and the pulse's shape add to a cluster's squared width, in cells² (fitted). */
static const float PAD_SPREAD = 0.12F, PULSE_SPREAD = 0.25F;

/* Loose clusters, then tracks from stiff to soft (fitted, for the smallest files). */
static const tpcd_chain_prior PRIORS[TPCD_CHAIN_KINDS] = {
    {1.5F, 0.9F, 0.1F, 0, 0.5F, 0.3F, 0.1F, 0},
    {0.05F, 5e-7F, 0.002F, 1e-5F, 0.5F, 1e-7F, 0.002F, 1e-10F},
    {0.2F, 2e-5F, 0.005F, 1e-4F, 0.5F, 2e-5F, 0.005F, 1e-9F},
    {1, 2.5e-4F, 0.04F, 2e-3F, 0.5F, 5e-5F, 0.005F, 3e-5F},
};

static tpcd_levels levels_from(float least, float in_octave, float unit)
{
    return (tpcd_levels){tpcd_float_bits(least), (uint32_t)(OCTAVE / in_octave), unit};
}

/* The width of a cluster from the middle of the drift, in cells. */
static float usual_width(const tpcd_config *config, float diffusion, float cell_cm, float spread)
{
    const float cm2 = diffusion * diffusion * 0.5F * config->drift_length;
    return sqrtf(TPCD_MIN(cm2 / (cell_cm * cell_cm) + spread, 1.0F));
}

static void choose_levels(const tpcd_config *config, tpcd_rounding *r)
{
    tpcd_packing_model *m = &r->model;
    const bool exact = config->precision == TPCD_PRECISION_EXACT;
    for (int i = 0; i < TPCD_LEVELLED; i++) {
        /* The units are the cluster finder's, and the fine levels O2's: 4 and 3 significant bits.
         */
        m->levels[i] = i < TPCD_LEVEL_SIGMA_PAD ? levels_from(1, 8, exact ? 1.0F / 16 : 0)
                       : exact                  ? levels_from(1.0F / 64, 4, 1.0F / 64)
                                                : levels_from(1.0F / 32, 4, 0);
        r->zero_up_to[i] = nextafterf(0.5F * tpcd_bits_float(m->levels[i].least), 0);
    }
    m->step_bits = exact ? 0 : TPCD_FINE_STEP_BITS;
    m->keeps_order = exact;
    if (config->precision != TPCD_PRECISION_COARSE)
        return;

    /* Widths enter only the clusters' errors, and matter there only if they exceed the usual. */
    const float pad_cm = config->row[config->rows / 2].pad_width;
    m->step_bits = TPCD_CELL_BITS - 1;
    m->levels[TPCD_LEVEL_QTOT] = m->levels[TPCD_LEVEL_QMAX] = levels_from(1, CHARGE_LEVELS, 0);
    m->levels[TPCD_LEVEL_SIGMA_PAD] = levels_from(
        usual_width(config, config->diffusion_across, pad_cm, PAD_SPREAD), WIDTH_LEVELS, 0);
    m->levels[TPCD_LEVEL_SIGMA_TIME] = levels_from(
        usual_width(config, config->diffusion_along, m->cm_per_bin, PULSE_SPREAD), WIDTH_LEVELS, 0);
    r->zero_up_to[TPCD_LEVEL_SIGMA_PAD] = r->zero_up_to[TPCD_LEVEL_SIGMA_TIME] = 0;
}

void tpcd_choose_rounding(const tpcd_config *config, tpcd_rounding *rounding)
{
    tpcd_packing_model *m = &rounding->model;
    *m = (tpcd_packing_model){
        .rows = (uint32_t)config->rows,
        .cm_per_bin = config->drift_velocity * config->bin_us,
        .grain = GRAIN,
        .noise = {{config->error_counting_y, tpcd_track_parameters.error_wide_y_per_cm2,
                   tpcd_track_parameters.error_split, tpcd_track_parameters.error_floor_pads2,
                   config->error_angle},
                  {config->error_counting_z, tpcd_track_parameters.error_wide_z_per_cm2,
                   tpcd_track_parameters.error_split, tpcd_track_parameters.error_floor_bins2,
                   config->error_angle}}};
    memcpy(m->prior, PRIORS, sizeof PRIORS);
    for (int i = 0; i < config->rows; i++) {
        const tpcd_row row = config->row[i];
        m->row[i] = (tpcd_coded_row){row.x, row.pitch, row.pad_width, (float)row.pads};
    }
    choose_levels(config, rounding);
}

uint32_t tpcd_write_model(const tpcd_packing_model *model, const uint8_t *weight, uint8_t *bytes)
{
    uint32_t size = HEAD_BYTES + model->rows * sizeof *model->row;
    memcpy(bytes, model, size);
    for (uint32_t i = 0; i < TPCD_CODE_TABLES; i++) {
        const tpcd_code_table table = tpcd_code_table_at(i);
        const uint8_t *own = weight + table.first_entry;
        uint32_t begin = 0, end = table.symbols;
        while (end > 0 && !own[end - 1])
            end--;
        while (begin < end && !own[begin])
            begin++;
        bytes[size++] = (uint8_t)(end - begin);
        if (end > begin)
            bytes[size++] = (uint8_t)begin;
        memcpy(bytes + size, own + begin, end - begin);
        size += end - begin;
    }
    return size;
}

static bool is_moderate(float value)
{
    return !signbit(value) && value <= 1e6F;
}

static bool are_moderate(const void *floats, size_t bytes)
{
    bool moderate = true;
    for (size_t at = 0; at < bytes; at += sizeof(float)) {
        float value;
        memcpy(&value, (const char *)floats + at, sizeof value);
        moderate = moderate && is_moderate(value);
    }
    return moderate;
}

static bool is_valid(const tpcd_packing_model *m)
{
    bool valid = m->step_bits < TPCD_CELL_BITS && m->keeps_order <= 1 &&
                 is_moderate(m->cm_per_bin) && is_moderate(m->grain) &&
                 are_moderate(m->noise, sizeof m->noise) &&
                 are_moderate(m->prior, sizeof m->prior) && are_moderate(m->row, sizeof m->row);
    for (int i = 0; i < TPCD_LEVELLED; i++) {
        const tpcd_levels levels = m->levels[i];
        valid = valid && levels.least >= tpcd_float_bits(1.0F / 1024) &&
                levels.least <= tpcd_float_bits(1024) && levels.step >= 1 &&
                levels.step <= OCTAVE / 4 * 3 && is_moderate(levels.unit);
    }
    for (uint32_t i = 0; i < m->rows; i++)
        valid = valid && m->row[i].pads >= 1 && m->row[i].pads <= TPCD_CODED_MAX_PADS;
    return valid;
}

bool tpcd_read_model(const uint8_t *bytes, size_t size, tpcd_packing_model *model, uint8_t *weight,
                     tpcd_error *error)
{
    if (size < HEAD_BYTES)
        return tpcd_fail(error, "`model` has only %zu bytes", size);
    memcpy(&model->rows, bytes, sizeof model->rows);
    size_t at = HEAD_BYTES + (size_t)model->rows * sizeof *model->row;
    if (model->rows < 1 || model->rows > TPCD_CODED_MAX_ROWS || at > size)
        return tpcd_fail(error, "`model` cannot have %u rows in %zu bytes", model->rows, size);
    memcpy(model, bytes, at);
    if (!is_valid(model))
        return tpcd_fail(error, "`model` has a value outside its range");
    for (uint32_t i = 0; i < TPCD_CODE_TABLES; i++) {
        const tpcd_code_table table = tpcd_code_table_at(i);
        const size_t count = at < size ? bytes[at] : 1;
        if (count && (size - at < 2 + count || bytes[at + 1] + count > table.symbols))
            return tpcd_fail(error, "table %u of `model` is cut off, or has too many symbols", i);
        if (count)
            memcpy(weight + table.first_entry + bytes[at + 1], bytes + at + 2, count);
        at += count ? 2 + count : 1;
    }
    return at == size || tpcd_fail(error, "`model` has %zu bytes after its tables", size - at);
}
