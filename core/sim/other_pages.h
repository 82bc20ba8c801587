/* Writes what the readout's stream holds beside digits, for the simulator and the self-test. */
#ifndef TPCD_CORE_SIM_OTHER_PAGES_H
#define TPCD_CORE_SIM_OTHER_PAGES_H

#include "core/sim/page_encoder.h"
#include "core/stages/pages/kinds.h"

/* Fills 8,192 bytes with a page of a kind that is skipped. Its payload means nothing. `unit` is the
 * readout unit of the TPC's pages, or the FEE id of a foreign one, which is the ITS's. */
void tpcd_write_skipped_page(uint8_t *page, tpcd_page_kind kind, uint32_t unit, uint32_t orbit);

/* Puts such a page before the one at `index`, or at the end. False if memory is short. */
bool tpcd_insert_skipped_page(tpcd_page_buffer *buffer, size_t index, tpcd_page_kind kind,
                              uint32_t unit, uint32_t orbit);

/* Adds an entry to the trigger word of an orbit of the encoder's pages, if they have that word and
 * it has room. */
void tpcd_add_trigger(tpcd_page_buffer *buffer, uint32_t orbit, uint32_t crossing, uint32_t kind);

#endif
