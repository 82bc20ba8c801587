#include "core/sim/collision.h"

enum { ELECTRON = 11, PION = 211, KAON = 321, PROTON = 2212, SPECIES = 4 };

/* pT is a ratio of two gamma variates: it rises as pT^(rise - 1), and falls as pT^-(fall + 1). */
typedef struct {
    int32_t pdg;
    double abundance, mean_pt;
    int rise, fall;
} spectrum;

static const spectrum PRIMARIES[][SPECIES] = {
    [TPCD_SIM_PP] = {{PION, 0.83, 0.48, 2, 8},
                     {KAON, 0.11, 0.80, 3, 6},
                     {PROTON, 0.05, 0.95, 3, 6},
                     {ELECTRON, 0.01, 0.25, 2, 6}},
    [TPCD_SIM_PBPB] = {{PION, 0.82, 0.56, 2, 12},
                       {KAON, 0.13, 0.92, 3, 14},
                       {PROTON, 0.04, 1.35, 4, 16},
                       {ELECTRON, 0.01, 0.25, 2, 6}},
};

/* Decays, conversions and knock-outs from the material. */
static const spectrum SECONDARIES[SPECIES] = {{PION, 0.55, 0.35, 2, 8},
                                              {ELECTRON, 0.28, 0.15, 2, 6},
                                              {PROTON, 0.15, 0.55, 4, 10},
                                              {KAON, 0.02, 0.55, 3, 8}};

static const double SECONDARIES_PER_PRIMARY = 0.25, LOOPERS_PER_PRIMARY = 0.04;
static const double SECONDARY_DEFLECTION =
    0.25; /* RMS against the line from the vertex: phi and eta */
static const double LOOPER_LEAST_PT = 0.005, LOOPER_GREATEST_PT = 0.06, LOOPER_ETA_RMS = 0.4;

static const double PP_DNDETA = 7;
static const int PP_MULTIPLICITY_SHAPE = 2;
/* Over the centrality c from 0 to 1, dN/deta goes as (1 - c)^3. */
static const double PBPB_CENTRAL_DNDETA = 2100;
static const int PBPB_CENTRALITY_POWER = 3;

static const double VERTEX_RMS_ACROSS_CM = 0.005, VERTEX_RMS_ALONG_CM = 6;
static const double GREATEST_ETA = 3;

static const double BEAM_DIVERGENCE = 0.05; /* RMS, radians */
static const double BEAM_SPOT = 0.7;        /* of the first row's width, and of the drift */
static const double BEAM_RUN_UP_CM = 0.5;

float tpcd_sim_mass(int32_t pdg)
{
    static const struct {
        int32_t pdg;
        float gev;
    } masses[SPECIES] = {
        {PION, 0.139570F}, {KAON, 0.493677F}, {PROTON, 0.938272F}, {ELECTRON, 0.000511F}};
    for (int i = 0; i < SPECIES; i++)
        if (pdg == masses[i].pdg || pdg == -masses[i].pdg)
            return masses[i].gev;
    return 0;
}

float tpcd_sim_charge(int32_t pdg)
{
    return pdg == -ELECTRON || pdg > ELECTRON ? 1 : -1;
}

double tpcd_sim_mean_dndeta(const tpcd_sim_options *options)
{
    if (options->system == TPCD_SIM_BEAM)
        return options->beam_particles;
    if (options->dndeta > 0)
        return options->dndeta;
    return options->system == TPCD_SIM_PP ? PP_DNDETA
                                          : PBPB_CENTRAL_DNDETA / (PBPB_CENTRALITY_POWER + 1);
}

static double draw_dndeta(const tpcd_sim_options *options, tpcd_random *random)
{
    if (options->dndeta > 0)
        return options->dndeta;
    if (options->system == TPCD_SIM_PP)
        return PP_DNDETA * tpcd_random_gamma(random, PP_MULTIPLICITY_SHAPE) / PP_MULTIPLICITY_SHAPE;
    return PBPB_CENTRAL_DNDETA * pow(tpcd_random_uniform(random), PBPB_CENTRALITY_POWER);
}

/* Beyond this a primary leaves through the end before it reaches the first row. */
static double eta_limit(const tpcd_sim_model *model)
{
    const double length = model->config.drift_length + 2 * VERTEX_RMS_ALONG_CM;
    return fmin(asinh(length / model->config.row[0].x), GREATEST_ETA);
}

