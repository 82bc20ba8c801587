/* Decoding: what is taken, and the cause given for what is not. */
#include "tests/proto/samples.h"

#define RAW(literal) literal, sizeof(literal) - 1

enum { SEEDS = 10, MUTANTS = 3000, ITEMS = 2 };

static void start_sample(tpcd_packet *packet, tpcd_message_type type)
{
    static const float zeros[ITEMS * TPCD_COV_SIZE];
    static const uint32_t first_cluster[ITEMS + 1] = {0, 1, 3};
    if (type == TPCD_MESSAGE_DIGITS) {
        start_digits(packet, 3, 5, 1, 2);
        return;
    }
    const bool tracks = type == TPCD_MESSAGE_TRACKS;
    const tpcd_column *columns = tracks ? tpcd_track_columns : tpcd_cluster_columns;
    const int count = tracks ? TPCD_TRACK_COLUMN_COUNT : TPCD_REQUIRED_CLUSTER_COLUMN_COUNT;
    tpcd_encode_header(packet, tracks ? "tracks" : "clusters", &(tpcd_header){.bins = 1}, 0, 1);
    tpcd_packet_uint(packet, "count", ITEMS);
    for (int i = 0; i < count; i++)
        tpcd_packet_column(packet, columns[i].name, zeros, ITEMS * columns[i].bytes);
    if (tracks) {
        tpcd_packet_column(packet, "first_cluster", first_cluster, sizeof first_cluster);
        tpcd_packet_column(packet, "cluster", zeros, first_cluster[ITEMS] * sizeof(uint32_t));
    }
}

static void add_raw(tpcd_packet *packet, const char *key, const char *value, size_t size)
{
    msgpack_pack_bin_body(tpcd_packet_key(packet, key), value, size);
}

static void assert_refused(tpcd_bytes *bytes, const char *cause)
{
    tpcd_message message;
    tpcd_error error;
    ck_assert_msg(!tpcd_message_decode(bytes->data, bytes->size, &message, &error), "%s", cause);
    ASSERT_CONTAINS(error.text, cause);
    bytes->release(bytes);
}

static tpcd_message decode(const tpcd_bytes *bytes)
{
    tpcd_message message;
    tpcd_error error;
    ck_assert_msg(tpcd_message_decode(bytes->data, bytes->size, &message, &error), "%s",
                  error.text);
    return message;
}

START_TEST(digits_decode_with_their_optional_keys)
{
    tpcd_packet packet;
    start_digits(&packet, UINT64_MAX, 35, 1, 2);
    tpcd_packet_uint(&packet, "first_orbit", UINT64_C(1) << 40);
    add_raw(&packet, "start_ns", RAW("\xc0"));
    add_raw(&packet, "time0", RAW("\xfd"));
    add_raw(&packet, "unknown", RAW("\x81\x01\x92\xc0\xc3"));
    tpcd_bytes *bytes = finish_packet(&packet);

    const tpcd_message m = decode(bytes);
    ck_assert_int_eq(m.type, TPCD_MESSAGE_DIGITS);
    ck_assert(m.header.run == SAMPLE_RUN && m.header.frame == UINT64_MAX);
    ck_assert(m.header.bins == SAMPLE_BINS && m.sector == 35 && m.part == 1 && m.parts == 2);
    ck_assert(m.header.has_first_orbit && m.header.first_orbit == UINT64_C(1) << 40);
    ck_assert(!m.header.has_start_ns);
    ck_assert(m.header.triggered && m.header.time0 == -3);
    ck_assert_uint_eq(m.count, 1);
    ck_assert_mem_eq(m.digits, "\x32\0\0\0\x01\x02\xa0\0", sizeof(tpcd_digit));
    bytes->release(bytes);
}

START_TEST(an_unknown_type_needs_no_other_key)
{
    tpcd_bytes *bytes = bytes_from(RAW("\x81\xa4type\xa4news"));
    ck_assert_int_eq(decode(bytes).type, TPCD_MESSAGE_OTHER);
    bytes->release(bytes);
}

