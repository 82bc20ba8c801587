#include "proto/results.h"

#include <stdlib.h>

/* More than the keys, `missing` and `conditions` of the largest detector take. */
enum { HEADER_ROOM_BYTES = 6144 };

typedef struct {
    const tpcd_header *header;
    const tpcd_config *config;
    size_t room; /* bytes for one part's columns */
    tpcd_sink sink;
    tpcd_error *error;
    float row_x[TPCD_MAX_ROWS], row_pitch[TPCD_MAX_ROWS], pad_width[TPCD_MAX_ROWS];
    uint16_t pads[TPCD_MAX_ROWS];
} encoder;

void tpcd_encode_header(tpcd_packet *packet, const char *type, const tpcd_header *header,
                        uint32_t part, uint32_t parts)
{
    tpcd_packet_start(packet, type);
    tpcd_packet_uint(packet, "run", header->run);
    tpcd_packet_uint(packet, "frame", header->frame);
    tpcd_packet_uint(packet, "bins", header->bins);
    if (parts > 1) {
        tpcd_packet_uint(packet, "part", part);
        tpcd_packet_uint(packet, "parts", parts);
    }
    if (header->has_first_orbit)
        tpcd_packet_uint(packet, "first_orbit", header->first_orbit);
    if (header->has_start_ns)
        tpcd_packet_uint(packet, "start_ns", header->start_ns);
}

static void add_missing(tpcd_packet *packet, const tpcd_header *header)
{
    msgpack_packer *packer = tpcd_packet_key(packet, "missing");
    msgpack_pack_array(packer, (size_t)tpcd_header_missing_count(header));
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        if (header->missing[sector])
            msgpack_pack_int(packer, sector);
}

static void add_conditions(tpcd_packet *packet, const encoder *e)
{
    const tpcd_config *config = e->config;
    const size_t rows = (size_t)config->rows;
    tpcd_packet_open_map(packet, "conditions");
    tpcd_packet_uint(packet, "sides", (uint64_t)config->sides);
    tpcd_packet_uint(packet, "sectors_per_side", (uint64_t)config->sectors_per_side);
    tpcd_packet_float(packet, "drift_length", config->drift_length);
    tpcd_packet_float(packet, "bz", config->bz);
    tpcd_packet_float(packet, "drift_velocity", config->drift_velocity);
    tpcd_packet_float(packet, "bin", config->bin_us);
    tpcd_packet_float(packet, "shaping_delay", config->shaping_us);
    tpcd_packet_uint(packet, "rows", rows);
    tpcd_packet_column(packet, "row_x", e->row_x, rows * sizeof(float));
    tpcd_packet_column(packet, "row_pitch", e->row_pitch, rows * sizeof(float));
    tpcd_packet_column(packet, "pad_width", e->pad_width, rows * sizeof(float));
    tpcd_packet_column(packet, "pads", e->pads, rows * sizeof(uint16_t));
    tpcd_packet_close_map(packet);
}

static void start_result(tpcd_packet *packet, const encoder *e, const char *type, uint32_t part,
                         uint32_t parts)
{
    tpcd_encode_header(packet, type, e->header, part, parts);
    add_missing(packet, e->header);
    add_conditions(packet, e);
}

static void add_table(tpcd_packet *packet, const tpcd_column *columns, int column_count,
                      const void *table, size_t first, size_t count)
{
    tpcd_packet_uint(packet, "count", count);
    for (const tpcd_column *c = columns; c < columns + column_count; c++)
        tpcd_packet_column(packet, c->name,
                           count ? tpcd_column_get(c, table) + first * c->bytes : NULL,
                           count * c->bytes);
}

static size_t bytes_per_item(const tpcd_column *columns, int column_count)
{
    size_t bytes = columns[0].bytes;
    for (int i = 1; i < column_count; i++)
        bytes += columns[i].bytes;
    return bytes;
}

