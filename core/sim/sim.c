/* Time advances by stretches. In each, the new collisions' particles are transported in parallel,
 * and then the sectors are read out in parallel. */
#include "core/sim/sim.h"

#include "core/sim/events.h"
#include "core/sim/sector.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { BUNCH_PARTICLES = 64, LONE_COLLISION_BIN = 20 };
enum { CLOCK_SEQUENCE, COLLISION_SEQUENCES, SECTOR_SEQUENCES, COSMIC_SEQUENCE };
enum { EVENT_CLOCK_SEQUENCE = COSMIC_SEQUENCE + 1, EVENT_SEQUENCES };

static const double GREATEST_RATE_HZ = 1e8, GREATEST_DNDETA = 2e4;
static const double GREATEST_DNDETA_PER_S = 1e9; /* 38 times Pb-Pb at 50 kHz: every pad fires */
static const double GREATEST_GAIN = 1e6, GREATEST_NOISE_ADC = 100, GREATEST_PT_GEV = 1e4;
static const double GREATEST_COSMICS_HZ = 1e6;

struct tpcd_sim {
    tpcd_sim_model *model;
    tpcd_pool *pool;
    int workers, sector_count;
    tpcd_sim_sector *sectors;
    tpcd_sim_steps *scratch; /* per worker */

    tpcd_random clock, collision_root, sky;
    uint64_t collisions, ids;           /* made so far */
    double next_collision, next_cosmic; /* in bins from the start of the run, like the next two */
    int64_t now, frame_start;
    tpcd_sim_events events;

    TPCD_ARRAY(tpcd_sim_bunch) bunches; /* all that were ever needed, for their memory */
    tpcd_sim_stretch stretch;
    TPCD_ARRAY(tpcd_sim_particle) particles;
    TPCD_ARRAY(tpcd_sim_passage) passages;
    TPCD_ARRAY(tpcd_sim_vertex) vertices;
    atomic_bool out_of_memory;
};

tpcd_sim_options tpcd_sim_defaults(tpcd_sim_system system)
{
    static const double rate_hz[] = {
        [TPCD_SIM_PP] = 500e3, [TPCD_SIM_PBPB] = 50e3, [TPCD_SIM_BEAM] = 0, [TPCD_SIM_COSMICS] = 0};
    return (tpcd_sim_options){.seed = 1,
                              .system = system,
                              .rate_hz = rate_hz[system],
                              .bins = 1000,
                              .gain = 2000,
                              .noise = 1,
                              .beam_particles = 3,
                              .beam_momentum = 2};
}

static bool in_range(const char *name, double value, double least, double greatest,
                     tpcd_error *error)
{
    return (value >= least && value <= greatest) ||
           tpcd_fail(error, "%s is %g, outside %g to %g", name, value, least, greatest);
}

static bool check_origin(const tpcd_sim_origin *origin, tpcd_error *error)
{
    static const double greatest_eta = 10;
    if (!tpcd_sim_species_of(origin->pdg).followed)
        return tpcd_fail(error,
                         "the gun's particle code %d is no e, mu, pi, K, p, K0S, Lambda or photon",
                         origin->pdg);
    if (!isfinite(origin->x + origin->y + origin->z + origin->phi))
        return tpcd_fail(error, "the gun's position or azimuth is not finite");
    return in_range("the gun's pT", origin->pt, 0, GREATEST_PT_GEV, error) &&
           in_range("the gun's eta", origin->eta, -greatest_eta, greatest_eta, error);
}

static bool check_options(const tpcd_sim_options *options, tpcd_error *error)
{
    bool valid =
        in_range("the system", options->system, TPCD_SIM_PP, TPCD_SIM_COSMICS, error) &&
        in_range("the number of beam particles", options->beam_particles, 0, GREATEST_DNDETA,
                 error) &&
        in_range("the beam's momentum", options->beam_momentum, 0, GREATEST_PT_GEV, error) &&
        in_range("the frame's length in bins", options->bins, 1, TPCD_MAX_BINS, error) &&
        in_range("dN/deta", options->dndeta, 0, GREATEST_DNDETA, error) &&
        in_range("the gain", options->gain, 0, GREATEST_GAIN, error) &&
        in_range("the noise", options->noise, 0, GREATEST_NOISE_ADC, error) &&
        in_range("the ion tail", options->ion_tail, 0, 1, error) &&
        in_range("the common mode", options->common_mode, 0, 1, error) &&
        in_range("the cosmics' rate in Hz", options->cosmics_hz, 0, GREATEST_COSMICS_HZ, error) &&
        in_range("the events' rate in Hz", options->event_rate_hz, 0, GREATEST_RATE_HZ, error) &&
        in_range("the rate in Hz", options->rate_hz, 0,
                 fmin(GREATEST_RATE_HZ, GREATEST_DNDETA_PER_S / tpcd_sim_mean_dndeta(options)),
                 error);
    for (uint32_t i = 0; valid && i < options->gun_count; i++)
        valid = check_origin(&options->gun[i], error);
    return valid;
}

