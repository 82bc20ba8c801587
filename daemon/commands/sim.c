#include <inttypes.h>
#include <math.h>

#include "daemon/base/files.h"
#include "daemon/clients/sender.h"
#include "daemon/commands/commands.h"
#include "daemon/engine/backends.h"
#include "proto/readout/paged.h"
#include "proto/readout/simulated.h"
#include "proto/readout/truth.h"

/* NaN, or 0 for `bins` and `particles`, leaves a value to the collision system's default. */
typedef struct {
    int system;
    double rate_hz, dndeta, gain, noise, momentum, cosmics_hz, ion_tail, common_mode;
    uint64_t seed, bins, orbits, frames, run, threads, particles, pages;
    bool truth, trigger, unsuppressed, quiet;
    bool decays, v0s, conversions, delta_electrons;
    tpcd_stream_options stream;
    const char *output;
    tpcd_sender_flags sender;
    tpcd_settings_flags settings;
} sim_flags;

static void check_stream_flags(sim_flags *f)
{
    const tpcd_command *command = &tpcd_sim_command;
    const char *suffix = f->output ? strrchr(f->output, '.') : NULL;
    f->stream.time_frame |= suffix && strcmp(suffix, ".tf") == 0;
    f->stream.format = (int)f->pages;
    if (f->stream.time_frame && !f->output)
        tpcd_usage_error(command, "--time-frames needs --output: a node takes messages");
    if (f->stream.time_frame && !f->pages)
        tpcd_usage_error(command,
                         "a time-frame file holds raw pages: give their format in --pages");
    if (f->stream.other_pages && !f->pages)
        tpcd_usage_error(command, "--other-pages needs --pages");
    if (f->stream.trigger_words && f->pages != TPCD_FORMAT_DENSE)
        tpcd_usage_error(command, "--trigger-words needs --pages 4: no other format has them");
    if (f->orbits && f->bins)
        tpcd_usage_error(command, "give --bins or --orbits, not both");
    if (f->orbits)
        f->bins = tpcd_bins_of_orbits((uint32_t)f->orbits);
}

/* Warnings and no errors, since scripts may pass the same options to every system. */
static void warn_of_idle_flags(const sim_flags *f)
{
    const bool collides = f->system == TPCD_SIM_PP || f->system == TPCD_SIM_PBPB;
    if (f->system != TPCD_SIM_BEAM && (f->particles || !isnan(f->momentum)))
        tpcd_log_warning("--particles and --momentum have no effect without --system beam");
    if (!collides && (f->dndeta > 0 || f->v0s || f->conversions))
        tpcd_log_warning(
            "--dndeta, --v0s and --conversions have no effect without --system pp or pbpb");
    if (f->output && f->sender.archiver_url)
        tpcd_log_warning("--archiver has no effect with --output: no node gets the frames");
}

