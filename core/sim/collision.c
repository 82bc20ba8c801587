#include "core/sim/collision.h"

enum { SPECIES = 4 };

/* pT is a ratio of two gamma variates: it rises as pT^(rise - 1), and falls as pT^-(fall + 1). */
typedef struct {
    int32_t pdg;
    double abundance, mean_pt;
    int rise, fall;
} spectrum;

static const spectrum PRIMARIES[][SPECIES] = {
    [TPCD_SIM_PP] = {{TPCD_PDG_PION, 0.83, 0.48, 2, 8},
                     {TPCD_PDG_KAON, 0.11, 0.80, 3, 6},
                     {TPCD_PDG_PROTON, 0.05, 0.95, 3, 6},
                     {TPCD_PDG_ELECTRON, 0.01, 0.25, 2, 6}},
    [TPCD_SIM_PBPB] = {{TPCD_PDG_PION, 0.82, 0.56, 2, 12},
                       {TPCD_PDG_KAON, 0.13, 0.92, 3, 14},
                       {TPCD_PDG_PROTON, 0.04, 1.35, 4, 16},
                       {TPCD_PDG_ELECTRON, 0.01, 0.25, 2, 6}},
};

/* Decays, conversions and knock-outs from the material. */
static const spectrum SECONDARIES[SPECIES] = {{TPCD_PDG_PION, 0.55, 0.35, 2, 8},
                                              {TPCD_PDG_ELECTRON, 0.28, 0.15, 2, 6},
                                              {TPCD_PDG_PROTON, 0.15, 0.55, 4, 10},
                                              {TPCD_PDG_KAON, 0.02, 0.55, 3, 8}};

static const spectrum V0S[][SPECIES] = {
    [TPCD_SIM_PP] = {{TPCD_PDG_K0S, 0.65, 0.80, 3, 6}, {TPCD_PDG_LAMBDA, 0.35, 1.10, 3, 6}},
    [TPCD_SIM_PBPB] = {{TPCD_PDG_K0S, 0.70, 0.92, 3, 14}, {TPCD_PDG_LAMBDA, 0.30, 1.50, 4, 16}},
};
static const spectrum PHOTONS[SPECIES] = {{TPCD_PDG_PHOTON, 1, 0.28, 1, 8}}; /* of pi0 decays */

static const double V0S_PER_PRIMARY = 0.09, PHOTONS_PER_PRIMARY = 1;
static const double COSMIC_MEDIAN_GEV = 4, COSMIC_LOG_RMS = 1.1;
static const double SECONDARIES_PER_PRIMARY = 0.25, LOOPERS_PER_PRIMARY = 0.04;
static const double SECONDARY_DEFLECTION =
    0.25; /* RMS against the line from the vertex: phi and eta */
static const double LOOPER_LEAST_PT = 0.005, LOOPER_GREATEST_PT = 0.06, LOOPER_ETA_RMS = 0.4;

static const double PP_DNDETA = 7;
static const int PP_MULTIPLICITY_SHAPE = 2;
/* Over the centrality c from 0 to 1, dN/deta goes as (1 - c)^3. */
static const double PBPB_CENTRAL_DNDETA = 2100;
static const int PBPB_CENTRALITY_POWER = 3;

static const double VERTEX_RMS_ACROSS_CM = 0.005;
static const double GREATEST_ETA = 3;

static const double BEAM_DIVERGENCE = 0.05; /* RMS, radians */
static const double BEAM_SPOT = 0.7;        /* of the first row's width, and of the drift */
static const double BEAM_RUN_UP_CM = 0.5;

double tpcd_sim_mean_dndeta(const tpcd_sim_options *options)
{
    if (options->system == TPCD_SIM_BEAM)
        return options->beam_particles;
    if (options->system == TPCD_SIM_COSMICS)
        return 1;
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
    const double length = model->config.drift_length + 2.0 * model->config.vertex_sigma_z;
    return fmin(asinh(length / model->config.row[0].x), GREATEST_ETA);
}

tpcd_sim_collision tpcd_sim_cosmic(tpcd_random random, double time)
{
    return (tpcd_sim_collision){
        .time = time, .random = random, .id = TPCD_SIM_NOBODY, .particles = 1, .cosmic = true};
}

