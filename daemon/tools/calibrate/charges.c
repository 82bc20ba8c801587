#include "daemon/tools/calibrate/charges.h"

#include <math.h>
#include <stdlib.h>

#include "core/stages/fit/response.h"
#include "core/stages/fit/species.h"
#include "daemon/tools/calibrate/crossings.h"
#include "daemon/tools/calibrate/pad_parameters.h"
#include "daemon/tools/calibrate/pad_tables.h"

enum {
    DEPTHS = 16, /* slices of the drift, for the rows' stretch */
    MAX_SLICES = 256,
    SLICES_PER_DRIFT = 8, /* for the rows' load */
};

typedef struct {
    size_t pad; /* the peak's tpcd_pad_index */
    int chamber;
    float qtot, pile_up, log_qmax, drift_us; /* qtot is NaN where the cluster is cut short */
} sample;

typedef struct {
    tpcd_circle circle;
    float tgl, time0, ionisation;
    uint8_t flags;
} helix;

/* The point that is read out at the row's middle lies where the map's iteration ends. NaN if that
 * is so far inside the first row that the field cage may cast its shadow. */
static float stretch_at(const tpcd_charges *c, int sector, int row, int depth)
{
    enum { STEPS = 6 };
    const tpcd_detector *d = &c->detector;
    const int side = sector / d->config.sectors_per_side;
    const double cosine = d->alpha_cos[sector], sine = d->alpha_sin[sector];
    const double z = (side ? -1 : 1) * d->config.drift_length * (1 - (depth + 0.5) / DEPTHS);
    double ends[2];
    for (int end = 0; end < 2; end++) {
        const double read = d->row_x[row] + (end - 0.5) * d->row_pitch[row];
        ends[end] = read;
        for (int step = 0; step < STEPS; step++) {
            double shift[3];
            tpcd_distortion_at(c->config, side, (double[]){ends[end] * cosine, ends[end] * sine, z},
                               shift);
            ends[end] = read - shift[0] * cosine - shift[1] * sine;
        }
    }
    if (ends[0] < d->row_x[0] - d->row_pitch[0] / 2 - tpcd_charge_parameters.sure_gas_cm)
        return NAN;
    const float least = 0.2F; /* the map's slope is under 0.8 */
    return fmaxf((float)(ends[1] - ends[0]) / d->row_pitch[row], least);
}

tpcd_charges *tpcd_charges_create(const tpcd_config *config)
{
    tpcd_charges *c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    c->config = config;
    tpcd_detector_init(&c->detector, config);
    const int rows = config->rows, knots = c->detector.sectors * rows * DEPTHS;
    c->stretch = calloc((size_t)knots, sizeof *c->stretch);
    c->load = calloc(tpcd_all_rows(&c->detector), MAX_SLICES * sizeof *c->load);
    c->segments = calloc(tpcd_charge_parameters.max_segments, sizeof *c->segments);
    c->pad = calloc(tpcd_pad_table_size(config), sizeof *c->pad);
    if (!c->stretch || !c->load || !c->segments || !c->pad) {
        tpcd_charges_destroy(c);
        return NULL;
    }
    const bool distorted = config->calibration && config->calibration->distortions;
    for (int i = 0; i < knots; i++)
        c->stretch[i] =
            distorted ? stretch_at(c, i / DEPTHS / rows, i / DEPTHS % rows, i % DEPTHS) : 1;
    for (int i = 0; i < TPCD_MAX_CHAMBERS; i++)
        c->typical[i] = NAN;
    int rows_in[TPCD_CHAMBERS] = {0};
    for (int row = 0; row < rows; row++)
        rows_in[c->detector.chamber[row]]++;
    for (int k = 0; k < TPCD_CHAMBERS; k++)
        c->least_clusters[k] =
            TPCD_MIN(tpcd_charge_parameters.min_segment_clusters, rows_in[k] / 2 + 1);
    return c;
}

void tpcd_charges_destroy(tpcd_charges *charges)
{
    if (!charges)
        return;
    free(charges->stretch);
    free(charges->load);
    free(charges->segments);
    free(charges->pad);
    free(charges);
}

static bool helix_of(const tpcd_detector *d, const tpcd_tracks *t, uint32_t i, helix *h)
{
    const float secant = hypotf(1, t->tgl[i]);
    const float momentum = d->has_field ? secant / fabsf(t->qpt[i]) : INFINITY;
    const float *window = tpcd_charge_parameters.mip_momentum_gev;
    *h = (helix){.circle = tpcd_circle_of(d, t, i),
                 .tgl = t->tgl[i],
                 .time0 = t->time0[i],
                 .ionisation = d->config.ionisations / TPCD_NOMINAL_IONISATIONS_PER_CM,
                 .flags = (t->time0_source[i] != TPCD_TIME0_ASSUMED ? TPCD_SEGMENT_TIMED : 0) |
                          (momentum > window[0] && momentum < window[1] ? TPCD_SEGMENT_MIP : 0)};
    if (d->has_field)
        h->ionisation *=
            expf(tpcd_log_ionisation(&d->config, momentum / tpcd_charge_parameters.pion_mass_gev));
    return momentum > tpcd_charge_parameters.min_momentum_gev && t->legs[i] <= 1;
}

