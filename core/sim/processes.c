#include "core/sim/processes.h"

/* A softer electron curls within a pad, and hardly shows as a track of its own. */
static const double LEAST_DELTA_GEV = 1e-4;
static const double BETHE_GEV_CM2_PER_G = 0.307075e-3 / 2 * 0.5; /* K / 2 times Z / A */

/* Of the positive code. What the branching ratios leave over has only neutral products. */
static const struct {
    int32_t mother;
    double branching;
    int32_t products[TPCD_SIM_MAX_PRODUCTS];
} CHANNELS[] = {
    {TPCD_PDG_PION, 1, {-TPCD_PDG_MUON, TPCD_PDG_NEUTRINO}},
    {TPCD_PDG_KAON, 0.636, {-TPCD_PDG_MUON, TPCD_PDG_NEUTRINO}},
    {TPCD_PDG_KAON, 0.207, {TPCD_PDG_PION, TPCD_PDG_PI0}},
    {TPCD_PDG_KAON, 0.056, {TPCD_PDG_PION, TPCD_PDG_PION, -TPCD_PDG_PION}},
    {TPCD_PDG_KAON, 0.051, {-TPCD_PDG_ELECTRON, TPCD_PDG_PI0, TPCD_PDG_NEUTRINO}},
    {TPCD_PDG_KAON, 0.033, {-TPCD_PDG_MUON, TPCD_PDG_PI0, TPCD_PDG_NEUTRINO}},
    {TPCD_PDG_KAON, 0.017, {TPCD_PDG_PION, TPCD_PDG_PI0, TPCD_PDG_PI0}},
    {TPCD_PDG_K0S, 0.692, {TPCD_PDG_PION, -TPCD_PDG_PION}},
    {TPCD_PDG_LAMBDA, 0.641, {TPCD_PDG_PROTON, -TPCD_PDG_PION}},
};

static double mass_of(int32_t pdg)
{
    return tpcd_sim_species_of(pdg).mass;
}