static double bins_to_next(const tpcd_sim *sim, double rate_hz, tpcd_random *random)
{
    static const double us_per_s = 1e6;
    const double mean = us_per_s / rate_hz / sim->model->config.bin_us;
    return mean * tpcd_random_gamma(random, 1);
}

static double bins_to_next_collision(tpcd_sim *sim)
{
    const tpcd_sim_options *options = &sim->model->options;
    return options->rate_hz == 0 ? options->bins : bins_to_next(sim, options->rate_hz, &sim->clock);
}

/* The clock runs with the signals, which must not begin before their frame. */
static double lone_signal_bin(const tpcd_sim_model *model)
{
    return fmax(LONE_COLLISION_BIN + (double)model->offset_bins, 0);
}

static float time0_of(const tpcd_sim *sim, const tpcd_sim_collision *collision)
{
    return (float)(collision->time - (double)sim->frame_start - sim->model->offset_bins);
}

/* The first frame is as full as any other: collisions begin a drift before the readout does, and
 * the readout early enough for its first pulses to have died down. */
static void start_clock(tpcd_sim *sim)
{
    const double cosmics_hz = sim->model->options.cosmics_hz;
    sim->next_cosmic = INFINITY;
    if (cosmics_hz > 0)
        sim->next_cosmic = bins_to_next(sim, cosmics_hz, &sim->sky) - sim->model->drift_bins -
                           sim->model->spread_bins;
    sim->events.next_time = lone_signal_bin(sim->model);
    sim->next_collision = sim->model->options.takes_events ? INFINITY : lone_signal_bin(sim->model);
    if (sim->model->options.rate_hz == 0)
        return;
    sim->now = -sim->model->spread_bins;
    sim->next_collision = (double)(sim->now - sim->model->drift_bins) + bins_to_next_collision(sim);
}

static bool create_sectors(tpcd_sim *sim, tpcd_random root)
{
    const int count = tpcd_config_sectors(&sim->model->config);
    sim->sectors = calloc((size_t)count, sizeof *sim->sectors);
    if (!sim->sectors)
        return false;
    sim->sector_count = count;
    for (uint32_t i = 0; i < (uint32_t)count; i++)
        if (!tpcd_sim_sector_init(&sim->sectors[i], sim->model, i, tpcd_random_branch(root, i)))
            return false;
    return true;
}

tpcd_sim *tpcd_sim_create(const tpcd_config *config, const tpcd_sim_options *options,
                          tpcd_pool *pool, tpcd_error *error)
{
    if (!tpcd_config_check(config, error) || !check_options(options, error))
        return NULL;
    tpcd_sim_model *model = tpcd_sim_model_create(config, options, error);
    if (!model)
        return NULL;
    if (options->takes_events && options->event_rate_hz == 0 &&
        options->bins <= lone_signal_bin(model)) {
        tpcd_fail(error, "a frame of %u bins ends before its event", options->bins);
        tpcd_sim_model_destroy(model);
        return NULL;
    }
    const tpcd_random root = {options->seed};
    tpcd_sim *sim = calloc(1, sizeof *sim);
    if (sim) {
        sim->model = model;
        sim->pool = pool;
        sim->workers = pool ? tpcd_pool_threads(pool) : 1;
        sim->scratch = calloc((size_t)sim->workers, sizeof *sim->scratch);
        sim->clock = tpcd_random_branch(root, CLOCK_SEQUENCE);
        sim->collision_root = tpcd_random_branch(root, COLLISION_SEQUENCES);
        sim->sky = tpcd_random_branch(root, COSMIC_SEQUENCE);
        sim->events.clock = tpcd_random_branch(root, EVENT_CLOCK_SEQUENCE);
        sim->events.root = tpcd_random_branch(root, EVENT_SEQUENCES);
        start_clock(sim);
        if (sim->scratch && create_sectors(sim, tpcd_random_branch(root, SECTOR_SEQUENCES)))
            return sim;
        tpcd_sim_destroy(sim);
    } else {
        tpcd_sim_model_destroy(model);
    }
    TPCD_FAIL_NO_MEMORY(error, "the simulator");
    return NULL;
}

void tpcd_sim_destroy(tpcd_sim *sim)
{
    if (!sim)
        return;
    for (int i = 0; i < sim->sector_count; i++)
        tpcd_sim_sector_free(&sim->sectors[i]);
    for (int i = 0; sim->scratch && i < sim->workers; i++)
        free(sim->scratch[i].items);
    for (size_t i = 0; i < sim->bunches.count; i++) {
        free(sim->bunches.items[i].births.items);
        free(sim->bunches.items[i].steps.items);
        free(sim->bunches.items[i].legs.items);
        free(sim->bunches.items[i].particles.items);
    }
    free(sim->bunches.items);
    free(sim->particles.items);
    free(sim->passages.items);
    free(sim->vertices.items);
    tpcd_sim_events_free(&sim->events);
    free(sim->scratch);
    free(sim->sectors);
    tpcd_sim_model_destroy(sim->model);
    free(sim);
}

