/* The detector as the simulator sees it: geometry and signal figures, worked into tables once.
 * Read-only afterwards, and shared by all threads. Lengths are in cm. */
#ifndef TPCD_CORE_SIM_MODEL_H
#define TPCD_CORE_SIM_MODEL_H

#include <math.h>

#include "core/model/calibration.h"
#include "core/sim/sim.h"

enum {
    /* A distribution is a table of equally likely values, so that a draw is one load. */
    TPCD_SIM_TABLE_BITS = 12,
    TPCD_SIM_TABLE_SIZE = 1 << TPCD_SIM_TABLE_BITS,
    /* A deck is such a table, shuffled. A hand of neighbours from it is as good as that many
     * draws, and costs one vector load. */
    TPCD_SIM_HAND = 8,
    TPCD_SIM_DECK_SIZE = TPCD_SIM_TABLE_SIZE + TPCD_SIM_HAND,
    TPCD_SIM_PHASES = 64,    /* arrival times told apart within a bin */
    TPCD_SIM_PULSE_BINS = 4, /* a longer pulse is added in several parts */
    TPCD_SIM_STRIPS_PER_CM = 100,
};

#define TPCD_SIM_EV_PER_ELECTRON 37.3
#define TPCD_SIM_ELECTRON_LOSS 0.472 /* at the amplification */
#define TPCD_SIM_STEP_CM 2.0F        /* the longest straight piece of a path */

/* A pad's samples in this bin and the next ones, in ADC counts. */
typedef float tpcd_sim_pulse __attribute__((vector_size(TPCD_SIM_PULSE_BINS * sizeof(float))));

typedef struct {
    float pads_per_cm, middle; /* on arcs, pads per radian */
    uint32_t pads;
    uint32_t first_pad; /* counting through the sector */
} tpcd_sim_row;

/* In a sector's coordinates. */
typedef struct {
    double least_x, greatest_x, half_width;
} tpcd_sim_box;

typedef struct {
    tpcd_config config;
    tpcd_sim_options options;
    tpcd_chambers chambers;
    tpcd_calibration flaws; /* the configuration's, or one with every part absent */

    float first_x;                  /* the first row's inner edge */
    tpcd_sim_box pad_box;           /* around a sector's pads */
    float wall_radius, last_radius; /* the inner vessel, and where particles end */
    float bins_per_cm;              /* of drift */
    float offset_bins;              /* by which all signals are late */
    int drift_bins;                 /* a full drift */
    int spread_bins;                /* from a step's first possible sample to its last */

    uint32_t pads;                       /* in a sector */
    tpcd_sim_row row[TPCD_MAX_ROWS + 1]; /* the last has no pads, and stands for the gaps */
    uint32_t strips;
    uint16_t *strip_row; /* of each narrow strip in x, from first_x on; one more is off the pads */
    uint8_t *pad_row;

    float useful_fraction;                  /* of ionisations: an electron is not lost */
    uint8_t survivors[TPCD_SIM_TABLE_SIZE]; /* electrons not lost, in a useful ionisation */
    float normal[TPCD_SIM_DECK_SIZE], exponential[TPCD_SIM_DECK_SIZE];
    float greatest_normal;
    float avalanche[TPCD_SIM_DECK_SIZE]; /* a survivor's pulse height, ADC counts */
    /* Noise on a signal, and noise that passes the threshold alone. */
    float noise[2][TPCD_SIM_TABLE_SIZE];
    double noise_digit_chance; /* per pad and bin */

    int pulse_parts;
    tpcd_sim_pulse *pulse; /* [part][phase] */
} tpcd_sim_model;

/* The configuration and the options must be valid. */
tpcd_sim_model *tpcd_sim_model_create(const tpcd_config *config, const tpcd_sim_options *options,
                                      tpcd_error *error);
void tpcd_sim_model_destroy(tpcd_sim_model *model);

/* Takes a table index off the low end of `bits`. */
TPCD_INLINE uint32_t tpcd_sim_draw(uint64_t *bits)
{
    const uint32_t index = *bits % TPCD_SIM_TABLE_SIZE;
    *bits >>= TPCD_SIM_TABLE_BITS;
    return index;
}

/* The furthest that diffusion moves an electron along a drift of this length. */
float tpcd_sim_diffusion_reach(const tpcd_sim_model *model, float drift);

/* A double rounded to a float hides the errors in which one libm differs from another. */
TPCD_FN float tpcd_sim_sinh(const tpcd_sim_model *model, float x)
{
    return model->options.portable ? (float)sinh((double)x) : sinhf(x);
}

TPCD_FN float tpcd_sim_cosh(const tpcd_sim_model *model, float x)
{
    return model->options.portable ? (float)cosh((double)x) : coshf(x);
}

TPCD_FN float tpcd_sim_atan2(const tpcd_sim_model *model, float y, float x)
{
    return model->options.portable ? (float)atan2((double)y, (double)x) : atan2f(y, x);
}

#endif
