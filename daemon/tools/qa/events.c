#include "daemon/tools/qa/events.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/base/files.h"

enum { CLUSTERS, TRACKS, KINDS };

typedef struct {
    tpcd_bytes *bytes;
    const char *path;
    uint64_t offset;
    tpcd_address address;
    int kind;
} piece;

struct tpcd_events {
    const tpcd_config *fallback;
    tpcd_reader *reader;
    TPCD_ARRAY(piece) waiting;
    size_t dropped;
};

#define CLUSTER(field, required) TPCD_FIELD(tpcd_event_cluster, "", field, required)
#define TRACK(field, required) TPCD_FIELD(tpcd_event_track, "", field, required)
#define COLLISION(field, required) TPCD_FIELD(tpcd_event_collision, "collision_", field, required)

/* clang-format off */
static const tpcd_field cluster_fields[] = {
    CLUSTER(pad, true), CLUSTER(time, true), CLUSTER(sector, true), CLUSTER(row, true),
    CLUSTER(qtot, false), CLUSTER(flags, false), {0}};
static const tpcd_field track_fields[] = {
    TRACK(alpha, true), TRACK(x, true), TRACK(y, true), TRACK(z, true), TRACK(snp, true),
    TRACK(tgl, true), TRACK(qpt, true), TRACK(time0, true), TRACK(cov, false), TRACK(chi2, false),
    TRACK(ndf, false), TRACK(dedx, false), TRACK(sigma_time0, false), TRACK(collision, false),
    TRACK(species, false), TRACK(time0_source, false), TRACK(legs, false), {0}};
static const tpcd_field collision_fields[] = {
    COLLISION(time, true), COLLISION(z, true), COLLISION(x, false), COLLISION(y, false),
    COLLISION(sigma_time, false), COLLISION(sigma_z, false), COLLISION(tracks, false), {0}};
/* clang-format on */

static const tpcd_event_cluster no_cluster = {0};
static const tpcd_event_track no_track = {
    .sigma_time0 = NAN, .collision = -1, .species = -1, .time0_source = UINT8_MAX, .legs = 1};
static const tpcd_event_collision no_collision = {0};

static const tpcd_record_type cluster_type = {"count", cluster_fields, &no_cluster,
                                              sizeof no_cluster};
static const tpcd_record_type track_type = {"count", track_fields, &no_track, sizeof no_track};
static const tpcd_record_type collision_type = {"collisions", collision_fields, &no_collision,
                                                sizeof no_collision};

tpcd_events *tpcd_events_open(tpcd_paths paths, const tpcd_config *fallback, tpcd_error *error)
{
    tpcd_events *events = calloc(1, sizeof *events);
    if (!events) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    events->fallback = fallback;
    events->reader = tpcd_inputs_open(paths, NULL, error);
    if (events->reader)
        return events;
    free(events);
    return NULL;
}

void tpcd_events_close(tpcd_events *events)
{
    if (!events)
        return;
    for (size_t i = 0; i < events->waiting.count; i++)
        events->waiting.items[i].bytes->release(events->waiting.items[i].bytes);
    free(events->waiting.items);
    tpcd_reader_close(events->reader);
    free(events);
}

void tpcd_event_free(tpcd_event *event)
{
    free(event->clusters.items);
    free(event->tracks.items);
    free(event->members.items);
    free(event->collisions.items);
    memset(event, 0, sizeof *event);
}

static bool append_tracks(const tpcd_bytes *bytes, tpcd_event *event, tpcd_error *error)
{
    const size_t before = event->tracks.count;
    const uint8_t *offsets = NULL, *members = NULL;
    if (!TPCD_APPEND_RECORDS(bytes, &track_type, event->tracks, error))
        return false;
    const size_t count = event->tracks.count - before;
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
    tpcd_token value;
    if (!tpcd_bytes_key(bytes, "collisions", &value))
        return true;
    event->lists_collisions = true;
    return TPCD_APPEND_RECORDS(bytes, &collision_type, event->collisions, error);
}

static bool is_sound(const tpcd_event_track *t)
{
    double sum = (double)t->alpha + t->x + t->y + t->z + t->tgl + t->qpt + t->time0 + t->chi2;
    for (int i = 0; i < TPCD_COV_SIZE; i++)
        sum += t->cov[i];
    return isfinite(sum + t->dedx) && fabsf(t->snp) <= 1;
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
    return true;
}