static bool send_clusters(const encoder *e, const tpcd_clusters *clusters)
{
    const size_t most = e->room / bytes_per_item(tpcd_cluster_columns, TPCD_CLUSTER_COLUMN_COUNT);
    const uint32_t parts = (uint32_t)TPCD_MAX((clusters->count + most - 1) / most, 1);
    for (uint32_t part = 0; part < parts; part++) {
        tpcd_packet packet;
        start_result(&packet, e, "clusters", part, parts);
        /* So that the clusters, given as input, lead to the same tracks. */
        if (e->header->triggered)
            tpcd_packet_float(&packet, "time0", e->header->time0);
        add_table(&packet, tpcd_cluster_columns, TPCD_CLUSTER_COLUMN_COUNT, clusters, part * most,
                  TPCD_MIN(most, clusters->count - part * most));
        if (!tpcd_packet_send(&packet, e->sink, e->error))
            return false;
    }
    return true;
}

/* A part takes one track at least, so that the split always ends. */
static uint32_t end_of_part(const encoder *e, const tpcd_tracks *tracks, uint32_t first)
{
    const size_t fixed =
        bytes_per_item(tpcd_track_columns, TPCD_TRACK_COLUMN_COUNT) + sizeof(uint32_t);
    uint32_t end = first;
    for (size_t bytes = 0; end < tracks->count; end++) {
        bytes += fixed +
                 (tracks->first_cluster[end + 1] - tracks->first_cluster[end]) * sizeof(uint32_t);
        if (bytes > e->room && end > first)
            break;
    }
    return end;
}

static bool send_track_part(const encoder *e, const tpcd_tracks *tracks, uint32_t first,
                            uint32_t count, uint32_t part, uint32_t parts)
{
    static const uint32_t no_tracks[] = {0};
    const uint32_t *starts = count ? tracks->first_cluster + first : no_tracks;
    const size_t starts_bytes = (count + (size_t)1) * sizeof *starts;
    const uint32_t base = starts[0], owned = starts[count] - base;

    /* Each part's `first_cluster` counts in its own `cluster` column. */
    uint32_t *rebased = NULL;
    if (base > 0) {
        rebased = malloc(starts_bytes);
        if (!rebased)
            return tpcd_fail(e->error, "out of memory for a part of %u tracks", count);
        for (size_t i = 0; i <= count; i++)
            rebased[i] = starts[i] - base;
    }
    tpcd_packet packet;
    start_result(&packet, e, "tracks", part, parts);
    add_table(&packet, tpcd_track_columns, TPCD_TRACK_COLUMN_COUNT, tracks, first, count);
    tpcd_packet_column(&packet, "first_cluster", rebased ? rebased : starts, starts_bytes);
    tpcd_packet_column(&packet, "cluster", owned ? tracks->cluster + base : NULL,
                       owned * sizeof(uint32_t));
    const bool sent = tpcd_packet_send(&packet, e->sink, e->error);
    free(rebased);
    return sent;
}

static bool send_tracks(const encoder *e, const tpcd_tracks *tracks)
{
    uint32_t parts = 1;
    for (uint32_t end = 0; (end = end_of_part(e, tracks, end)) < tracks->count;)
        parts++;
    for (uint32_t part = 0, first = 0; part < parts; part++) {
        const uint32_t end = end_of_part(e, tracks, first);
        if (!send_track_part(e, tracks, first, end - first, part, parts))
            return false;
        first = end;
    }
    return true;
}

bool tpcd_encode_result(const tpcd_header *header, const tpcd_config *config,
                        const tpcd_result *result, size_t part_bytes, tpcd_sink sink,
                        tpcd_error *error)
{
    assert(part_bytes >= TPCD_LEAST_PART_BYTES);
    encoder e = {.header = header,
                 .config = config,
                 .room = part_bytes - HEADER_ROOM_BYTES,
                 .sink = sink,
                 .error = error};
    for (int row = 0; row < config->rows; row++) {
        e.row_x[row] = config->row[row].x;
        e.row_pitch[row] = config->row[row].pitch;
        e.pad_width[row] = config->row[row].pad_width;
        e.pads[row] = (uint16_t)config->row[row].pads;
    }
    return send_clusters(&e, &result->clusters) && send_tracks(&e, &result->tracks);
}

bool tpcd_encode_dropped(const tpcd_header *header, const char *reason, tpcd_sink sink,
                         tpcd_error *error)
{
    tpcd_packet packet;
    tpcd_encode_header(&packet, "dropped", header, 0, 1);
    tpcd_packet_string(&packet, "reason", reason);
    return tpcd_packet_send(&packet, sink, error);
}