static bool near_bad_pad(const tpcd_config *config, size_t index, int pad, int pads)
{
    const int reach = tpcd_charge_parameters.clear_pads;
    for (int other = TPCD_MAX(pad - reach, 0); other <= pad + reach && other < pads; other++)
        if (tpcd_status_of_pad(config, index - (size_t)pad + (size_t)other) != TPCD_PAD_GOOD)
            return true;
    return false;
}

static float square(float value)
{
    return value * value;
}

static float *load_at(const tpcd_charges *c, const tpcd_clusters *clusters, uint32_t i)
{
    const size_t all_row =
        (size_t)clusters->sector[i] * (size_t)c->detector.rows + clusters->row[i];
    const float slice = tpcd_clamp(clusters->time[i] / c->slice_bins, 0, (float)c->slices - 1);
    return &c->load[all_row * c->slices + (size_t)slice];
}

static float load_of(const tpcd_charges *c, const tpcd_clusters *clusters, uint32_t i)
{
    const int row = clusters->row[i];
    const float cap = tpcd_charge_parameters.charge_cap * tpcd_charge_parameters.mip_charge_per_cm *
                      c->detector.pad_length[row] * tpcd_pulse_bins(c->config);
    return tpcd_clamp(clusters->qtot[i], 0, cap) / (c->slice_bins * (float)c->detector.pads[row]);
}

static void measure_load(tpcd_charges *c, uint32_t bins, const tpcd_clusters *clusters)
{
    const uint32_t wanted_bins = (uint32_t)fmaxf(c->detector.drift_bins / SLICES_PER_DRIFT, 1);
    c->slices = TPCD_MAX(TPCD_MIN(bins / wanted_bins, (uint32_t)MAX_SLICES), 1U);
    c->slice_bins = fmaxf((float)bins, 1) / (float)c->slices;
    memset(c->load, 0, (size_t)tpcd_all_rows(&c->detector) * c->slices * sizeof *c->load);
    for (uint32_t i = 0; i < clusters->count; i++)
        *load_at(c, clusters, i) += load_of(c, clusters, i);
}

/* The share of the *mean* charge that a cluster's cells hold. tpcd_whole_charge is fitted for the
 * lowest half of the samples, and would put STAR's outer chambers 4% off its inner ones here. */
static float mean_share_kept(const tpcd_config *config, const tpcd_passage *p)
{
    const float core = tpcd_charge_parameters.pulse_core * tpcd_dedx_parameters.pulse_variance *
                       square(tpcd_pulse_bins(config));
    const float within_bins = erff(tpcd_charge_parameters.half_window_bins /
                                   sqrtf(2 * (p->time_variance - p->time_slant + core)));
    const float lost = tpcd_charge_parameters.wide_loss *
                           square(fminf(p->pad_variance, tpcd_charge_parameters.max_variance)) +
                       tpcd_charge_parameters.loss_per_dip_variance * p->time_slant;
    return within_bins / (1 + lost);
}

static bool sample_of(const tpcd_charges *c, const helix *h, const tpcd_clusters *clusters,
                      uint32_t i, sample *s)
{
    const tpcd_detector *d = &c->detector;
    const tpcd_config *config = c->config;
    const int sector = clusters->sector[i], row = clusters->row[i];
    const int pad = (int)tpcd_clamp(clusters->pad[i] + 0.5F, 0, (float)d->pads[row] - 1);
    const float snp =
        (float)tpcd_crossing_sine(&h->circle, tpcd_place_on_row(d, sector, row, clusters->pad[i]));
    if (!(fabsf(snp) < tpcd_charge_parameters.max_snp && clusters->qmax[i] > 0 &&
          clusters->qtot[i] > 0))
        return false;
    const float drift =
        tpcd_clamp((clusters->time[i] - h->time0 - d->delay_bins + d->drift_bins) * d->cm_per_bin,
                   0, config->drift_length);
    const int depth = TPCD_MIN((int)(drift / config->drift_length * DEPTHS), DEPTHS - 1);
    const float length = d->pad_length[row] * c->stretch[(sector * d->rows + row) * DEPTHS + depth];
    if (isnan(length))
        return false;
    const tpcd_passage p = tpcd_passage_of(d, length, d->pad_width[row], snp, h->tgl, drift);
    const float expected = p.path * h->ionisation;

    s->pad = tpcd_pad_index(config, sector, row, pad);
    s->chamber = tpcd_chamber_of(d, sector, row);
    s->drift_us = drift / config->drift_velocity;
    s->log_qmax = logf(tpcd_whole_peak(d, &p, clusters->qmax[i]) / expected) +
                  config->attachment * s->drift_us;

    const float gain =
        config->calibration && config->calibration->gain ? config->calibration->gain[s->pad] : 1;
    const float suppressed = tpcd_charge_parameters.threshold_loss * config->digit_threshold /
                             gain * 2 * (float)M_PI * p.area;
    const bool whole = !(clusters->flags[i] & TPCD_CLUSTER_EDGE) &&
                       p.time_slant < tpcd_charge_parameters.max_dip_variance &&
                       !near_bad_pad(config, s->pad, pad, d->pads[row]);
    const float scale = 1 / (mean_share_kept(config, &p) * tpcd_pulse_bins(config) * expected *
                             tpcd_charge_parameters.mip_charge_per_cm);
    s->qtot = whole ? (clusters->qtot[i] + suppressed) * scale : NAN;
    /* Other particles' charge that the cluster finder cannot tell from this one's, on average. */
    s->pile_up = (*load_at(c, clusters, i) - load_of(c, clusters, i)) *
                 tpcd_charge_parameters.pile_up_cells * scale;
    return true;
}

