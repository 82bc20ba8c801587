#include "daemon/tools/calibrate/map_terms.h"

#include <math.h>

#include "daemon/tools/calibrate/map_parameters.h"

enum { MAX_ORDERS = 8, WAVES = 2 * TPCD_MAP_HARMONICS + 1 };

/* How many orders each field has in r and along the drift: without φ, and in each harmonic. */
static const struct {
    int radial, drift;
} orders[2][TPCD_MAP_FIELDS] = {{{8, 6}, {0, 0}, {7, 5}}, {{5, 3}, {4, 2}, {4, 2}}};

void tpcd_map_terms_init(tpcd_map_terms *terms, const tpcd_config *config, double omega_tau)
{
    const tpcd_row *last = &config->row[config->rows - 1];
    const double margin = tpcd_map_parameters.wall_margin_cm;
    const double first = config->row[0].x,
                 corner = hypot(last->x, last->pads * (last->pad_width / 2.0));
    const double reach = fmax(tpcd_map_parameters.reach_share * first, margin);
    *terms = (tpcd_map_terms){.inner_radius = fmax(first - reach, first / 3),
                              .outer_radius = corner + reach,
                              .inner_wall = fmax(first - margin, first / 2),
                              .outer_wall = corner + margin,
                              .drift_length = config->drift_length,
                              .omega_tau = omega_tau,
                              .all = TPCD_FIRST_TERM};
    for (int wave = 0; wave < WAVES; wave++) {
        for (int field = 0; field < TPCD_MAP_FIELDS; field++)
            for (int i = 0; i < orders[wave > 0][field].radial; i++)
                for (int j = 0; j < orders[wave > 0][field].drift; j++)
                    terms->term[terms->all++] =
                        (tpcd_map_term){(uint8_t)field, (uint8_t)wave, (uint8_t)i, (uint8_t)j};
        if (wave == 0)
            terms->even = terms->all;
    }
    terms->per_wave = (terms->all - terms->even) / (WAVES - 1);
    assert(terms->all < TPCD_MAX_UNKNOWNS);
}

/* Times `factor`, for a share of the range from 0 to 1. */
static void chebyshev(double share, double factor, double values[MAX_ORDERS])
{
    const double x = 2 * share - 1;
    values[0] = factor;
    values[1] = factor * x;
    for (int i = 2; i < MAX_ORDERS; i++)
        values[i] = 2 * x * values[i - 1] - values[i - 2];
}

static double within_range(double share)
{
    return share > 0 ? TPCD_MIN(share, 1) : 0;
}

/* The terms up to those of the first wave in φ, without that factor, and the waves. */
static void factors_at(const tpcd_map_terms *terms, const double place[3], double *values,
                       double wave[WAVES])
{
    const double radius = sqrt(place[0] * place[0] + place[1] * place[1]);
    const double drift = within_range(1 - place[2] / terms->drift_length);
    double radial[MAX_ORDERS], along[TPCD_MAP_FIELDS][MAX_ORDERS];
    chebyshev(within_range(log(radius / terms->inner_radius) /
                           log(terms->outer_radius / terms->inner_radius)),
              1, radial);
    chebyshev(drift, drift, along[TPCD_RADIAL]);
    chebyshev(drift, drift, along[TPCD_AZIMUTHAL]);
    chebyshev(drift, 4 * drift * (1 - drift), along[TPCD_AXIAL]);
    wave[0] = 1;
    wave[1] = place[0] / radius;
    wave[2] = place[1] / radius;
    for (int i = 3; i < WAVES; i += 2) {
        wave[i] = wave[i - 2] * wave[1] - wave[i - 1] * wave[2];
        wave[i + 1] = wave[i - 2] * wave[2] + wave[i - 1] * wave[1];
    }
    for (int k = 0; k < TPCD_FIRST_TERM; k++)
        values[k] = 0;
    for (int k = TPCD_FIRST_TERM; k < terms->even + terms->per_wave; k++) {
        const tpcd_map_term t = terms->term[k];
        values[k] = radial[t.radial_order] * along[t.field][t.drift_order];
    }
}

void tpcd_map_terms_at(const tpcd_map_terms *terms, int count, const double place[3],
                       double *values)
{
    double shape[TPCD_MAX_UNKNOWNS], wave[WAVES];
    factors_at(terms, place, shape, wave);
    memcpy(values, shape, (size_t)TPCD_MIN(count, terms->even) * sizeof *values);
    for (int first = terms->even, w = 1; first < count; first += terms->per_wave, w++)
        for (int k = 0; k < terms->per_wave; k++)
            values[first + k] = shape[terms->even + k] * wave[w];
}

void tpcd_map_shift_at(const tpcd_map_terms *terms, int count, const double *coefficients,
                       const double place[3], double shift[3])
{
    double shape[TPCD_MAX_UNKNOWNS], wave[WAVES], field[TPCD_MAP_FIELDS] = {0};
    if (count > TPCD_FIRST_TERM) {
        factors_at(terms, place, shape, wave);
        double summed[TPCD_MAX_UNKNOWNS]; /* over the waves */
        memcpy(summed, coefficients, (size_t)terms->even * sizeof *summed);
        memset(summed + terms->even, 0, (size_t)terms->per_wave * sizeof *summed);
        for (int first = terms->even, w = 1; first < count; first += terms->per_wave, w++)
            for (int k = 0; k < terms->per_wave; k++)
                summed[terms->even + k] += coefficients[first + k] * wave[w];
        for (int k = TPCD_FIRST_TERM, end = terms->even + terms->per_wave; k < end;) {
            const int current = terms->term[k].field;
            double sum = 0;
            for (; k < end && terms->term[k].field == current; k++)
                sum += summed[k] * shape[k];
            field[current] += sum;
        }
    }
    shift[0] = field[TPCD_RADIAL] - terms->omega_tau * field[TPCD_AZIMUTHAL];
    shift[1] = field[TPCD_AZIMUTHAL] + terms->omega_tau * field[TPCD_RADIAL];
    shift[2] = field[TPCD_AXIAL];
}
