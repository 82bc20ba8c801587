/* When frames close, and that every message ends in a frame or is counted as refused. */
#include "proto/frames/assembler.h"

#include <math.h>

#include "tests/proto/samples.h"

enum { SECTORS = 3, PARTS = 2, FRAMES = 6, MESSAGES = FRAMES * SECTORS * PARTS, SEEDS = 50 };

static tpcd_assembler *assembler;
static struct {
    tpcd_header closed[2 * MESSAGES];
    size_t frames, used, refused;
    tpcd_error cause;
} seen;

static void on_closed(void *context, tpcd_assembly *assembly)
{
    (void)context;
    tpcd_frame frame;
    tpcd_error error;
    ck_assert(tpcd_assembly_input(assembly, NULL, &frame, &error));
    for (size_t i = 1; i < frame.piece_count; i++)
        ck_assert_uint_le(frame.pieces[i - 1].sector, frame.pieces[i].sector);
    const int held = bytes_held();
    frame.piece_done(&frame.pieces[0]);
    ck_assert_int_eq(bytes_held(), held - 1);

    seen.closed[seen.frames++] = *tpcd_assembly_header(assembly);
    seen.used += frame.piece_count;
    tpcd_assembly_destroy(assembly);
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    (void)context;
    (void)earlier;
    seen.refused += messages;
    tpcd_fail(&seen.cause, "%s", cause);
}

static void start(size_t open_frames, bool in_order)
{
    memset(&seen, 0, sizeof seen);
    const tpcd_assembler_options options = {.sectors = SECTORS,
                                            .open_frames = open_frames,
                                            .in_order = in_order,
                                            .closed = on_closed,
                                            .refused = on_refused};
    assembler = tpcd_assembler_create(&options, &seen.cause);
    ck_assert_ptr_nonnull(assembler);
}

static void finish(void)
{
    tpcd_assembler_close_idle(assembler, INFINITY);
    tpcd_assembler_destroy(assembler);
    ck_assert_int_eq(bytes_held(), 0);
}

/* `key` may be NULL. */
static void send_with(uint64_t frame, uint32_t sector, double now, const char *key, uint64_t value)
{
    tpcd_packet packet;
    start_digits(&packet, frame, sector, 0, 1);
    if (key)
        tpcd_packet_uint(&packet, key, value);
    ck_assert(tpcd_assembler_add(assembler, finish_packet(&packet), now));
}

static void send_sectors(uint64_t frame, uint32_t first, uint32_t end)
{
    for (uint32_t sector = first; sector < end; sector++)
        send_with(frame, sector, 0, NULL, 0);
}

static void send_numbered(uint32_t number)
{
    tpcd_packet packet;
    start_digits(&packet, number / PARTS / SECTORS, number / PARTS % SECTORS, number % PARTS,
                 PARTS);
    tpcd_assembler_add(assembler, finish_packet(&packet), 0);
}