static void parse_flags(sim_flags *f, int argc, char **argv)
{
    const tpcd_option options[] = {
        {"output", "FILE", "write to a file, not to a node", 'o', .text = &f->output},
        TPCD_SENDER_OPTIONS(f->sender),
        {"system", "pp|pbpb|beam|cosmics", "what collides, or what else comes (default pbpb)",
         .choice = &f->system},
        {"rate", "HZ", "collisions a second; 0 is one in each frame", .number = &f->rate_hz,
         .greatest = 1e9},
        {"dndeta", "N", "charged primaries per unit of eta (default 0: minimum bias)",
         .number = &f->dndeta, .greatest = 1e9},
        {"particles", "N", "a beam's pions at a time (default 3)", .count = &f->particles,
         .least = 1, .greatest = 1e4},
        {"momentum", "GEV", "their momentum in GeV/c (default 2)", .number = &f->momentum,
         .greatest = 1e4},
        {"decays", NULL, "let charged pions and kaons decay in flight", .flag = &f->decays},
        {"v0s", NULL, "add K0S and Lambda, which decay", .flag = &f->v0s},
        {"conversions", NULL, "add photons, which convert in the wall and the gas",
         .flag = &f->conversions},
        {"delta-electrons", NULL, "follow electrons that are knocked on with over 100 keV",
         .flag = &f->delta_electrons},
        {"cosmics", "HZ", "add so many cosmic muons a second", .number = &f->cosmics_hz,
         .greatest = 1e6},
        {"trigger", NULL, "give the digits their collision's time, at --rate 0",
         .flag = &f->trigger},
        {"frames", "N", "how many to make (default 1); 0 is until interrupted", .count = &f->frames,
         .greatest = INFINITY},
        {"bins", "N", "a frame's length in time bins", .count = &f->bins, .least = 1,
         .greatest = TPCD_MAX_BINS},
        {"orbits", "N", "its length in LHC orbits of 445.5 bins; frames then state their first",
         .count = &f->orbits, .least = 1, .greatest = TPCD_MAX_ORBITS - 1},
        {"seed", "N", "the same seed gives the same bytes (default 1)", .count = &f->seed,
         .greatest = INFINITY},
        {"run", "N", "the run number (default 1)", .count = &f->run, .greatest = UINT32_MAX},
        {"gain", "N", "the mean gas gain (default: readout.gain)", .number = &f->gain,
         .greatest = 1e9},
        {"noise", "ADC", "the electronics' noise, RMS", .number = &f->noise, .greatest = 1e9},
        {"ion-tail", "PART", "how much of the pulses' ion tail is left uncorrected, from 0 to 1",
         .number = &f->ion_tail, .greatest = 1},
        {"common-mode", "PART", "the same for the undershoot that a chamber's pads share",
         .number = &f->common_mode, .greatest = 1},
        {"unsuppressed", NULL, "send every sample, as in a pedestal run", .flag = &f->unsuppressed},
        {"pages", "N", "write ALICE's raw pages of format 1 to 4, not plain digits",
         .count = &f->pages, .least = TPCD_FORMAT_ROWS_10, .greatest = TPCD_FORMAT_DENSE},
        {"other-pages", NULL, "mix in IDC and SAC pages, and another detector's",
         .flag = &f->stream.other_pages},
        {"trigger-words", NULL, "put a physics trigger for each collision into pages of format 4",
         .flag = &f->stream.trigger_words},
        {"time-frames", NULL, "write a time-frame file, as for an output that ends in .tf",
         .flag = &f->stream.time_frame},
        {"truth", NULL, "add the collisions, the particles, and each digit's labels",
         .flag = &f->truth},
        TPCD_THREADS_OPTION(f->threads),
        TPCD_SETTINGS_OPTIONS(f->settings),
        {"quiet", NULL, "no summary", 'q', .flag = &f->quiet},
        {0}};
    tpcd_parse_options(&tpcd_sim_command, options, false, argc, argv);
    if (f->output && f->sender.url)
        tpcd_usage_error(&tpcd_sim_command, "give --output or --to, not both");
    if (f->pages && f->truth)
        tpcd_usage_error(
            &tpcd_sim_command,
            "--truth labels plain digits; for both, run once with it and once with --pages");
    check_stream_flags(f);
    warn_of_idle_flags(f);
}

static tpcd_sim_options simulator_options(const sim_flags *f, const tpcd_config *config)
{
    tpcd_sim_options options = tpcd_sim_defaults((tpcd_sim_system)f->system);
    options.seed = f->seed;
    options.truth = f->truth;
    options.decays = f->decays;
    options.v0s = f->v0s;
    options.conversions = f->conversions;
    options.delta_electrons = f->delta_electrons;
    options.cosmics_hz = f->cosmics_hz;
    options.ion_tail = f->ion_tail;
    options.common_mode = f->common_mode;
    options.unsuppressed = f->unsuppressed;
    options.bins = f->bins ? (uint32_t)f->bins : options.bins;
    options.rate_hz = isnan(f->rate_hz) ? options.rate_hz : f->rate_hz;
    options.dndeta = isnan(f->dndeta) ? options.dndeta : f->dndeta;
    options.gain = isnan(f->gain) ? config->gain : f->gain;
    options.beam_particles = f->particles ? (uint32_t)f->particles : options.beam_particles;
    options.beam_momentum = isnan(f->momentum) ? options.beam_momentum : f->momentum;
    options.noise = isnan(f->noise) ? options.noise : f->noise;
    return options;
}

static bool encode(const sim_flags *f, const tpcd_settings *settings, const tpcd_header *header,
                   const tpcd_sim_frame *frame, tpcd_sink sink, tpcd_error *error)
{
    const tpcd_config *config = &settings->config;
    if (f->pages)
        return tpcd_encode_simulated_pages(header, frame, config, f->stream, sink, error);
    return tpcd_encode_sim_frame(header, frame, tpcd_config_sectors(config), f->truth,
                                 (size_t)settings->node.part_bytes, sink, error);
}

/* Before an output file is replaced. */
static void check_pages(const sim_flags *f, const tpcd_config *config)
{
    if (!f->pages)
        return;
    tpcd_error error;
    tpcd_page_encoder *encoder = tpcd_page_encoder_create(config, (int)f->pages, &error);
    if (!encoder)
        tpcd_usage_error(&tpcd_sim_command, "%s", error.text);
    tpcd_page_encoder_destroy(encoder);
}

static void warn_of_cut_drift(const tpcd_header *header, const tpcd_config *config)
{
    const double drift_us = config->drift_length / config->drift_velocity + config->time_offset_us;
    const double end = round(header->time0 + drift_us / config->bin_us);
    if (end > header->bins)
        tpcd_log_warning("the drift ends at bin %.0f, after the frame: the late charge comes in "
                         "the next one, under that one's trigger. Raise --bins",
                         end);
}