static const struct {
    tpcd_message_type type;
    const char *key, *value;
    size_t size;
    const char *cause;
} bad_values[] = {
    {TPCD_MESSAGE_DIGITS, "type", RAW("\x01"), "`type` is not a string"},
    {TPCD_MESSAGE_DIGITS, "version", RAW("\x02"), "`version` is 2"},
    {TPCD_MESSAGE_DIGITS, "version", RAW("\xc0"), "no `version` key"},
    {TPCD_MESSAGE_DIGITS, "run", RAW("\xcf\0\0\0\x01\0\0\0\0"), "`run` is 4294967296, outside"},
    {TPCD_MESSAGE_DIGITS, "frame", RAW("\xff"), "`frame` is not an unsigned integer"},
    {TPCD_MESSAGE_DIGITS, "bins", RAW("\0"), "`bins` is 0, outside 1 to 65536"},
    {TPCD_MESSAGE_DIGITS, "bins", RAW("\xce\0\x01\0\x01"), "`bins` is 65537"},
    {TPCD_MESSAGE_DIGITS, "parts", RAW("\0"), "`parts` is 0"},
    {TPCD_MESSAGE_DIGITS, "parts", RAW("\xce\0\x01\0\x01"), "`parts` is 65537"},
    {TPCD_MESSAGE_DIGITS, "part", RAW("\x02"), "`part` is 2, outside 0 to 1"},
    {TPCD_MESSAGE_DIGITS, "start_ns", RAW("\xca\0\0\0\0"), "`start_ns` is not an unsigned"},
    {TPCD_MESSAGE_DIGITS, "sector", RAW("\xcd\x01\0"), "`sector` is 256"},
    {TPCD_MESSAGE_DIGITS, "encoding", RAW("\xa4zstd"), "unknown `encoding` \"zstd\""},
    {TPCD_MESSAGE_DIGITS, "time0", RAW("\xca\x7f\x80\0\0"), "`time0` is not a number"},
    {TPCD_MESSAGE_DIGITS, "time0", RAW("\xa0"), "`time0` is not a number"},
    {TPCD_MESSAGE_DIGITS, "data", RAW("\xa0"), "`data` is not a bin"},
    {TPCD_MESSAGE_DIGITS, "data", RAW("\xc4\x01x"), "`data` has 1 bytes, not a multiple of 8"},
    {TPCD_MESSAGE_DIGITS, "note", RAW("\xc1"), "not MessagePack at its byte"},
    {TPCD_MESSAGE_DIGITS, "note", RAW("\xdd\xff\0\0\0"), "cut short"},
    {TPCD_MESSAGE_DIGITS, "note", RAW("\x01\x02"), "1 bytes follow the map"},
    {TPCD_MESSAGE_CLUSTERS, "qtot", RAW("\xc0"), "no `qtot` key"},
    {TPCD_MESSAGE_CLUSTERS, "flags", RAW("\xc4\x01x"), "column `flags` has 1 bytes, not 2"},
    {TPCD_MESSAGE_CLUSTERS, "count", RAW("\xce\xff\xff\xff\xff"), "over the limit of 67108864"},
    {TPCD_MESSAGE_CLUSTERS, "missing", RAW("\x91\xcd\x01\0"), "not a sector"},
    {TPCD_MESSAGE_TRACKS, "cluster", RAW("\xc4\0"), "column `cluster` has 0 bytes, not 12"},
    {TPCD_MESSAGE_TRACKS, "first_cluster", RAW("\xc4\x0c\0\0\0\0\x04\0\0\0\x03\0\0\0"),
     "`first_cluster` falls at track 1"},
};

START_TEST(a_bad_value_is_refused_by_name)
{
    tpcd_packet packet;
    start_sample(&packet, bad_values[_i].type);
    add_raw(&packet, bad_values[_i].key, bad_values[_i].value, bad_values[_i].size);
    assert_refused(finish_packet(&packet), bad_values[_i].cause);
}

START_TEST(a_bad_map_is_refused)
{
    assert_refused(bytes_from(RAW("")), "not a MessagePack map");
    assert_refused(bytes_from(RAW("\xdd\xff\0\0\0")), "not a MessagePack map");
    assert_refused(bytes_from(RAW("\xdf\xff\0\0\0")), "keys, over the limit of 256");
    assert_refused(bytes_from(RAW("\x81\x01\x02")), "a key is not a string");
    assert_refused(bytes_from(RAW("\x80")), "no `type` key");
}

