#include "proto/readout/truth.h"

#include <stdlib.h>

enum { HEADER_RESERVE_BYTES = 1024, LABELS_PER_DIGIT = 2, VALUE_BYTES = 4 };

static_assert(LABELS_PER_DIGIT * sizeof(uint32_t) == sizeof(tpcd_digit),
              "labels are split into the same parts as their digits");

typedef struct {
    const tpcd_header *header;
    size_t capacity;
    tpcd_sink sink;
    tpcd_error *error;
} encoder;

/* A four-byte field in an array of records. */
typedef struct {
    const char *name;
    const void *records;
    size_t offset, stride;
} column;

#define COLUMN(array, field)                                                                       \
    ((column){#field, array, offsetof(__typeof__(*(array)), field), sizeof *(array)})

static uint32_t parts_for(size_t count, size_t limit)
{
    return (uint32_t)TPCD_MAX((count + limit - 1) / limit, 1);
}

static bool send_sector(const encoder *e, const char *type, int sector, const char *records,
                        size_t count, bool wide)
{
    const size_t limit = e->capacity / sizeof(tpcd_digit);
    const uint32_t parts = parts_for(count, limit);
    bool sent = true;
    for (uint32_t part = 0; sent && part < parts; part++) {
        const size_t first = part * limit;
        tpcd_packet packet;
        tpcd_encode_header(&packet, type, e->header, part, parts);
        tpcd_packet_uint(&packet, "sector", (uint64_t)sector);
        if (wide)
            tpcd_packet_string(&packet, "encoding", "wide");
        if (e->header->triggered)
            tpcd_packet_float(&packet, "time0", e->header->time0);
        tpcd_packet_column(&packet, "data", count ? records + first * sizeof(tpcd_digit) : NULL,
                           TPCD_MIN(limit, count - first) * sizeof(tpcd_digit));
        sent = tpcd_packet_send(&packet, e->sink, e->error);
    }
    return sent;
}

static bool send_table(const encoder *e, const char *type, const column *columns, size_t width,
                       size_t length)
{
    const size_t limit = e->capacity / (width * VALUE_BYTES);
    const uint32_t parts = parts_for(length, limit);
    char *values = calloc(TPCD_MIN(limit, length) * width + 1, VALUE_BYTES);
    if (!values)
        return tpcd_fail(e->error, "out of memory for %zu %s", length, type);
    bool sent = true;
    for (uint32_t part = 0; sent && part < parts; part++) {
        const size_t first = part * limit, count = TPCD_MIN(limit, length - first);
        tpcd_packet packet;
        tpcd_encode_header(&packet, type, e->header, part, parts);
        tpcd_packet_uint(&packet, "count", count);
        for (const column *c = columns; c < columns + width; c++) {
            char *packed = values + (size_t)(c - columns) * count * VALUE_BYTES;
            for (size_t i = 0; i < count; i++)
                memcpy(packed + i * VALUE_BYTES,
                       (const char *)c->records + (first + i) * c->stride + c->offset, VALUE_BYTES);
            tpcd_packet_column(&packet, c->name, packed, count * VALUE_BYTES);
        }
        sent = tpcd_packet_send(&packet, e->sink, e->error);
    }
    free(values);
    return sent;
}

static bool send_particles(const encoder *e, const tpcd_sim_frame *frame)
{
    const tpcd_sim_particle *p = frame->particles;
    const tpcd_sim_passage *way = frame->passages;
    const column columns[] = {COLUMN(p, id),
                              COLUMN(p, pdg),
                              COLUMN(p, primary),
                              COLUMN(p, rows),
                              COLUMN(p, pt),
                              COLUMN(p, eta),
                              COLUMN(p, time0),
                              COLUMN(p, x),
                              COLUMN(p, y),
                              COLUMN(p, z),
                              COLUMN(p, phi),
                              COLUMN(p, tgl),
                              COLUMN(p, qpt),
                              COLUMN(way, collision),
                              COLUMN(way, first_time),
                              COLUMN(way, last_time),
                              COLUMN(way, process),
                              COLUMN(way, mother),
                              COLUMN(way, mother_pdg),
                              COLUMN(way, decayed),
                              COLUMN(way, origin_x),
                              COLUMN(way, origin_y),
                              COLUMN(way, origin_z),
                              COLUMN(way, given)};
    return send_table(e, "truth_particles", columns, TPCD_LENGTH(columns), frame->particle_count);
}

static bool send_collisions(const encoder *e, const tpcd_sim_frame *frame)
{
    const tpcd_sim_vertex *v = frame->collisions;
    const column columns[] = {COLUMN(v, id), COLUMN(v, primaries), COLUMN(v, time), COLUMN(v, x),
                              COLUMN(v, y),  COLUMN(v, z),         COLUMN(v, event)};
    return send_table(e, "truth_collisions", columns, TPCD_LENGTH(columns), frame->collision_count);
}

bool tpcd_encode_sim_frame(const tpcd_header *header, const tpcd_sim_frame *frame, int sectors,
                           bool truth, size_t part_bytes, tpcd_sink sink, tpcd_error *error)
{
    const encoder e = {header, part_bytes - HEADER_RESERVE_BYTES, sink, error};
    for (int s = 0; s < sectors; s++) {
        const size_t count = frame->digit_count[s];
        if (!send_sector(&e, "digits", s, (const char *)frame->digits[s], count,
                         frame->encoding == TPCD_ENCODING_WIDE) ||
            (truth &&
             !send_sector(&e, "truth_labels", s, (const char *)frame->labels[s], count, false)))
            return false;
    }
    return !truth || (send_particles(&e, frame) && send_collisions(&e, frame));
}
