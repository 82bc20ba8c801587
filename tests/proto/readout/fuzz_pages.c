/* The page decoder. The input is pages without their padding: each takes the
 * used size that its header states, so that small inputs hold several. */
#include "core/cpu/cpu.h"
#include "core/sim/page_encoder.h"
#include "core/stages/pages/pages.h"
#include "tests/fuzz/target.h"

enum { MAX_PAGES = 4 };

static uint32_t spread(const uint8_t *data, size_t size, uint8_t *pages)
{
    uint32_t count = 0;
    for (size_t at = 0; count < MAX_PAGES && at + TPCD_RDH_BYTES <= size; count++) {
        const size_t stated =
            TPCD_MAX(tpcd_load16(data + at + TPCD_RDH_USED), (uint32_t)TPCD_RDH_BYTES);
        const size_t bytes = TPCD_MIN(TPCD_MIN(stated, (size_t)TPCD_PAGE_BYTES), size - at);
        memcpy(pages + (size_t)count * TPCD_PAGE_BYTES, data + at, bytes);
        at += bytes;
    }
    return count;
}

/* The kernels, for one page. Those that write rely on the one that checks. */
static void run_kernels(const tpcd_page_stream *stream, uint32_t page, tpcd_digit *digits,
                        uint32_t count)
{
    static tpcd_bookmark bookmarks[MAX_PAGES * TPCD_PAGE_PARTS];
    static tpcd_decode_dense_pages_shared shared;
    const tpcd_page_piece piece = {0, stream->pages, 0};
    uint32_t begin[MAX_PAGES + 1];
    tpcd_page_tally tally = {0};
    const tpcd_page_args args = {.bytes = stream->bytes,
                                 .pieces = &piece,
                                 .piece_count = 1,
                                 .wiring = stream->wiring,
                                 .begin = begin,
                                 .bookmarks = bookmarks,
                                 .tallies = &tally,
                                 .digits = digits};
    tpcd_check_pages(&args, page);
    REQUIRE(begin[page] == count);
    begin[page] = 0;
    begin[page + 1] = count;
    tpcd_decode_pages(&args, page, (tpcd_team){0, 1});
    for (int phase = 0; phase < tpcd_decode_dense_pages_phases; phase++)
        tpcd_decode_dense_pages(&args, &shared, (tpcd_block_thread){page, 0, 1}, phase);
}

/* As a GPU does it, counting and then writing into just that much room, and as a CPU does. */
static void decode(const tpcd_page_stream *stream, uint32_t page)
{
    static tpcd_digit at_once[TPCD_PAGE_MAX_DIGITS + TPCD_PAGE_SPARE_DIGITS];
    const tpcd_page_tally counted = tpcd_decode_page(stream, page, NULL, TPCD_PAGE_MAX_DIGITS);
    tpcd_page_tally written = tpcd_decode_page(stream, page, at_once, TPCD_PAGE_MAX_DIGITS);
#ifdef __x86_64__
    if (tpcd_cpu_widest_lanes() > 1)
        written = tpcd_decode_page_avx2(stream, page, at_once);
#endif
    REQUIRE(memcmp(&counted, &written, sizeof counted) == 0);
    REQUIRE(!counted.damaged || !counted.digits);
    if (!counted.digits)
        return;
    tpcd_digit *digits = calloc(counted.digits, sizeof *digits);
    REQUIRE(digits);
    run_kernels(stream, page, digits, counted.digits);
    REQUIRE(memcmp(digits, at_once, counted.digits * sizeof *digits) == 0);
    for (uint32_t i = 0; i < counted.digits; i++)
        REQUIRE(digits[i].row < TPCD_PAGE_ROWS && digits[i].charge < 1024 * TPCD_CHARGE_UNIT);
    free(digits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tpcd_config config;
    static tpcd_wiring wiring;
    if (!config.rows) {
        tpcd_config_preset(&config, "alice");
        tpcd_make_up_wiring(&config, &wiring);
    }
    static uint8_t pages[MAX_PAGES * TPCD_PAGE_BYTES];
    memset(pages, 0, sizeof pages);
    const uint32_t count = spread(data, size, pages);
    uint8_t *exact = malloc((size_t)count * TPCD_PAGE_BYTES + !count); /* for the sanitizer */
    REQUIRE(exact);
    memcpy(exact, pages, (size_t)count * TPCD_PAGE_BYTES);
    const tpcd_page_stream stream = {exact, count, 0, 0, &wiring};
    for (uint32_t page = 0; page < count; page++)
        decode(&stream, page);
    free(exact);
    return 0;
}