START_TEST(messages_in_any_order_give_every_frame_whole)
{
    uint64_t seed = (uint64_t)_i;
    uint32_t order[MESSAGES] = {0};
    for (uint32_t i = 0; i < MESSAGES; i++) {
        const uint32_t other = random_below(&seed, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    start(FRAMES, _i % 2);
    for (int i = 0; i < MESSAGES; i++)
        send_numbered(order[i]);
    ck_assert(seen.frames == FRAMES && seen.used == MESSAGES && seen.refused == 0);
    for (int i = 0; i < FRAMES; i++)
        ck_assert_int_eq(tpcd_header_missing_count(&seen.closed[i]), 0);
    finish();
}

START_TEST(lost_and_repeated_messages_add_up)
{
    uint64_t seed = (uint64_t)_i;
    const size_t open_frames = 1 + random_below(&seed, FRAMES);
    start(open_frames, _i % 2);
    for (int i = 0; i < 2 * MESSAGES; i++) {
        send_numbered(random_below(&seed, MESSAGES));
        ck_assert_uint_le(tpcd_assembler_open_frames(assembler), open_frames);
    }
    finish();
    ck_assert_uint_eq(seen.used + seen.refused, 2 * MESSAGES);
}

static const struct {
    const char *key;
    uint64_t first, second;
} contradictions[] = {{"bins", SAMPLE_BINS, SAMPLE_BINS + 1},
                      {"first_orbit", 1, 2},
                      {"start_ns", 1, 2},
                      {"time0", 1, 2}};

START_TEST(a_contradiction_is_refused_and_leaves_no_trace)
{
    start(1, false);
    send_with(0, 0, 0, contradictions[_i].key, contradictions[_i].first);
    send_with(0, 1, 0, contradictions[_i].key, contradictions[_i].second);
    ASSERT_CONTAINS(seen.cause.text, "run 7 frame 0 sector 1");
    ASSERT_CONTAINS(seen.cause.text, contradictions[_i].key);
    send_sectors(0, 1, SECTORS);
    ck_assert(seen.frames == 1 && seen.used == SECTORS && seen.refused == 1);
    finish();
}

START_TEST(a_sector_keeps_its_number_of_parts)
{
    start(1, false);
    send_with(0, 0, 0, "parts", 2);
    send_with(0, 0, 0, "parts", 1000);
    ASSERT_CONTAINS(seen.cause.text, "`parts` is 1000, and was 2 before");
    send_sectors(0, 1, SECTORS);
    finish();
    ck_assert(seen.closed[0].missing[0] && tpcd_header_missing_count(&seen.closed[0]) == 1);
}

START_TEST(runs_do_not_mix)
{
    start(2, false);
    send_sectors(0, 1, SECTORS);
    send_with(0, 0, 0, "run", SAMPLE_RUN + 1);
    ck_assert(seen.frames == 0 && tpcd_assembler_open_frames(assembler) == 2);
    finish();
}

START_TEST(idleness_counts_from_a_frames_last_message)
{
    start(2, false);
    send_with(0, 0, 1, NULL, 0);
    send_with(1, 0, 2, NULL, 0);
    send_with(0, 1, 3, NULL, 0);
    tpcd_assembler_close_idle(assembler, 2);
    ck_assert(seen.frames == 1 && seen.closed[0].frame == 1);
    finish();
}

START_TEST(only_in_order_does_a_whole_frame_wait)
{
    const bool in_order = _i;
    start(2, in_order);
    send_sectors(0, 1, SECTORS);
    send_sectors(1, 0, SECTORS);
    ck_assert_uint_eq(seen.frames, in_order ? 0 : 1);
    send_sectors(0, 0, 1);
    ck_assert(seen.frames == 2 && seen.closed[0].frame == (in_order ? 0 : 1));
    finish();
}

START_TEST(a_straggler_pushes_no_frame_out_and_a_restart_is_a_frame)
{
    start(1, false);
    send_sectors(0, 0, SECTORS);
    send_sectors(1, 1, SECTORS);
    send_sectors(0, 0, 1);
    ASSERT_CONTAINS(seen.cause.text, "late or repeated");
    send_sectors(1, 0, 1);
    send_sectors(0, 0, SECTORS);
    ck_assert(seen.frames == 3 && seen.used == 3 * SECTORS && seen.refused == 1);
    finish();
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, messages_in_any_order_give_every_frame_whole, 0, SEEDS);
    tcase_add_loop_test(tests, lost_and_repeated_messages_add_up, 0, SEEDS);
    tcase_add_loop_test(tests, a_contradiction_is_refused_and_leaves_no_trace, 0,
                        TPCD_LENGTH(contradictions));
    tcase_add_test(tests, a_sector_keeps_its_number_of_parts);
    tcase_add_test(tests, runs_do_not_mix);
    tcase_add_test(tests, idleness_counts_from_a_frames_last_message);
    tcase_add_loop_test(tests, only_in_order_does_a_whole_frame_wait, 0, 2);
    tcase_add_test(tests, a_straggler_pushes_no_frame_out_and_a_restart_is_a_frame);
}
