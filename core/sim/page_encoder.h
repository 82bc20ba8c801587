/* Writes digits as raw pages, for the simulator, the converter and the self-test. */
#ifndef TPCD_CORE_SIM_PAGE_ENCODER_H
#define TPCD_CORE_SIM_PAGE_ENCODER_H

#include "core/stages/pages/layout.h"

/* Starts as zeros. The caller frees `bytes`. */
typedef struct {
    uint8_t *bytes;
    size_t pages, capacity; /* both in pages */
} tpcd_page_buffer;

typedef struct tpcd_page_encoder tpcd_page_encoder;

/* Formats 3 and 4 need config->wiring. */
tpcd_page_encoder *tpcd_page_encoder_create(const tpcd_config *config, int format,
                                            tpcd_error *error);
void tpcd_page_encoder_destroy(tpcd_page_encoder *encoder);

/* Replaces the contents of one buffer for each endpoint by a sector's pages. The digits may be in
 * any order and alignment. Charges are rounded to the format's steps, and of several digits in a
 * cell the largest stays. A digit outside the frame or the detector is an error. */
bool tpcd_encode_pages(const tpcd_page_encoder *encoder, const tpcd_frame *frame, uint32_t sector,
                       tpcd_page_buffer endpoints[TPCD_ENDPOINTS], tpcd_error *error);

/* A wiring that no detector has: it gives each pad of ALICE's preset a channel of its region. */
void tpcd_make_up_wiring(const tpcd_config *config, tpcd_wiring *wiring);

#endif
