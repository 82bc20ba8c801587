/* Seeded random frames, against the reference and in any arrangement. */
#include <math.h>
#include <stdlib.h>

#include "core/sim/random.h"
#include "tests/core/stages/clusters/reference.h"
#include "tests/gpu/strict/memory.h"

enum { UNCALIBRATED = 20, CALIBRATED = 9 }; /* frames */

static tpcd_random dice;

static int below(int count)
{
    return (int)(tpcd_random_bits(&dice) % (uint64_t)count);
}

/* Charges come from a few levels, so that ties and borderline valleys are common. */
static void scatter(int sector, int percent, int levels, int step)
{
    for (uint32_t time = 0; time < bins; time++)
        for (int row = 0; row < ROWS; row++)
            for (int pad = 0; pad < config.row[row].pads; pad++)
                if (below(100) < percent)
                    put_raw(sector, row, pad, time, (1 + below(levels)) * step);
}

/* They overlap, and stray beyond the rows and the frame. */
static void add_blobs(int sector, int count)
{
    while (count-- > 0) {
        const int row = below(ROWS + 1), pad = below(config.row[row].pads + 1);
        const int time = below((int)bins), height = 100 << below(9);
        const double width = 0.5 + 2 * tpcd_random_uniform(&dice);
        for (int j = -3; j <= 3; j++)
            for (int i = -3; i <= 3; i++)
                put_raw(sector, row, pad + i, (uint32_t)(time + j),
                        (int)(height * exp(-(i * i + j * j) / width)));
    }
}

static void add_busy_pads(int sector, int count)
{
    while (count-- > 0) {
        const int row = below(ROWS), pad = below(config.row[row].pads), percent = 40 + below(40);
        for (uint32_t time = 0; time < bins; time++)
            if (below(100) < percent)
                put_raw(sector, row, pad, time, 1 + below(400));
    }
}

static void make_frame(uint32_t length)
{
    static const int steps[] = {1, 16, 40, 160, 1500};
    bins = length;
    scatter(0, 5 + below(40), 2 + below(100), steps[below(2)]);
    scatter(1, 40 + below(61), 2 + below(12), steps[2 + below(3)]);
    add_blobs(3, 2 * (int)bins);
    add_busy_pads(0, 10);
    add_busy_pads(3, 10);
}

static void calibrate(bool with_gain, bool with_status)
{
    static float gain[SECTORS * ROWS * TPCD_MAX_PADS];
    static uint8_t status[TPCD_LENGTH(gain)];
    static tpcd_calibration calibration;
    for (size_t i = 0; i < TPCD_LENGTH(gain); i++) {
        gain[i] = exp2f((float)(below(61) - 30) / (i % 8 ? 100.0F : 10.0F));
        status[i] = below(8) ? TPCD_PAD_GOOD : (below(2) ? TPCD_PAD_DEAD : TPCD_PAD_NOISY);
    }
    calibration.gain = with_gain ? gain : NULL;
    calibration.status = with_status ? status : NULL;
    config.calibration = &calibration;
}

static bool matches(const cluster *c, const exact_cluster *e)
{
    return c->flags == e->flags && c->qmax == e->qmax && c->qtot == e->qtot &&
           fabs(c->pad - e->pad) <= POSITION_TOLERANCE &&
           fabs(c->time - e->time) <= POSITION_TOLERANCE &&
           fabs(c->sigma_pad - e->sigma_pad) <= WIDTH_TOLERANCE &&
           fabs(c->sigma_time - e->sigma_time) <= WIDTH_TOLERANCE;
}

/* Rounding can swap neighbours, so each cluster is looked for, and then struck off. */
static void assert_row(cluster *first, int sector, int row, const exact_row *expected)
{
    const cluster *end = first + expected->count;
    ck_assert_uint_le(end - found, found_count);
    for (const cluster *c = first; c < end; c++)
        if (c->sector != sector || c->row != row ||
            (c > first && (c[-1].time > c->time || (c[-1].time == c->time && c[-1].pad > c->pad))))
            ck_abort_msg("cluster %td is out of order", c - found);
    for (size_t i = 0; i < expected->count; i++) {
        const exact_cluster *e = &expected->clusters[i];
        while (first->flags < 0)
            first++;
        cluster *c = first;
        while (c < end && !matches(c, e))
            c++;
        if (c == end)
            ck_abort_msg("sector %d row %d lacks pad %g time %g", sector, row, e->pad, e->time);
        else
            c->flags = -1;
    }
}

static int by_half_and_time(const void *left, const void *right)
{
    const tpcd_digit *a = left, *b = right;
    const int halves = a->charge / 16 % 2 - b->charge / 16 % 2;
    return halves ? halves : (a->time > b->time) - (a->time < b->time);
}

