#include "core/model/detector.h"

#include <math.h>

#include "core/model/frame.h"
#include "core/model/gas.h"

static const double CURVATURE_PER_KG = -2.99792458e-4; /* 1/cm, at 1 GeV/c */
static const double NOMINAL_FIELD_KG = 5.00668;
static const double LEAST_FIELD_KG = 0.01;      /* below this no curvature can be measured */
static const float LEAST_COARSE_BIN_CM = 0.36F; /* ALICE's bin over √2 */

static void set_sectors(tpcd_detector *d)
{
    const int per_side = d->config.sectors_per_side;
    const double turn = 2 * M_PI / per_side;
    d->has_neighbours = per_side >= 3;
    d->boundary_slope = d->has_neighbours ? (float)tan(turn / 2) : 1e6F;
    d->boundary_on_row = d->has_neighbours && d->config.row_shape == TPCD_ROWS_ARC
                             ? (float)sin(turn / 2)
                             : d->boundary_slope;
    const float beam_x = d->config.beam_x, beam_y = d->config.beam_y;
    d->beam_off_axis = beam_x != 0 || beam_y != 0;
    for (int sector = 0; sector < d->sectors; sector++) {
        const double half_turns = tpcd_sector_half_turns(&d->config, sector);
        /* The float nearest to π lies above it, outside (−π, π]. */
        const float alpha = (float)(M_PI * (half_turns > 1 ? half_turns - 2 : half_turns));
        d->alpha[sector] = alpha > M_PI ? nextafterf(alpha, 0) : alpha;
        d->alpha_cos[sector] = (float)cos(M_PI * half_turns);
        d->alpha_sin[sector] = (float)sin(M_PI * half_turns);
        d->turn_cos[sector] = (float)cos(turn * sector);
        d->turn_sin[sector] = (float)sin(turn * sector);
        d->beam_x[sector] = beam_x * d->alpha_cos[sector] + beam_y * d->alpha_sin[sector];
        d->beam_y[sector] = beam_y * d->alpha_cos[sector] - beam_x * d->alpha_sin[sector];
    }
}

tpcd_pad_level tpcd_level_of_pad(const tpcd_config *config, size_t index)
{
    const tpcd_baseline *listed = config->calibration ? config->calibration->baseline : NULL;
    const tpcd_baseline baseline = listed && !isnan(listed[index].pedestal)
                                       ? listed[index]
                                       : (tpcd_baseline){config->pedestal, 0};
    const long pedestal = lroundf(baseline.pedestal * TPCD_CHARGE_UNIT);
    const long least = lroundf(baseline.noise * config->noise_sigmas * TPCD_CHARGE_UNIT);
    return (tpcd_pad_level){(uint16_t)pedestal,
                            (uint16_t)TPCD_MIN(pedestal + TPCD_MAX(least - 1, 0), UINT16_MAX)};
}

void tpcd_detector_set_conditions(tpcd_detector *detector, const tpcd_config *config)
{
    detector->config = *config;
    /* Only `tracks` lists the attached clusters, and packing needs them only to drop loopers. */
    detector->config.attach &= config->output.messages & TPCD_OUTPUT_TRACKS || config->drop_loopers;
    detector->config.calibration = NULL;
    detector->config.wiring = NULL;
    tpcd_set_drift_velocity(detector, config->drift_velocity);
    detector->rebinning = 1;
    while (detector->rebinning * detector->cm_per_bin < LEAST_COARSE_BIN_CM)
        detector->rebinning *= 2;
}

void tpcd_detector_init(tpcd_detector *detector, const tpcd_config *config)
{
    tpcd_detector *d = memset(detector, 0, sizeof *detector);
    tpcd_detector_set_conditions(d, config);
    d->sectors = tpcd_config_sectors(config);
    d->rows = config->rows;
    d->pad_words = (uint32_t)config->pad_stride / 32;
    d->min_clusters = TPCD_MIN(config->min_clusters, config->rows * 2 / 3);

    d->has_field = fabsf(config->bz) >= LEAST_FIELD_KG;
    d->curvature_per_qpt = d->has_field ? (float)(CURVATURE_PER_KG * config->bz) : 0;
    d->softness_per_qpt = (float)(fabsf(config->bz) / NOMINAL_FIELD_KG);

    d->dedx_rise = tpcd_dedx_rise(config);
    d->row_ionisations = tpcd_ionisations_per_row(config);

    d->pedestal = (int)lroundf(config->pedestal * TPCD_CHARGE_UNIT);
    d->peak_above = (int)(config->peak_threshold * TPCD_CHARGE_UNIT);
    d->least_qtot = ((int)config->charge_threshold + 1) * TPCD_CHARGE_UNIT - TPCD_CHARGE_UNIT / 2;

    const tpcd_chambers chambers = tpcd_chambers_of(config);
    for (int row = 0; row < d->rows; row++) {
        d->row_x[row] = config->row[row].x;
        d->row_pitch[row] = config->row[row].pitch;
        d->pad_width[row] = config->row[row].pad_width;
        d->pad_length[row] = tpcd_pad_length(&config->row[row]);
        d->chamber[row] = chambers.of_row[row];
        d->pads[row] = config->row[row].pads;
        d->middle_pad[row] = (float)(config->row[row].pads - 1) / 2;
        const float shape[] = {d->row_x[row], d->pad_length[row], d->pad_width[row],
                               d->middle_pad[row]};
        memcpy(d->row_shape[row], shape, sizeof shape);
    }
    set_sectors(d);
}
