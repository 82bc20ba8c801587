/* The cursor, held to what msgpack-c packs. */
#include "tests/proto/samples.h"

enum { SEEDS = 20, VALUES = 200, LONG_BYTES = 70000, KINDS = 10 };

static const char body[LONG_BYTES] = "text";

/* Packs one token of any kind and width, and returns what a reader should make of it. */
static tpcd_token pack_any(msgpack_packer *packer, uint64_t *seed, uint32_t max_bytes)
{
    const uint64_t any_bits = random_bits(seed);
    const uint64_t bits = any_bits >> random_below(seed, 64);
    const size_t size = bits % max_bytes;
    const int64_t negative = -1 - (int64_t)(bits >> 1);
    switch (random_below(seed, KINDS)) {
    case 0:
        msgpack_pack_nil(packer);
        return (tpcd_token){.kind = TPCD_TOKEN_NIL};
    case 1:
        (bits & 1 ? msgpack_pack_true : msgpack_pack_false)(packer);
        return (tpcd_token){.kind = TPCD_TOKEN_BOOL, .count = bits & 1};
    case 2:
        msgpack_pack_uint64(packer, bits);
        return (tpcd_token){.kind = TPCD_TOKEN_UINT, .count = bits, .number = (double)bits};
    case 3: /* a signed form that holds a value above zero */
        msgpack_pack_fix_int16(packer, (int16_t)(bits % INT16_MAX));
        return (tpcd_token){TPCD_TOKEN_UINT, bits % INT16_MAX, (double)(bits % INT16_MAX), NULL};
    case 4:
        msgpack_pack_int64(packer, negative);
        return (tpcd_token){.kind = TPCD_TOKEN_NEGATIVE, .number = (double)negative};
    case 5:
        msgpack_pack_float(packer, (float)negative / 3);
        return (tpcd_token){.kind = TPCD_TOKEN_FLOAT, .number = (float)negative / 3};
    case 6:
        msgpack_pack_double(packer, (double)bits / 3);
        return (tpcd_token){.kind = TPCD_TOKEN_FLOAT, .number = (double)bits / 3};
    case 7:
        msgpack_pack_str(packer, size);
        msgpack_pack_str_body(packer, body, size);
        return (tpcd_token){.kind = TPCD_TOKEN_STR, .count = size};
    case 8:
        msgpack_pack_bin(packer, size);
        msgpack_pack_bin_body(packer, body, size);
        return (tpcd_token){.kind = TPCD_TOKEN_BIN, .count = size};
    default:
        msgpack_pack_ext(packer, size, 1);
        msgpack_pack_ext_body(packer, body, size);
        return (tpcd_token){.kind = TPCD_TOKEN_EXT, .count = size + 1};
    }
}

START_TEST(every_scalar_reads_as_it_was_packed)
{
    uint64_t seed = (uint64_t)_i;
    for (int i = 0; i < VALUES; i++) {
        msgpack_sbuffer packed = {0};
        const tpcd_token wanted =
            pack_any(&(msgpack_packer){&packed, msgpack_sbuffer_write}, &seed, LONG_BYTES);
        tpcd_cursor cursor = {(const uint8_t *)packed.data, packed.size, 0};
        tpcd_token token;
        ck_assert_int_eq(tpcd_cursor_next(&cursor, &token), TPCD_READ_OK);
        ck_assert_uint_eq(cursor.at, packed.size);
        ck_assert_int_eq(token.kind, wanted.kind);
        if (tpcd_token_is_number(&wanted))
            ck_assert_double_eq(token.number, wanted.number);
        if (wanted.kind != TPCD_TOKEN_FLOAT && wanted.kind != TPCD_TOKEN_NEGATIVE)
            ck_assert_uint_eq(token.count, wanted.count);
        if (wanted.kind == TPCD_TOKEN_STR || wanted.kind == TPCD_TOKEN_BIN)
            ck_assert_mem_eq(token.body, body, wanted.count);
        msgpack_sbuffer_destroy(&packed);
    }
}

/* A stream's reader relies on this: asking for `wanted` bytes never takes the next message's. */
START_TEST(a_walk_never_wants_more_than_the_value_has)
{
    enum { MAX_ITEMS = 20, MAX_BYTES = 300 };
    uint64_t seed = (uint64_t)_i;
    msgpack_sbuffer packed = {0};
    msgpack_packer packer = {&packed, msgpack_sbuffer_write};
    for (uint32_t pending = 1, made = 0; pending > 0; pending--, made++) {
        const uint32_t items = random_below(&seed, MAX_ITEMS);
        const uint32_t form = made < VALUES ? random_below(&seed, made ? 4 : 2) : 2;
        if (form == 0)
            msgpack_pack_array(&packer, items);
        else if (form == 1)
            msgpack_pack_map(&packer, items);
        else
            pack_any(&packer, &seed, MAX_BYTES);
        pending += form < 2 ? (form + 1) * items : 0;
    }

    tpcd_cursor cursor = {(const uint8_t *)packed.data, 0, 0};
    tpcd_walk walk = {.pending = 1};
    tpcd_read_status status;
    while ((status = tpcd_cursor_walk(&cursor, &walk)) == TPCD_READ_CUT) {
        ck_assert_uint_gt(walk.wanted, 0);
        cursor.size += walk.wanted;
        ck_assert_uint_le(cursor.size, packed.size);
    }
    ck_assert_int_eq(status, TPCD_READ_OK);
    ck_assert_uint_eq(cursor.at, packed.size);
    msgpack_sbuffer_destroy(&packed);
}

START_TEST(nesting_has_no_limit)
{
    static uint8_t nested[1 << 20];
    memset(nested, 0x91, sizeof nested - 1); /* arrays of one item, and at last a 0 */
    tpcd_cursor cursor = {nested, sizeof nested, 0};
    tpcd_token token;
    ck_assert_int_eq(tpcd_cursor_value(&cursor, &token), TPCD_READ_OK);
    ck_assert_uint_eq(cursor.at, sizeof nested);
}

START_TEST(a_count_beyond_the_bytes_is_a_cut)
{
    static const uint8_t huge_array[] = {0xdd, 0xff, 0, 0, 0};
    tpcd_walk walk = {.pending = 1};
    tpcd_cursor cursor = {huge_array, sizeof huge_array, 0};
    ck_assert_int_eq(tpcd_cursor_walk(&cursor, &walk), TPCD_READ_CUT);
    ck_assert_uint_eq(walk.wanted, 0xff000000);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_scalar_reads_as_it_was_packed, 0, SEEDS);
    tcase_add_loop_test(tests, a_walk_never_wants_more_than_the_value_has, 0, SEEDS);
    tcase_add_test(tests, nesting_has_no_limit);
    tcase_add_test(tests, a_count_beyond_the_bytes_is_a_cut);
}
