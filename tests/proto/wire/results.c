/* Results, in however many parts, decode to what was encoded. */
#include "core/model/calibration.h"
#include "tests/proto/samples.h"

enum { SEEDS = 30, MAX_CLUSTERS = 3000, MAX_TRACKS = 300, MAX_ON_A_TRACK = 160 };

/* Every column is a window on this. */
static uint32_t noise[MAX_TRACKS * MAX_ON_A_TRACK];

typedef struct {
    tpcd_header header;
    tpcd_result result;
    uint32_t first_cluster[MAX_TRACKS + 1];
    struct {
        uint32_t items, parts, declared_parts;
    } clusters, tracks;
} sample;

static void fill(sample *s, uint64_t seed)
{
    const bool empty = seed == 0;
    for (size_t i = 0; i < TPCD_LENGTH(noise); i++)
        noise[i] = (uint32_t)random_bits(&seed);
    /* The longest header that there can be. */
    *s = (sample){.header = {.run = UINT32_MAX,
                             .frame = UINT64_MAX,
                             .bins = TPCD_MAX_BINS,
                             .has_first_orbit = true,
                             .has_start_ns = true,
                             .triggered = true,
                             .first_orbit = UINT64_MAX,
                             .start_ns = UINT64_MAX,
                             .has_scale = true,
                             .time0 = 1}};
    s->result.conditions =
        (tpcd_frame_conditions){{1, 1}, {1, 1}, {1, 1}, {TPCD_MAX_SCALE_KNOTS - 1, 0, 1, {0}}};
    s->result.check = (tpcd_calibration_check){TPCD_CHECK_good, UINT32_MAX, 1, 1, 1, 1};
    memset(s->header.missing, true, sizeof s->header.missing);
    if (empty)
        return;
    tpcd_tracks *tracks = &s->result.tracks;
    s->result.clusters.count = random_below(&seed, MAX_CLUSTERS);
    tracks->count = random_below(&seed, MAX_TRACKS);
    for (int c = 0; c < TPCD_CLUSTER_COLUMN_COUNT; c++)
        tpcd_column_set(&tpcd_cluster_columns[c], &s->result.clusters, noise + c);
    for (int c = 0; c < TPCD_TRACK_COLUMN_COUNT; c++)
        tpcd_column_set(&tpcd_track_columns[c], tracks, noise + c);
    for (uint32_t i = 0; i < tracks->count; i++)
        s->first_cluster[i + 1] = s->first_cluster[i] + random_below(&seed, MAX_ON_A_TRACK);
#define WINDOW(type, name, values) tracks->name = (void *)noise;
#define LIST(offsets, COLUMNS, required)                                                           \
    tracks->offsets = s->first_cluster;                                                            \
    COLUMNS(WINDOW)
    TPCD_TRACK_LISTS(LIST)
    TPCD_ASSIGNMENT_COLUMNS(WINDOW)
}

static void assert_table(const tpcd_message *m, const tpcd_column *columns, int column_count,
                         const void *table, uint32_t first)
{
    for (int c = 0; m->count > 0 && c < column_count; c++)
        ck_assert_mem_eq(m->column[c],
                         tpcd_column_get(&columns[c], table) + first * columns[c].bytes,
                         m->count * columns[c].bytes);
}

static void check_clusters(sample *s, const tpcd_message *m)
{
    ck_assert(m->part == s->clusters.parts++ && s->tracks.parts == 0);
    ck_assert(m->header.triggered && m->header.time0 == s->header.time0);
    assert_table(m, tpcd_cluster_columns, TPCD_CLUSTER_COLUMN_COUNT, &s->result.clusters,
                 s->clusters.items);
    s->clusters.items += m->count;
    s->clusters.declared_parts = m->parts;
}

