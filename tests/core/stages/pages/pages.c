/* Pages against the plain digits that they were made of, in every form of the decoder. */
#include <stdlib.h>

#include "core/cpu/cpu.h"
#include "core/pipeline/pipeline.h"
#include "core/selftest/selftest.h"
#include "core/sim/page_encoder.h"
#include "core/sim/random.h"
#include "core/stages/pages/dense.h"
#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

enum { SECTOR = 1, BINS = 1000, ROOM = 1 << 17, FORMS = 3, FORMATS = 4 };
static const uint32_t FIRST_ORBIT = UINT32_MAX; /* so that the counter wraps */

static tpcd_config config;
static tpcd_wiring wiring;
static tpcd_digit digits[ROOM];
static tpcd_piece plain, pieces[TPCD_ENDPOINTS];
static tpcd_page_buffer buffers[TPCD_ENDPOINTS];
static tpcd_frame frame;
static tpcd_backend *backends[FORMS];
static tpcd_pipeline *pipelines[FORMS + 1];
static tpcd_result result;
static tpcd_error error;

static void set_up(void)
{
    tpcd_config_preset(&config, "alice");
    config.sectors_per_side = 1;
    tpcd_make_up_wiring(&config, &wiring);
    config.wiring = &wiring;
    plain = (tpcd_piece){.digits = digits, .sector = SECTOR};
    frame = (tpcd_frame){.bins = BINS, .has_first_orbit = true, .first_orbit = FIRST_ORBIT};
    backends[0] = tpcd_cpu_create(2, 0, &error);
    backends[1] = tpcd_cpu_create(1, 1, &error);
    backends[2] = strict_create((strict_options){.seed = 1}, &error);
}

static void tear_down(void)
{
    for (int i = 0; i <= FORMS; i++) {
        tpcd_pipeline_destroy(pipelines[i]);
        pipelines[i] = NULL;
    }
    for (int i = 0; i < FORMS; i++)
        backends[i]->ops->destroy(backends[i]);
    for (int i = 0; i < TPCD_ENDPOINTS; i++)
        free(buffers[i].bytes);
    memset(buffers, 0, sizeof buffers);
}

/* Rows 0 and 1 are busy, and full at times. The last region is silent in the first orbit. */
static void make_digits(void)
{
    tpcd_random dice = {1};
    for (uint32_t time = 0; time < BINS; time++) {
        for (int row = 0; row < TPCD_PAGE_ROWS; row += row < 2 ? 1 : 10 + (int)time % 7) {
            const double share =
                row < 2 ? (time % 97 ? 0.3 : 1) : (row < 140 || time > 500) * 0.002;
            for (int pad = 0; pad < config.row[row].pads; pad++)
                if (tpcd_random_uniform(&dice) < share)
                    digits[plain.count++] =
                        (tpcd_digit){time, (uint8_t)row, (uint8_t)pad,
                                     (uint16_t)(tpcd_random_bits(&dice) % 1024 * TPCD_CHARGE_UNIT)};
        }
    }
}

static bool try_encoding(int format)
{
    frame.pieces = &plain;
    frame.piece_count = 1;
    tpcd_page_encoder *encoder = tpcd_page_encoder_create(&config, format, &error);
    const bool done = encoder && tpcd_encode_pages(encoder, &frame, SECTOR, buffers, &error);
    tpcd_page_encoder_destroy(encoder);
    for (uint32_t i = 0; i < TPCD_ENDPOINTS; i++)
        pieces[i] = (tpcd_piece){buffers[i].bytes,
                                 buffers[i].pages * TPCD_PAGE_BYTES,
                                 SECTOR,
                                 NULL,
                                 TPCD_ENCODING_PAGES,
                                 i};
    frame.pieces = pieces;
    frame.piece_count = TPCD_ENDPOINTS;
    return done;
}

static void encode(int format)
{
    ck_assert_msg(try_encoding(format), "%s", error.text);
}

static bool run(int slot, const tpcd_frame *input, tpcd_result *output)
{
    if (!pipelines[slot])
        pipelines[slot] = tpcd_pipeline_create(backends[slot % FORMS], &config, &error);
    return tpcd_pipeline_run(pipelines[slot], input, output, &error);
}

static void run_all_forms(void)
{
    ck_assert_msg(run(0, &frame, &result), "%s", error.text);
    for (int form = 1; form < FORMS; form++) {
        tpcd_result other;
        ck_assert_msg(run(form, &frame, &other) && tpcd_same_results(&result, &other, &error), "%s",
                      error.text);
        ck_assert_mem_eq(other.damaged, result.damaged, sizeof result.damaged);
        ck_assert_mem_eq(other.sector_digits, result.sector_digits, sizeof result.sector_digits);
    }
    ck_assert(!result.damaged[0]);
}

