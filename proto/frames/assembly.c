#include "proto/frames/assembly.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "proto/frames/conditions.h"
#include "proto/wire/packed.h"

enum { FIRST_CAPACITY = 4 }; /* messages */

/* What is sent in parts: a sector's digits, or the frame's clusters. */
typedef struct {
    bool off; /* never of clusters, which come together whatever is switched off */
    uint32_t parts, arrived;
    uint8_t *seen; /* a bit for each part */
} source;

typedef struct {
    tpcd_bytes *bytes; /* NULL once released */
    uint32_t sector, part, count;
    tpcd_encoding encoding;
    const uint8_t *digits;
    union {
        const uint8_t *column[TPCD_CLUSTER_COLUMN_COUNT];
        tpcd_packed_keys packed;
    };
} held_message;

struct tpcd_assembly {
    tpcd_message_type type;
    tpcd_header header;
    bool missing_upstream[TPCD_MAX_SECTORS]; /* as `clusters` messages state it */
    bool sectors_off[TPCD_MAX_SECTORS];
    int sectors;
    tpcd_shortfall shortfall;

    held_message *held;
    size_t held_count, held_capacity;
    uint64_t bytes, seen_bytes;
    uint64_t values; /* the sum of the messages' counts */

    tpcd_piece *pieces;
    tpcd_clusters clusters;

    int source_count, whole_sources;
    source sources[];
};

tpcd_assembly *tpcd_assembly_create(const tpcd_message *first, int sectors)
{
    const int source_count = first->type == TPCD_MESSAGE_DIGITS ? sectors : 1;
    tpcd_assembly *assembly = calloc(1, sizeof *assembly + (size_t)source_count * sizeof(source));
    if (!assembly)
        return NULL;
    assembly->type = first->type;
    assembly->sectors = sectors;
    assembly->source_count = source_count;
    assembly->header.run = first->header.run;
    assembly->header.frame = first->header.frame;
    assembly->header.bins = first->header.bins;
    for (int sector = 0; sector < sectors; sector++)
        assembly->header.missing[sector] = true;
    return assembly;
}

static void release(held_message *held)
{
    if (held->bytes)
        held->bytes->release(held->bytes);
    held->bytes = NULL;
}

void tpcd_assembly_destroy(tpcd_assembly *assembly)
{
    if (!assembly)
        return;
    for (size_t i = 0; i < assembly->held_count; i++)
        release(&assembly->held[i]);
    for (int i = 0; i < assembly->source_count; i++)
        free(assembly->sources[i].seen);
    tpcd_free_clusters(&assembly->clusters);
    free(assembly->pieces);
    free(assembly->held);
    free(assembly);
}

void tpcd_assembly_switch_off(tpcd_assembly *assembly, const bool *sectors_off)
{
    assert(assembly->held_count == 0);
    memcpy(assembly->sectors_off, sectors_off, (size_t)assembly->sectors * sizeof *sectors_off);
    for (int sector = 0; assembly->type == TPCD_MESSAGE_DIGITS && sector < assembly->sectors;
         sector++) {
        assembly->sources[sector].off = sectors_off[sector];
        assembly->whole_sources += sectors_off[sector];
    }
}

bool tpcd_assembly_is_off(const tpcd_assembly *assembly, int sector)
{
    return sector >= 0 && sector < assembly->sectors && assembly->sectors_off[sector];
}

bool tpcd_assembly_spurns(const tpcd_assembly *assembly, const tpcd_message *message)
{
    return message->type == TPCD_MESSAGE_DIGITS &&
           tpcd_assembly_is_off(assembly, (int)message->sector);
}

static bool has_come(const source *from, uint32_t part)
{
    return from->arrived > 0 && from->seen[part / CHAR_BIT] & 1U << part % CHAR_BIT;
}

