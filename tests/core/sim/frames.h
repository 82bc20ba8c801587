/* What the simulator's tests share. Each function fails the test if the simulator fails. */
#ifndef TPCD_TESTS_CORE_SIM_FRAMES_H
#define TPCD_TESTS_CORE_SIM_FRAMES_H

#include <math.h>

#include "core/sim/sim.h"
#include "tests/suite.h"

#define assert_within(value, expected, fraction)                                                   \
    ck_assert_double_eq_tol(value, expected, fabs((double)(expected)) * (fraction))

tpcd_config alice(void);

/* Noiseless frames with truth, each with one collision of these particles at bin 20. */
tpcd_sim_options gun_options(const tpcd_sim_origin *gun, uint32_t count);

tpcd_sim *start(const tpcd_config *config, const tpcd_sim_options *options);
tpcd_sim_frame next_frame(tpcd_sim *sim);
size_t all_digits(const tpcd_sim_frame *frame);

/* The Bethe-Bloch curve of docs/simulator.md. */
double relative_loss(double beta_gamma);

void add_stream_tests(TCase *tests);
void add_particle_tests(TCase *tests);
void add_process_tests(TCase *tests);
void add_signal_tests(TCase *tests);

#endif
