#include "core/sim/model.h"

#include "core/sim/random.h"

#include <stdlib.h>

static const double LEAST_ENERGY_EV = 20.77, GREATEST_ENERGY_EV = 1e4,
                    EV_PER_ELECTRON = TPCD_SIM_EV_PER_ELECTRON;
static const double ENERGY_EXPONENT = 2.2;
static const double ELECTRON_LOSS = TPCD_SIM_ELECTRON_LOSS, POLYA_KAPPA = 1.205;
static const double ADC_PER_ELECTRON = 1.602177e-4 /* fC */ * 20 /* mV/fC */ * 1024 / 2200 /* mV */;

/* In peaking times: where a pulse's centre is found, and where it has sunk under 1e-4. */
static const double PULSE_CENTRE = 195.0 / 160, PULSE_END = 4.95;
static const double PULSE_SCALE = 55;

static const float WALL_OVER_FIRST_X = 78 / 84.85F;
static const float OUTER_MARGIN_CM = 2;

enum { MAX_ELECTRONS = 268, GRID_POINTS = 1 << 14, MAX_DRIFT_BINS = 1 << 16 };

/* Chosen so that the sums of hands vary as those of independent draws do, to within 1%. */
enum { DECK_SEED = 16639 };

typedef double (*density)(double x);

static double normal_density(double x)
{
    return exp(-x * x / 2);
}

static double exponential_density(double x)
{
    return exp(-x);
}

static double polya_density(double x)
{
    return exp((POLYA_KAPPA - 1) * log(x) - POLYA_KAPPA * x);
}

/* Cuts the distribution between `low` and `high` into equally likely slices, and takes the mean of
 * each. That keeps the whole's mean exact, tails included. */
static void tabulate(float *table, density shape, double low, double high)
{
    const double width = (high - low) / GRID_POINTS;
    double total = 0;
    for (int i = 0; i < GRID_POINTS; i++)
        total += shape(low + (i + 0.5) * width);

    int slice = 0;
    double filled = 0, moment = 0;
    for (int i = 0; i < GRID_POINTS; i++) {
        const double x = low + (i + 0.5) * width;
        double weight = shape(x) / total * TPCD_SIM_TABLE_SIZE;
        while (filled + weight >= 1 && slice < TPCD_SIM_TABLE_SIZE - 1) {
            table[slice++] = (float)(moment + (1 - filled) * x);
            weight -= 1 - filled;
            filled = moment = 0;
        }
        filled += weight;
        moment += weight * x;
    }
    table[slice] = (float)moment;
}

static void swap(float *a, float *b)
{
    const float kept = *a;
    *a = *b;
    *b = kept;
}

static void shuffle(float *deck, tpcd_random *random)
{
    for (uint32_t left = TPCD_SIM_TABLE_SIZE; left > 1; left--)
        swap(&deck[left - 1], &deck[tpcd_random_bits(random) % left]);
    memcpy(deck + TPCD_SIM_TABLE_SIZE, deck, TPCD_SIM_HAND * sizeof *deck);
}

static double chance_of_energy_above(double ev)
{
    const double cut = pow(GREATEST_ENERGY_EV / LEAST_ENERGY_EV, 1 - ENERGY_EXPONENT);
    return fmax(pow(ev / LEAST_ENERGY_EV, 1 - ENERGY_EXPONENT) - cut, 0) / (1 - cut);
}

/* Half of all electrons are lost at the amplification. Taking them out here, and not one by one
 * after their drift, halves the work and changes no distribution. */
static void tabulate_survivors(tpcd_sim_model *model)
{
    double chance[MAX_ELECTRONS + 1] = {0}, binomial[MAX_ELECTRONS + 1] = {1};
    for (int freed = 1; freed <= MAX_ELECTRONS; freed++) {
        const double ev = LEAST_ENERGY_EV + (freed - 1) * EV_PER_ELECTRON;
        const double weight =
            chance_of_energy_above(ev) - chance_of_energy_above(ev + EV_PER_ELECTRON);
        for (int left = freed; left >= 0; left--) {
            binomial[left] *= ELECTRON_LOSS;
            binomial[left] += left ? binomial[left - 1] * (1 - ELECTRON_LOSS) : 0;
            chance[left] += weight * binomial[left];
        }
    }
    model->useful_fraction = (float)(1 - chance[0]);

    int count = 1;
    double below = chance[1];
    for (int i = 0; i < TPCD_SIM_TABLE_SIZE; i++) {
        while (below < (i + 0.5) / TPCD_SIM_TABLE_SIZE * model->useful_fraction)
            below += chance[++count];
        model->survivors[i] = (uint8_t)count;
    }
}

