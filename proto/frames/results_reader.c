#include "proto/frames/results_reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/wire/packed.h"

enum { CLUSTERS, TRACKS, KINDS };

typedef struct tpcd_result_piece {
    tpcd_bytes *bytes;
    tpcd_origin origin;
    tpcd_frame_address address;
    int kind;
    bool packed;
    uint32_t messages; /* that its frame gave */
} piece;

#define CLUSTER(type, name, values) TPCD_FIELD(tpcd_event_cluster, "", name, false),
#define TRACK(type, name, values) TPCD_FIELD(tpcd_event_track, "", name, false),
static const tpcd_field cluster_fields[] = {TPCD_CLUSTER_COLUMNS(CLUSTER){0}};
static const tpcd_field track_fields[] = {TPCD_TRACK_COLUMNS(TRACK){0}};

/* Fewer than the format requires, so that other programs' results can be judged. */
static const char *const cluster_needs[] = {"sector", "row", "pad", "time", NULL};
static const char *const track_needs[] = {"alpha", "x",   "y",     "z", "snp",
                                          "tgl",   "qpt", "time0", NULL};
static const char *const side_needs[] = {"collision_time", "collision_z", NULL};

static const tpcd_event_cluster no_cluster = {0};
static const tpcd_event_track no_track = {
    .sigma_time0 = NAN, .collision = -1, .species = -1, .time0_source = UINT8_MAX, .legs = 1};

static const tpcd_record_type cluster_type = {"count", cluster_fields, cluster_needs, &no_cluster,
                                              sizeof no_cluster};
static const tpcd_record_type track_type = {"count", track_fields, track_needs, &no_track,
                                            sizeof no_track};

/* clang-format off */
#define SIDE_FIELD(row, type, name, values) TPCD_FIELD(tpcd_event_##row, #row "_", name, false),
#define SIDE_TYPE(table, row, COLUMNS, ...) \
    static const tpcd_field row##_fields[] = {COLUMNS(SIDE_FIELD, row){0}}; \
    static const tpcd_event_##row no_##row; \
    static const tpcd_record_type row##_type = {#table, row##_fields, side_needs, &no_##row, \
                                                sizeof no_##row};
/* clang-format on */
TPCD_SIDE_TABLES(SIDE_TYPE)

void tpcd_results_reader_free(tpcd_results_reader *reader)
{
    for (size_t i = 0; i < reader->waiting.count; i++)
        reader->waiting.items[i].bytes->release(reader->waiting.items[i].bytes);
    free(reader->waiting.items);
}

void tpcd_event_free(tpcd_event *event)
{
    free(event->clusters.items);
    free(event->tracks.items);
    free(event->members.items);
#define FREE_TABLE(table, ...) free(event->table.items);
    TPCD_SIDE_TABLES(FREE_TABLE)
    memset(event, 0, sizeof *event);
}

