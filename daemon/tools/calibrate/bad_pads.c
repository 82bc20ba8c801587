/* Dead and noisy pads, by how often each fires compared with its neighbours in the row and with the
 * same pad of other sectors. It needs no tracks, so no other calibration. */
#include <math.h>
#include <stdlib.h>

#include "core/model/detector.h"
#include "daemon/tools/calibrate/pad_parameters.h"
#include "daemon/tools/calibrate/pad_tables.h"

enum { NEIGHBOURS = 5 /* on each side, for a median */, WORD_BITS = 64 };

typedef struct {
    const tpcd_config *config;
    tpcd_pad_level *level;
    uint64_t *digits, *hits; /* by pad; pad_parameters.h says what a hit is */
    uint8_t *status;
    float *map;
    double sector_bins[TPCD_MAX_SECTORS], sector_digits[TPCD_MAX_SECTORS];
    uint32_t window_bins;
    int hit_charge; /* above the pedestal, in a digit's units */
    bool has_clusters, out_of_memory;

    /* The present sector. */
    size_t first_index, words;
    uint64_t *windows; /* `words` for each pad: a bit for each window that has a hit */
    uint64_t sector_count;
} census;

static void add_digits(void *context, const tpcd_any_digit *digits, size_t count)
{
    census *c = context;
    c->sector_count += count;
    for (const tpcd_any_digit *d = digits; d < digits + count; d++) {
        const size_t pad = tpcd_pad_index(c->config, 0, d->row, d->pad),
                     index = c->first_index + pad;
        const tpcd_pad_level level = c->level[index];
        const uint32_t window = d->time / c->window_bins;
        const bool signal = d->charge > level.threshold;
        const uint64_t hit = (uint64_t)(signal & (d->charge - level.pedestal >= c->hit_charge))
                             << window % WORD_BITS;
        uint64_t *word = &c->windows[pad * c->words + window / WORD_BITS];
        c->digits[index] += signal;
        c->hits[index] += (hit & ~*word) != 0;
        *word |= hit;
    }
}

static void add_clusters(census *c, const tpcd_frame *frame)
{
    const tpcd_config *config = c->config;
    const tpcd_clusters *clusters = frame->clusters;
    bool present[TPCD_MAX_SECTORS] = {false};
    for (uint32_t i = 0; i < clusters->count; i++) {
        const int sector = clusters->sector[i], row = clusters->row[i];
        const float pad = clusters->pad[i] + 0.5F;
        if (sector >= tpcd_config_sectors(config) || row >= config->rows ||
            !(pad >= 0 && pad < (float)config->row[row].pads))
            continue;
        const size_t index = tpcd_pad_index(config, sector, row, (int)pad);
        c->digits[index] += tpcd_status_parameters.digits_per_cluster;
        c->hits[index] += clusters->qmax[i] * TPCD_CHARGE_UNIT >= (float)c->hit_charge;
        present[sector] = true;
    }
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        c->sector_bins[sector] += present[sector] ? frame->bins : 0;
    c->has_clusters = true;
}

static void add_frame(void *context, const tpcd_frame *frame)
{
    census *c = context;
    if (frame->clusters) {
        add_clusters(c, frame);
        return;
    }
    c->words = frame->bins / c->window_bins / WORD_BITS + 1;
    const size_t bytes = tpcd_pad_index(c->config, 1, 0, 0) * c->words * sizeof *c->windows;
    c->windows = malloc(bytes);
    c->out_of_memory |= !c->windows;
    for (int sector = 0; c->windows && sector < tpcd_config_sectors(c->config); sector++) {
        memset(c->windows, 0, bytes);
        c->first_index = tpcd_pad_index(c->config, sector, 0, 0);
        c->sector_count = 0;
        tpcd_visit_digits(c->config, frame, sector, add_digits, c);
        c->sector_bins[sector] += c->sector_count ? frame->bins : 0;
    }
    free(c->windows);
}

/* The median count of the nearest pads on one side that are good and have any; NaN if none has. */
static double beside(const census *c, const uint64_t *counts, tpcd_pad_place p, int step)
{
    const size_t first = p.index - (size_t)p.pad;
    float found[NEIGHBOURS];
    size_t n = 0;
    for (int pad = p.pad + step; pad >= 0 && pad < c->config->row[p.row].pads && n < NEIGHBOURS;
         pad += step)
        if (counts[first + (size_t)pad] > 0 && c->status[first + (size_t)pad] == TPCD_PAD_GOOD)
            found[n++] = (float)counts[first + (size_t)pad];
    return n ? tpcd_median(found, n) : NAN;
}

