/* The host's part in decoding a frame's raw pages. */
#ifndef TPCD_CORE_STAGES_PAGES_PAGES_H
#define TPCD_CORE_STAGES_PAGES_PAGES_H

#include "core/stages/pages/dense.h"
#include "core/stages/pages/triggers.h"

/* What a frame's pages have shown so far. Starts as zeros, but for the wiring. */
typedef struct {
    const tpcd_wiring *wiring; /* device, or NULL */
    uint32_t sector_digits[TPCD_MAX_SECTORS];
    bool damaged[TPCD_MAX_SECTORS];
    tpcd_trigger_marks *trigger_marks;
    const tpcd_page_tally *fetched_tallies; /* by sector, where kernels decode; else NULL */
} tpcd_page_decoder;

/* To the lasting arena. NULL if the configuration has none. */
const tpcd_wiring *tpcd_upload_wiring(tpcd_work *work, const tpcd_config *config);

/* Counts a piece's pages, and a stump of one at its end. Fails on a detector that has none. */
void tpcd_admit_pages(tpcd_work *work, tpcd_page_decoder *decoder, const tpcd_piece *piece);

/* The frame's own, or else the one that most endpoints start with. */
uint32_t tpcd_first_orbit(const tpcd_frame *frame);

/* Adds to the counters, and to the sector's digits and damage. */
void tpcd_book_pages(tpcd_work *work, tpcd_page_decoder *decoder, uint32_t sector,
                     tpcd_page_tally tally);

/* tpcd_decode_page as compiled for a CPU with AVX2, with room for the most digits
 * and the spare ones. */
enum { TPCD_PAGE_SPARE_DIGITS = 8 };
tpcd_page_tally tpcd_decode_page_avx2(const tpcd_page_stream *stream, uint32_t index,
                                      tpcd_digit *digits);

/* Uploads and checks all pages, and marks their triggers. The result is for the kernel
 * decode_pages and decode_dense_pages, once `begin` is scanned and `digits` is set. */
tpcd_page_args tpcd_survey_pages(tpcd_work *work, tpcd_page_decoder *decoder);

/* Once the frame is done: books what the kernels found, and lists the triggers. */
tpcd_triggers tpcd_finish_decoding(tpcd_work *work, tpcd_page_decoder *decoder);

#endif