static void assert_same_as_plain(void)
{
    tpcd_result expected;
    ck_assert(
        run(FORMS, &(tpcd_frame){.bins = BINS, .pieces = &plain, .piece_count = 1}, &expected));
    ck_assert_uint_gt(result.counter[TPCD_COUNT_pages], TPCD_ENDPOINTS);
    expected.counter[TPCD_COUNT_pages] = result.counter[TPCD_COUNT_pages];
    ck_assert_msg(tpcd_same_results(&expected, &result, &error), "%s", error.text);
    ck_assert(!result.damaged[SECTOR]);
}

static tpcd_page_stream stream_of(int endpoint)
{
    return (tpcd_page_stream){buffers[endpoint].bytes, (uint32_t)buffers[endpoint].pages, SECTOR,
                              FIRST_ORBIT, &wiring};
}

static uint32_t digits_in(tpcd_page_stream stream, uint32_t page)
{
    return tpcd_decode_page(&stream, page, NULL, TPCD_PAGE_MAX_DIGITS).digits;
}

static int by_cell(const void *left, const void *right)
{
    const tpcd_digit *a = left, *b = right;
    return ((int)a->time - (int)b->time) * 65536 + (a->row - b->row) * 256 + (a->pad - b->pad);
}

START_TEST(pages_hold_their_digits_and_give_the_same_result)
{
    static tpcd_digit decoded[ROOM + TPCD_PAGE_MAX_DIGITS];
    make_digits();
    encode(1 + _i);
    size_t count = 0;
    for (int endpoint = 0; endpoint < TPCD_ENDPOINTS; endpoint++) {
        const tpcd_page_stream stream = stream_of(endpoint);
        for (uint32_t page = 0; page < stream.pages; page++)
            count += tpcd_decode_page(&stream, page, decoded + count, TPCD_PAGE_MAX_DIGITS).digits;
    }
    ck_assert_uint_eq(count, plain.count);
    qsort(decoded, count, sizeof *decoded, by_cell);
    ck_assert_mem_eq(decoded, digits, count * sizeof *digits);

    frame.has_first_orbit = _i % 2;
    run_all_forms();
    assert_same_as_plain();
}

/* With one digit on each card, a page has more cards than dense.h can list. */
START_TEST(a_page_of_lone_digits_gives_them_all)
{
    const tpcd_half cards = tpcd_endpoint_cards(0);
    for (uint32_t time = 0; time < BINS; time++)
        for (uint32_t card = cards.first; card < cards.end; card++) {
            const uint16_t place = wiring.place[0][card][time * 7 % TPCD_CARD_CHANNELS];
            digits[plain.count++] =
                (tpcd_digit){time, (uint8_t)place, (uint8_t)(place >> 8),
                             (uint16_t)((100 + (time + card) % 500) * TPCD_CHARGE_UNIT)};
        }
    encode(TPCD_FORMAT_DENSE);
    ck_assert_uint_gt(digits_in(stream_of(0), 0), TPCD_LISTED_CARDS);
    run_all_forms();
    assert_same_as_plain();
    ck_assert_uint_gt(result.clusters.count, plain.count / 2);
}

/* The digits that the loss of one of endpoint 0's pages must cost. */
static uint32_t cost_of(uint32_t index, uint32_t *cut_blocks)
{
    const tpcd_page_stream stream = stream_of(0),
                           before = {stream.bytes, index, SECTOR, FIRST_ORBIT, &wiring};
    *cut_blocks = (tpcd_open_page(&stream, index - 1).flags & TPCD_PAGE_CONTINUES) != 0;
    const uint32_t cut = digits_in(stream, index - 1) - digits_in(before, index - 1);
    ck_assert_int_eq(cut > 0, *cut_blocks);
    ck_assert_uint_le(cut, (uint32_t)(config.row[0].pads * 3)); /* one time bin */
    return digits_in(stream, index) + cut;
}

static void assert_losses(uint32_t digits_lost, uint32_t damaged, uint32_t lost, uint32_t blocks)
{
    run_all_forms();
    ck_assert(result.damaged[SECTOR]);
    ck_assert_uint_eq(result.sector_digits[SECTOR], plain.count - digits_lost);
    ck_assert_uint_eq(result.counter[TPCD_COUNT_pages_damaged], damaged);
    ck_assert_uint_eq(result.counter[TPCD_COUNT_pages_lost], lost);
    ck_assert_uint_eq(result.counter[TPCD_COUNT_page_blocks_lost], blocks);
}

START_TEST(a_damaged_page_costs_its_own_digits_and_a_cut_block)
{
    static const int offsets[FORMATS] = {TPCD_RDH_VERSION, TPCD_RDH_FEE + 1, TPCD_RDH_USED,
                                         TPCD_RDH_ORBIT + 2};
    make_digits();
    encode(1 + _i);
    uint32_t blocks;
    const uint32_t cost = cost_of(1, &blocks);
    ck_assert_uint_eq(blocks, 1 + _i == TPCD_FORMAT_DENSE);
    buffers[0].bytes[TPCD_PAGE_BYTES + offsets[_i]] ^= 5;
    assert_losses(cost, 1, 0, blocks);
}