/* The same pad's count in the sectors that have data, as a median for the time that this one has;
 * NaN if they are too few. `scaled` also allows for this sector's being busier than they are. */
static double in_other_sectors(const census *c, const uint64_t *counts, tpcd_pad_place p,
                               bool scaled)
{
    float rates[TPCD_MAX_SECTORS], loads[TPCD_MAX_SECTORS];
    size_t n = 0;
    for (int sector = 0; sector < tpcd_config_sectors(c->config); sector++) {
        if (c->sector_bins[sector] == 0)
            continue;
        rates[n] = (float)((double)counts[tpcd_pad_index(c->config, sector, p.row, p.pad)] /
                           c->sector_bins[sector]);
        loads[n++] = (float)(c->sector_digits[sector] / c->sector_bins[sector]);
    }
    if (n < (size_t)tpcd_status_parameters.min_sectors)
        return NAN;
    const double bins = c->sector_bins[p.sector];
    const double busier =
        scaled ? fmax(c->sector_digits[p.sector] / bins / tpcd_median(loads, n), 1) : 1;
    return tpcd_median(rates, n) * bins * busier;
}

/* The fewest digits that show a pad as noisy. A looper can fill a pad for a whole drift. */
static double noisy_limit(const census *c, double expected, double bins)
{
    const double drift_bins = c->window_bins * tpcd_status_parameters.windows_per_drift;
    const double chance = tpcd_status_parameters.noisy_sigmas *
                          sqrt(tpcd_status_parameters.digits_per_pulse * expected);
    return fmax(expected * tpcd_status_parameters.noisy_ratio,
                expected +
                    fmax(drift_bins + chance, tpcd_status_parameters.noisy_occupancy * bins));
}

static bool is_noisy(const census *c, tpcd_pad_place p)
{
    const double digits = (double)c->digits[p.index], bins = c->sector_bins[p.sector];
    if (digits <= noisy_limit(c, 0, bins))
        return false;
    /* Here and below, fmin and fmax pass over a NaN. Other sectors expose a block of noisy pads. */
    const double near = fmax(fmax(beside(c, c->digits, p, -1), beside(c, c->digits, p, 1)), 0);
    const double far =
        tpcd_status_parameters.other_sectors_margin * in_other_sectors(c, c->digits, p, true);
    return digits > noisy_limit(c, fmin(near, far), bins);
}

/* The lower of the two sides, so that the edge of a beam is not taken for dead. Where a row is
 * silent up to its end, other sectors tell. So does the one side, for the row's last few pads, if
 * the hits do not fall off toward them. */
static double expected_hits(const census *c, tpcd_pad_place p)
{
    const double low = beside(c, c->hits, p, -1), high = beside(c, c->hits, p, 1);
    if (!isnan(low) && !isnan(high))
        return fmin(low, high);
    const double near = fmin(low, high), far = in_other_sectors(c, c->hits, p, false);
    const int pads = c->config->row[p.row].pads, end = isnan(low) ? 0 : pads - 1;
    uint64_t last_hits = 0;
    for (int i = 0; i <= tpcd_status_parameters.end_pads && i < pads && !last_hits; i++) {
        const size_t index = tpcd_pad_index(c->config, p.sector, p.row, abs(end - i));
        last_hits = c->status[index] == TPCD_PAD_GOOD ? c->hits[index] : 0;
    }
    const bool even = (double)last_hits > tpcd_status_parameters.even_fraction * near;
    return fmax(even ? fmin(near, far) : far, 0);
}

/* Minus the log of Chernoff's bound on the chance that a weak live pad has so few hits. */
static double evidence_of_death(double hits, double expected)
{
    const double least = tpcd_status_parameters.least_live_fraction * expected;
    if (hits > tpcd_status_parameters.dead_fraction * expected)
        return 0;
    return least - hits + (hits > 0 ? hits * log(hits / least) : 0);
}

static void report_reach(const census *c, tpcd_json *section, size_t pads, double needed_hits)
{
    const double wanted_share = 0.99;
    size_t judged = 0;
    for (size_t i = 0; i < pads; i++)
        judged += c->map[i] >= needed_hits;
    const double median = tpcd_median(c->map, pads);
    const double low = pads ? c->map[(size_t)((1 - wanted_share) * (double)pads)] : 0;
    tpcd_report_figure(section, "hits expected on the median pad", "", NAN, median, NAN);
    tpcd_report_figure(section, "pads with the hits to be judged", "%", NAN,
                       100.0 * (double)judged / fmax((double)pads, 1), NAN);
    if (low >= needed_hits)
        return;
    if (low > 0)
        tpcd_report_lack(
            section,
            "A dead pad shows where its neighbours have %.0f hits. For 99%% of "
            "the pads that needs about %.1f times the data; until then they stay as given.",
            needed_hits, needed_hits / low);
    else
        tpcd_report_lack(section,
                         "A dead pad shows where its neighbours have %.0f hits. Over 1%% of "
                         "the pads lie where there is none, and stay as given.",
                         needed_hits);
}