static const char *contradiction(const tpcd_assembly *assembly, const tpcd_message *message)
{
    const tpcd_header *ours = &assembly->header, *theirs = &message->header;
    if (message->type != assembly->type)
        return "type";
    if (theirs->bins != ours->bins)
        return "bins";
    if (ours->has_first_orbit && theirs->has_first_orbit &&
        ours->first_orbit != theirs->first_orbit)
        return "first_orbit";
    if (ours->has_start_ns && theirs->has_start_ns && ours->start_ns != theirs->start_ns)
        return "start_ns";
    if (ours->triggered && theirs->triggered && ours->time0 != theirs->time0)
        return "time0";
    if (ours->has_scale && theirs->has_scale && ours->distortion_scale != theirs->distortion_scale)
        return "distortion_scale";
    return NULL;
}

static bool check(const tpcd_assembly *assembly, const tpcd_message *message, tpcd_error *error)
{
    const char *key = contradiction(assembly, message);
    if (key)
        return tpcd_fail(error, "`%s` differs from the frame's earlier messages", key);
    if (message->sector >= (uint32_t)assembly->sectors)
        return tpcd_fail(error, "`sector` is %u, and the detector has %d sectors", message->sector,
                         assembly->sectors);
    const source *from = &assembly->sources[message->sector];
    if (from->arrived == 0)
        return true;
    if (from->parts != message->parts)
        return tpcd_fail(error, "`parts` is %u, and was %u before", message->parts, from->parts);
    if (has_come(from, message->part))
        return tpcd_fail(error, "part %u of %u has come already", message->part, message->parts);
    return true;
}

tpcd_refusal tpcd_assembly_refusal(const tpcd_assembly *assembly, const tpcd_message *message)
{
    if (contradiction(assembly, message))
        return TPCD_REFUSED_contradictory;
    if (message->sector >= (uint32_t)assembly->sectors)
        return TPCD_REFUSED_malformed;
    const source *from = &assembly->sources[message->sector];
    if (from->arrived > 0 && from->parts != message->parts)
        return TPCD_REFUSED_contradictory;
    return has_come(from, message->part) ? TPCD_REFUSED_repeated : TPCD_REFUSED_no_memory;
}

static bool make_room(tpcd_assembly *assembly, source *from, uint32_t parts)
{
    if (assembly->held_count == assembly->held_capacity) {
        const size_t capacity = TPCD_MAX(2 * assembly->held_capacity, FIRST_CAPACITY);
        held_message *grown = realloc(assembly->held, capacity * sizeof *grown);
        if (!grown)
            return false;
        assembly->held = grown;
        assembly->held_capacity = capacity;
    }
    if (!from->seen && (from->seen = calloc(parts / CHAR_BIT + 1, 1)))
        assembly->seen_bytes += parts / CHAR_BIT + 1;
    return from->seen != NULL;
}

static void adopt_optional_keys(tpcd_header *ours, const tpcd_header *theirs)
{
    if (theirs->has_first_orbit) {
        ours->has_first_orbit = true;
        ours->first_orbit = theirs->first_orbit;
    }
    if (theirs->has_start_ns) {
        ours->has_start_ns = true;
        ours->start_ns = theirs->start_ns;
    }
    if (theirs->triggered) {
        ours->triggered = true;
        ours->time0 = theirs->time0;
    }
    if (theirs->has_scale) {
        ours->has_scale = true;
        ours->distortion_scale = theirs->distortion_scale;
    }
}

/* An absent part of clusters may have held any sector's, so until all are there all are missing. */
static void update_missing(tpcd_assembly *assembly, const tpcd_message *message, bool source_whole)
{
    if (assembly->type == TPCD_MESSAGE_DIGITS) {
        assembly->header.missing[message->sector] = !source_whole;
        return;
    }
    for (int sector = 0; sector < assembly->sectors; sector++) {
        assembly->missing_upstream[sector] |= message->header.missing[sector];
        assembly->header.missing[sector] = !source_whole || assembly->missing_upstream[sector];
    }
}