static bool append_side_tables(const tpcd_bytes *bytes, tpcd_event *event, tpcd_error *error)
{
    tpcd_token count;
    event->lists_collisions |= tpcd_bytes_key(bytes, "collisions", &count);
#define APPEND_TABLE(table, row, ...)                                                              \
    if (tpcd_bytes_key(bytes, #table, &count) &&                                                   \
        !TPCD_APPEND_RECORDS(bytes, &row##_type, event->table, error))                             \
        return false;
    TPCD_SIDE_TABLES(APPEND_TABLE)
    return true;
}

/* These two are for the tracks from `before` on. */
static bool take_cluster_counts(const tpcd_bytes *bytes, tpcd_event *event, size_t before,
                                tpcd_error *error)
{
    const size_t count = event->tracks.count - before;
    const uint8_t *sizes = NULL;
    if (!tpcd_bytes_column(bytes, "cluster_count", count * sizeof(uint32_t), &sizes, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        memcpy(&size, sizes + i * sizeof size, sizeof size);
        event->tracks.items[before + i].size = size;
    }
    event->lacks = "its tracks have no lists of clusters (output.cluster_lists)";
    return true;
}

static bool take_members(const tpcd_bytes *bytes, tpcd_event *event, size_t before,
                         tpcd_error *error)
{
    const size_t count = event->tracks.count - before;
    const uint8_t *offsets = NULL, *members = NULL;
    if (!tpcd_bytes_column(bytes, "first_cluster", (count + 1) * sizeof(uint32_t), &offsets, error))
        return false;
    uint32_t range[2] = {0, 0};
    for (size_t i = 0; i < count; i++) {
        memcpy(range, offsets + i * sizeof *range, sizeof range);
        if (range[1] < range[0])
            return tpcd_fail(error, "`first_cluster` falls at track %zu", i);
        event->tracks.items[before + i].first = event->members.count + range[0];
        event->tracks.items[before + i].size = range[1] - range[0];
    }
    if (!tpcd_bytes_column(bytes, "cluster", range[1] * sizeof *range, &members, error))
        return false;
    if (!TPCD_RESERVE(event->members, (size_t)range[1] + 1))
        return tpcd_fail(error, "out of memory");
    memcpy(event->members.items + event->members.count, members, range[1] * sizeof *range);
    event->members.count += range[1];
    return true;
}

static bool append_tracks(const tpcd_bytes *bytes, tpcd_event *event, tpcd_error *error)
{
    const size_t before = event->tracks.count;
    const bool bare = tpcd_bytes_key(bytes, "cluster_count", &(tpcd_token){0});
    return TPCD_APPEND_RECORDS(bytes, &track_type, event->tracks, error) &&
           (bare ? take_cluster_counts : take_members)(bytes, event, before, error) &&
           append_side_tables(bytes, event, error);
}

static void append_clusters(const tpcd_clusters *from, tpcd_event *event)
{
    tpcd_event_cluster *to = event->clusters.items + event->clusters.count;
#define COPY(type, name, values)                                                                   \
    for (size_t i = 0; i < from->count; i++)                                                       \
        memcpy(&to[i].name, from->name + i * (values), sizeof to->name);
    TPCD_CLUSTER_COLUMNS(COPY)
    event->clusters.count += from->count;
}

/* Adds to `missing` the sectors that the message names, and those of its damaged blocks. */
static bool append_packed(const tpcd_bytes *bytes, tpcd_event *event, bool *missing,
                          tpcd_error *error)
{
    tpcd_message message;
    if (!tpcd_message_decode(bytes->data, bytes->size, &message, error))
        return false;
    tpcd_clusters clusters = {0};
    tpcd_packed_damage damage;
    const bool done = (TPCD_RESERVE(event->clusters, message.count + (size_t)1) ||
                       tpcd_fail(error, "out of memory")) &&
                      tpcd_allocate_clusters(&clusters, message.count, error) &&
                      tpcd_unpack_message(&message, NULL, &clusters, &damage, error);
    if (done)
        append_clusters(&clusters, event);
    tpcd_free_clusters(&clusters);
    if (!done)
        return false;
    event->damaged_blocks += damage.blocks;
    event->lost_clusters += damage.clusters;
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        missing[sector] |= message.header.missing[sector] || damage.sectors[sector];
    if (damage.blocks > 0 || !tpcd_packed_keeps_positions(&message))
        event->lacks = "its packed clusters are rounded or incomplete, so the tracks' lists do not "
                       "lead to them";
    return true;
}

static bool is_sound(const tpcd_event_track *t)
{
    double sum = (double)t->alpha + t->x + t->y + t->z + t->tgl + t->qpt + t->time0 + t->chi2;
    for (int i = 0; i < TPCD_COV_SIZE; i++)
        sum += t->cov[i];
    return isfinite(sum + t->dedx) && fabsf(t->snp) <= 1;
}

static bool check_decays(const tpcd_event *e, tpcd_error *error)
{
    for (size_t i = 0; i < e->kinks.count; i++) {
        const tpcd_event_kink *k = &e->kinks.items[i];
        if (TPCD_MAX(k->mother, k->daughter) >= e->tracks.count ||
            !isfinite((double)k->x + k->y + k->z + k->angle + k->qt))
            return tpcd_fail(error, "kink %zu names a track that is not there, or is not finite",
                             i);
    }
    for (size_t i = 0; i < e->v0s.count; i++) {
        const tpcd_event_v0 *v = &e->v0s.items[i];
        if (TPCD_MAX(v->positive, v->negative) >= e->tracks.count ||
            !isfinite((double)v->x + v->y + v->z + v->mass_k0s + v->mass_lambda +
                      v->mass_antilambda + v->mass_photon))
            return tpcd_fail(error, "V0 %zu names a track that is not there, or is not finite", i);
    }
    return true;
}

static bool check_event(const tpcd_event *e, tpcd_error *error)
{
    const tpcd_conditions *d = &e->conditions;
    const float farthest = 4.0F * TPCD_MAX_BINS;
    for (size_t i = 0; i < e->clusters.count; i++) {
        const tpcd_event_cluster *c = &e->clusters.items[i];
        if (c->sector >= d->sides * d->sectors_per_side || c->row >= d->rows ||
            !(fabsf(c->pad) < farthest && fabsf(c->time) < farthest && isfinite(c->qtot)))
            return tpcd_fail(error, "cluster %zu is not finite, or lies outside the detector", i);
    }
    for (size_t i = 0; i < e->members.count; i++)
        if (e->members.items[i] >= e->clusters.count)
            return tpcd_fail(error, "a track names cluster %u, and there are %zu",
                             e->members.items[i], e->clusters.count);
    for (size_t i = 0; i < e->tracks.count; i++) {
        const tpcd_event_track *t = &e->tracks.items[i];
        if (!is_sound(t))
            return tpcd_fail(error, "track %zu is not finite, or its `snp` is beyond 1", i);
        if (e->lists_collisions && t->collision >= (int64_t)e->collisions.count)
            return tpcd_fail(error, "track %zu names collision %d, and there are %zu", i,
                             t->collision, e->collisions.count);
    }
    for (size_t i = 0; i < e->collisions.count; i++) {
        const tpcd_event_collision *c = &e->collisions.items[i];
        if (!isfinite((double)c->time + c->x + c->y + c->z + c->sigma_time + c->sigma_z))
            return tpcd_fail(error, "collision %zu is not finite", i);
    }
    return check_decays(e, error);
}

static bool same_frame(const tpcd_frame_address *a, const tpcd_frame_address *b)
{
    return a->run == b->run && a->frame == b->frame;
}

static bool add_piece(const tpcd_results_reader *reader, const piece *p, tpcd_event *event,
                      bool *unpacked_missing, tpcd_error *error)
{
    tpcd_token missing;
    if (tpcd_bytes_key(p->bytes, "missing", &missing) && missing.kind == TPCD_TOKEN_ARRAY)
        event->missing_sectors = (int)TPCD_MIN(missing.count, TPCD_MAX_SECTORS);
    if (p->address.part == 0 && (p->kind == TRACKS || !(p->messages & TPCD_OUTPUT_TRACKS)) &&
        !tpcd_conditions_read(p->bytes, reader->fallback, &event->conditions, error))
        return false;
    event->has_tracks |= p->kind == TRACKS;
    event->has_clusters |= p->kind == CLUSTERS;
    if (p->kind == TRACKS)
        return append_tracks(p->bytes, event, error);
    return p->packed ? append_packed(p->bytes, event, unpacked_missing, error)
                     : TPCD_APPEND_RECORDS(p->bytes, &cluster_type, event->clusters, error);
}

static void conclude(tpcd_event *event, const bool *unpacked_missing)
{
    int missing = 0;
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        missing += unpacked_missing[sector];
    event->missing_sectors = TPCD_MAX(event->missing_sectors, missing);
    if (!event->has_tracks)
        event->lacks = "it has no `tracks`";
    if (!event->has_clusters)
        event->lacks = "it has no clusters";
    if (event->lacks)
        event->members.count = 0;
}

static int by_kind_and_part(const void *left, const void *right)
{
    const piece *a = left, *b = right;
    return a->kind != b->kind ? a->kind - b->kind : (int)a->address.part - (int)b->address.part;
}

static bool join_frame(tpcd_results_reader *reader, const char *name, tpcd_event *event,
                       tpcd_error *error)
{
    bool joined = true, unpacked_missing[TPCD_MAX_SECTORS] = {false};
    size_t kept = 0;
    qsort(reader->waiting.items, reader->waiting.count, sizeof(piece), by_kind_and_part);
    for (size_t i = 0; i < reader->waiting.count; i++) {
        const piece p = reader->waiting.items[i];
        if (!same_frame(&p.address, &event->address)) {
            reader->waiting.items[kept++] = p;
            continue;
        }
        joined = joined && (add_piece(reader, &p, event, unpacked_missing, error) ||
                            tpcd_fail_at(error, p.origin));
        p.bytes->release(p.bytes);
    }
    reader->waiting.count = kept;
    conclude(event, unpacked_missing);
    tpcd_error cause;
    return joined &&
           (check_event(event, &cause) ||
            tpcd_fail(error, "%s: frame %" PRIu64 ": %s", name, event->address.frame, cause.text));
}

/* Tells whether the piece completes its frame. */
static bool admit(tpcd_results_reader *reader, piece *p, bool *complete, tpcd_error *error)
{
    uint64_t have[KINDS] = {0, 0};
    uint64_t need[KINDS] = {[CLUSTERS] = (p->messages & ~TPCD_OUTPUT_TRACKS) != 0,
                            [TRACKS] = (p->messages & TPCD_OUTPUT_TRACKS) != 0};
    for (size_t i = 0; i < reader->waiting.count; i++) {
        const piece *q = &reader->waiting.items[i];
        if (!same_frame(&p->address, &q->address))
            continue;
        if (q->kind == p->kind &&
            (q->address.part == p->address.part || q->address.parts != p->address.parts))
            return tpcd_fail(error, "it repeats or contradicts a part of frame %" PRIu64,
                             p->address.frame);
        have[q->kind]++;
        need[q->kind] = q->address.parts;
    }
    have[p->kind]++;
    need[p->kind] = p->address.parts;
    *complete = have[CLUSTERS] == need[CLUSTERS] && have[TRACKS] == need[TRACKS];
    if (!TPCD_RESERVE(reader->waiting, 1))
        return tpcd_fail(error, "out of memory");
    reader->waiting.items[reader->waiting.count++] = *p;
    return true;
}

bool tpcd_results_reader_add(tpcd_results_reader *reader, tpcd_bytes *bytes, tpcd_origin origin,
                             tpcd_event *event, bool *complete, tpcd_error *error)
{
    *complete = false;
    tpcd_token type;
    const bool typed = tpcd_bytes_key(bytes, "type", &type);
    const uint32_t output = typed ? tpcd_output_named(&type) : 0;
    if (typed && !output) {
        reader->dropped += tpcd_token_is(&type, "dropped");
        bytes->release(bytes);
        return true;
    }
    piece p = {bytes, origin, .kind = output == TPCD_OUTPUT_TRACKS ? TRACKS : CLUSTERS,
               .packed = output == TPCD_OUTPUT_PACKED, .messages = tpcd_message_list_of(bytes)};
    const bool placed =
        typed ? tpcd_bytes_address(bytes, &p.address, error) : tpcd_fail(error, "no `type` key");
    const tpcd_frame_id id = {(uint32_t)p.address.run, p.address.frame};
    const bool twin = placed && tpcd_is_packed_twin(&reader->twins, id, output, p.messages);
    if (!placed || twin || !admit(reader, &p, complete, error)) {
        bytes->release(bytes);
        return twin || tpcd_fail_at(error, origin);
    }
    event->address = p.address;
    return !*complete || join_frame(reader, origin.name, event, error);
}

size_t tpcd_results_reader_unusable(const tpcd_results_reader *reader)
{
    size_t frames = reader->dropped;
    for (size_t i = 0; i < reader->waiting.count; i++) {
        size_t first = 0;
        while (
            !same_frame(&reader->waiting.items[first].address, &reader->waiting.items[i].address))
            first++;
        frames += first == i;
    }
    return frames;
}

double tpcd_event_track_pt(const tpcd_event_track *track)
{
    return track->qpt != 0 ? 1 / fabs((double)track->qpt) : NAN;
}

double tpcd_event_track_phi(const tpcd_event_track *track)
{
    const double phi = track->alpha + asin((double)track->snp);
    return phi - 2 * M_PI * floor(phi / (2 * M_PI));
}