static bool list_collision(tpcd_sim *sim, const tpcd_sim_collision *c)
{
    if (!TPCD_RESERVE(sim->vertices, 1))
        return false;
    sim->vertices.items[sim->vertices.count++] =
        (tpcd_sim_vertex){c->id,
                          c->primaries,
                          time0_of(sim, c),
                          c->x,
                          c->y,
                          c->z,
                          c->events ? c->event : TPCD_SIM_NOBODY};
    return true;
}

static bool add_bunches(tpcd_sim *sim, tpcd_sim_collision collision)
{
    for (uint32_t first = 0; first < collision.particles; first += BUNCH_PARTICLES) {
        if (sim->stretch.bunch_count == sim->bunches.count) {
            if (!TPCD_RESERVE(sim->bunches, 1))
                return false;
            sim->bunches.items[sim->bunches.count++] = (tpcd_sim_bunch){0};
        }
        tpcd_sim_bunch *bunch = &sim->bunches.items[sim->stretch.bunch_count++];
        bunch->collision = collision;
        bunch->first = first;
        bunch->count = TPCD_MIN(BUNCH_PARTICLES, collision.particles - first);
    }
    return true;
}

static bool add_collision(tpcd_sim *sim)
{
    const tpcd_random random = tpcd_random_branch(sim->collision_root, sim->collisions);
    tpcd_sim_collision collision = tpcd_sim_collide(sim->model, random, sim->next_collision);
    if (!collision.cosmic)
        collision.id = (uint32_t)sim->collisions;
    sim->collisions++;
    sim->next_collision += bins_to_next_collision(sim);
    return (collision.cosmic || list_collision(sim, &collision)) && add_bunches(sim, collision);
}

static bool add_cosmic(tpcd_sim *sim)
{
    const tpcd_random random = {tpcd_random_bits(&sim->sky)};
    const tpcd_sim_collision muon = tpcd_sim_cosmic(random, sim->next_cosmic);
    sim->next_cosmic += bins_to_next(sim, sim->model->options.cosmics_hz, &sim->sky);
    return add_bunches(sim, muon);
}

static bool add_given_event(tpcd_sim *sim)
{
    tpcd_sim_collision collision = tpcd_sim_events_take(&sim->events);
    collision.id = (uint32_t)sim->collisions++;
    return list_collision(sim, &collision) && add_bunches(sim, collision);
}

/* In the order of time. */
static bool add_all_before(tpcd_sim *sim, double end)
{
    for (bool added = true; added;) {
        const double event = tpcd_sim_events_due(&sim->events);
        const double first = fmin(event, fmin(sim->next_collision, sim->next_cosmic));
        if (first >= end)
            return true;
        added = first == sim->next_collision ? add_collision(sim)
                : first == event             ? add_given_event(sim)
                                             : add_cosmic(sim);
    }
    return false;
}

static void transport_bunch(void *context, size_t index, int worker)
{
    tpcd_sim *sim = context;
    (void)worker;
    if (!tpcd_sim_transport(sim->model, &sim->bunches.items[index]))
        sim->out_of_memory = true;
}

static void advance_sector(void *context, size_t index, int worker)
{
    tpcd_sim *sim = context;
    /* On the stack, so that threads do not write to one cache line. */
    tpcd_sim_sector sector = sim->sectors[index];
    if (!tpcd_sim_sector_advance(&sector, sim->model, &sim->stretch, &sim->scratch[worker]))
        sim->out_of_memory = true;
    sim->sectors[index] = sector;
}

static bool run_tasks(tpcd_sim *sim, tpcd_task task, size_t count)
{
    if (sim->pool)
        tpcd_pool_run(sim->pool, task, sim, count);
    else
        for (size_t i = 0; i < count; i++)
            task(sim, i, 0);
    return !sim->out_of_memory;
}

static bool list_particles(tpcd_sim *sim, const tpcd_sim_bunch *bunch)
{
    if (!TPCD_RESERVE(sim->particles, bunch->particles.count) ||
        !TPCD_RESERVE(sim->passages, bunch->particles.count))
        return false;
    for (size_t i = 0; i < bunch->particles.count; i++) {
        tpcd_sim_record record = bunch->particles.items[i];
        record.particle.id += bunch->first_id;
        if (record.passage.mother != TPCD_SIM_NOBODY)
            record.passage.mother += bunch->first_id;
        record.particle.time0 = time0_of(sim, &bunch->collision);
        record.passage.first_time += record.particle.time0 + sim->model->offset_bins;
        record.passage.last_time += record.particle.time0 + sim->model->offset_bins;
        sim->particles.items[sim->particles.count++] = record.particle;
        sim->passages.items[sim->passages.count++] = record.passage;
    }
    return true;
}

