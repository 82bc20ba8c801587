/* The simulator, on the caller's own events. */
#include <stdlib.h>

#include "lib/instance.h"
#include "proto/readout/truth.h"

static_assert(sizeof(tpcd_simulator_particle) == sizeof(tpcd_sim_event_particle) &&
                  sizeof(tpcd_simulator_deposit) == sizeof(tpcd_sim_deposit),
              "the public records are the core's");

struct tpcd_simulator {
    tpcd_settings settings;
    tpcd_sim_options options;
    tpcd_header header; /* of the next frame */
    tpcd_pool *pool;
    tpcd_sim *sim;
    tpcd_error error;
};

/* Has one of the three targets. The simulator checks the numbers' ranges. */
typedef struct {
    const char *name;
    double *number;
    uint32_t *count;
    bool *flag;
} option;

static bool set(const option *o, double value, tpcd_error *error)
{
    const uint32_t greatest = o->flag ? 1 : UINT32_MAX;
    if (o->number)
        *o->number = value;
    else if (!(value >= 0 && value <= greatest && value == (uint32_t)value))
        return tpcd_fail(error, "`%s` is %g, not a whole number from 0 to %u", o->name, value,
                         greatest);
    else if (o->count)
        *o->count = (uint32_t)value;
    else
        *o->flag = value != 0;
    return true;
}

static bool set_options(tpcd_simulator *s, const char *const *names, const double *values)
{
    tpcd_sim_options *o = &s->options;
    double pp_hz = 0, pbpb_hz = 0;
    const option options[] = {{"rate", .number = &o->event_rate_hz},
                              {"bins", .count = &o->bins},
                              {"run", .count = &s->header.run},
                              {"trigger", .flag = &s->header.triggered},
                              {"truth", .flag = &o->truth},
                              {"pp_rate", .number = &pp_hz},
                              {"pbpb_rate", .number = &pbpb_hz},
                              {"dndeta", .number = &o->dndeta},
                              {"cosmics", .number = &o->cosmics_hz},
                              {"decays", .flag = &o->decays},
                              {"delta_electrons", .flag = &o->delta_electrons},
                              {"gain", .number = &o->gain},
                              {"noise", .number = &o->noise},
                              {"ion_tail", .number = &o->ion_tail},
                              {"common_mode", .number = &o->common_mode}};
    for (size_t i = 0; names && names[i]; i++) {
        size_t k = 0;
        while (k < TPCD_LENGTH(options) && strcmp(options[k].name, names[i]) != 0)
            k++;
        if (k == TPCD_LENGTH(options))
            return tpcd_fail(&s->error, "the simulator has no option \"%.100s\"", names[i]);
        if (!set(&options[k], values[i], &s->error))
            return false;
    }
    if (pp_hz != 0 && pbpb_hz != 0)
        return tpcd_fail(&s->error, "give `pp_rate` or `pbpb_rate`, not both");
    if (o->dndeta != 0 && pp_hz == 0 && pbpb_hz == 0)
        return tpcd_fail(&s->error, "`dndeta` needs `pp_rate` or `pbpb_rate`");
    o->system = pbpb_hz != 0 ? TPCD_SIM_PBPB : TPCD_SIM_PP;
    o->rate_hz = pp_hz + pbpb_hz;
    return !s->header.triggered || o->event_rate_hz == 0 ||
           tpcd_fail(&s->error, "`trigger` needs a `rate` of 0: a frame has one time0");
}

static bool start(tpcd_simulator *s, uint64_t seed, const char *const *names, const double *values,
                  int threads)
{
    const tpcd_config *config = &s->settings.config;
    const tpcd_sim_options defaults = tpcd_sim_defaults(TPCD_SIM_PP);
    s->options = defaults;
    s->options.seed = seed;
    s->options.gain = config->gain;
    s->options.bins = 0;
    s->options.takes_events = s->options.truth = true;
    s->header.run = 1;
    if (!set_options(s, names, values) || !tpcd_choose_threads(threads, &threads, &s->error))
        return false;
    if (s->options.bins == 0) {
        const uint32_t lone = tpcd_sim_lone_frame_bins(config, &s->error);
        if (lone == 0)
            return false;
        s->options.bins = s->options.event_rate_hz == 0 ? lone : TPCD_MAX(lone, defaults.bins);
    }
    s->header.bins = s->options.bins;
    s->pool = tpcd_pool_create(threads, &s->error);
    s->sim = s->pool ? tpcd_sim_create(config, &s->options, s->pool, &s->error) : NULL;
    return s->sim != NULL;
}