START_TEST(a_page_whose_count_is_wrong_gives_no_digit)
{
    make_digits();
    encode(1 + _i);
    const tpcd_page_stream stream = stream_of(0);
    const uint32_t last = stream.pages - 1, cost = digits_in(stream, last);
    buffers[0]
        .bytes[tpcd_open_page(&stream, last).descriptor - stream.bytes + TPCD_DESCRIPTOR_SAMPLES] ^=
        1;
    assert_losses(cost, 1, 0, 0);
}

/* Within an orbit, as its last page, and as the next one's first. */
START_TEST(a_lost_page_is_noticed)
{
    make_digits();
    encode(1 + _i % FORMATS);
    const tpcd_page_stream stream = stream_of(0);
    uint32_t index = 1, blocks;
    while (_i >= FORMATS &&
           tpcd_open_page(&stream, index + (_i < 2 * FORMATS)).rdh.orbit == FIRST_ORBIT)
        index++;
    const uint32_t cost = cost_of(index, &blocks);
    uint8_t *page = buffers[0].bytes + (size_t)index * TPCD_PAGE_BYTES;
    memmove(page, page + TPCD_PAGE_BYTES, (size_t)(stream.pages - 1 - index) * TPCD_PAGE_BYTES);
    pieces[0].count -= TPCD_PAGE_BYTES;
    assert_losses(cost, 0, 1, blocks);
}

START_TEST(a_stump_and_an_absent_first_orbit_are_counted)
{
    make_digits();
    encode(TPCD_FORMAT_ROWS_12);
    pieces[0].count--;
    pieces[TPCD_ENDPOINTS - 1].digits = buffers[TPCD_ENDPOINTS - 1].bytes + TPCD_PAGE_BYTES;
    pieces[TPCD_ENDPOINTS - 1].count -= TPCD_PAGE_BYTES; /* an empty page */
    frame.has_first_orbit = false;
    assert_losses(digits_in(stream_of(0), (uint32_t)buffers[0].pages - 1), 1, 1, 0);
}

START_TEST(charges_are_rounded_and_capped_and_the_largest_of_a_cell_stays)
{
    static const tpcd_digit given[] = {
        {5, 0, 1, 30}, {5, 0, 2, UINT16_MAX}, {5, 0, 1, 102}, {5, 0, 1, 9}};
    plain = (tpcd_piece){.digits = given, .count = TPCD_LENGTH(given), .sector = SECTOR};
    encode(1 + _i);
    tpcd_digit decoded[2] = {{0}};
    const tpcd_page_stream stream = stream_of(0);
    ck_assert_uint_eq(tpcd_decode_page(&stream, 0, decoded, 2).digits, 2);
    ck_assert_uint_eq(decoded[0].charge, _i ? 104 : 96);
    ck_assert_uint_eq(decoded[1].charge, _i ? 16380 : 16368);
}

START_TEST(what_cannot_be_done_is_refused_by_name)
{
    digits[plain.count++] = (tpcd_digit){0, 0, 0, 100};
    encode(TPCD_FORMAT_DENSE);
    config.wiring = NULL;
    for (int form = 0; form < FORMS; form++)
        ck_assert(!run(form, &frame, &result) && strstr(error.text, "readout.wiring"));
    ck_assert(!try_encoding(TPCD_FORMAT_CARDS) && strstr(error.text, "readout.wiring"));
    digits[0].pad = 66;
    ck_assert(!try_encoding(TPCD_FORMAT_ROWS_10) && strstr(error.text, "row 0, pad 66"));
    tpcd_config_preset(&config, "alice-run1");
    ck_assert(!run(FORMS, &frame, &result) && strstr(error.text, "152 rows"));
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, pages_hold_their_digits_and_give_the_same_result, 0, FORMATS);
    tcase_add_test(tests, a_page_of_lone_digits_gives_them_all);
    tcase_add_loop_test(tests, a_damaged_page_costs_its_own_digits_and_a_cut_block, 0, FORMATS);
    tcase_add_loop_test(tests, a_page_whose_count_is_wrong_gives_no_digit, 0, FORMATS);
    tcase_add_loop_test(tests, a_lost_page_is_noticed, 0, 3 * FORMATS);
    tcase_add_test(tests, a_stump_and_an_absent_first_orbit_are_counted);
    tcase_add_loop_test(tests, charges_are_rounded_and_capped_and_the_largest_of_a_cell_stays, 0,
                        2);
    tcase_add_test(tests, what_cannot_be_done_is_refused_by_name);
}
