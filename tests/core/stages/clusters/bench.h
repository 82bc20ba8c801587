/* A small chamber, a frame of digits to fill, and the cluster finder in all its forms. The state is
 * global, and each test starts afresh. */
#ifndef TPCD_TESTS_CORE_STAGES_CLUSTERS_BENCH_H
#define TPCD_TESTS_CORE_STAGES_CLUSTERS_BENCH_H

#include "core/model/calibration.h"
#include "core/model/frame.h"
#include "core/model/result.h"
#include "tests/suite.h"

enum { SECTORS = 4, ROWS = 6, CAPACITY_DIGITS = 1 << 20 };
enum { PAD = 20, BIN = 30 }; /* a place on row 0, far from any edge */

/* By row: 66, 138, 256, 7, 1 and 33 pads. */
extern tpcd_config config;
extern uint32_t bins;

typedef struct {
    tpcd_digit digits[CAPACITY_DIGITS];
    size_t count;
} digit_list;

extern digit_list input[SECTORS];

typedef struct {
    int sector, row, flags;
    float pad, time, qmax, qtot, sigma_pad, sigma_time;
} cluster;

/* What the last find() gave. */
extern cluster *found;
extern size_t found_count;
extern uint64_t counter[TPCD_COUNTER_COUNT];
extern const tpcd_result *outcome;

/* `charge` is in a digit's units. */
void put_raw(int sector, int row, int pad, uint32_t time, int charge);
/* On row 0 of sector 0, in ADC counts. */
void put(int pad, int time, double adc);
/* Likewise, `width` pads for each bin from (`pad`, `time`) on. Zeros are left out. */
void put_picture(int pad, int time, int width, const double *adc, size_t count);
#define PICTURE(pad, time, width, ...)                                                             \
    put_picture(pad, time, width, (const double[]){__VA_ARGS__},                                   \
                sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

/* Runs the kernels on the CPU and on the strict back end, and the form for this CPU's widest lanes.
 * Fails unless all give the same bytes. Returns `found_count`. */
size_t find(void);
size_t find_in(const tpcd_frame *frame);
/* Fails unless this back end too gives the bytes of the last find. */
void assert_same_on_cpu(const tpcd_frame *frame, int threads, int lanes);
/* Fails unless every form refuses the frame with these words. */
void assert_refused(const tpcd_frame *frame, const char *cause);

/* Half of the steps to which positions and widths are rounded, and a float's error. */
#define POSITION_TOLERANCE (0.5 / 256 + 1e-5)
#define WIDTH_TOLERANCE (0.5 / 64 + 1e-3)

#define assert_at(index, expected_pad, expected_time)                                              \
    do {                                                                                           \
        ck_assert_double_eq_tol(found[index].pad, expected_pad, POSITION_TOLERANCE);               \
        ck_assert_double_eq_tol(found[index].time, expected_time, POSITION_TOLERANCE);             \
    } while (0)

void add_calibrated_tests(TCase *tests);
void add_given_tests(TCase *tests);
void add_input_tests(TCase *tests);
void add_noisy_tests(TCase *tests);
void add_random_tests(TCase *tests);
void add_shape_tests(TCase *tests);

#endif