static bool run_stretch(tpcd_sim *sim, uint32_t bins)
{
    sim->stretch = (tpcd_sim_stretch){.first_bin = (uint32_t)sim->now,
                                      .first_time = (uint32_t)(sim->now - sim->frame_start),
                                      .bins = bins};
    sim->now += bins;
    if (!add_all_before(sim, (double)sim->now))
        return false;
    sim->stretch.bunches = sim->bunches.items;
    if (!run_tasks(sim, transport_bunch, sim->stretch.bunch_count))
        return false;
    for (size_t i = 0; i < sim->stretch.bunch_count; i++) {
        tpcd_sim_bunch *bunch = &sim->bunches.items[i];
        bunch->first_id = (uint32_t)sim->ids;
        sim->ids += bunch->births.count;
        if (!list_particles(sim, bunch))
            return false;
    }
    return run_tasks(sim, advance_sector, (size_t)sim->sector_count);
}

static void run_until(tpcd_sim *sim, int64_t end)
{
    while (!sim->out_of_memory && sim->now < end)
        if (!run_stretch(sim, (uint32_t)TPCD_MIN(end - sim->now, TPCD_SIM_STRETCH_BINS)))
            sim->out_of_memory = true;
}

bool tpcd_sim_next(tpcd_sim *sim, tpcd_sim_frame *frame, tpcd_error *error)
{
    const tpcd_sim_options *options = &sim->model->options;
    sim->particles.count = sim->passages.count = sim->vertices.count = 0;
    run_until(sim, sim->frame_start); /* the lead-in to the first frame */
    for (int i = 0; i < sim->sector_count; i++)
        sim->sectors[i].readout.digits.count = 0;
    run_until(sim, sim->frame_start + options->bins);
    if (sim->out_of_memory)
        return TPCD_FAIL_NO_MEMORY(error, "a simulated frame of %u bins", options->bins);
    if (options->truth && sim->ids > TPCD_SIM_NOBODY)
        return tpcd_fail(error, "the run has more particles than truth's 32-bit ids can name");
    sim->frame_start = sim->now;
    tpcd_sim_events_clear(&sim->events);

    *frame = (tpcd_sim_frame){.trigger_time =
                                  (float)(lone_signal_bin(sim->model) - sim->model->offset_bins),
                              .particles = sim->particles.items,
                              .passages = sim->passages.items,
                              .particle_count = sim->particles.count,
                              .collisions = sim->vertices.items,
                              .collision_count = sim->vertices.count};
    frame->encoding =
        tpcd_has_wide_rows(&sim->model->config) ? TPCD_ENCODING_WIDE : TPCD_ENCODING_PLAIN;
    for (int i = 0; i < sim->sector_count; i++) {
        const tpcd_sim_readout *readout = &sim->sectors[i].readout;
        frame->digits[i] = readout->digits.items;
        frame->digit_count[i] = readout->digits.count;
        frame->labels[i] = readout->labels.items;
    }
    return true;
}

bool tpcd_sim_wants_event(const tpcd_sim *sim)
{
    return sim->events.next_time < (double)(sim->frame_start + sim->model->options.bins);
}

bool tpcd_sim_add_event(tpcd_sim *sim, const tpcd_sim_event *event, size_t *left_out,
                        tpcd_error *error)
{
    const tpcd_sim_options *options = &sim->model->options;
    tpcd_sim_events *events = &sim->events;
    if (!tpcd_sim_wants_event(sim))
        return tpcd_fail(error, "the next frame has all its events");
    if (events->next_time < (double)sim->frame_start)
        return tpcd_fail(error, "the events have ended: a frame was made while it wanted more");
    if (!tpcd_sim_events_add(events, sim->model, event, left_out, error))
        return false;
    events->next_time += options->event_rate_hz == 0
                             ? options->bins
                             : bins_to_next(sim, options->event_rate_hz, &events->clock);
    return true;
}

bool tpcd_sim_has_signal_left(const tpcd_sim *sim)
{
    return sim->events.waiting.count > 0 || sim->events.signal_end > (double)sim->frame_start;
}

uint32_t tpcd_sim_lone_frame_bins(const tpcd_config *config, tpcd_error *error)
{
    const tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PP);
    tpcd_sim_model *model = tpcd_sim_model_create(config, &options, error);
    const double bins = model ? lone_signal_bin(model) + model->drift_bins + model->spread_bins : 0;
    tpcd_sim_model_destroy(model);
    return (uint32_t)ceil(bins);
}
