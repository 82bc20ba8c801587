#include "proto/wire/results.h"

#include <stdlib.h>

#include "core/model/calibration.h"
#include "core/model/gas.h"
#include "proto/wire/packed.h"

/* More than the keys, `missing` and `conditions` of the largest detector take. */
enum { HEADER_RESERVE_BYTES = 9216 };

typedef struct {
    const tpcd_header *header;
    const tpcd_config *config;
    const tpcd_frame_conditions *conditions;
    const tpcd_bytes *source; /* in place of those two: a message whose keys are copied */
    size_t capacity;          /* bytes for one part's columns */
    tpcd_sink sink;
    tpcd_error *error;
    float row_x[TPCD_MAX_ROWS], row_pitch[TPCD_MAX_ROWS], pad_width[TPCD_MAX_ROWS];
    float pad_length[TPCD_MAX_ROWS];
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

void tpcd_encode_message_list(tpcd_packet *packet, uint32_t messages)
{
    if (messages == TPCD_DEFAULT_MESSAGES)
        return;
    msgpack_packer *packer = tpcd_packet_key(packet, "messages");
    msgpack_pack_array(packer, (size_t)__builtin_popcount(messages));
    for (uint32_t output; (output = tpcd_first_output(messages)); messages -= output) {
        const char *name = tpcd_output_name(output);
        msgpack_pack_str(packer, strlen(name));
        msgpack_pack_str_body(packer, name, strlen(name));
    }
}

static void add_missing(tpcd_packet *packet, const tpcd_header *header)
{
    msgpack_packer *packer = tpcd_packet_key(packet, "missing");
    msgpack_pack_array(packer, (size_t)tpcd_header_missing_count(header));
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        if (header->missing[sector])
            msgpack_pack_int(packer, sector);
}

static void add_calibration(tpcd_packet *packet, const tpcd_config *config)
{
    static const char *const names[TPCD_CALIBRATION_PARTS] = {
        "gain", "pads", "field", "distortions", "pedestals", "alignment"};
    tpcd_packet_open_map(packet, "calibration");
    for (int part = 0; config->calibration && part < TPCD_CALIBRATION_PARTS; part++)
        if (*config->calibration->checksum[part])
            tpcd_packet_string(packet, names[part], config->calibration->checksum[part]);
    tpcd_packet_close_map(packet);
}

static void add_sigma(tpcd_packet *packet, const char *key, tpcd_measured measured)
{
    if (measured.sigma > 0)
        tpcd_packet_float(packet, key, measured.sigma);
    else
        msgpack_pack_nil(tpcd_packet_key(packet, key));
}

static void add_followed(tpcd_packet *packet, const encoder *e)
{
    const tpcd_frame_conditions *c = e->conditions;
    const tpcd_config *config = e->config;
    add_sigma(packet, "sigma_drift_velocity", c->drift_velocity);
    add_sigma(packet, "sigma_gain", c->gain);
    add_sigma(packet, "sigma_distortion_scale", c->distortion_scale);
    /* From the knots' electrode times to the times of collisions. */
    const float delay_bins = (config->shaping_us + config->time_offset_us +
                              config->drift_length / c->drift_velocity.value) /
                             config->bin_us;
    const int knots = c->distortion_scale.sigma > 0 ? c->scale.intervals + 1 : 0;
    msgpack_packer *packer = tpcd_packet_key(packet, "distortion_scale_knots");
    msgpack_pack_array(packer, (size_t)knots);
    for (int i = 0; i < knots; i++) {
        msgpack_pack_array(packer, 2);
        msgpack_pack_float(packer,
                           c->scale.first_time + (float)i * c->scale.step_bins - delay_bins);
        msgpack_pack_float(packer, c->scale.value[i]);
    }
}

static void add_check(tpcd_packet *packet, const tpcd_calibration_check *check)
{
    static const char *const verdicts[] = {TPCD_CHECK_NAMES};
    tpcd_packet_open_map(packet, "calibration_check");
    tpcd_packet_string(packet, "verdict", verdicts[check->verdict]);
    tpcd_packet_uint(packet, "tracks", check->tracks);
    if (check->verdict != TPCD_CHECK_unknown) {
        tpcd_packet_float(packet, "dca_width", check->dca_width);
        tpcd_packet_float(packet, "dca_pull", check->dca_pull);
    }
    if (check->sigma_drift_error > 0) {
        tpcd_packet_float(packet, "drift_error", check->drift_error);
        tpcd_packet_float(packet, "sigma_drift_error", check->sigma_drift_error);
    }
    tpcd_packet_close_map(packet);
}

static void add_dedx_curve(tpcd_packet *packet, const tpcd_config *config)
{
    static const char *const names[] = {TPCD_BETHE_BLOCH_NAMES};
    for (size_t i = 0; i < TPCD_LENGTH(names); i++)
        tpcd_packet_float(packet, names[i], tpcd_bethe_bloch_of(config).p[i]);
    tpcd_packet_float(packet, "dedx_rise", tpcd_dedx_rise(config));
}

static void add_conditions(tpcd_packet *packet, const encoder *e)
{
    static const char *const row_shapes[] = {TPCD_ROW_SHAPE_NAMES};
    const tpcd_config *config = e->config;
    const size_t rows = (size_t)config->rows;
    tpcd_packet_open_map(packet, "conditions");
    tpcd_packet_uint(packet, "sides", (uint64_t)config->sides);
    tpcd_packet_uint(packet, "sectors_per_side", (uint64_t)config->sectors_per_side);
    tpcd_packet_float(packet, "first_sector_angle",
                      (float)(180 * tpcd_sector_half_turns(config, 0)));
    tpcd_packet_string(packet, "row_shape", row_shapes[config->row_shape]);
    tpcd_packet_float(packet, "beam_x", config->beam_x);
    tpcd_packet_float(packet, "beam_y", config->beam_y);
    tpcd_packet_float(packet, "drift_length", config->drift_length);
    tpcd_packet_float(packet, "bz", config->bz);
    tpcd_packet_float(packet, "drift_velocity", e->conditions->drift_velocity.value);
    tpcd_packet_float(packet, "bin", config->bin_us);
    tpcd_packet_float(packet, "shaping_delay", config->shaping_us);
    tpcd_packet_float(packet, "time_offset", config->time_offset_us);
    tpcd_packet_float(packet, "gain", e->conditions->gain.value);
    tpcd_packet_float(packet, "distortion_scale", e->conditions->distortion_scale.value);
    add_dedx_curve(packet, config);
    if (config->follow)
        add_followed(packet, e);
    add_calibration(packet, config);
    tpcd_packet_uint(packet, "rows", rows);
    tpcd_packet_column(packet, "row_x", e->row_x, rows * sizeof(float));
    tpcd_packet_column(packet, "row_pitch", e->row_pitch, rows * sizeof(float));
    tpcd_packet_column(packet, "pad_width", e->pad_width, rows * sizeof(float));
    tpcd_packet_column(packet, "pad_length", e->pad_length, rows * sizeof(float));
    tpcd_packet_column(packet, "pads", e->pads, rows * sizeof(uint16_t));
    tpcd_packet_string(packet, "tpcd_version", TPCD_VERSION);
    tpcd_packet_string(packet, "config_checksum", config->checksum);
    tpcd_packet_close_map(packet);
}

static void copy_keys(tpcd_packet *packet, const tpcd_bytes *source)
{
    static const char *const keys[] = {"stitched", "conditions", "precision", "loopers_dropped"};
    for (size_t i = 0, start, end; i < TPCD_LENGTH(keys); i++)
        if (tpcd_message_find_value(source, keys[i], &start, &end))
            msgpack_pack_bin_body(tpcd_packet_key(packet, keys[i]), source->data + start,
                                  end - start);
}

static void start_result(tpcd_packet *packet, const encoder *e, const char *type, uint32_t part,
                         uint32_t parts)
{
    tpcd_encode_header(packet, type, e->header, part, parts);
    tpcd_encode_message_list(packet, e->config ? e->config->output.messages : TPCD_OUTPUT_CLUSTERS);
    add_missing(packet, e->header);
    if (!e->config) {
        copy_keys(packet, e->source);
        return;
    }
    if (e->header->stitching)
        (e->header->stitched ? msgpack_pack_true
                             : msgpack_pack_false)(tpcd_packet_key(packet, "stitched"));
    add_conditions(packet, e);
}

/* `count` rows from `first` on. */
static void add_columns(tpcd_packet *packet, const tpcd_column *columns, int column_count,
                        const void *table, size_t first, size_t count)
{
    for (const tpcd_column *c = columns; c < columns + column_count; c++)
        tpcd_packet_column(packet, c->name,
                           count ? tpcd_column_get(c, table) + first * c->bytes : NULL,
                           count * c->bytes);
}

static void add_table(tpcd_packet *packet, const char *count_key, tpcd_columns columns,
                      const void *table, size_t first, size_t count)
{
    tpcd_packet_uint(packet, count_key, count);
    add_columns(packet, columns.column, columns.count, table, first, count);
}

/* So that the clusters, given as input, lead to the same tracks. */
static void add_input_keys(tpcd_packet *packet, const tpcd_header *header)
{
    if (header->triggered)
        tpcd_packet_float(packet, "time0", header->time0);
    if (header->has_scale)
        tpcd_packet_float(packet, "distortion_scale", header->distortion_scale);
}

static bool send_packed(const encoder *e, const tpcd_result *result)
{
    uint32_t parts = 0;
    tpcd_packed_part blocks = {0};
    do {
        blocks = tpcd_next_packed_part(&result->packed, blocks, e->capacity);
        parts++;
    } while (blocks.end < result->packed.blocks);
    blocks = (tpcd_packed_part){0};
    for (uint32_t part = 0; part < parts; part++) {
        tpcd_packet packet;
        start_result(&packet, e, "packed", part, parts);
        add_input_keys(&packet, e->header);
        blocks = tpcd_next_packed_part(&result->packed, blocks, e->capacity);
        if (!tpcd_send_packed_part(&packet, e->config, result, blocks, e->sink, e->error))
            return false;
    }
    return true;
}

static bool send_clusters(const encoder *e, const tpcd_clusters *clusters)
{
    const size_t limit = e->capacity / tpcd_schema.clusters.row_bytes;
    const uint32_t parts = (uint32_t)TPCD_MAX((clusters->count + limit - 1) / limit, 1);
    for (uint32_t part = 0; part < parts; part++) {
        tpcd_packet packet;
        start_result(&packet, e, "clusters", part, parts);
        add_input_keys(&packet, e->header);
        add_table(&packet, "count", tpcd_schema.clusters, clusters, part * limit,
                  TPCD_MIN(limit, clusters->count - part * limit));
        if (!tpcd_packet_send(&packet, e->sink, e->error))
            return false;
    }
    return true;
}

/* How far the parts of `tracks` have come. They carry tracks, then each side table, then
 * the clusters' assignment to tracks. */
typedef struct {
    uint32_t tracks, side[TPCD_SIDE_TABLE_COUNT], clusters;
} progress;

static const uint32_t *offsets_of(const tpcd_track_list *list, const tpcd_tracks *tracks)
{
    return (const void *)tpcd_column_get(&list->offsets, tracks);
}

/* The rows of the columns that assign clusters to tracks. */
static uint32_t assigned_clusters(const encoder *e, const tpcd_result *result)
{
    return e->config->output.cluster_lists ? result->clusters.count : 0;
}

static size_t bytes_of_track(const encoder *e, const tpcd_tracks *tracks, uint32_t track)
{
    size_t bytes = tpcd_schema.tracks.row_bytes;
    if (!e->config->output.cluster_lists)
        return bytes + sizeof(uint32_t);
    for (int i = 0; i < TPCD_TRACK_LIST_COUNT; i++) {
        const tpcd_track_list *list = &tpcd_schema.lists[i];
        const uint32_t *first = offsets_of(list, tracks) + track;
        bytes += list->offsets.bytes + (first[1] - first[0]) * list->entries.row_bytes;
    }
    return bytes;
}

/* How many of `rows` fit in the bytes that are `left`, which they then take. */
static uint32_t take_rows(tpcd_columns columns, uint32_t rows, size_t *left)
{
    const size_t taken = TPCD_MIN(rows, *left / columns.row_bytes);
    *left -= taken * columns.row_bytes;
    return (uint32_t)taken;
}

/* A part takes one track at least, so that the split always ends. */
static progress end_of_part(const encoder *e, const tpcd_result *result, progress begin)
{
    progress end = begin;
    size_t left = e->capacity;
    for (; end.tracks < result->tracks.count; end.tracks++) {
        const size_t bytes = bytes_of_track(e, &result->tracks, end.tracks);
        if (bytes > left && end.tracks > begin.tracks)
            return end;
        left -= TPCD_MIN(bytes, left);
    }
    for (int i = 0; i < TPCD_SIDE_TABLE_COUNT; i++) {
        const tpcd_side_table *table = &tpcd_schema.side[i];
        end.side[i] +=
            take_rows(table->columns, tpcd_side_table_rows(table, result) - begin.side[i], &left);
    }
    end.clusters +=
        take_rows(tpcd_schema.assignment, assigned_clusters(e, result) - begin.clusters, &left);
    return end;
}

/* Each part's offsets count in its own lists, so they are made anew in `memory`, which has room for
 * count + 1 of each list. The lists' further columns follow them all. */
static void add_lists(tpcd_packet *packet, const tpcd_tracks *tracks, uint32_t first,
                      uint32_t count, uint32_t *memory)
{
    uint32_t first_entry[TPCD_TRACK_LIST_COUNT], entries[TPCD_TRACK_LIST_COUNT];
    for (int i = 0; i < TPCD_TRACK_LIST_COUNT; i++) {
        const tpcd_track_list *list = &tpcd_schema.lists[i];
        const uint32_t *in_frame = offsets_of(list, tracks);
        uint32_t *offsets = memory + (size_t)i * (count + (size_t)1);
        first_entry[i] = count ? in_frame[first] : 0;
        offsets[0] = 0;
        for (size_t k = 1; k <= count; k++)
            offsets[k] = in_frame[first + k] - first_entry[i];
        entries[i] = offsets[count];
        tpcd_packet_column(packet, list->offsets.name, offsets,
                           (count + (size_t)1) * sizeof *offsets);
        add_columns(packet, list->entries.column, 1, tracks, first_entry[i], entries[i]);
    }
    for (int i = 0; i < TPCD_TRACK_LIST_COUNT; i++) {
        const tpcd_columns columns = tpcd_schema.lists[i].entries;
        add_columns(packet, columns.column + 1, columns.count - 1, tracks, first_entry[i],
                    entries[i]);
    }
}

/* In place of the lists, since analyses cut on it. */
static void add_cluster_counts(tpcd_packet *packet, const tpcd_tracks *tracks, uint32_t first,
                               uint32_t count, uint32_t *memory)
{
    for (size_t i = 0; i < count; i++)
        memory[i] = tracks->first_cluster[first + i + 1] - tracks->first_cluster[first + i];
    tpcd_packet_column(packet, "cluster_count", memory, count * sizeof *memory);
}

static bool send_track_part(const encoder *e, const tpcd_result *result, progress begin,
                            progress end, uint32_t part, uint32_t parts)
{
    const tpcd_tracks *tracks = &result->tracks;
    const uint32_t count = end.tracks - begin.tracks;
    uint32_t *offsets = calloc(count + (size_t)1, TPCD_TRACK_LIST_COUNT * sizeof *offsets);
    if (!offsets)
        return tpcd_fail(e->error, "out of memory for a part of %u tracks", count);
    tpcd_packet packet;
    start_result(&packet, e, "tracks", part, parts);
    add_check(&packet, &result->check);
    add_table(&packet, "count", tpcd_schema.tracks, tracks, begin.tracks, count);
    const bool lists = e->config->output.cluster_lists;
    (lists ? add_lists : add_cluster_counts)(&packet, tracks, begin.tracks, count, offsets);
    for (int i = 0; i < TPCD_SIDE_TABLE_COUNT; i++) {
        const tpcd_side_table *table = &tpcd_schema.side[i];
        if (table->always || tpcd_side_table_rows(table, result) > 0)
            add_table(&packet, table->name, table->columns, tpcd_side_table_in(table, result),
                      begin.side[i], end.side[i] - begin.side[i]);
    }
    if (lists)
        add_columns(&packet, tpcd_schema.assignment.column, tpcd_schema.assignment.count, tracks,
                    begin.clusters, end.clusters - begin.clusters);
    const bool sent = tpcd_packet_send(&packet, e->sink, e->error);
    free(offsets);
    return sent;
}

static bool send_tracks(const encoder *e, const tpcd_result *result)
{
    progress all = {.tracks = result->tracks.count, .clusters = assigned_clusters(e, result)};
    for (int i = 0; i < TPCD_SIDE_TABLE_COUNT; i++)
        all.side[i] = tpcd_side_table_rows(&tpcd_schema.side[i], result);
    uint32_t parts = 0;
    progress end = {0};
    do {
        end = end_of_part(e, result, end);
        parts++;
    } while (memcmp(&end, &all, sizeof all) != 0);
    progress begin = {0};
    for (uint32_t part = 0; part < parts; part++, begin = end) {
        end = end_of_part(e, result, begin);
        if (!send_track_part(e, result, begin, end, part, parts))
            return false;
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
                 .conditions = &result->conditions,
                 .capacity = part_bytes - HEADER_RESERVE_BYTES,
                 .sink = sink,
                 .error = error};
    for (int row = 0; row < config->rows; row++) {
        e.row_x[row] = config->row[row].x;
        e.row_pitch[row] = config->row[row].pitch;
        e.pad_width[row] = config->row[row].pad_width;
        e.pad_length[row] = tpcd_pad_length(&config->row[row]);
        e.pads[row] = (uint16_t)config->row[row].pads;
    }
    const uint32_t wanted = config->output.messages;
    return (!(wanted & TPCD_OUTPUT_CLUSTERS) || send_clusters(&e, &result->clusters)) &&
           (!(wanted & TPCD_OUTPUT_PACKED) || send_packed(&e, result)) &&
           (!(wanted & TPCD_OUTPUT_TRACKS) || send_tracks(&e, result));
}

bool tpcd_encode_unpacked(const tpcd_header *header, const tpcd_bytes *source,
                          const tpcd_clusters *clusters, tpcd_sink sink, tpcd_error *error)
{
    const encoder e = {.header = header,
                       .source = source,
                       .capacity = TPCD_GREATEST_PART_BYTES - HEADER_RESERVE_BYTES,
                       .sink = sink,
                       .error = error};
    return send_clusters(&e, clusters);
}

bool tpcd_encode_dropped(const tpcd_header *header, const char *reason, tpcd_sink sink,
                         tpcd_error *error)
{
    tpcd_packet packet;
    tpcd_encode_header(&packet, "dropped", header, 0, 1);
    tpcd_packet_string(&packet, "reason", reason);
    return tpcd_packet_send(&packet, sink, error);
}