void tpcd_sim_draw_vertex(const tpcd_sim_model *model, tpcd_sim_collision *collision,
                          tpcd_random *random)
{
    collision->x =
        model->config.beam_x + (float)(VERTEX_RMS_ACROSS_CM * tpcd_random_normal(random));
    collision->y =
        model->config.beam_y + (float)(VERTEX_RMS_ACROSS_CM * tpcd_random_normal(random));
    collision->z = (float)(model->config.vertex_sigma_z * tpcd_random_normal(random));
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
    if (model->options.system == TPCD_SIM_COSMICS)
        return tpcd_sim_cosmic(random, time);
    tpcd_sim_draw_vertex(model, &collision, &random);
    const double mean = draw_dndeta(&model->options, &random) * 2 * eta_limit(model);
    collision.primaries = tpcd_random_poisson(&random, mean);
    collision.secondaries = tpcd_random_poisson(&random, mean * SECONDARIES_PER_PRIMARY);
    collision.loopers = tpcd_random_poisson(&random, mean * LOOPERS_PER_PRIMARY);
    if (model->options.v0s)
        collision.v0s = tpcd_random_poisson(&random, mean * V0S_PER_PRIMARY);
    collision.particles =
        collision.primaries + collision.secondaries + collision.loopers + collision.v0s;
    if (model->options.conversions)
        collision.particles += tpcd_random_poisson(&random, mean * PHOTONS_PER_PRIMARY);
    return collision;
}

static void draw_species(tpcd_sim_origin *origin, const spectrum *species, tpcd_random *random)
{
    const spectrum *last = species + SPECIES - 1;
    double rest = tpcd_random_uniform(random);
    while (species < last && species[1].pdg && (rest -= species->abundance) > 0)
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
    origin->pdg = TPCD_PDG_ELECTRON;
    origin->pt =
        (float)exp(tpcd_random_between(random, log(LOOPER_LEAST_PT), log(LOOPER_GREATEST_PT)));
    origin->phi = (float)tpcd_random_between(random, -M_PI, M_PI);
    origin->eta = (float)(LOOPER_ETA_RMS * tpcd_random_normal(random));
}

/* A pion that enters sector 0 just before its first row. */
static tpcd_sim_origin beam_particle(const tpcd_sim_model *model, tpcd_random *random)
{
    const tpcd_config *config = &model->config;
    const double alpha = M_PI * tpcd_sector_half_turns(config, 0);
    const double row_x =
        fmax(model->first_x - BEAM_RUN_UP_CM, (model->first_x + model->wall_radius) / 2);
    const double width = (double)config->row[0].pads * config->row[0].pad_width;
    const double y = width * BEAM_SPOT * tpcd_random_between(random, -0.5, 0.5);
    const double x =
        config->row_shape == TPCD_ROWS_ARC ? sqrt(fmax(row_x * row_x - y * y, 0)) : row_x;
    const double depth = 0.5 + BEAM_SPOT * tpcd_random_between(random, -0.5, 0.5);
    const double eta = BEAM_DIVERGENCE * tpcd_random_normal(random);
    return (tpcd_sim_origin){.pdg = TPCD_PDG_PION,
                             .pt = (float)(model->options.beam_momentum / cosh(eta)),
                             .eta = (float)eta,
                             .phi = (float)(alpha + BEAM_DIVERGENCE * tpcd_random_normal(random)),
                             .x = (float)(x * cos(alpha) - y * sin(alpha)),
                             .y = (float)(x * sin(alpha) + y * cos(alpha)),
                             .z = (float)(depth * config->drift_length)};
}

/* A stretch of a line, by the path in the transverse plane. It is empty unless `from` < `to`. */
typedef struct {
    double from, to;
} span;

/* The part of it on which `start` + path × `slope` lies between `least` and `greatest`. */
static span clip(span s, double start, double slope, double least, double greatest)
{
    const double a = (least - start) / slope, b = (greatest - start) / slope;
    return (span){fmax(s.from, fmin(a, b)), fmin(s.to, fmax(a, b))};
}

/* Where a line that is within the cylinder for `inside` enters the chamber, or else infinity. A
 * ring of sectors fills the cylinder, but one or two may take a small part of it. */