static void check_tracks(sample *s, const tpcd_message *m)
{
    ck_assert(m->type == TPCD_MESSAGE_TRACKS && m->part == s->tracks.parts++);
    assert_table(m, tpcd_track_columns, TPCD_TRACK_COLUMN_COUNT, &s->result.tracks,
                 s->tracks.items);
    const uint32_t *starts = s->first_cluster + s->tracks.items;
    for (uint32_t i = 0; i <= m->count; i++)
        ck_assert_uint_eq(tpcd_message_first_cluster(m, i), starts[i] - starts[0]);
    ck_assert_mem_eq(m->cluster, noise + starts[0],
                     (starts[m->count] - starts[0]) * sizeof(uint32_t));
    s->tracks.items += m->count;
    s->tracks.declared_parts = m->parts;
}

static bool check_part(void *context, const tpcd_outgoing *part, tpcd_error *error)
{
    sample *s = context;
    ck_assert_uint_le(part->size, TPCD_LEAST_PART_BYTES);
    tpcd_bytes *bytes = bytes_of(part);
    tpcd_message m;
    ck_assert_msg(tpcd_message_decode(bytes->data, bytes->size, &m, error), "%s", error->text);
    ck_assert(m.header.frame == s->header.frame && m.header.start_ns == s->header.start_ns);
    ck_assert_int_eq(tpcd_header_missing_count(&m.header), TPCD_MAX_SECTORS);
    (m.type == TPCD_MESSAGE_CLUSTERS ? check_clusters : check_tracks)(s, &m);
    bytes->release(bytes);
    return true;
}

static bool encode(const sample *s, tpcd_sink sink, tpcd_error *error)
{
    tpcd_calibration calibration = {0};
    tpcd_config largest = {.sectors_per_side = 1,
                           .rows = TPCD_MAX_ROWS,
                           .calibration = &calibration,
                           .output = TPCD_DEFAULT_OUTPUT_CHOICE};
    memset(largest.checksum, 'f', TPCD_CHECKSUM_CHARS);
    for (int part = 0; part < TPCD_CALIBRATION_PARTS; part++)
        memset(calibration.checksum[part], 'f', TPCD_CHECKSUM_CHARS);
    largest.follow = true;
    return tpcd_encode_result(&s->header, &largest, &s->result, TPCD_LEAST_PART_BYTES, sink, error);
}

START_TEST(parts_keep_to_their_size_and_join_to_the_whole)
{
    sample s;
    fill(&s, (uint64_t)_i);
    tpcd_error error;
    ck_assert_msg(encode(&s, (tpcd_sink){check_part, &s}, &error), "%s", error.text);
    ck_assert_uint_eq(s.clusters.items, s.result.clusters.count);
    ck_assert_uint_eq(s.tracks.items, s.result.tracks.count);
    ck_assert(s.clusters.parts > 0 && s.clusters.parts == s.clusters.declared_parts);
    ck_assert(s.tracks.parts > 0 && s.tracks.parts == s.tracks.declared_parts);
}

static bool refuse(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    ++*(int *)context;
    return tpcd_fail(error, "no room for %s", message->type);
}

START_TEST(nothing_follows_a_part_that_failed)
{
    sample s;
    fill(&s, 1);
    int calls = 0;
    tpcd_error error;
    ck_assert(!encode(&s, (tpcd_sink){refuse, &calls}, &error));
    ck_assert_int_eq(calls, 1);
    ck_assert_str_eq(error.text, "no room for clusters");
}

START_TEST(a_column_over_4_gib_is_an_error_and_is_not_sent)
{
    tpcd_packet packet;
    tpcd_packet_start(&packet, "clusters");
    tpcd_packet_column(&packet, "time", noise, (size_t)UINT32_MAX + 6);
    int calls = 0;
    tpcd_error error;
    ck_assert(!tpcd_packet_send(&packet, (tpcd_sink){refuse, &calls}, &error));
    ck_assert_int_eq(calls, 0);
    ASSERT_CONTAINS(error.text, "4 GiB");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, parts_keep_to_their_size_and_join_to_the_whole, 0, SEEDS);
    tcase_add_test(tests, nothing_follows_a_part_that_failed);
    tcase_add_test(tests, a_column_over_4_gib_is_an_error_and_is_not_sent);
}