static void tabulate_signal(tpcd_sim_model *model)
{
    static const double normal_end = 6, exponential_end = 16, tail_length = 4, never_sigmas = 8;
    const double noise = model->options.noise;
    tabulate_survivors(model);
    tabulate(model->normal, normal_density, -normal_end, normal_end);
    tabulate(model->exponential, exponential_density, 0, exponential_end);
    tabulate(model->avalanche, polya_density, 0, exponential_end);
    if (noise * never_sigmas > model->config.digit_threshold) {
        const double sigmas = model->config.digit_threshold / noise;
        model->noise_digit_chance = erfc(sigmas / M_SQRT2) / 2;
        tabulate(model->noise[1], normal_density, sigmas, sigmas + tail_length);
    }
    const double mean_height = model->options.gain / (1 - ELECTRON_LOSS) * ADC_PER_ELECTRON;
    for (int i = 0; i < TPCD_SIM_TABLE_SIZE; i++) {
        model->avalanche[i] *= (float)mean_height;
        model->noise[0][i] = model->normal[i] * (float)noise;
        model->noise[1][i] *= (float)noise;
    }
    model->greatest_normal = model->normal[TPCD_SIM_TABLE_SIZE - 1];
    tpcd_random random = {DECK_SEED};
    shuffle(model->normal, &random);
    shuffle(model->exponential, &random);
    shuffle(model->avalanche, &random);
}

/* An electron that arrives during one bin is first sampled at the start of the next. */
static bool tabulate_pulse(tpcd_sim_model *model)
{
    const double peaking_bins = model->config.shaping_us / model->config.bin_us / PULSE_CENTRE;
    model->pulse_parts = (int)ceil(PULSE_END * peaking_bins / TPCD_SIM_PULSE_BINS);
    const int shapes = model->pulse_parts * TPCD_SIM_PHASES;
    model->pulse = calloc((size_t)shapes, sizeof *model->pulse);
    if (!model->pulse)
        return false;
    for (int shape = 0; shape < shapes; shape++) {
        const int first_bin = 1 + shape / TPCD_SIM_PHASES * TPCD_SIM_PULSE_BINS;
        const double arrival = (shape % TPCD_SIM_PHASES + 0.5) / TPCD_SIM_PHASES;
        for (int i = 0; i < TPCD_SIM_PULSE_BINS; i++) {
            const double u = (first_bin + i - arrival) / peaking_bins;
            model->pulse[shape][i] = (float)(PULSE_SCALE * pow(u, 4) * exp(-4 * u));
        }
    }
    return true;
}

static tpcd_sim_box box_around_pads(const tpcd_config *config)
{
    const bool arcs = config->row_shape == TPCD_ROWS_ARC;
    tpcd_sim_box box = {.least_x = INFINITY};
    for (const tpcd_row *row = config->row; row < config->row + config->rows; row++) {
        const double inner = row->x - row->pitch / 2, outer = row->x + row->pitch / 2;
        const double half = (double)row->pads * row->pad_width / 2;
        box.least_x = fmin(box.least_x, arcs ? inner * cos(half / row->x) : inner);
        box.greatest_x = fmax(box.greatest_x, outer);
        box.half_width = fmax(box.half_width, arcs ? outer * sin(half / row->x) : half);
    }
    return box;
}

