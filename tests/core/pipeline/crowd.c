#include "tests/core/pipeline/crowd.h"

#include <math.h>

enum { MAX_CLUSTERS = 1600000, SIGNAL_ADC = 100, FIRST_BIN = 20 };

static uint64_t state;

static double uniform(void)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(state >> 11) / (double)(1ULL << 53);
}

crowd *new_crowd(void)
{
    static uint8_t bytes[2][MAX_CLUSTERS];
    static float floats[4][MAX_CLUSTERS];
    static crowd c;
    state = 1;
    tpcd_config_preset(&c.config, "alice");
    c.clusters = (tpcd_clusters){.sector = bytes[0],
                                 .row = bytes[1],
                                 .pad = floats[0],
                                 .time = floats[1],
                                 .qmax = floats[2],
                                 .qtot = floats[3]};
    c.frame = (tpcd_frame){.bins = 1, .clusters = &c.clusters};
    return &c;
}

void add_cluster(crowd *c, int sector, int row, double y, double time)
{
    const tpcd_row *r = &c->config.row[row];
    const double pad = y / r->pad_width + (r->pads - 1) / 2.0;
    tpcd_clusters *to = &c->clusters;
    if (pad < 0 || pad > r->pads - 1)
        return;
    if (to->count == MAX_CLUSTERS)
        ck_abort_msg("the crowd is too large");
    const uint32_t i = to->count++;
    to->sector[i] = (uint8_t)sector;
    to->row[i] = (uint8_t)row;
    to->pad[i] = (float)pad;
    to->time[i] = (float)time;
    to->qtot[i] = SIGNAL_ADC;
    to->qmax[i] = SIGNAL_ADC / 4.0F;
    c->frame.bins = TPCD_MAX(c->frame.bins, (uint32_t)time + FIRST_BIN);
}

void add_bundle(crowd *c, bundle b)
{
    const tpcd_row *row = c->config.row;
    const double bins_per_cm = b.tgl / (c->config.drift_velocity * c->config.bin_us);
    const int last = b.first_row + b.rows - 1, gap = b.first_row + (b.rows - b.gap_rows) / 2;
    for (int track = 0; track < b.tracks; track++) {
        const double y = (uniform() - 0.5) * b.width_cm, time = FIRST_BIN + uniform() * b.bins;
        for (int i = b.first_row; i <= last; i++)
            if (i < gap || i >= gap + b.gap_rows)
                add_cluster(c, track % b.sectors, i, y,
                            time + (row[last].x - row[i].x) * bins_per_cm);
    }
}

void add_looper(crowd *c, double y, double time, double bins_per_turn, int turns)
{
    const double centre_x = 150, radius = 15, steepest = 0.96;
    for (int leg = 0; leg < 2 * turns; leg++)
        for (int row = 0; row < c->config.rows; row++) {
            const double cosine = (c->config.row[row].x - centre_x) / radius;
            if (fabs(cosine) > steepest)
                continue;
            const double phase = M_PI * leg + acos(leg % 2 ? -cosine : cosine);
            add_cluster(c, 0, row, y + radius * sin(phase),
                        FIRST_BIN + time + bins_per_turn * phase / (2 * M_PI));
        }
}

void add_short_loopers(crowd *c, int count, double bins_per_turn, double bins)
{
    const double middle_cm = -3, width_cm = 12;
    for (int i = 0; i < count; i++) {
        const double y = middle_cm + (uniform() - 0.5) * width_cm;
        add_looper(c, y, uniform() * bins, bins_per_turn, 1);
    }
}
