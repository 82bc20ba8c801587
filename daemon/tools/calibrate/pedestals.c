/* Each pad's pedestal and noise, from the sectors that a frame has without zero suppression. They
 * are the mean and the RMS of the samples near the pad's median, so the run may have tracks. */
#include <math.h>
#include <stdlib.h>

#include "daemon/tools/calibrate/pad_parameters.h"
#include "daemon/tools/calibrate/pad_tables.h"

enum { NO_SAMPLE = UINT16_MAX };

typedef struct {
    double count, sum, squares; /* in a digit's units */
} pad_sums;

typedef struct {
    const tpcd_config *config;
    size_t first_pad[TPCD_MAX_ROWS + 1];
    size_t digits;   /* of the present sector */
    uint16_t *image; /* its charges, as [pad][bin] */
    uint32_t bins;
    pad_sums *pad;                        /* NULL until a sector is unsuppressed */
    double sector_bins[TPCD_MAX_SECTORS]; /* unsuppressed ones */
    bool out_of_memory;
} pedestal_run;

static void count_digits(void *context, const tpcd_any_digit *digits, size_t count)
{
    (void)digits;
    ((pedestal_run *)context)->digits += count;
}

static void fill_image(void *context, const tpcd_any_digit *digits, size_t count)
{
    const pedestal_run *r = context;
    for (const tpcd_any_digit *d = digits; d < digits + count; d++)
        r->image[(r->first_pad[d->row] + d->pad) * r->bins + d->time] = d->charge;
}

static uint32_t count_below(const uint16_t *samples, uint32_t bins, uint16_t limit)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < bins; i++)
        count += samples[i] < limit;
    return count;
}

/* The sample of this rank, found bit by bit. */
static int ranked(const uint16_t *samples, uint32_t bins, uint32_t rank)
{
    uint16_t value = 0;
    for (uint16_t bit = 1U << 15; bit; bit >>= 1)
        value |= count_below(samples, bins, value | bit) <= rank ? bit : 0;
    return value;
}

static void add_samples(pad_sums *sums, const uint16_t *samples, uint32_t bins)
{
    const uint32_t count = count_below(samples, bins, NO_SAMPLE);
    if (count == 0)
        return;
    /* Signals are positive, so the samples under the median show the noise alone. One ADC count is
     * added for the samples' own steps. */
    const int median = ranked(samples, bins, count / 2);
    int64_t squares_below = 0;
    for (uint32_t i = 0; i < bins; i++) {
        const int64_t below = TPCD_MAX(median - samples[i], 0);
        squares_below += below * below;
    }
    const int window = TPCD_CHARGE_UNIT + (int)(tpcd_pedestal_parameters.window_sigmas *
                                                sqrt(2.0 * (double)squares_below / count));
    int64_t kept = 0, sum = 0, squares = 0;
    for (uint32_t i = 0; i < bins; i++) {
        const int64_t sample = samples[i],
                      near = sample != NO_SAMPLE && abs(samples[i] - median) <= window;
        kept += near;
        sum += near * sample;
        squares += near * sample * sample;
    }
    *sums = (pad_sums){sums->count + (double)kept, sums->sum + (double)sum,
                       sums->squares + (double)squares};
}

static bool is_unsuppressed(pedestal_run *r, const tpcd_frame *frame, int sector, size_t cells)
{
    const double least = tpcd_pedestal_parameters.unsuppressed_occupancy * (double)cells;
    size_t most = 0; /* a page takes over a byte for each digit */
    for (size_t i = 0; i < frame->piece_count; i++)
        most += frame->pieces[i].sector == (uint32_t)sector ? frame->pieces[i].count : 0;
    r->digits = 0;
    if (frame->bins >= tpcd_pedestal_parameters.min_frame_bins && (double)most >= least)
        tpcd_visit_digits(r->config, frame, sector, count_digits, r);
    return r->digits > 0 && (double)r->digits >= least;
}

static void add_frame(void *context, const tpcd_frame *frame)
{
    pedestal_run *r = context;
    const tpcd_config *config = r->config;
    const size_t cells = r->first_pad[config->rows] * frame->bins;
    r->bins = frame->bins;
    for (int sector = 0; sector < tpcd_config_sectors(config) && !r->out_of_memory; sector++) {
        if (!is_unsuppressed(r, frame, sector, cells))
            continue;
        r->pad = r->pad ? r->pad : calloc(tpcd_pad_table_size(config), sizeof *r->pad);
        r->image = malloc(cells * sizeof *r->image);
        r->out_of_memory = !r->pad || !r->image;
        if (!r->out_of_memory) {
            memset(r->image, UINT8_MAX, cells * sizeof *r->image);
            tpcd_visit_digits(config, frame, sector, fill_image, r);
            for (int row = 0; row < config->rows; row++)
                for (int pad = 0; pad < config->row[row].pads; pad++)
                    add_samples(&r->pad[tpcd_pad_index(config, sector, row, pad)],
                                r->image + (r->first_pad[row] + (size_t)pad) * r->bins, r->bins);
            r->sector_bins[sector] += r->bins;
        }
        free(r->image);
    }
}