static bool simulate(const sim_flags *f, const tpcd_settings *settings, tpcd_sim *sim,
                     tpcd_sink sink, tpcd_error *error)
{
    const double start = tpcd_seconds();
    const int sectors = tpcd_config_sectors(&settings->config);
    tpcd_header header = {.run = (uint32_t)f->run,
                          .bins = simulator_options(f, &settings->config).bins,
                          .has_first_orbit = f->orbits || f->stream.time_frame,
                          .triggered = f->trigger};
    tpcd_pace pace = f->sender.pace;
    uint64_t digits = 0;
    for (; (f->frames == 0 || header.frame < f->frames) && tpcd_pace_wait(&pace); header.frame++) {
        tpcd_sim_frame frame;
        if (!tpcd_sim_next(sim, &frame, error))
            return false;
        header.time0 = frame.trigger_time;
        if (header.triggered && header.frame == 0)
            warn_of_cut_drift(&header, &settings->config);
        header.first_orbit = header.frame * tpcd_orbits_of_bins(header.bins);
        if (!encode(f, settings, &header, &frame, sink, error))
            return false;
        for (int sector = 0; sector < sectors; sector++)
            digits += frame.digit_count[sector];
    }
    if (!f->quiet)
        tpcd_log_note("simulated %" PRIu64 " frame%s, %" PRIu64 " digits in %.2f s", header.frame,
                      header.frame == 1 ? "" : "s", digits, tpcd_seconds() - start);
    return true;
}

static bool simulate_to_file(const sim_flags *f, const tpcd_settings *settings, tpcd_sim *sim,
                             tpcd_error *error)
{
    tpcd_writer *writer = tpcd_writer_open(f->output, error);
    const bool done = writer && simulate(f, settings, sim, tpcd_writer_sink(writer), error);
    return tpcd_writer_close(writer, error) && done;
}

static bool simulate_to_node(const sim_flags *f, const tpcd_settings *settings, tpcd_sim *sim,
                             tpcd_error *error)
{
    tpcd_sender sender;
    const bool done = tpcd_sender_open(&sender, &f->sender, error) &&
                      simulate(f, settings, sim, tpcd_sender_sink(&sender), error);
    return tpcd_sender_close(&sender, done, error);
}

static int run(int argc, char **argv)
{
    static_assert(TPCD_SIM_PP == 0 && TPCD_SIM_PBPB == 1 && TPCD_SIM_BEAM == 2 &&
                      TPCD_SIM_COSMICS == 3,
                  "in the order of --system's words");
    sim_flags flags = {.system = TPCD_SIM_PBPB,
                       .rate_hz = NAN,
                       .dndeta = NAN,
                       .gain = NAN,
                       .noise = NAN,
                       .momentum = NAN,
                       .seed = 1,
                       .frames = 1,
                       .run = 1,
                       .sender.timeout_seconds = TPCD_CONNECT_TIMEOUT_SECONDS};
    parse_flags(&flags, argc, argv);
    tpcd_settings settings;
    tpcd_load_settings(&flags.settings, &settings);
    const tpcd_sim_options options = simulator_options(&flags, &settings.config);
    if (flags.trigger && options.rate_hz != 0)
        tpcd_usage_error(&tpcd_sim_command, "--trigger needs --rate 0: a frame has one time0");
    check_pages(&flags, &settings.config);

    tpcd_error error;
    tpcd_pool *pool = tpcd_pool_create(tpcd_thread_count(flags.threads), &error);
    if (!pool)
        return tpcd_log_error("%s", error.text);
    tpcd_sim *sim = tpcd_sim_create(&settings.config, &options, pool, &error);
    if (!sim) {
        tpcd_pool_destroy(pool);
        tpcd_usage_error(&tpcd_sim_command, "%s", error.text);
    }
    tpcd_catch_interrupts();
    const bool done =
        (flags.output ? simulate_to_file : simulate_to_node)(&flags, &settings, sim, &error);
    tpcd_sim_destroy(sim);
    tpcd_pool_destroy(pool);
    tpcd_settings_close_files(&settings);
    return done ? TPCD_EXIT_OK : tpcd_log_error("%s", error.text);
}

const tpcd_command tpcd_sim_command = {
    .name = "sim",
    .summary = "simulate the readout, to a node or a file",
    .synopsis = "[-o FILE | --to URL] [OPTION]...",
    .details =
        "Makes the digits of pp or Pb-Pb collisions or of a beam, continuous from frame to frame,\n"
        "in the configured detector, with the flaws that its calibration describes.\n- is the "
        "standard output.",
    .example = "tpcd sim --system pp --rate 500e3 --bins 2000 --frames 10 -o pp.tpc",
    .run = run,
};
