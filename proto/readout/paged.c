#include "proto/readout/paged.h"

#include <stdlib.h>

bool tpcd_send_endpoint(const tpcd_header *header, uint32_t sector, uint32_t endpoint,
                        tpcd_span pages, tpcd_sink sink, tpcd_error *error)
{
    tpcd_packet packet;
    tpcd_encode_header(&packet, "digits", header, endpoint, TPCD_ENDPOINTS);
    tpcd_packet_uint(&packet, "sector", sector);
    if (header->has_scale)
        tpcd_packet_float(&packet, "distortion_scale", header->distortion_scale);
    if (header->triggered)
        tpcd_packet_float(&packet, "time0", header->time0);
    tpcd_packet_string(&packet, "encoding", "o2-zs");
    tpcd_packet_column(&packet, "data", pages.data, pages.size);
    return tpcd_packet_send(&packet, sink, error);
}

bool tpcd_encode_endpoints(const tpcd_header *header, const tpcd_piece *pieces, size_t piece_count,
                           const tpcd_config *config, int format, tpcd_endpoint_sink sink,
                           tpcd_error *error)
{
    const tpcd_frame frame = {.bins = header->bins,
                              .has_first_orbit = header->has_first_orbit,
                              .first_orbit = header->first_orbit,
                              .pieces = pieces,
                              .piece_count = piece_count};
    tpcd_page_buffer buffers[TPCD_ENDPOINTS] = {{0}};
    tpcd_page_encoder *encoder = tpcd_page_encoder_create(config, format, error);
    bool sent = encoder != NULL;
    for (uint32_t sector = 0; sent && sector < (uint32_t)tpcd_config_sectors(config); sector++) {
        if (header->missing[sector])
            continue;
        sent = tpcd_encode_pages(encoder, &frame, sector, buffers, error);
        for (uint32_t i = 0; sent && i < TPCD_ENDPOINTS; i++)
            sent = sink.take(sink.context, sector, i, &buffers[i], error);
    }
    for (int i = 0; i < TPCD_ENDPOINTS; i++)
        free(buffers[i].bytes);
    tpcd_page_encoder_destroy(encoder);
    return sent;
}

typedef struct {
    const tpcd_header *header;
    tpcd_sink sink;
} frame_sink;

static bool send_buffer(void *context, uint32_t sector, uint32_t endpoint, tpcd_page_buffer *pages,
                        tpcd_error *error)
{
    const frame_sink *to = context;
    return tpcd_send_endpoint(to->header, sector, endpoint,
                              (tpcd_span){pages->bytes, pages->pages * TPCD_PAGE_BYTES}, to->sink,
                              error);
}

bool tpcd_send_as_pages(const tpcd_header *header, const tpcd_piece *pieces, size_t piece_count,
                        const tpcd_config *config, int format, tpcd_sink sink, tpcd_error *error)
{
    return tpcd_encode_endpoints(header, pieces, piece_count, config, format,
                                 (tpcd_endpoint_sink){send_buffer, &(frame_sink){header, sink}},
                                 error);
}
