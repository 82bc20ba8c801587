/* A file is mapped and a pipe is streamed; both must split the same bytes alike. */
#include "proto/readout/reader.h"
#include "proto/readout/time_frame_writer.h"

#include <unistd.h>

#include "tests/proto/samples.h"

enum { MESSAGES = 3, FILE_BYTES = 1024, SEEDS = 10, MUTANTS = 100 };

typedef struct {
    uint8_t data[FILE_BYTES];
    size_t size, message_bytes;
} sample;

typedef struct {
    size_t messages;
    uint64_t offset;
    tpcd_reader_status status;
    tpcd_error error;
} outcome;

static sample make_sample(void)
{
    sample made = {0};
    for (uint32_t sector = 0; sector < MESSAGES; sector++) {
        tpcd_packet packet;
        start_digits(&packet, 0, sector, 0, 1);
        tpcd_bytes *bytes = finish_packet(&packet);
        memcpy(made.data + made.size, bytes->data, bytes->size);
        made.size += made.message_bytes = bytes->size;
        bytes->release(bytes);
    }
    return made;
}

static outcome read_all(const uint8_t *data, size_t size, bool as_pipe)
{
    const scratch_file file = (as_pipe ? pipe_with : file_with)(data, size);
    outcome got = {0};
    tpcd_reader *reader = tpcd_reader_open(file.path, &got.error);
    ck_assert_msg(reader != NULL, "%s", got.error.text);
    ck_assert_uint_eq(tpcd_reader_mapped_size(reader), as_pipe ? 0 : size);
    tpcd_bytes *bytes;
    while ((got.status = tpcd_reader_next(reader, &bytes, &got.error)) == TPCD_READER_MESSAGE) {
        ck_assert_mem_eq(bytes->data, data + got.offset, bytes->size);
        got.messages++;
        got.offset += bytes->size;
        bytes->release(bytes);
    }
    ck_assert_uint_eq(tpcd_reader_offset(reader), got.offset);
    tpcd_reader_close(reader);
    close(file.descriptor);
    return got;
}

START_TEST(a_cut_anywhere_gives_the_whole_messages_and_both_offsets)
{
    const sample whole = make_sample();
    for (size_t size = 0; size <= whole.size; size++) {
        const outcome got = read_all(whole.data, size, _i);
        ck_assert_uint_eq(got.messages, size / whole.message_bytes);
        ck_assert_int_eq(got.status, got.offset == size ? TPCD_READER_END : TPCD_READER_FAILED);
        if (got.offset == size)
            continue;
        tpcd_error wanted;
        tpcd_fail(&wanted, "byte %zu: the message that starts here is cut short at byte %zu",
                  (size_t)got.offset, size);
        ck_assert_str_eq(got.error.text, wanted.text);
    }
}

START_TEST(damage_stops_a_file_and_a_pipe_at_the_same_place)
{
    uint64_t seed = (uint64_t)_i;
    int failures = 0;
    for (int i = 0; i < MUTANTS; i++) {
        sample damaged = make_sample();
        const uint32_t at = random_below(&seed, (uint32_t)damaged.size);
        damaged.data[at] = (uint8_t)random_bits(&seed);
        const outcome mapped = read_all(damaged.data, damaged.size, false);
        const outcome streamed = read_all(damaged.data, damaged.size, true);
        ck_assert(mapped.status == streamed.status && mapped.offset == streamed.offset);
        ck_assert_uint_ge(mapped.messages, at / damaged.message_bytes);
        failures += mapped.status == TPCD_READER_FAILED;
    }
    ck_assert_int_gt(failures, 0);
}

START_TEST(a_pipe_refuses_a_declared_size_over_its_limit)
{
    static const uint8_t huge_bin[] = {0x81, 0xa1, 'k', 0xc6, 0xff, 0, 0, 0};
    const outcome got = read_all(huge_bin, sizeof huge_bin, true);
    ASSERT_CONTAINS(got.error.text, "byte 0: a message declares more than a pipe's limit");
}

START_TEST(a_time_frame_file_refuses_a_frames_own_distortion_scale)
{
    const tpcd_header header = {.bins = 1, .has_scale = true, .distortion_scale = 2};
    tpcd_error error;
    ck_assert(!tpcd_time_frame_send(&(tpcd_time_frame_writer){.header = &header}, (tpcd_sink){0},
                                    &error));
    ASSERT_CONTAINS(error.text, "`distortion_scale`");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_time_frame_file_refuses_a_frames_own_distortion_scale);
    tcase_add_loop_test(tests, a_cut_anywhere_gives_the_whole_messages_and_both_offsets, 0, 2);
    tcase_add_loop_test(tests, damage_stops_a_file_and_a_pipe_at_the_same_place, 0, SEEDS);
    tcase_add_test(tests, a_pipe_refuses_a_declared_size_over_its_limit);
}
