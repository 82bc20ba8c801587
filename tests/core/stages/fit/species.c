/* That dE/dx is calibrated well enough to tell the simulator's slow particles apart. */
#include <math.h>
#include <stdlib.h>

#include "core/cpu/cpu.h"
#include "core/pipeline/pipeline.h"
#include "core/sim/sim.h"
#include "tests/suite.h"

enum { PARTICLES = 80 };

START_TEST(particles_of_300_to_400_mev_get_their_species)
{
    static const int32_t codes[] = {211, 321, 2212};
    tpcd_sim_origin gun[PARTICLES];
    for (int i = 0; i < PARTICLES; i++) {
        const float eta = 0.1F * (float)(i * 7 % 17 - 8) + 0.05F,
                    p = 0.3F + 0.1F * (float)i / PARTICLES;
        gun[i] =
            (tpcd_sim_origin){i % 2 ? codes[_i] : -codes[_i], p / coshf(eta), eta, .phi = (float)i};
    }
    tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PP);
    options.rate_hz = 0;
    options.bins = 520;
    options.gun = gun;
    options.gun_count = PARTICLES;
    tpcd_config config;
    tpcd_config_preset(&config, "alice");
    tpcd_error error;
    tpcd_sim *sim = tpcd_sim_create(&config, &options, NULL, &error);
    tpcd_sim_frame made;
    ck_assert(sim && tpcd_sim_next(sim, &made, &error));

    tpcd_piece pieces[TPCD_MAX_SECTORS];
    tpcd_frame frame = {.bins = options.bins, .pieces = pieces};
    for (uint32_t s = 0; s < (uint32_t)tpcd_config_sectors(&config); s++)
        pieces[frame.piece_count++] =
            (tpcd_piece){.digits = made.digits[s], .count = made.digit_count[s], .sector = s};
    tpcd_backend *cpu = tpcd_cpu_create(1, 0, &error);
    tpcd_pipeline *pipeline = tpcd_pipeline_create(cpu, &config, &error);
    tpcd_result result;
    ck_assert(pipeline && tpcd_pipeline_run(pipeline, &frame, &result, &error));
    uint32_t right = 0;
    for (uint32_t i = 0; i < result.tracks.count; i++)
        right += abs(result.tracks.species[i]) == codes[_i];
    ck_assert_double_ge(right, 0.95 * TPCD_MAX(result.tracks.count, PARTICLES));
    tpcd_pipeline_destroy(pipeline);
    cpu->ops->destroy(cpu);
    tpcd_sim_destroy(sim);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, particles_of_300_to_400_mev_get_their_species, 0, 3);
}