static bool judge(tpcd_calibrator *calibrator, census *c, tpcd_error *error)
{
    const tpcd_config *config = c->config;
    double before[TPCD_PAD_NOISY + 1] = {0}, after[TPCD_PAD_NOISY + 1] = {0};
    TPCD_EACH_PAD (config, p) {
        before[c->status[p.index] = tpcd_status_of_pad(config, p.index)]++;
        c->sector_digits[p.sector] += (double)c->digits[p.index];
    }
    TPCD_EACH_PAD (config, p)
        if (c->status[p.index] == TPCD_PAD_GOOD && is_noisy(c, p))
            c->status[p.index] = TPCD_PAD_NOISY;

    const double all = (double)tpcd_pads_in_sector(config) * tpcd_config_sectors(config);
    const double needed = log(all / tpcd_status_parameters.false_pads);
    size_t pads = 0;
    TPCD_EACH_PAD (config, p) {
        if (c->status[p.index] != TPCD_PAD_GOOD || c->sector_bins[p.sector] == 0)
            continue;
        const double expected = expected_hits(c, p);
        c->map[pads++] = (float)expected;
        if (evidence_of_death((double)c->hits[p.index], expected) >= needed)
            c->status[p.index] = TPCD_PAD_DEAD;
    }
    TPCD_EACH_PAD (config, p)
        after[c->status[p.index]]++;

    tpcd_json *section = tpcd_report_section(calibrator->report, "Dead and noisy pads");
    tpcd_report_figure(section, "dead pads", "", before[TPCD_PAD_DEAD], after[TPCD_PAD_DEAD], NAN);
    tpcd_report_figure(section, "noisy pads", "", before[TPCD_PAD_NOISY], after[TPCD_PAD_NOISY],
                       NAN);
    report_reach(c, section, pads, needed / tpcd_status_parameters.least_live_fraction);
    TPCD_EACH_PAD (config, p)
        c->map[p.index] =
            c->sector_bins[p.sector] > 0
                ? (float)(100.0 * (double)c->digits[p.index] / c->sector_bins[p.sector])
                : NAN;
    if (!tpcd_report_pad_maps(section, config, "Occupancy, %", c->map, 1, error))
        return false;
    TPCD_EACH_PAD (config, p)
        c->map[p.index] = c->status[p.index] == TPCD_PAD_GOOD ? 0 : 100;
    return tpcd_report_pad_maps(section, config, "Bad pads, %", c->map, 1, error) &&
           tpcd_adopt_pad_status(calibrator, c->status, error);
}

bool tpcd_measure_bad_pads(tpcd_calibrator *calibrator, tpcd_error *error)
{
    const tpcd_config *config = &calibrator->settings.config;
    const size_t size = tpcd_pad_table_size(config);
    const double drift_bins = config->drift_length / config->drift_velocity / config->bin_us;
    census c = {.config = config,
                .level = calloc(size, sizeof *c.level),
                .digits = calloc(size, sizeof *c.digits),
                .hits = calloc(size, sizeof *c.hits),
                .status = calloc(size, sizeof *c.status),
                .map = calloc(size, sizeof *c.map),
                .window_bins = (uint32_t)fmax(drift_bins / tpcd_status_parameters.windows_per_drift,
                                              tpcd_status_parameters.min_window_bins),
                .hit_charge = (int)(tpcd_status_parameters.hit_thresholds *
                                    config->digit_threshold * TPCD_CHARGE_UNIT)};
    c.out_of_memory = !c.level || !c.digits || !c.hits || !c.status || !c.map;
    for (size_t i = 0; !c.out_of_memory && i < size; i++)
        c.level[i] = tpcd_level_of_pad(config, i);
    const tpcd_pass pass = {.name = "dead and noisy pads", .input = add_frame, .context = &c};
    const bool sound = (c.out_of_memory || tpcd_calibrator_pass(calibrator, &pass, error)) &&
                       (c.out_of_memory ? TPCD_FAIL_NO_MEMORY(error, "the pads' counts")
                                        : judge(calibrator, &c, error));
    calibrator->has_given_clusters = c.has_clusters;
    free(c.level);
    free(c.digits);
    free(c.hits);
    free(c.status);
    free(c.map);
    return sound;
}
