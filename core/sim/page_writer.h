/* Appends one endpoint's time bins to its pages. */
#ifndef TPCD_CORE_SIM_PAGE_WRITER_H
#define TPCD_CORE_SIM_PAGE_WRITER_H

#include "core/sim/page_encoder.h"

/* A row of the endpoint or a card of its region, in one time bin. */
typedef struct {
    uint8_t fired[TPCD_MAX_PADS / 8]; /* a bit for each pad or channel */
    uint16_t sample[TPCD_MAX_PADS];
} tpcd_page_line;

/* The fields from `page` on start as zeros. */
typedef struct {
    tpcd_page_buffer *buffer;
    uint32_t format, sector, endpoint, first_orbit;
    uint32_t packet; /* of the next page */

    uint8_t *page; /* the open one, or NULL */
    uint32_t at, start, orbit, counter, first_time, last_time, samples, blocks;
    bool out_of_memory;
} tpcd_page_writer;

/* Times must rise. Bit k of `present` says that lines[k] has samples. */
void tpcd_write_page_bin(tpcd_page_writer *writer, uint32_t time, uint32_t present,
                         const tpcd_page_line *lines);

/* False if memory ran out at any time. */
bool tpcd_finish_pages(tpcd_page_writer *writer);

#endif
