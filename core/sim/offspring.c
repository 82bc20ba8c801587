#include "core/sim/offspring.h"

#include "core/sim/processes.h"

static const float PAIRS_PER_RADIATION_LENGTH = 7.0F / 9;

void tpcd_sim_draw_fate(tpcd_sim_flight *f, float decay_length)
{
    if (decay_length > 0 && (f->model->options.decays || f->charge == 0))
        f->life = decay_length * (float)tpcd_random_gamma(&f->fate, 1);
    if (f->model->options.delta_electrons && f->passage.process != TPCD_SIM_DELTA)
        f->next_delta = (float)tpcd_random_gamma(&f->fate, 1);
}

typedef int (*kinematics)(const tpcd_sim_product *, tpcd_random *, tpcd_sim_product *);

/* Lets a process happen where the particle is, and queues its charged products. */
static bool give_birth(tpcd_sim_flight *f, tpcd_sim_process process, kinematics make)
{
    const double pt = tpcd_sim_pt_of(f), phi = f->at.phi;
    const tpcd_sim_product mother = {f->truth.pdg, {pt * cos(phi), pt * sin(phi), pt * f->at.tgl}};
    tpcd_sim_product products[TPCD_SIM_MAX_PRODUCTS];
    const int count = make(&mother, &f->fate, products);
    if (!TPCD_RESERVE(f->bunch->births, TPCD_SIM_MAX_PRODUCTS))
        return false;
    for (const tpcd_sim_product *made = products; made < products + count; made++) {
        if (tpcd_sim_species_of(made->pdg).charge == 0)
            continue;
        const double across = hypot(made->p[0], made->p[1]);
        f->bunch->births.items[f->bunch->births.count++] =
            (tpcd_sim_birth){{made->pdg, (float)across, (float)asinh(made->p[2] / across),
                              (float)atan2(made->p[1], made->p[0]), f->at.x, f->at.y, f->at.z},
                             {tpcd_random_bits(&f->fate)},
                             process,
                             f->truth.id,
                             f->truth.pdg};
    }
    return true;
}

bool tpcd_sim_end_in_decay(tpcd_sim_flight *f)
{
    return give_birth(f, TPCD_SIM_DECAY, tpcd_sim_decay);
}

/* The mother keeps its course: its scattering and its mean loss already count these collisions. */
bool tpcd_sim_free_deltas(tpcd_sim_flight *f, float path)
{
    if (isinf(f->next_delta))
        return true;
    f->next_delta -= path * f->model->config.gas_density *
                     (float)tpcd_sim_deltas_per_gram(f->p / tpcd_sim_length_of(f->p, f->mass));
    while (f->next_delta < 0) {
        f->next_delta += (float)tpcd_random_gamma(&f->fate, 1);
        if (!give_birth(f, TPCD_SIM_DELTA, tpcd_sim_knock_on))
            return false;
    }
    return true;
}

/* How far a photon gets, in the transverse plane. One that converts in the wall does so on the
 * wall's outer face, so that its pair is not scattered. */
static float arc_to_conversion(tpcd_sim_flight *f)
{
    static const float face_cm = 0.01F;
    const tpcd_config *config = &f->model->config;
    const float secant = tpcd_sim_length_of(1, f->at.tgl), wall = f->model->wall_radius + face_cm;
    const float radius = tpcd_sim_length_of(f->at.x, f->at.y);
    float lengths = (float)tpcd_random_gamma(&f->fate, 1) / PAIRS_PER_RADIATION_LENGTH / secant;
    float arc = 0;
    if (radius < wall) {
        const float ahead = f->at.x * cosf(f->at.phi) + f->at.y * sinf(f->at.phi);
        const float outward = sqrtf(ahead * ahead + wall * wall - radius * radius);
        arc = outward - ahead;
        lengths = fmaxf(lengths - config->wall_thickness * wall / outward, 0);
    }
    return arc + lengths * config->radiation_length;
}

bool tpcd_sim_fly_neutral(tpcd_sim_flight *f)
{
    if (f->p == 0)
        return true;
    const bool photon = f->mass == 0;
    f->at = tpcd_sim_along_helix(
        f->at, 0, photon ? arc_to_conversion(f) : f->life * tpcd_sim_pt_of(f) / f->mass);
    if (!tpcd_sim_is_flying(f, tpcd_sim_length_of(f->at.x, f->at.y)))
        return true;
    return photon ? give_birth(f, TPCD_SIM_CONVERSION, tpcd_sim_convert) : tpcd_sim_end_in_decay(f);
}