bool tpcd_assembly_add(tpcd_assembly *assembly, const tpcd_message *message, tpcd_bytes *bytes,
                       tpcd_error *error)
{
    if (!check(assembly, message, error))
        return false;
    source *from = &assembly->sources[message->sector];
    if (!make_room(assembly, from, message->parts))
        return tpcd_fail(error, "out of memory");

    held_message *held = &assembly->held[assembly->held_count++];
    *held = (held_message){bytes,          message->sector,   message->part,
                           message->count, message->encoding, message->digits,
                           {{NULL}}};
    if (message->type == TPCD_MESSAGE_PACKED)
        held->packed = message->packed;
    else
        memcpy(held->column, message->column, sizeof held->column);
    assembly->values += message->count;
    assembly->bytes += bytes->size;

    from->parts = message->parts;
    from->seen[message->part / CHAR_BIT] |= (uint8_t)(1U << message->part % CHAR_BIT);
    const bool source_whole = ++from->arrived == from->parts;
    assembly->whole_sources += source_whole;
    update_missing(assembly, message, source_whole);
    adopt_optional_keys(&assembly->header, &message->header);
    return true;
}

bool tpcd_assembly_whole(const tpcd_assembly *assembly)
{
    return assembly->whole_sources == assembly->source_count;
}

bool tpcd_assembly_awaits(const tpcd_assembly *assembly, int sector)
{
    const source *from = &assembly->sources[assembly->type == TPCD_MESSAGE_DIGITS ? sector : 0];
    return !from->off && (from->arrived == 0 || from->arrived < from->parts);
}

bool tpcd_assembly_absent(const tpcd_assembly *assembly, int sector)
{
    return assembly->type == TPCD_MESSAGE_DIGITS && !assembly->sources[sector].off &&
           assembly->sources[sector].arrived == 0;
}

tpcd_shortfall tpcd_assembly_shortfall(const tpcd_assembly *assembly)
{
    return assembly->shortfall;
}

void tpcd_assembly_set_shortfall(tpcd_assembly *assembly, tpcd_shortfall cause)
{
    assembly->shortfall = cause;
}

tpcd_bytes *tpcd_assembly_message(const tpcd_assembly *assembly, size_t index)
{
    return assembly->held[index].bytes;
}

bool tpcd_assembly_suits(const tpcd_assembly *assembly, const tpcd_config *config,
                         tpcd_error *difference)
{
    return assembly->type == TPCD_MESSAGE_DIGITS ||
           tpcd_conditions_suit(assembly->held[0].bytes, config, difference);
}

const tpcd_header *tpcd_assembly_header(const tpcd_assembly *assembly)
{
    return &assembly->header;
}

size_t tpcd_assembly_messages(const tpcd_assembly *assembly)
{
    return assembly->held_count;
}

uint64_t tpcd_assembly_bytes(const tpcd_assembly *assembly)
{
    return assembly->bytes;
}

bool tpcd_assembly_is_packed(const tpcd_assembly *assembly)
{
    return assembly->type == TPCD_MESSAGE_PACKED;
}

uint64_t tpcd_assembly_unpacked_bytes(const tpcd_assembly *assembly)
{
    return tpcd_assembly_is_packed(assembly) ? assembly->values * tpcd_schema.clusters.row_bytes
                                             : assembly->bytes;
}

uint64_t tpcd_assembly_footprint(const tpcd_assembly *assembly)
{
    return assembly->bytes + sizeof *assembly + (size_t)assembly->source_count * sizeof(source) +
           assembly->held_capacity * sizeof(held_message) + assembly->seen_bytes;
}

static void release_piece(const tpcd_piece *piece)
{
    release(piece->owner);
}