static bool lay_out_pads(tpcd_sim_model *model)
{
    const tpcd_config *config = &model->config;
    const bool arcs = config->row_shape == TPCD_ROWS_ARC;
    float last_x = 0;
    model->first_x = fmaxf(config->row[0].x - config->row[0].pitch / 2, 0);
    model->pad_box = box_around_pads(config);
    model->wall_radius = model->first_x * WALL_OVER_FIRST_X;
    for (int r = 0; r < config->rows; r++) {
        const tpcd_row *row = &config->row[r];
        model->row[r] = (tpcd_sim_row){(arcs ? row->x : 1) / row->pad_width, (float)row->pads / 2,
                                       (uint32_t)row->pads, model->pads};
        model->pads += (uint32_t)row->pads;
        last_x = fmaxf(last_x, row->x + row->pitch / 2);
        const float corner = arcs ? last_x : hypotf(last_x, (float)row->pads * row->pad_width / 2);
        model->last_radius = fmaxf(model->last_radius, corner + OUTER_MARGIN_CM);
    }
    model->strips = (uint32_t)((last_x - model->first_x) * TPCD_SIM_STRIPS_PER_CM) + 1;
    model->strip_row = calloc(model->strips + 1, sizeof *model->strip_row);
    model->pad_row = malloc(TPCD_MAX(model->pads, 1));
    if (!model->strip_row || !model->pad_row)
        return false;

    for (int r = 0; r < config->rows; r++)
        memset(model->pad_row + model->row[r].first_pad, r, (size_t)config->row[r].pads);
    const tpcd_row *nearest = config->row, *last = &config->row[config->rows - 1];
    for (uint32_t strip = 0; strip <= model->strips; strip++) {
        const float x = model->first_x + ((float)strip + 0.5F) / TPCD_SIM_STRIPS_PER_CM;
        while (nearest < last && x > nearest->x + nearest->pitch / 2)
            nearest++;
        const bool on_pads = fabsf(x - nearest->x) <= tpcd_pad_length(nearest) / 2;
        model->strip_row[strip] = (uint16_t)(on_pads ? nearest - config->row : TPCD_MAX_ROWS);
    }
    return true;
}

float tpcd_sim_diffusion_reach(const tpcd_sim_model *model, float drift)
{
    return model->greatest_normal * model->config.diffusion_along * sqrtf(drift);
}

static bool check_timing(const tpcd_config *config, tpcd_error *error)
{
    const float drift_bins = config->drift_length / config->drift_velocity / config->bin_us;
    if (drift_bins > MAX_DRIFT_BINS)
        return tpcd_fail(error, "a full drift takes %.0f time bins; the simulator handles %d",
                         drift_bins, MAX_DRIFT_BINS);
    if (config->shaping_us < config->bin_us / 2)
        return tpcd_fail(error,
                         "readout.shaping_delay is %g us, under half of readout.bin: simulated "
                         "pulses would fall between the samples",
                         config->shaping_us);
    return true;
}

tpcd_sim_model *tpcd_sim_model_create(const tpcd_config *config, const tpcd_sim_options *options,
                                      tpcd_error *error)
{
    enum { ROUNDING_BINS = 4 };
    if (!check_timing(config, error))
        return NULL;
    tpcd_sim_model *model = calloc(1, sizeof *model);
    if (model) {
        model->config = *config;
        model->options = *options;
        model->chambers = tpcd_chambers_of(config);
        if (config->calibration)
            model->flaws = *config->calibration;
    }
    if (!model || !lay_out_pads(model) || !tabulate_pulse(model)) {
        tpcd_sim_model_destroy(model);
        TPCD_FAIL_NO_MEMORY(error, "the simulator's tables");
        return NULL;
    }
    tabulate_signal(model);
    model->bins_per_cm = 1 / (config->drift_velocity * config->bin_us);
    model->offset_bins = config->time_offset_us / config->bin_us;
    /* A map that does not fold stretches a step to under twice its length. */
    const float stretch = model->flaws.distortions ? 2 : 1;
    const float detour_cm =
        (stretch - 1) * TPCD_GREATEST_DISTORTION_CM * fabsf(config->distortion_scale) +
        (model->flaws.alignment ? TPCD_GREATEST_CHAMBER_SHIFT_CM : 0);
    model->drift_bins = (int)ceilf((config->drift_length + detour_cm) * model->bins_per_cm);
    const float spread_cm =
        stretch * TPCD_SIM_STEP_CM + 2 * tpcd_sim_diffusion_reach(model, config->drift_length);
    model->spread_bins = (int)(spread_cm * model->bins_per_cm) + ROUNDING_BINS +
                         model->pulse_parts * TPCD_SIM_PULSE_BINS;
    return model;
}

void tpcd_sim_model_destroy(tpcd_sim_model *model)
{
    if (!model)
        return;
    free(model->strip_row);
    free(model->pad_row);
    free(model->pulse);
    free(model);
}