tpcd_simulator *tpcd_simulator_create(const char *config_path, const char *const *settings,
                                      uint64_t seed, const char *const *names, const double *values,
                                      int threads, char *error, size_t error_size)
{
    tpcd_simulator *s = calloc(1, sizeof *s);
    const bool loaded =
        s && tpcd_load_host_settings(&s->settings, config_path, settings, &s->error);
    if (loaded && start(s, seed, names, values, threads))
        return s;
    if (error)
        snprintf(error, error_size, "%s", s ? s->error.text : "out of memory");
    if (loaded)
        tpcd_simulator_destroy(s);
    else
        free(s);
    return NULL;
}

void tpcd_simulator_destroy(tpcd_simulator *simulator)
{
    if (!simulator)
        return;
    tpcd_sim_destroy(simulator->sim);
    tpcd_pool_destroy(simulator->pool);
    tpcd_settings_close_files(&simulator->settings);
    free(simulator);
}

const char *tpcd_simulator_error(const tpcd_simulator *simulator)
{
    return simulator->error.text;
}

const char *tpcd_simulator_warning(const tpcd_simulator *simulator, size_t index)
{
    return tpcd_warning_at(&simulator->settings.warnings, index);
}

bool tpcd_simulator_wants_event(const tpcd_simulator *simulator)
{
    return tpcd_sim_wants_event(simulator->sim);
}

static bool add_event(tpcd_simulator *simulator, const tpcd_sim_event *event, size_t *left_out)
{
    if (!left_out)
        return tpcd_fail(&simulator->error,
                         "`left_out` is NULL, and nothing else counts what an event loses");
    return tpcd_sim_add_event(simulator->sim, event, left_out, &simulator->error);
}

bool tpcd_simulator_add_particles(tpcd_simulator *simulator, const float *vertex,
                                  const tpcd_simulator_particle *particles, size_t count,
                                  size_t *left_out)
{
    const tpcd_sim_event event = {vertex, .particles = (const tpcd_sim_event_particle *)particles,
                                  .particle_count = count};
    return add_event(simulator, &event, left_out);
}

bool tpcd_simulator_add_deposits(tpcd_simulator *simulator, const float *vertex,
                                 const tpcd_simulator_deposit *deposits, size_t count,
                                 size_t *left_out)
{
    static const float origin[3];
    const tpcd_sim_event event = {vertex ? vertex : origin,
                                  .deposits = (const tpcd_sim_deposit *)deposits,
                                  .deposit_count = count};
    return add_event(simulator, &event, left_out);
}

bool tpcd_simulator_has_signal_left(const tpcd_simulator *simulator)
{
    return tpcd_sim_has_signal_left(simulator->sim);
}

static bool pass_on_with_end(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_piece_taker *taker = context;
    return tpcd_pass_on_pieces(taker, message, error) &&
           (taker->take(taker->context, "", 0) ||
            tpcd_fail(error, "the receiver gave up after the `%s` message", message->type));
}

bool tpcd_simulator_write(tpcd_simulator *simulator,
                          bool (*take)(void *context, const void *data, size_t bytes),
                          void *context)
{
    tpcd_sim_frame frame;
    if (!tpcd_sim_next(simulator->sim, &frame, &simulator->error))
        return false;
    tpcd_header header = simulator->header;
    header.time0 = frame.trigger_time;
    simulator->header.frame++;
    tpcd_piece_taker taker = {take, context};
    const tpcd_settings *settings = &simulator->settings;
    return tpcd_encode_sim_frame(&header, &frame, tpcd_config_sectors(&settings->config),
                                 simulator->options.truth, (size_t)settings->node.part_bytes,
                                 (tpcd_sink){pass_on_with_end, &taker}, &simulator->error);
}