static double entry(const tpcd_sim_model *model, span inside, double dca, double phi)
{
    enum { LEAST_RING = 3 };
    const tpcd_config *config = &model->config;
    const tpcd_sim_box box = model->pad_box;
    if (config->sectors_per_side >= LEAST_RING)
        return inside.from < inside.to ? inside.from : INFINITY;
    double first = INFINITY;
    for (int sector = 0; sector < config->sectors_per_side; sector++) {
        const double angle = phi - M_PI * tpcd_sector_half_turns(config, sector);
        span s = clip(inside, -dca * sin(angle), cos(angle), box.least_x, box.greatest_x);
        s = clip(s, dca * cos(angle), sin(angle), -box.half_width, box.half_width);
        if (s.from < s.to)
            first = fmin(first, s.from);
    }
    return first;
}

/* A muon where it enters the chamber. The flux falls as the square of the zenith angle's cosine,
 * and y points up. Lines are drawn through a disc that covers the chamber, until one meets it. */
static tpcd_sim_origin cosmic_muon(const tpcd_sim_model *model, tpcd_random *random)
{
    static const double just_inside = 0.9999;
    const double radius = just_inside * model->last_radius;
    const double length = just_inside * model->config.drift_length;
    const double least_z = model->config.sides == 2 ? -length : 0;
    for (;;) {
        const double cosine = cbrt(tpcd_random_uniform(random)), sine = sqrt(1 - cosine * cosine);
        const double bearing = tpcd_random_between(random, -M_PI, M_PI);
        const double phi = atan2(-cosine, sine * cos(bearing)), dz = sine * sin(bearing);
        const double across = sqrt(1 - dz * dz), tgl = dz / across;
        /* Where the line is closest to the beam line. */
        const double dca = radius * tpcd_random_between(random, -1, 1);
        const double z = hypot(radius, length) * tpcd_random_between(random, -1, 1) / across;
        const double half_chord = sqrt(radius * radius - dca * dca);
        const span inside = clip((span){-half_chord, half_chord}, z, tgl, least_z, length);
        const double arc = entry(model, inside, dca, phi);
        if (isinf(arc))
            continue;
        const double p = COSMIC_MEDIAN_GEV * exp(COSMIC_LOG_RMS * tpcd_random_normal(random));
        return (tpcd_sim_origin){.pdg =
                                     tpcd_random_bits(random) & 1 ? TPCD_PDG_MUON : -TPCD_PDG_MUON,
                                 .pt = (float)(p * across),
                                 .eta = (float)asinh(tgl),
                                 .phi = (float)phi,
                                 .x = (float)(arc * cos(phi) - dca * sin(phi)),
                                 .y = (float)(arc * sin(phi) + dca * cos(phi)),
                                 .z = (float)(z + arc * tgl)};
    }
}

tpcd_sim_origin tpcd_sim_emit(const tpcd_sim_model *model, const tpcd_sim_collision *collision,
                              uint32_t number, tpcd_random *random)
{
    if (collision->cosmic)
        return cosmic_muon(model, random);
    if (model->options.gun_count > 0)
        return model->options.gun[number];
    if (model->options.system == TPCD_SIM_BEAM)
        return beam_particle(model, random);
    tpcd_sim_origin origin = {.x = collision->x, .y = collision->y, .z = collision->z};
    origin.phi = (float)tpcd_random_between(random, -M_PI, M_PI);
    origin.eta = (float)(eta_limit(model) * tpcd_random_between(random, -1, 1));
    const uint32_t charged = collision->primaries + collision->secondaries + collision->loopers;
    if (number < collision->primaries)
        draw_species(&origin, PRIMARIES[model->options.system], random);
    else if (number < collision->primaries + collision->secondaries)
        make_secondary(&origin, model, random);
    else if (number < charged)
        make_looper(&origin, model, random);
    else if (number < charged + collision->v0s)
        draw_species(&origin, V0S[model->options.system], random);
    else
        draw_species(&origin, PHOTONS, random);
    if (origin.pdg != TPCD_PDG_K0S && origin.pdg != TPCD_PDG_PHOTON)
        origin.pdg *= tpcd_random_bits(random) & 1 ? 1 : -1;
    return origin;
}
