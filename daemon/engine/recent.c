#include "daemon/engine/recent.h"

#include <math.h>
#include <stdlib.h>

static const double SECONDS_PER_US = 1e-6;

/* A frame also lists collisions from before its start, which an earlier frame has counted. */
static uint32_t collisions_inside(const tpcd_collisions *collisions, uint32_t bins)
{
    uint32_t inside = 0;
    for (uint32_t i = 0; i < collisions->count; i++)
        inside += collisions->time[i] >= 0 && collisions->time[i] < (float)bins;
    return inside;
}

void tpcd_recent_add(tpcd_recent *recent, const tpcd_config *config, uint32_t bins,
                     const tpcd_result *result, double latency_seconds)
{
    const size_t at = recent->count++ % TPCD_RECENT_FRAMES;
    recent->frame[at].latency_seconds = (float)latency_seconds;
    recent->frame[at].detector_seconds = (float)(bins * SECONDS_PER_US * config->bin_us);
    recent->frame[at].collisions = (float)collisions_inside(&result->collisions, bins);
    recent->frame[at].drift_bins = result->collisions.drift_bins;
    recent->frame[at].drift_weight = result->collisions.drift_weight;
    recent->drift_cm_per_us_bins = (double)config->drift_length / config->bin_us;

    double cells = 0;
    for (int row = 0; row < config->rows; row++)
        cells += (double)config->row[row].pads * bins;
    for (int sector = 0; sector < tpcd_config_sectors(config); sector++) {
        recent->occupancy[sector] = result->sector_digits[sector] / cells;
        recent->noisy_pads[sector] = result->sector_noisy_pads[sector];
    }
}

static size_t frames_of(const tpcd_recent *recent)
{
    return TPCD_MIN(recent->count, TPCD_RECENT_FRAMES);
}

static int by_value(const void *left, const void *right)
{
    const float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

double tpcd_recent_latency(const tpcd_recent *recent, double share)
{
    const size_t count = frames_of(recent);
    if (count == 0)
        return NAN;
    float sorted[TPCD_RECENT_FRAMES];
    for (size_t i = 0; i < count; i++)
        sorted[i] = recent->frame[i].latency_seconds;
    qsort(sorted, count, sizeof *sorted, by_value);
    return sorted[(size_t)fmax(ceil(share * (double)count), 1) - 1];
}

double tpcd_recent_collision_hz(const tpcd_recent *recent)
{
    double collisions = 0, seconds = 0;
    for (size_t i = 0; i < frames_of(recent); i++) {
        collisions += recent->frame[i].collisions;
        seconds += recent->frame[i].detector_seconds;
    }
    return seconds > 0 ? collisions / seconds : NAN;
}

double tpcd_recent_drift_velocity(const tpcd_recent *recent)
{
    double weighted_bins = 0, weight = 0;
    for (size_t i = 0; i < frames_of(recent); i++) {
        weighted_bins += (double)recent->frame[i].drift_weight * recent->frame[i].drift_bins;
        weight += recent->frame[i].drift_weight;
    }
    return weighted_bins > 0 ? recent->drift_cm_per_us_bins * weight / weighted_bins : NAN;
}
