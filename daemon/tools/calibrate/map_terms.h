/* One side's distortions as a sum of smooth terms. Three fields make up an electron's shift:
 *
 *   dr = R − ωτ A,   r dφ = A + ωτ R,   dz = Z
 *
 * R and A are its drift in the radial and the azimuthal electric field, which the magnetic field
 * turns. Each is a series of Chebyshev polynomials in ln r and in the drift length, times harmonics
 * in φ. Electrostatics says that all vanish at the pads, that Z vanishes at the electrode too, and
 * that A has no mean over φ.
 *
 * Positions are global, in cm, but z counts from the electrode toward the side's pads. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_TERMS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_TERMS_H

#include "core/model/calibration.h"

typedef enum { TPCD_RADIAL, TPCD_AZIMUTHAL, TPCD_AXIAL, TPCD_MAP_FIELDS } tpcd_map_field;

/* The unknowns begin with these, which the tracks need and the map does not. */
enum { TPCD_BEAM_X, TPCD_BEAM_Y, TPCD_WALL_LOSS, TPCD_FIRST_TERM };

enum { TPCD_MAP_HARMONICS = 6, TPCD_MAX_UNKNOWNS = 512 };

typedef struct {
    uint8_t field, wave; /* waves are 1, cos φ, sin φ, cos 2φ and so on */
    uint8_t radial_order, drift_order;
} tpcd_map_term;

typedef struct {
    double inner_radius, outer_radius; /* of the series; beyond them the nearest value holds */
    double inner_wall, outer_wall, drift_length, omega_tau;
    int even, all; /* unknowns; the first `even` do not depend on φ */
    int per_wave;  /* the others come wave by wave, in the same order for each */
    tpcd_map_term term[TPCD_MAX_UNKNOWNS];
} tpcd_map_terms;

void tpcd_map_terms_init(tpcd_map_terms *terms, const tpcd_config *config, double omega_tau);

/* The terms' values at a place, for the first `count` unknowns, which end with a whole wave. */
void tpcd_map_terms_at(const tpcd_map_terms *terms, int count, const double place[3],
                       double *values);

/* The shift (dr, r dφ, dz) that these coefficients give. */
void tpcd_map_shift_at(const tpcd_map_terms *terms, int count, const double *coefficients,
                       const double place[3], double shift[3]);

#endif