START_TEST(random_frames_give_the_clusters_of_the_reference)
{
    static const uint32_t lengths[] = {1, 9, 48, 113, 250};
    dice.state = (uint64_t)_i;
    config.share_charge = _i % 3 != 1;
    config.suppress_noise = _i % 4 != 2;
    config.mask_noisy_pads = _i % 2 == 0;
    config.peak_threshold = _i % 7 == 3 ? 0 : 3;
    config.charge_threshold = _i % 7 == 5 ? 12.7F : 5;
    make_frame(lengths[_i % TPCD_LENGTH(lengths)]);
    /* Two runs in order of time, as a row's two endpoints give them. */
    for (int sector = 0; _i % 4 == 0 && sector < SECTORS; sector++)
        qsort(input[sector].digits, input[sector].count, sizeof(tpcd_digit), by_half_and_time);
    if (_i >= UNCALIBRATED)
        calibrate(_i % 3 != 0, _i % 3 != 1);
    ck_assert_uint_gt(find(), 10);

    exact_row all = {0};
    for (int sector = 0; sector < SECTORS; sector++) {
        const size_t noisy_before = all.noisy_pads;
        for (int row = 0; row < ROWS; row++) {
            const exact_row expected = reference_row(sector, row);
            assert_row(found + all.count, sector, row, &expected);
            all.count += expected.count;
            all.accepted += expected.accepted;
            all.repeated += expected.repeated;
            all.noisy_pads += expected.noisy_pads;
            all.on_dead_pads += expected.on_dead_pads;
            free(expected.clusters);
        }
        ck_assert_uint_eq(outcome->sector_digits[sector], input[sector].count);
        ck_assert_uint_eq(outcome->sector_noisy_pads[sector], all.noisy_pads - noisy_before);
    }
    ck_assert_uint_eq(found_count, all.count);
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], all.noisy_pads);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_on_dead_pads], all.on_dead_pads);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_repeated], all.repeated);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_out_of_range],
                      counter[TPCD_COUNT_digits] - all.accepted);
}

static void shuffle(digit_list *list)
{
    for (size_t left = list->count; left > 1; left--) {
        tpcd_digit *other = &list->digits[below((int)left)];
        const tpcd_digit kept = *other;
        *other = list->digits[left - 1];
        list->digits[left - 1] = kept;
    }
}

/* Each piece is a copy at an odd address, and freed as soon as the finder is done with it. */
static size_t pieces_done;

static void free_piece(const tpcd_piece *piece)
{
    memset(piece->owner, 0xff, 1 + piece->count * sizeof(tpcd_digit));
    free(piece->owner);
    pieces_done++;
}

static size_t cut(tpcd_piece *pieces, int parts)
{
    size_t count = 0, taken[SECTORS] = {0};
    for (int left = parts; left > 0; left--) {
        for (uint32_t sector = SECTORS; sector-- > 0;) {
            const size_t rest = input[sector].count - taken[sector];
            const size_t digits = left > 1 ? (size_t)below(2 * (int)rest / left + 1) : rest;
            char *copy = strict_calloc(1 + digits * sizeof(tpcd_digit), 1);
            memcpy(copy + 1, input[sector].digits + taken[sector], digits * sizeof(tpcd_digit));
            pieces[count++] = (tpcd_piece){copy + 1, digits, sector, copy, TPCD_ENCODING_PLAIN, 0};
            taken[sector] += digits;
        }
    }
    return count;
}

START_TEST(any_threads_order_and_pieces_give_the_same_bytes)
{
    enum { MAX_PARTS = 40 };
    static const struct {
        int threads, lanes, parts;
    } ways[] = {{2, 0, 1}, {1, 0, 3}, {3, 0, MAX_PARTS}, {7, 0, 2}, {3, 1, 5}};
    /* Enough digits for several groups of sectors, and clusters for a sort on several threads. */
    dice.state = 1;
    config.mask_noisy_pads = false;
    make_frame(800);
    scatter(2, 40, 1000, 16);
    ck_assert_uint_gt(find(), 1 << 15);
    for (size_t i = 0; i < TPCD_LENGTH(ways); i++) {
        for (int sector = 0; i == 2 && sector < SECTORS; sector++)
            shuffle(&input[sector]);
        tpcd_piece pieces[SECTORS * MAX_PARTS];
        const tpcd_frame frame = {.bins = bins,
                                  .pieces = pieces,
                                  .piece_count = cut(pieces, ways[i].parts),
                                  .piece_done = free_piece};
        pieces_done = 0;
        assert_same_on_cpu(&frame, ways[i].threads, ways[i].lanes);
        ck_assert_uint_eq(pieces_done, frame.piece_count);
    }
}

void add_random_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_frames_give_the_clusters_of_the_reference, 0,
                        UNCALIBRATED + CALIBRATED);
    tcase_add_test(tests, any_threads_order_and_pieces_give_the_same_bytes);
}