static bool list_pieces(tpcd_assembly *assembly, tpcd_frame *frame, tpcd_error *error)
{
    assembly->pieces = calloc(assembly->held_count, sizeof *assembly->pieces);
    if (!assembly->pieces)
        return tpcd_fail(error, "out of memory for %zu pieces", assembly->held_count);
    for (size_t i = 0; i < assembly->held_count; i++) {
        held_message *held = &assembly->held[i];
        assembly->pieces[i] =
            (tpcd_piece){held->digits, held->count, held->sector, held, held->encoding, held->part};
    }
    frame->pieces = assembly->pieces;
    frame->piece_count = assembly->held_count;
    frame->piece_done = release_piece;
    return true;
}

/* The room behind the clusters so far. */
static tpcd_clusters rest_of(const tpcd_clusters *clusters)
{
    tpcd_clusters rest = {0};
    for (int c = 0; c < TPCD_CLUSTER_COLUMN_COUNT; c++) {
        const tpcd_column *column = &tpcd_cluster_columns[c];
        tpcd_column_set(column, &rest,
                        tpcd_column_get(column, clusters) + clusters->count * column->bytes);
    }
    return rest;
}

/* The copy joins the parts and aligns the values. An absent optional column reads as zeros. */
static void copy_part(tpcd_assembly *assembly, held_message *held)
{
    const tpcd_clusters rest = rest_of(&assembly->clusters);
    for (int c = 0; c < TPCD_CLUSTER_COLUMN_COUNT; c++) {
        const tpcd_column *column = &tpcd_cluster_columns[c];
        if (held->column[c])
            memcpy(tpcd_column_get(column, &rest), held->column[c], held->count * column->bytes);
    }
    assembly->clusters.count += held->count;
    release(held);
}

static bool unpack_part(tpcd_assembly *assembly, const held_message *held, tpcd_pool *pool,
                        tpcd_frame *frame, tpcd_error *error)
{
    const tpcd_message message = {.type = TPCD_MESSAGE_PACKED,
                                  .header = assembly->header,
                                  .count = held->count,
                                  .packed = held->packed};
    tpcd_clusters rest = rest_of(&assembly->clusters);
    tpcd_packed_damage damage;
    if (!tpcd_unpack_message(&message, pool, &rest, &damage, error))
        return false;
    assembly->clusters.count += rest.count;
    frame->damaged_blocks += damage.blocks;
    frame->lost_clusters += damage.clusters;
    for (int sector = 0; sector < assembly->sectors; sector++)
        assembly->header.missing[sector] |= damage.sectors[sector];
    return true;
}

static bool join_clusters(tpcd_assembly *assembly, tpcd_pool *pool, tpcd_frame *frame,
                          tpcd_error *error)
{
    const uint64_t count = assembly->values;
    if (count > UINT32_MAX)
        return tpcd_fail(error, "%" PRIu64 " clusters, over the limit of %u", count, UINT32_MAX);
    if (!tpcd_allocate_clusters(&assembly->clusters, count, error))
        return false;
    for (size_t i = 0; i < assembly->held_count; i++)
        if (assembly->type == TPCD_MESSAGE_CLUSTERS)
            copy_part(assembly, &assembly->held[i]);
        else if (!unpack_part(assembly, &assembly->held[i], pool, frame, error))
            return false;
    frame->clusters = &assembly->clusters;
    return true;
}

/* Parts in their own order are mostly in readout order, which is the pipeline's fastest. */
static int by_sector_and_part(const void *left, const void *right)
{
    const held_message *a = left, *b = right;
    if (a->sector != b->sector)
        return a->sector < b->sector ? -1 : 1;
    return (a->part > b->part) - (a->part < b->part);
}

bool tpcd_assembly_input(tpcd_assembly *assembly, tpcd_pool *pool, tpcd_frame *frame,
                         tpcd_error *error)
{
    assert(assembly->held_count > 0);
    qsort(assembly->held, assembly->held_count, sizeof *assembly->held, by_sector_and_part);
    *frame = (tpcd_frame){0};
    tpcd_header_describe_frame(&assembly->header, frame);
    return assembly->type == TPCD_MESSAGE_DIGITS ? list_pieces(assembly, frame, error)
                                                 : join_clusters(assembly, pool, frame, error);
}