tpcd_sim_collision tpcd_sim_collide(const tpcd_sim_model *model, tpcd_random random, double time)
{
    tpcd_sim_collision collision = {.time = time, .random = random};
    if (model->options.gun_count > 0) {
        collision.particles = collision.primaries = model->options.gun_count;
        return collision;
    }
    if (model->options.system == TPCD_SIM_BEAM) {
        collision.particles = collision.primaries = model->options.beam_particles;
        return collision;
    }
    collision.x = (float)(VERTEX_RMS_ACROSS_CM * tpcd_random_normal(&random));
    collision.y = (float)(VERTEX_RMS_ACROSS_CM * tpcd_random_normal(&random));
    collision.z = (float)(VERTEX_RMS_ALONG_CM * tpcd_random_normal(&random));
    const double mean = draw_dndeta(&model->options, &random) * 2 * eta_limit(model);
    collision.primaries = tpcd_random_poisson(&random, mean);
    collision.secondaries = tpcd_random_poisson(&random, mean * SECONDARIES_PER_PRIMARY);
    collision.particles = collision.primaries + collision.secondaries +
                          tpcd_random_poisson(&random, mean * LOOPERS_PER_PRIMARY);
    return collision;
}

static void draw_species(tpcd_sim_origin *origin, const spectrum *species, tpcd_random *random)
{
    const spectrum *last = species + SPECIES - 1;
    double rest = tpcd_random_uniform(random);
    while (species < last && (rest -= species->abundance) > 0)
        species++;
    const double above = tpcd_random_gamma(random, species->rise) / species->rise;
    const double below = tpcd_random_gamma(random, species->fall) / (species->fall - 1);
    origin->pdg = species->pdg;
    origin->pt = (float)(species->mean_pt * above / below);
}

static void move_out(const tpcd_sim_model *model, tpcd_sim_origin *origin, double radius)
{
    origin->x += (float)radius * cosf(origin->phi);
    origin->y += (float)radius * sinf(origin->phi);
    origin->z += (float)radius * tpcd_sim_sinh(model, origin->eta);
}

/* Most are born inside the wall, and some well into the gas. */
static void make_secondary(tpcd_sim_origin *origin, const tpcd_sim_model *model,
                           tpcd_random *random)
{
    static const double reach = 0.7; /* of the chamber's radius */
    draw_species(origin, SECONDARIES, random);
    move_out(model, origin, reach * model->last_radius * pow(tpcd_random_uniform(random), 2));
    origin->phi += (float)(SECONDARY_DEFLECTION * tpcd_random_normal(random));
    origin->eta += (float)(SECONDARY_DEFLECTION * tpcd_random_normal(random));
}

/* A soft electron, set free anywhere in the gas. */
static void make_looper(tpcd_sim_origin *origin, const tpcd_sim_model *model, tpcd_random *random)
{
    const double length = model->config.drift_length;
    move_out(model, origin, tpcd_random_between(random, model->first_x, model->last_radius));
    origin->z = (float)tpcd_random_between(random, -length, length);
    origin->pdg = ELECTRON;
    origin->pt =
        (float)exp(tpcd_random_between(random, log(LOOPER_LEAST_PT), log(LOOPER_GREATEST_PT)));
    origin->phi = (float)tpcd_random_between(random, -M_PI, M_PI);
    origin->eta = (float)(LOOPER_ETA_RMS * tpcd_random_normal(random));
}

/* A pion that enters sector 0 just before its first row. */
static tpcd_sim_origin beam_particle(const tpcd_sim_model *model, tpcd_random *random)
{
    const tpcd_config *config = &model->config;
    const double alpha = M_PI / config->sectors_per_side;
    const double x =
        fmax(model->first_x - BEAM_RUN_UP_CM, (model->first_x + model->wall_radius) / 2);
    const double width = (double)config->row[0].pads * config->row[0].pad_width;
    const double y = width * BEAM_SPOT * tpcd_random_between(random, -0.5, 0.5);
    const double depth = 0.5 + BEAM_SPOT * tpcd_random_between(random, -0.5, 0.5);
    const double eta = BEAM_DIVERGENCE * tpcd_random_normal(random);
    return (tpcd_sim_origin){.pdg = PION,
                             .pt = (float)(model->options.beam_momentum / cosh(eta)),
                             .eta = (float)eta,
                             .phi = (float)(alpha + BEAM_DIVERGENCE * tpcd_random_normal(random)),
                             .x = (float)(x * cos(alpha) - y * sin(alpha)),
                             .y = (float)(x * sin(alpha) + y * cos(alpha)),
                             .z = (float)(depth * config->drift_length)};
}

tpcd_sim_origin tpcd_sim_emit(const tpcd_sim_model *model, const tpcd_sim_collision *collision,
                              uint32_t number, tpcd_random *random)
{
    if (model->options.gun_count > 0)
        return model->options.gun[number];
    if (model->options.system == TPCD_SIM_BEAM)
        return beam_particle(model, random);
    tpcd_sim_origin origin = {.x = collision->x, .y = collision->y, .z = collision->z};
    origin.phi = (float)tpcd_random_between(random, -M_PI, M_PI);
    origin.eta = (float)(eta_limit(model) * tpcd_random_between(random, -1, 1));
    if (number < collision->primaries)
        draw_species(&origin, PRIMARIES[model->options.system], random);
    else if (number < collision->primaries + collision->secondaries)
        make_secondary(&origin, model, random);
    else
        make_looper(&origin, model, random);
    origin.pdg *= tpcd_random_bits(random) & 1 ? 1 : -1;
    return origin;
}
