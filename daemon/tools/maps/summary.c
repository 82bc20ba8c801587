#include "daemon/tools/maps/summary.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/tools/maps/parameters.h"

#define NAME(name, meaning) #name,
#define MEANING(name, meaning) meaning,
const char *const tpcd_map_figure_names[] = {TPCD_MAP_FIGURES(NAME)};
const char *const tpcd_map_figure_meanings[] = {TPCD_MAP_FIGURES(MEANING)};

static const double MM_PER_CM = 10;

/* Sums over some rows of some sectors. */
typedef struct {
    tpcd_row_sums sums; /* with the charges' logarithms counted from their reference */
    double pad_bins;
    double rows; /* over which one track runs in it */
} region;

static int by_value(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The charge for each cm depends on the pads' length. So a row's reference is the median over the
 * sectors of the chamber that it is in, and a chamber is a run of rows of one pitch. */
static void find_references(const tpcd_maps *maps, double *reference)
{
    const tpcd_conditions *d = &maps->detector;
    for (int first = 0, end = 0; first < d->rows; first = end) {
        while (end < d->rows && (end == first || d->row[end].pitch == d->row[first].pitch))
            end++;
        double mean[TPCD_MAX_SECTORS];
        size_t count = 0;
        for (int sector = 0; sector < maps->sectors; sector++) {
            double hits = 0, sum = 0;
            for (int row = first; row < end; row++) {
                hits += maps->row[sector * d->rows + row].hits;
                sum += maps->row[sector * d->rows + row].sum[TPCD_HIT_LOG_CHARGE];
            }
            if (hits > 0)
                mean[count++] = sum / hits;
        }
        qsort(mean, count, sizeof *mean, by_value);
        for (int row = first; row < end; row++)
            reference[row] = count ? (mean[(count - 1) / 2] + mean[count / 2]) / 2 : 0;
    }
}

static region region_of(const tpcd_maps *maps, int sector, int row, double reference)
{
    region r = {maps->row[sector * maps->detector.rows + row],
                maps->row_bins * maps->detector.row[row].pads, 1};
    double *sum = &r.sums.sum[TPCD_HIT_LOG_CHARGE], *square = &r.sums.square[TPCD_HIT_LOG_CHARGE];
    const bool lacks_charges = r.sums.hits > 0 && *square == 0;
    *square += reference * (r.sums.hits * reference - 2 * *sum);
    *sum = lacks_charges ? NAN : *sum - r.sums.hits * reference;
    for (int k = TPCD_HIT_Y; maps->lacks_corrections && k <= TPCD_HIT_Z; k++)
        r.sums.sum[k] = r.sums.square[k] = NAN;
    return r;
}

static void join(region *whole, const region *part)
{
    whole->pad_bins += part->pad_bins;
    whole->sums.clusters += part->sums.clusters;
    whole->sums.hits += part->sums.hits;
    for (int k = 0; k < TPCD_HIT_VALUES; k++) {
        whole->sums.sum[k] += part->sums.sum[k];
        whole->sums.square[k] += part->sums.square[k];
    }
}

/* The clusters of one track are not independent, so errors go by the entries in one row. */
static tpcd_map_figures figures_of(const region *r)
{
    const tpcd_row_sums *s = &r->sums;
    const double tracks = s->hits / r->rows;
    tpcd_map_figures f = {.clusters = (float)s->clusters, .hits = (float)s->hits};
    f.value[TPCD_MAP_cluster_occupancy] = (float)(100 * s->clusters / r->pad_bins);
    f.error[TPCD_MAP_cluster_occupancy] = (float)(100 * sqrt(s->clusters * r->rows) / r->pad_bins);
    const double log_gain = s->sum[TPCD_HIT_LOG_CHARGE] / s->hits;
    const double variance = s->square[TPCD_HIT_LOG_CHARGE] / s->hits - log_gain * log_gain;
    f.value[TPCD_MAP_gain] = (float)exp(log_gain);
    f.error[TPCD_MAP_gain] = (float)(exp(log_gain) * sqrt(variance / tracks));
    for (int axis = 0; axis < 2; axis++) {
        const double rms = MM_PER_CM * sqrt(s->square[TPCD_HIT_Y + axis] / s->hits);
        f.value[TPCD_MAP_residual_y_mm + axis] =
            (float)(MM_PER_CM * s->sum[TPCD_HIT_Y + axis] / s->hits);
        f.error[TPCD_MAP_residual_y_mm + axis] = (float)(rms / sqrt(tracks));
        f.value[TPCD_MAP_rms_y_mm + axis] = (float)rms;
        f.error[TPCD_MAP_rms_y_mm + axis] = (float)(rms / sqrt(2 * tracks));
    }
    return f;
}

static void summarise_rows(const tpcd_maps *maps, const double *reference, tpcd_map_summary *s)
{
    const int rows = maps->detector.rows;
    region all = {.rows = rows}, by_row[TPCD_MAX_ROWS] = {0};
    for (int sector = 0; sector < maps->sectors; sector++) {
        region whole = {.rows = rows};
        for (int row = 0; row < rows; row++) {
            const region cell = region_of(maps, sector, row, reference[row]);
            s->cell[sector * rows + row] = figures_of(&cell);
            join(&whole, &cell);
            join(&by_row[row], &cell);
        }
        s->by_sector[sector] = figures_of(&whole);
        join(&all, &whole);
    }
    for (int row = 0; row < rows; row++) {
        by_row[row].rows = 1;
        s->by_row[row] = figures_of(&by_row[row]);
    }
    s->all = figures_of(&all);
}

static void note(tpcd_odd_pads *list, tpcd_odd_pad pad)
{
    if (list->count < TPCD_LISTED_PADS)
        list->listed[list->count] = pad;
    list->count++;
    list->in_sector[pad.sector]++;
}

static void find_odd_pads(const tpcd_pad_sums *pad, int sector, int row, tpcd_map_summary *s)
{
    const int pads = s->detector.row[row].pads, edge = tpcd_maps_parameters.cold_edge_pads;
    double total[2] = {0, 0}, most = 0;
    for (int i = 0; i < pads; i++) {
        total[0] += pad[i].clusters[0];
        total[1] += pad[i].clusters[1];
        most = TPCD_MAX(most, pad[i].clusters[0] + pad[i].clusters[1]);
    }
    /* Without the busiest pad, or a hot one would make all others look cold. */
    const double expected = (total[0] + total[1] - most) / TPCD_MAX(pads - 1, 1);
    for (int i = 0; i < pads; i++) {
        const double clusters = pad[i].clusters[0] + pad[i].clusters[1];
        bool hot = pads > 1;
        for (int half = 0; hot && half < 2; half++)
            hot = pad[i].clusters[half] >
                  tpcd_maps_parameters.hot_excess + tpcd_maps_parameters.hot_ratio *
                                                        (total[half] - pad[i].clusters[half]) /
                                                        (pads - 1);
        const bool cold = i >= edge && i < pads - edge &&
                          expected >= tpcd_maps_parameters.cold_min_expected &&
                          clusters < tpcd_maps_parameters.cold_ratio * expected;
        if (hot || cold)
            note(hot ? &s->hot : &s->cold,
                 (tpcd_odd_pad){sector, row, i, (float)(clusters / fmax(expected, 1))});
    }
}

static tpcd_pad_figures pad_figures_of(const tpcd_pad_sums *pad, double reference)
{
    static const float steps[TPCD_HIT_VALUES] = {64, 200, 200}, steps_per_octave = 8;
    const float clusters = pad->clusters[0] + pad->clusters[1];
    tpcd_pad_figures f = {0};
    if (clusters > 0)
        f.occupancy = (uint8_t)fminf(steps_per_octave * log2f(1 + clusters) + 0.5F, UINT8_MAX);
    if (!(pad->hits > 0))
        return f;
    f.hits = (uint8_t)fminf(ceilf(pad->hits), UINT8_MAX);
    for (int k = 0; k < TPCD_HIT_VALUES; k++) {
        const float mean =
            pad->sum[k] / pad->hits - (k == TPCD_HIT_LOG_CHARGE ? (float)reference : 0);
        f.mean[k] = (int8_t)lrintf(fmaxf(fminf(steps[k] * mean, INT8_MAX), -INT8_MAX));
    }
    return f;
}

tpcd_map_summary *tpcd_maps_summarise(const tpcd_maps *maps)
{
    tpcd_map_summary *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    const int rows = maps->detector.rows;
    s->detector = maps->detector;
    s->sectors = maps->sectors;
    s->sector_pads = tpcd_maps_sector_pads(maps);
    s->frames = maps->frames;
    s->pad_bins = maps->pad_bins;
    s->cell = malloc((size_t)s->sectors * (size_t)rows * sizeof *s->cell);
    s->pad = malloc((size_t)s->sectors * s->sector_pads * sizeof *s->pad);
    if (!s->cell || !s->pad) {
        tpcd_map_summary_free(s);
        return NULL;
    }
    double *reference = s->log_charge;
    find_references(maps, reference);
    summarise_rows(maps, reference, s);
    size_t next = 0;
    for (int sector = 0; sector < s->sectors; sector++)
        for (int row = 0; row < rows; row++) {
            find_odd_pads(&maps->pad[next], sector, row, s);
            for (int pad = 0; pad < s->detector.row[row].pads; pad++, next++)
                s->pad[next] = pad_figures_of(&maps->pad[next], reference[row]);
        }
    return s;
}

void tpcd_map_summary_free(tpcd_map_summary *summary)
{
    if (!summary)
        return;
    free(summary->cell);
    free(summary->pad);
    free(summary);
}

static void print_value(FILE *csv, double value)
{
    fprintf(csv, isfinite(value) ? ",%.4g" : ",", value);
}

void tpcd_map_print_pads(const tpcd_maps *maps, const tpcd_map_summary *s, FILE *csv)
{
    fputs("sector,row,pad,clusters,hits,gain,residual_y_mm,residual_z_mm\n", csv);
    const tpcd_pad_sums *sums = maps->pad;
    for (int cell = 0; cell < s->sectors * s->detector.rows; cell++) {
        const int row = cell % s->detector.rows;
        const float *known = s->cell[cell].value; /* its gain is NaN in a file without charges */
        for (int pad = 0; pad < s->detector.row[row].pads; pad++, sums++) {
            fprintf(csv, "%d,%d,%d,%ld,%ld", cell / s->detector.rows, row, pad,
                    (long)(sums->clusters[0] + sums->clusters[1]), (long)sums->hits);
            const double log_gain =
                sums->sum[TPCD_HIT_LOG_CHARGE] / sums->hits - s->log_charge[row];
            print_value(csv, isnan(known[TPCD_MAP_gain]) ? NAN : exp(log_gain));
            for (int k = TPCD_HIT_Y; k <= TPCD_HIT_Z; k++)
                print_value(csv,
                            maps->lacks_corrections ? NAN : MM_PER_CM * sums->sum[k] / sums->hits);
            fputc('\n', csv);
        }
    }
}