START_TEST(every_beginning_of_a_message_is_cut_short)
{
    tpcd_packet packet;
    start_sample(&packet, (tpcd_message_type)_i);
    tpcd_bytes *whole = finish_packet(&packet);
    ck_assert_int_eq(decode(whole).type, _i);
    for (size_t size = 1; size < whole->size; size++)
        assert_refused(bytes_from(whole->data, size), "cut short");
    whole->release(whole);
}

static void assert_inside(const tpcd_bytes *bytes, const uint8_t *column, uint64_t size)
{
    if (column && (column < bytes->data || size > bytes->size - (size_t)(column - bytes->data)))
        ck_abort_msg("a column of %zu bytes leaves its message", (size_t)size);
}

static void assert_columns_inside(const tpcd_bytes *bytes, const tpcd_message *m)
{
    const uint64_t count = m->count;
    assert_inside(bytes, m->digits, count * sizeof(tpcd_digit));
    for (int c = 0; m->type == TPCD_MESSAGE_CLUSTERS && c < TPCD_CLUSTER_COLUMN_COUNT; c++)
        assert_inside(bytes, m->column[c], count * tpcd_cluster_columns[c].bytes);
    if (m->type != TPCD_MESSAGE_TRACKS)
        return;
    for (int c = 0; c < TPCD_TRACK_COLUMN_COUNT; c++)
        assert_inside(bytes, m->column[c], count * tpcd_track_columns[c].bytes);
    assert_inside(bytes, m->first_cluster, (count + 1) * sizeof(uint32_t));
    for (uint32_t i = 0; i <= m->count; i++)
        assert_inside(bytes, m->cluster, tpcd_message_first_cluster(m, i) * sizeof(uint32_t));
}

START_TEST(a_damaged_message_is_refused_with_a_cause_or_safe_to_read)
{
    uint64_t seed = (uint64_t)_i;
    int taken = 0;
    for (int i = 0; i < MUTANTS; i++) {
        tpcd_packet packet;
        start_sample(&packet, (tpcd_message_type)(TPCD_MESSAGE_DIGITS + i % 3));
        tpcd_bytes *bytes = finish_packet(&packet);
        for (uint32_t changes = 1 + random_below(&seed, 3); changes > 0; changes--) {
            const uint32_t at = random_below(&seed, (uint32_t)bytes->size);
            ((uint8_t *)bytes->data)[at] = (uint8_t)random_bits(&seed);
        }
        tpcd_message message;
        tpcd_error error = {0};
        if (tpcd_message_decode(bytes->data, bytes->size, &message, &error)) {
            assert_columns_inside(bytes, &message);
            taken++;
        } else {
            ck_assert_str_ne(error.text, "");
        }
        bytes->release(bytes);
    }
    ck_assert(taken > MUTANTS / 20 && taken < MUTANTS - MUTANTS / 20);
}

START_TEST(the_frame_key_is_found_in_any_type)
{
    tpcd_bytes *bytes = bytes_from(RAW("\x82\xa1k\x81\xa5"
                                       "frame\x01\xa5"
                                       "frame\xcd\x01\x02"));
    uint64_t frame;
    size_t start, end;
    ck_assert(tpcd_message_find_frame(bytes, &frame, &start, &end));
    ck_assert(frame == 0x102 && start == bytes->size - 3 && end == bytes->size);
    bytes->release(bytes);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, digits_decode_with_their_optional_keys);
    tcase_add_test(tests, an_unknown_type_needs_no_other_key);
    tcase_add_loop_test(tests, a_bad_value_is_refused_by_name, 0, TPCD_LENGTH(bad_values));
    tcase_add_test(tests, a_bad_map_is_refused);
    tcase_add_loop_test(tests, every_beginning_of_a_message_is_cut_short, TPCD_MESSAGE_DIGITS,
                        TPCD_MESSAGE_TRACKS + 1);
    tcase_add_loop_test(tests, a_damaged_message_is_refused_with_a_cause_or_safe_to_read, 0, SEEDS);
    tcase_add_test(tests, the_frame_key_is_found_in_any_type);
}
