#include "tests/core/sim/frames.h"

tpcd_config alice(void)
{
    tpcd_config config;
    ck_assert(tpcd_config_preset(&config, "alice"));
    return config;
}

tpcd_sim_options gun_options(const tpcd_sim_origin *gun, uint32_t count)
{
    tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PP);
    options.rate_hz = options.noise = 0;
    options.bins = 520;
    options.truth = true;
    options.gun = gun;
    options.gun_count = count;
    return options;
}

tpcd_sim *start(const tpcd_config *config, const tpcd_sim_options *options)
{
    tpcd_error error = {0};
    tpcd_sim *sim = tpcd_sim_create(config, options, NULL, &error);
    ck_assert_msg(sim, "%s", error.text);
    return sim;
}

tpcd_sim_frame next_frame(tpcd_sim *sim)
{
    tpcd_error error = {0};
    tpcd_sim_frame frame;
    ck_assert_msg(tpcd_sim_next(sim, &frame, &error), "%s", error.text);
    return frame;
}

size_t all_digits(const tpcd_sim_frame *frame)
{
    size_t count = 0;
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        count += frame->digit_count[sector];
    return count;
}

double relative_loss(double beta_gamma)
{
    const double power = pow(beta_gamma / sqrt(1 + beta_gamma * beta_gamma), 2.05873);
    return (9.94795 - power - log(8.97292e-5 + pow(beta_gamma, -1.65272))) * 0.0820172 / power;
}

void add_tests(TCase *tests)
{
    add_stream_tests(tests);
    add_particle_tests(tests);
    add_process_tests(tests);
    add_signal_tests(tests);
}