static bool is_measured(const pedestal_run *r, int sector)
{
    return r->sector_bins[sector] >= tpcd_pedestal_parameters.min_samples;
}

static tpcd_baseline baseline_of(pad_sums s)
{
    if (s.count < 2)
        return (tpcd_baseline){NAN, NAN};
    const double mean = s.sum / s.count,
                 variance = fmax(s.squares - s.sum * mean, 0) / (s.count - 1);
    return (tpcd_baseline){
        fminf((float)mean / TPCD_CHARGE_UNIT, TPCD_GREATEST_PEDESTAL_ADC),
        fminf((float)sqrt(variance) / TPCD_CHARGE_UNIT, TPCD_GREATEST_NOISE_ADC)};
}

/* `noises` is scratch. */
static bool conclude(tpcd_calibrator *calibrator, const pedestal_run *r, tpcd_json *section,
                     tpcd_baseline *baseline, float *noises, uint8_t *status, tpcd_error *error)
{
    const tpcd_config *config = r->config;
    const tpcd_baseline *given = config->calibration ? config->calibration->baseline : NULL;
    size_t pads = 0;
    double samples = 0, pedestals = 0;
    TPCD_EACH_PAD (config, p) {
        const tpcd_baseline found = baseline_of(r->pad[p.index]);
        baseline[p.index] = given ? given[p.index] : (tpcd_baseline){NAN, NAN};
        if (!is_measured(r, p.sector) || isnan(found.pedestal))
            continue;
        baseline[p.index] = found;
        noises[pads++] = found.noise;
        samples += r->pad[p.index].count;
        pedestals += found.pedestal;
    }
    if (pads == 0) {
        tpcd_report_lack(section,
                         "Pedestals are left alone: they need %u unsuppressed bins of a sector.",
                         tpcd_pedestal_parameters.min_samples);
        return true;
    }
    const double noise = tpcd_median(noises, pads), each = samples / (double)pads;
    TPCD_EACH_PAD (config, p) {
        const tpcd_baseline found = baseline_of(r->pad[p.index]);
        status[p.index] = tpcd_status_of_pad(config, p.index);
        if (!is_measured(r, p.sector) || status[p.index] != TPCD_PAD_GOOD)
            continue;
        if (isnan(found.noise) || (found.noise == 0 && noise > 0))
            status[p.index] = TPCD_PAD_DEAD;
        else if (noise > 0 && found.noise > tpcd_pedestal_parameters.noisy_ratio * noise)
            status[p.index] = TPCD_PAD_NOISY;
    }
    const double pedestal_error = noise / sqrt(each),
                 goal = tpcd_pedestal_parameters.goal_error_adc;
    tpcd_report_note(section, "%zu pads have %.0f samples each. The errors are those of one pad.",
                     pads, each);
    tpcd_report_figure(section, "mean pedestal", "ADC", NAN, pedestals / (double)pads,
                       pedestal_error);
    tpcd_report_figure(section, "median noise", "ADC", NAN, noise, pedestal_error / M_SQRT2);
    if (pedestal_error > goal)
        tpcd_report_lack(section, "Pedestals to %g ADC counts need %.1f times the data.", goal,
                         pow(pedestal_error / goal, 2));
    return tpcd_report_pad_maps(section, config, "Pedestal, ADC", &baseline->pedestal, 2, error) &&
           tpcd_report_pad_maps(section, config, "Noise, ADC", &baseline->noise, 2, error) &&
           tpcd_adopt_pad_table(calibrator, &calibrator->settings.files.pedestals, "pedestals.npy",
                                &baseline->pedestal, 2, error) &&
           tpcd_adopt_pad_status(calibrator, status, error);
}

bool tpcd_measure_pedestals(tpcd_calibrator *calibrator, tpcd_error *error)
{
    const tpcd_config *config = &calibrator->settings.config;
    pedestal_run r = {.config = config};
    for (int row = 0; row < config->rows; row++)
        r.first_pad[row + 1] = r.first_pad[row] + (size_t)config->row[row].pads;
    const tpcd_pass pass = {.name = "pedestals", .input = add_frame, .context = &r};
    bool sound = tpcd_calibrator_pass(calibrator, &pass, error) &&
                 (!r.out_of_memory || TPCD_FAIL_NO_MEMORY(error, "the pedestals"));
    tpcd_json *section = tpcd_report_section(calibrator->report, "Pedestals and noise");
    if (sound && r.pad) {
        const size_t size = tpcd_pad_table_size(config);
        tpcd_baseline *baseline = calloc(size, sizeof *baseline);
        float *noises = calloc(size, sizeof *noises);
        uint8_t *status = calloc(size, sizeof *status);
        sound = baseline && noises && status
                    ? conclude(calibrator, &r, section, baseline, noises, status, error)
                    : TPCD_FAIL_NO_MEMORY(error, "the pedestals");
        free(baseline);
        free(noises);
        free(status);
    } else {
        tpcd_report_note(section, "They are left alone: they need a run without zero suppression.");
    }
    free(r.pad);
    return sound;
}
