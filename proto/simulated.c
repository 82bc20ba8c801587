#include "proto/simulated.h"

#include <stdlib.h>

enum { HEADER_ROOM_BYTES = 1024, LABELS_PER_DIGIT = 2, VALUE_BYTES = 4 };

static_assert(LABELS_PER_DIGIT * sizeof(uint32_t) == sizeof(tpcd_digit),
              "labels are split into the same parts as their digits");

typedef struct {
    const tpcd_header *header;
    size_t room;
    tpcd_sink sink;
    tpcd_error *error;
} encoder;

/* clang-format off */
#define PARTICLE(field) {#field, offsetof(tpcd_sim_particle, field)}
static const struct {
    const char *name;
    size_t offset;
} particle_columns[] = {
    PARTICLE(id), PARTICLE(pdg), PARTICLE(primary), PARTICLE(rows), PARTICLE(pt), PARTICLE(eta),
    PARTICLE(time0), PARTICLE(x), PARTICLE(y), PARTICLE(z), PARTICLE(phi), PARTICLE(tgl),
    PARTICLE(qpt)};
/* clang-format on */

static_assert(TPCD_LENGTH(particle_columns) * VALUE_BYTES == sizeof(tpcd_sim_particle),
              "every field is a column of four-byte values");

static uint32_t parts_for(size_t count, size_t most)
{
    return (uint32_t)TPCD_MAX((count + most - 1) / most, 1);
}

static bool send_sector(const encoder *e, const char *type, int sector, const void *records,
                        size_t count)
{
    const size_t most = e->room / sizeof(tpcd_digit);
    const uint32_t parts = parts_for(count, most);
    for (uint32_t part = 0; part < parts; part++) {
        const size_t first = part * most;
        tpcd_packet packet;
        tpcd_encode_header(&packet, type, e->header, part, parts);
        tpcd_packet_uint(&packet, "sector", (uint64_t)sector);
        tpcd_packet_column(&packet, "data",
                           count ? (const char *)records + first * sizeof(tpcd_digit) : NULL,
                           TPCD_MIN(most, count - first) * sizeof(tpcd_digit));
        if (!tpcd_packet_send(&packet, e->sink, e->error))
            return false;
    }
    return true;
}

static bool send_particles(const encoder *e, const tpcd_sim_frame *frame)
{
    const size_t most = e->room / sizeof(tpcd_sim_particle);
    const uint32_t parts = parts_for(frame->particle_count, most);
    const size_t values = TPCD_MIN(most, frame->particle_count) * TPCD_LENGTH(particle_columns);
    char *columns = calloc(values + 1, VALUE_BYTES);
    if (!columns)
        return tpcd_fail(e->error, "out of memory for %zu particles", frame->particle_count);
    bool sent = true;
    for (uint32_t part = 0; sent && part < parts; part++) {
        const size_t first = part * most, count = TPCD_MIN(most, frame->particle_count - first);
        tpcd_packet packet;
        tpcd_encode_header(&packet, "truth_particles", e->header, part, parts);
        tpcd_packet_uint(&packet, "count", count);
        for (size_t c = 0; c < TPCD_LENGTH(particle_columns); c++) {
            char *column = columns + c * count * VALUE_BYTES;
            for (size_t i = 0; i < count; i++)
                memcpy(column + i * VALUE_BYTES,
                       (const char *)&frame->particles[first + i] + particle_columns[c].offset,
                       VALUE_BYTES);
            tpcd_packet_column(&packet, particle_columns[c].name, column, count * VALUE_BYTES);
        }
        sent = tpcd_packet_send(&packet, e->sink, e->error);
    }
    free(columns);
    return sent;
}

bool tpcd_encode_simulated(const tpcd_header *header, const tpcd_sim_frame *frame, int sectors,
                           bool truth, size_t part_bytes, tpcd_sink sink, tpcd_error *error)
{
    const encoder e = {header, part_bytes - HEADER_ROOM_BYTES, sink, error};
    for (int s = 0; s < sectors; s++) {
        const size_t count = frame->digit_count[s];
        if (!send_sector(&e, "digits", s, frame->digits[s], count) ||
            (truth && !send_sector(&e, "truth_labels", s, frame->labels[s], count)))
            return false;
    }
    return !truth || send_particles(&e, frame);
}
