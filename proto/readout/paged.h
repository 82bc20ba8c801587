/* Encodes `digits` messages that hold raw pages: one for each endpoint of a sector. */
#ifndef TPCD_PROTO_READOUT_PAGED_H
#define TPCD_PROTO_READOUT_PAGED_H

#include "core/sim/page_encoder.h"
#include "proto/wire/results.h"

bool tpcd_send_endpoint(const tpcd_header *header, uint32_t sector, uint32_t endpoint,
                        tpcd_span pages, tpcd_sink sink, tpcd_error *error);

/* Gets each endpoint's pages, of which there is at least one. It may change and add to them. */
typedef struct {
    bool (*take)(void *context, uint32_t sector, uint32_t endpoint, tpcd_page_buffer *pages,
                 tpcd_error *error);
    void *context;
} tpcd_endpoint_sink;

/* Turns the plain digits of all the configured sectors into pages of a format from 1 to 4. A sector
 * that the header calls missing is left out. */
bool tpcd_encode_endpoints(const tpcd_header *header, const tpcd_piece *pieces, size_t piece_count,
                           const tpcd_config *config, int format, tpcd_endpoint_sink sink,
                           tpcd_error *error);

/* The same, as messages. */
bool tpcd_send_as_pages(const tpcd_header *header, const tpcd_piece *pieces, size_t piece_count,
                        const tpcd_config *config, int format, tpcd_sink sink, tpcd_error *error);

#endif