static void add_to(tpcd_peak_sums *sums, double value)
{
    *sums = (tpcd_peak_sums){sums->count + 1, sums->sum + value, sums->squares + value * value};
}

static float clipped(float value, float limit)
{
    return tpcd_clamp(value, -limit, limit);
}

/* Returns whether the segment was kept for the chambers' fit. */
static bool add_segment(tpcd_charges *c, const sample *samples, int count, uint8_t flags)
{
    if (count == 0 || count < c->least_clusters[samples->chamber % TPCD_CHAMBERS])
        return false;
    float mean_peak = 0, mean_log = 0, whole = 0;
    for (const sample *s = samples; s < samples + count; s++) {
        mean_peak += s->log_qmax / (float)count;
        mean_log += isnan(s->qtot) ? 0 : logf(s->qtot);
        whole += isnan(s->qtot) ? 0 : 1;
    }
    const int chamber = samples->chamber;
    const float typical = c->typical[chamber];
    const float level = isnan(typical) ? mean_peak
                                       : typical + clipped(mean_peak - typical,
                                                           tpcd_charge_parameters.segment_clip);
    add_to(&c->chamber[chamber], level);
    for (const sample *s = samples; s < samples + count; s++)
        add_to(&c->pad[s->pad],
               level + clipped(s->log_qmax - mean_peak, tpcd_charge_parameters.cluster_clip));

    if (whole < (float)c->least_clusters[chamber % TPCD_CHAMBERS] ||
        c->segment_count == tpcd_charge_parameters.max_segments)
        return false;
    const float cap = tpcd_charge_parameters.charge_cap * expf(mean_log / whole);
    float pile_up = 0;
    tpcd_segment segment = {
        .chamber = (uint16_t)chamber, .clusters = (uint8_t)whole, .flags = flags};
    for (const sample *s = samples; s < samples + count; s++)
        if (!isnan(s->qtot)) {
            segment.charge += fminf(s->qtot, cap) / whole;
            pile_up += s->pile_up / whole;
            segment.drift_us += s->drift_us / whole;
        }
    segment.charge -= pile_up;
    if (!isfinite(segment.charge) || segment.charge <= 0)
        return false;
    c->pile_up += pile_up;
    c->kept += segment.charge;
    c->segments[c->segment_count++] = segment;
    return true;
}

static void add_frame(void *context, const tpcd_frame *frame, const tpcd_result *result)
{
    tpcd_charges *c = context;
    measure_load(c, frame->bins, &result->clusters);
    const tpcd_tracks *tracks = &result->tracks;
    for (uint32_t track = 0; track < tracks->count; track++) {
        helix h;
        if (!helix_of(&c->detector, tracks, track, &h))
            continue;
        sample samples[UINT8_MAX], next;
        int count = 0;
        uint8_t flags = h.flags | TPCD_SEGMENT_FIRST;
        for (uint32_t i = tracks->first_cluster[track]; i < tracks->first_cluster[track + 1]; i++) {
            if (!sample_of(c, &h, &result->clusters, tracks->cluster[i], &next))
                continue;
            if (count == UINT8_MAX || (count > 0 && next.chamber != samples->chamber)) {
                flags = add_segment(c, samples, count, flags) ? h.flags : flags;
                count = 0;
            }
            if (count > 0 && next.pad / (size_t)c->config->pad_stride ==
                                 samples[count - 1].pad / (size_t)c->config->pad_stride) {
                /* The cluster finder has split this row's charge in two. */
                sample *first = &samples[count - 1];
                const float qtot = first->qtot + next.qtot;
                *first = next.log_qmax > first->log_qmax ? next : *first;
                first->qtot = qtot;
            } else {
                samples[count++] = next;
            }
        }
        add_segment(c, samples, count, flags);
    }
}

bool tpcd_charges_collect(tpcd_charges *charges, tpcd_calibrator *calibrator, tpcd_error *error)
{
    charges->segment_count = 0;
    charges->pile_up = charges->kept = 0;
    memset(charges->pad, 0, tpcd_pad_table_size(charges->config) * sizeof *charges->pad);
    memset(charges->chamber, 0, sizeof charges->chamber);
    const tpcd_pass pass = {.name = "gains", .result = add_frame, .context = charges};
    return tpcd_calibrator_pass(calibrator, &pass, error);
}
