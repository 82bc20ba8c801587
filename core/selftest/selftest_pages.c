/* The self-test's frame of raw pages: a sector in each format, one that mixes pages with plain
 * digits, pages that are damaged, lost or to be skipped, and trigger words. */
#include <stdlib.h>

#include "core/pipeline/pipeline.h"
#include "core/selftest/selftest.h"
#include "core/sim/other_pages.h"

enum { FORMATS = 4, BINS = 500, DIGITS_PER_BIN = 28, DIGITS = BINS * DIGITS_PER_BIN };
enum { BUSY_DIGITS_PER_BIN = 24, BUSY_ROW = 3 }; /* fill several pages of endpoints 0 and 1 */

typedef struct {
    tpcd_config config;
    tpcd_wiring wiring;
    tpcd_digit digits[DIGITS];
    tpcd_page_buffer buffers[FORMATS][TPCD_ENDPOINTS];
    tpcd_piece pieces[FORMATS * TPCD_ENDPOINTS + 1];
    tpcd_result expected;
} bench;

static void make_digits(bench *b)
{
    for (uint32_t i = 0; i < DIGITS; i++) {
        const uint32_t time = i / DIGITS_PER_BIN, k = i % DIGITS_PER_BIN, noise = i * i % 9973;
        const bool busy = k < BUSY_DIGITS_PER_BIN;
        b->digits[i] = (tpcd_digit){time, (uint8_t)(busy ? BUSY_ROW : noise % TPCD_PAGE_ROWS),
                                    (uint8_t)(busy ? k + time / 12 : noise % 61), (uint16_t)noise};
    }
}

/* To the pages of format 4. */
static bool add_extras(tpcd_page_buffer *buffers, tpcd_error *error)
{
    for (uint32_t endpoint = 1; endpoint < TPCD_ENDPOINTS; endpoint++)
        tpcd_add_trigger(&buffers[endpoint], endpoint % 2, endpoint % 3, TPCD_TRIGGER_PHYSICS);
    for (tpcd_page_kind kind = 0; kind < TPCD_SKIPPED_PAGE_KINDS; kind++)
        if (!tpcd_insert_skipped_page(&buffers[1], 1, kind, 0, 0))
            return TPCD_FAIL_NO_MEMORY(error, "a page");
    return true;
}

static bool encode(bench *b, tpcd_frame *frame, tpcd_error *error)
{
    tpcd_piece plain = {.digits = b->digits, .count = DIGITS};
    const tpcd_frame source = {.bins = BINS, .pieces = &plain, .piece_count = 1};
    for (; plain.sector < FORMATS; plain.sector++) {
        tpcd_page_buffer *buffers = b->buffers[plain.sector];
        tpcd_page_encoder *encoder =
            tpcd_page_encoder_create(&b->config, (int)plain.sector + 1, error);
        const bool done =
            encoder && tpcd_encode_pages(encoder, &source, plain.sector, buffers, error);
        tpcd_page_encoder_destroy(encoder);
        if (!done || (plain.sector + 1 == TPCD_FORMAT_DENSE && !add_extras(buffers, error)))
            return false;
        for (uint32_t part = 0; part < TPCD_ENDPOINTS; part++)
            b->pieces[frame->piece_count++] =
                (tpcd_piece){buffers[part].bytes, buffers[part].pages * TPCD_PAGE_BYTES,
                             plain.sector,        NULL,
                             TPCD_ENCODING_PAGES, part};
    }
    b->pieces[frame->piece_count++] = (tpcd_piece){.digits = b->digits, .count = 100, .sector = 1};

    b->buffers[0][0].bytes[TPCD_PAGE_BYTES + TPCD_RDH_SIZE]++;
    tpcd_piece *dense = &b->pieces[(size_t)(FORMATS - 1) * TPCD_ENDPOINTS];
    dense->count = TPCD_MIN(dense->count, (size_t)TPCD_PAGE_BYTES); /* ends in a cut block */
    return true;
}

bool tpcd_selftest_pages(tpcd_backend *reference, tpcd_backend *tested,
                         tpcd_selftest_observer observer, tpcd_error *error)
{
    bench *b = calloc(1, sizeof *b);
    if (!b)
        return TPCD_FAIL_NO_MEMORY(error, "the self-test");
    tpcd_config_preset(&b->config, "alice");
    b->config.sectors_per_side = FORMATS / 2;
    tpcd_make_up_wiring(&b->config, &b->wiring);
    b->config.wiring = &b->wiring;
    make_digits(b);

    tpcd_error cause;
    tpcd_frame frame = {.bins = BINS, .pieces = b->pieces};
    tpcd_pipeline *pipelines[2] = {NULL, NULL};
    bool agrees = encode(b, &frame, &cause);
    for (int i = 0; agrees && i < (tested ? 2 : 1); i++) {
        pipelines[i] = tpcd_pipeline_create(i ? tested : reference, &b->config, &cause);
        agrees = pipelines[i] != NULL;
    }
    agrees = agrees && tpcd_selftest_frame(pipelines[0], pipelines[1], &frame,
                                           tested && !tested->host_is_device, &b->expected, &cause);
    if (agrees && observer.see)
        agrees = observer.see(observer.context, &b->config, &frame, &b->expected, &cause);

    tpcd_pipeline_destroy(pipelines[0]);
    tpcd_pipeline_destroy(pipelines[1]);
    for (int i = 0; i < FORMATS * TPCD_ENDPOINTS; i++)
        free(b->buffers[i / TPCD_ENDPOINTS][i % TPCD_ENDPOINTS].bytes);
    free(b);
    return agrees || tpcd_fail(error, "frame 'raw pages': %s", cause.text);
}