static double dot(const double *a, const double *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* A vector of this length, at this angle to `axis`, which must not lie along z. */
static void aim(const double *axis, double length, double cosine, double azimuth, double *p)
{
    const double across = hypot(axis[0], axis[1]), whole = hypot(across, axis[2]);
    const double sine = sqrt(fmax(1 - cosine * cosine, 0));
    const double up = sine * cos(azimuth), left = sine * sin(azimuth);
    const double out = (cosine * across - up * axis[2]) / whole;
    p[0] = length * (out * axis[0] - left * axis[1]) / across;
    p[1] = length * (out * axis[1] + left * axis[0]) / across;
    p[2] = length * (cosine * axis[2] + up * across) / whole;
}

static double any_azimuth(tpcd_random *random)
{
    return tpcd_random_between(random, -M_PI, M_PI);
}

/* Of either product, in the mother's rest frame. */
static double decay_momentum(double mass, double a, double b)
{
    const double square = mass * mass;
    return sqrt((square - (a + b) * (a + b)) * (square - (a - b) * (a - b))) / (2 * mass);
}

/* Parts the momentum `p` of a mass between two lighter ones, isotropically in its rest frame. */
static void split(const double *p, double mass, double a, double b, tpcd_random *random,
                  double *p_a, double *p_b)
{
    const double momentum = decay_momentum(mass, a, b);
    const double cosine = tpcd_random_between(random, -1, 1);
    aim(p, momentum, cosine, any_azimuth(random), p_a);
    const double boost =
        (dot(p, p_a) / (sqrt(dot(p, p) + mass * mass) + mass) + hypot(momentum, a)) / mass;
    for (int i = 0; i < 3; i++) {
        p_a[i] += boost * p[i];
        p_b[i] = p[i] - p_a[i];
    }
}

/* The mass of b and c together, for a decay that fills its phase space evenly. */
static double pair_mass(double mass, double a, double b, double c, tpcd_random *random)
{
    const double bound = decay_momentum(mass, a, b + c) * decay_momentum(mass - a, b, c);
    for (;;) {
        const double pair = tpcd_random_between(random, b + c, mass - a);
        if (tpcd_random_uniform(random) * bound <
            decay_momentum(mass, a, pair) * decay_momentum(pair, b, c))
            return pair;
    }
}

static int decay_into(const tpcd_sim_product *mother, const int32_t *codes, tpcd_random *random,
                      tpcd_sim_product *products)
{
    for (int i = 0; i < TPCD_SIM_MAX_PRODUCTS; i++)
        products[i].pdg = mother->pdg < 0 ? -codes[i] : codes[i];
    const double mass = mass_of(mother->pdg);
    const double a = mass_of(codes[0]), b = mass_of(codes[1]), c = mass_of(codes[2]);
    if (!codes[2]) {
        split(mother->p, mass, a, b, random, products[0].p, products[1].p);
        return 2;
    }
    const double pair = pair_mass(mass, a, b, c, random);
    double rest[3];
    split(mother->p, mass, a, pair, random, products[0].p, rest);
    split(rest, pair, b, c, random, products[1].p, products[2].p);
    return 3;
}

int tpcd_sim_decay(const tpcd_sim_product *mother, tpcd_random *random, tpcd_sim_product *products)
{
    const int32_t code = mother->pdg < 0 ? -mother->pdg : mother->pdg;
    double rest = tpcd_random_uniform(random);
    for (size_t i = 0; i < TPCD_LENGTH(CHANNELS); i++)
        if (CHANNELS[i].mother == code && (rest -= CHANNELS[i].branching) < 0)
            return decay_into(mother, CHANNELS[i].products, random, products);
    return 0;
}

/* Bethe and Heitler's sharing, 1 - 4/3 x (1 - x), and angles of about m / E to the photon. */
int tpcd_sim_convert(const tpcd_sim_product *photon, tpcd_random *random,
                     tpcd_sim_product *products)
{
    const double mass = mass_of(TPCD_PDG_ELECTRON);
    const double kinetic = sqrt(dot(photon->p, photon->p)) - 2 * mass;
    if (kinetic <= 0)
        return 0;
    double share;
    do
        share = tpcd_random_uniform(random);
    while (tpcd_random_uniform(random) > 1 - 4 * share * (1 - share) / 3);
    const double azimuth = any_azimuth(random), spread = tpcd_random_gamma(random, 2);
    for (int i = 0; i < 2; i++) {
        const double energy = mass + kinetic * (i ? 1 - share : share);
        products[i].pdg = i ? TPCD_PDG_ELECTRON : -TPCD_PDG_ELECTRON;
        aim(photon->p, sqrt(energy * energy - mass * mass), cos(spread * mass / energy),
            azimuth + i * M_PI, products[i].p);
    }
    return 2;
}

double tpcd_sim_deltas_per_gram(double beta)
{
    return BETHE_GEV_CM2_PER_G / (beta * beta * LEAST_DELTA_GEV);
}

/* The spectrum is (1 - beta^2 T / T_max) / T^2, and the angle follows from T. */
int tpcd_sim_knock_on(const tpcd_sim_product *mother, tpcd_random *random,
                      tpcd_sim_product *products)
{
    const double m = mass_of(TPCD_PDG_ELECTRON), mass = mass_of(mother->pdg);
    const double p = sqrt(dot(mother->p, mother->p)), energy = hypot(p, mass);
    const double greatest = 2 * m * p * p / (mass * mass + 2 * m * energy + m * m);
    const double kinetic = LEAST_DELTA_GEV / tpcd_random_uniform(random);
    if (kinetic > greatest ||
        tpcd_random_uniform(random) < p * p / (energy * energy) * kinetic / greatest)
        return 0;
    const double momentum = sqrt(kinetic * (kinetic + 2 * m));
    products->pdg = TPCD_PDG_ELECTRON;
    aim(mother->p, momentum, kinetic * (energy + m) / (momentum * p), any_azimuth(random),
        products->p);
    return 1;
}