static bool same_frame(const tpcd_address *a, const tpcd_address *b)
{
    return a->run == b->run && a->frame == b->frame;
}

static bool add_piece(const tpcd_events *events, const piece *p, tpcd_event *event,
                      tpcd_error *error)
{
    tpcd_token missing;
    if (tpcd_bytes_key(p->bytes, "missing", &missing) && missing.kind == TPCD_TOKEN_ARRAY)
        event->missing_sectors = (int)TPCD_MIN(missing.count, TPCD_MAX_SECTORS);
    if (p->kind == CLUSTERS)
        return TPCD_APPEND_RECORDS(p->bytes, &cluster_type, event->clusters, error);
    return append_tracks(p->bytes, event, error) &&
           (p->address.part > 0 ||
            tpcd_conditions_read(p->bytes, events->fallback, &event->conditions, error));
}

static int by_kind_and_part(const void *left, const void *right)
{
    const piece *a = left, *b = right;
    return a->kind != b->kind ? a->kind - b->kind : (int)a->address.part - (int)b->address.part;
}

static bool join_frame(tpcd_events *events, tpcd_event *event, tpcd_error *error)
{
    bool joined = true;
    size_t kept = 0;
    qsort(events->waiting.items, events->waiting.count, sizeof(piece), by_kind_and_part);
    for (size_t i = 0; i < events->waiting.count; i++) {
        const piece p = events->waiting.items[i];
        if (!same_frame(&p.address, &event->address)) {
            events->waiting.items[kept++] = p;
            continue;
        }
        joined = joined &&
                 (add_piece(events, &p, event, error) || tpcd_fail_at(error, p.path, p.offset));
        p.bytes->release(p.bytes);
    }
    events->waiting.count = kept;
    tpcd_error cause;
    return joined && (check_event(event, &cause) ||
                      tpcd_fail(error, "%s: frame %" PRIu64 ": %s",
                                tpcd_input_name(tpcd_reader_path(events->reader)),
                                event->address.frame, cause.text));
}

/* Tells whether the piece completes its frame. */
static bool admit(tpcd_events *events, piece *p, bool *complete, tpcd_error *error)
{
    if (!tpcd_bytes_address(p->bytes, &p->address, error))
        return false;
    uint64_t have[KINDS] = {0, 0}, need[KINDS] = {1, 1};
    for (size_t i = 0; i < events->waiting.count; i++) {
        const piece *q = &events->waiting.items[i];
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
    if (!TPCD_RESERVE(events->waiting, 1))
        return tpcd_fail(error, "out of memory");
    events->waiting.items[events->waiting.count++] = *p;
    return true;
}

tpcd_reader_status tpcd_events_next(tpcd_events *events, tpcd_event *event, tpcd_error *error)
{
    memset(event, 0, sizeof *event);
    for (bool complete = false; !complete;) {
        piece p = {0};
        tpcd_error cause;
        const tpcd_reader_status status = tpcd_reader_next(events->reader, &p.bytes, &cause);
        p.path = tpcd_reader_path(events->reader);
        p.offset = tpcd_reader_last_offset(events->reader);
        if (status == TPCD_READER_FAILED)
            tpcd_fail(error, "%s: %s", tpcd_input_name(p.path), cause.text);
        if (status != TPCD_READER_MESSAGE)
            return status;
        tpcd_token type;
        const bool typed = tpcd_bytes_key(p.bytes, "type", &type);
        if (typed && !tpcd_token_is(&type, "clusters") && !tpcd_token_is(&type, "tracks")) {
            events->dropped += tpcd_token_is(&type, "dropped");
            p.bytes->release(p.bytes);
            continue;
        }
        p.kind = typed && tpcd_token_is(&type, "tracks") ? TRACKS : CLUSTERS;
        if (!(typed ? admit(events, &p, &complete, error) : tpcd_fail(error, "no `type` key"))) {
            p.bytes->release(p.bytes);
            tpcd_fail_at(error, p.path, p.offset);
            return TPCD_READER_FAILED;
        }
        event->address = p.address;
    }
    return join_frame(events, event, error) ? TPCD_READER_MESSAGE : TPCD_READER_FAILED;
}

size_t tpcd_events_unusable(const tpcd_events *events)
{
    size_t frames = events->dropped;
    for (size_t i = 0; i < events->waiting.count; i++) {
        size_t first = 0;
        while (
            !same_frame(&events->waiting.items[first].address, &events->waiting.items[i].address))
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
