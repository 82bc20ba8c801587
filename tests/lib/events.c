/* A user's events through libtpcd's header alone: simulated, reconstructed and matched. */
#include <math.h>
#include <string.h>

#include "lib/tpcd.h"
#include "tests/suite.h"

enum { ROOM = 1 << 20, STEPS = 60 };

static const char *const DETECTOR[] = {"detector.regions=64 100 1 0.4", "detector.pads=80x64",
                                       NULL};

typedef struct {
    char data[ROOM];
    size_t bytes, message_start;
    tpcd_reco *reco; /* gets each message; it refuses those of truth */
} buffer;

static bool take(void *context, const void *data, size_t bytes)
{
    buffer *b = context;
    ck_assert_uint_le(b->bytes + bytes, ROOM);
    memcpy(b->data + b->bytes, data, bytes);
    b->bytes += bytes;
    if (bytes == 0) {
        tpcd_reco_add_message(b->reco, b->data + b->message_start, b->bytes - b->message_start);
        b->message_start = b->bytes;
    }
    return true;
}

static tpcd_simulator *create(void)
{
    char error[256];
    tpcd_simulator *simulator =
        tpcd_simulator_create(NULL, DETECTOR, 1, (const char *[]){"noise", NULL},
                              (const double[]){0}, 2, error, sizeof error);
    ck_assert_msg(simulator != NULL, "%s", error);
    return simulator;
}

/* The one particle of the event that was added, which is the run's first. */
static void expect_found(tpcd_simulator *simulator)
{
    static buffer truth, result;
    char error[256];
    truth.bytes = truth.message_start = result.bytes = 0;
    tpcd_reco *reco = truth.reco = tpcd_reco_create(NULL, DETECTOR, 1, error, sizeof error);
    ck_assert(!tpcd_simulator_wants_event(simulator) && tpcd_simulator_has_signal_left(simulator));
    ck_assert(tpcd_simulator_write(simulator, take, &truth));
    ck_assert(tpcd_simulator_wants_event(simulator) && !tpcd_simulator_has_signal_left(simulator));
    ck_assert(tpcd_reco_run(reco) && tpcd_reco_write(reco, take, &result));

    const void *buffers[] = {truth.data, result.data};
    size_t bytes[] = {truth.bytes, result.bytes};
    tpcd_track_match track;
    ck_assert_msg(tpcd_match_tracks(2, buffers, bytes, 0, 1, &track, error, sizeof error), "%s",
                  error);
    ck_assert(track.particle == 0 && track.pure && track.counts && track.rows >= STEPS - 2);
    tpcd_particle_match fates[2];
    tpcd_match_particles(2, (const uint32_t[]){0, 1}, (const uint32_t[]){64, 64}, 1, &track, fates);
    ck_assert(fates[0].found && fates[0].tracks == 1 && fates[0].best == 0);
    ck_assert(!fates[1].found && fates[1].best == TPCD_MATCH_NONE);

    bytes[1]--;
    ck_assert(!tpcd_match_tracks(2, buffers, bytes, 0, 1, &track, error, sizeof error));
    ck_assert_ptr_nonnull(strstr(error, "is cut"));
    tpcd_reco_destroy(reco);
    tpcd_simulator_destroy(simulator);
}

START_TEST(a_particle_is_found_after_an_event_that_was_refused)
{
    tpcd_simulator *simulator = create();
    const tpcd_simulator_particle particles[] = {
        {13, {10, 1.7F, 3}, {0}}, {INT32_MIN, {1, 0, 0}, {0}}, {13, {NAN, 0, 0}, {0}}};
    size_t left_out;
    ck_assert(!tpcd_simulator_add_particles(simulator, NULL, particles, 3, &left_out));
    ck_assert_ptr_nonnull(strstr(tpcd_simulator_error(simulator), "particle 2 is not finite"));
    ck_assert(!tpcd_simulator_add_particles(simulator, NULL, particles, 2, NULL));
    ck_assert_ptr_nonnull(strstr(tpcd_simulator_error(simulator), "`left_out` is NULL"));
    ck_assert(tpcd_simulator_add_particles(simulator, NULL, particles, 2, &left_out));
    ck_assert_uint_eq(left_out, 1);
    ck_assert(!tpcd_simulator_add_particles(simulator, NULL, particles, 1, &left_out));
    expect_found(simulator);
}

START_TEST(deposits_are_found)
{
    tpcd_simulator *simulator = create();
    tpcd_simulator_deposit steps[STEPS + 1] = {{.track = 1, .energy = 1}}; /* outside the gas */
    for (int i = 1; i <= STEPS; i++) {
        const float x = 100 + (float)i, end = x + 1;
        steps[i] = (tpcd_simulator_deposit){.track = 1,
                                            .start = {x, 0.17F * x, 0.3F * x},
                                            .end = {end, 0.17F * end, 0.3F * end},
                                            .energy = 2e-6F};
    }
    size_t left_out;
    ck_assert(!tpcd_simulator_add_deposits(simulator, NULL, steps, STEPS + 1, NULL));
    ck_assert(tpcd_simulator_add_deposits(simulator, NULL, steps, STEPS + 1, &left_out));
    ck_assert_uint_eq(left_out, 1);
    expect_found(simulator);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_particle_is_found_after_an_event_that_was_refused);
    tcase_add_test(tests, deposits_are_found);
}
