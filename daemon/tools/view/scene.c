#include "daemon/tools/view/scene.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/tools/html/column.h"

enum { VALUE_DIGITS = 7, DETECTOR_DIGITS = 9 };

bool tpcd_scene_select(tpcd_scene *s, const tpcd_event *event, double from, double to)
{
    const tpcd_event_cluster *clusters = event->clusters.items;
    *s = (tpcd_scene){.cluster = calloc(event->clusters.count + 1, sizeof *s->cluster),
                      .track = calloc(event->tracks.count + 1, sizeof *s->track)};
    if (!s->cluster || !s->track)
        return false;
    for (size_t i = 0; !event->lacks && i < event->tracks.count; i++) {
        const uint32_t *members = event->members.items + event->tracks.items[i].first;
        const size_t size = event->tracks.items[i].size;
        for (size_t k = 0; k < size; k++)
            s->track[i] |= clusters[members[k]].time >= from && clusters[members[k]].time <= to;
        for (size_t k = 0; s->track[i] && k < size; k++)
            s->cluster[members[k]] = 1;
        s->tracks += s->track[i];
    }
    for (size_t i = 0; i < event->clusters.count; i++)
        if (s->cluster[i] || (clusters[i].time >= from && clusters[i].time <= to))
            s->cluster[i] = (uint32_t)++s->clusters;
    return true;
}

void tpcd_scene_free(tpcd_scene *scene)
{
    free(scene->cluster);
    free(scene->track);
}

static void add_numbers(tpcd_json *lists, const double *values, size_t count)
{
    tpcd_json *list = tpcd_json_add(lists, tpcd_json_list());
    for (size_t i = 0; i < count; i++)
        tpcd_json_add(list, tpcd_json_number(values[i], VALUE_DIGITS));
}

static void add_detector(const tpcd_conditions *d, tpcd_json *top)
{
    tpcd_json_set(top, "sides", tpcd_json_count((uint64_t)d->sides));
    tpcd_json_set(top, "sectorsPerSide", tpcd_json_count((uint64_t)d->sectors_per_side));
    tpcd_json_set(top, "firstSectorAngle",
                  tpcd_json_number(d->first_sector_angle, DETECTOR_DIGITS));
    tpcd_json_set(top, "arcs", tpcd_json_count(d->row_shape == TPCD_ROWS_ARC));
    tpcd_json_set(top, "driftLength", tpcd_json_number(d->drift_length, DETECTOR_DIGITS));
    tpcd_json_set(top, "cmPerBin", tpcd_json_number(d->cm_per_bin, DETECTOR_DIGITS));
    tpcd_json_set(top, "delayBins", tpcd_json_number(d->delay_bins, DETECTOR_DIGITS));
    tpcd_json *rows = tpcd_json_set(top, "rows", tpcd_json_list());
    for (const tpcd_row *r = d->row; r < d->row + d->rows; r++) {
        const double values[] = {r->x, r->pitch, r->pad_width, r->pads};
        add_numbers(rows, values, TPCD_LENGTH(values));
    }
}

static void add_clusters(const tpcd_scene *s, const tpcd_event *event, tpcd_json *top)
{
#define FIELD(name) TPCD_FIELD(tpcd_event_cluster, "", name, true)
    static const tpcd_field fields[] = {FIELD(sector), FIELD(row), FIELD(pad), FIELD(time)};
    for (const tpcd_field *f = fields; f < fields + TPCD_LENGTH(fields); f++) {
        tpcd_base64 e = tpcd_base64_open(s->clusters * f->bytes);
        for (size_t i = 0; i < event->clusters.count; i++)
            if (s->cluster[i])
                tpcd_base64_add(&e, (const char *)&event->clusters.items[i] + f->offset, f->bytes);
        tpcd_json_set(top, f->name, tpcd_base64_close(&e));
    }
}

/* model.js names the values, in this order. */
static void add_tracks(const tpcd_scene *s, const tpcd_event *event, tpcd_json *top)
{
    tpcd_base64 e = tpcd_base64_open(event->members.count * sizeof(uint32_t));
    tpcd_json *tracks = tpcd_json_set(top, "tracks", tpcd_json_list());
    for (size_t i = 0; i < event->tracks.count; i++) {
        const tpcd_event_track *t = &event->tracks.items[i];
        if (!s->track[i])
            continue;
        for (size_t k = 0; k < t->size; k++)
            tpcd_base64_add(&e, &(uint32_t){s->cluster[event->members.items[t->first + k]] - 1},
                            sizeof(uint32_t));
        /* clang-format off */
        const double values[] = {
            (double)i, (double)t->size, t->qpt, t->tgl, tpcd_event_track_phi(t), t->chi2, t->ndf,
            t->dedx, t->species, t->time0, t->sigma_time0, t->time0_source, t->collision, t->legs};
        /* clang-format on */
        add_numbers(tracks, values, TPCD_LENGTH(values));
    }
    tpcd_json_set(top, "members", tpcd_base64_close(&e));
    tpcd_json *collisions = tpcd_json_set(top, "collisions", tpcd_json_list());
    for (size_t i = 0; i < event->collisions.count; i++) {
        const tpcd_event_collision *c = &event->collisions.items[i];
        const double values[] = {c->time, c->x, c->y, c->z, c->tracks};
        add_numbers(collisions, values, TPCD_LENGTH(values));
    }
}

/* Those whose tracks are both in the scene. model.js names the values, in this order. */
static void add_decays(const tpcd_scene *s, const tpcd_event *event, tpcd_json *top)
{
    tpcd_json *kinks = tpcd_json_set(top, "kinks", tpcd_json_list());
    for (size_t i = 0; i < event->kinks.count; i++) {
        const tpcd_event_kink *k = &event->kinks.items[i];
        const double values[] = {k->mother, k->daughter, k->x, k->y, k->z, k->angle, k->qt};
        if (s->track[k->mother] && s->track[k->daughter])
            add_numbers(kinks, values, TPCD_LENGTH(values));
    }
    tpcd_json *v0s = tpcd_json_set(top, "v0s", tpcd_json_list());
    for (size_t i = 0; i < event->v0s.count; i++) {
        const tpcd_event_v0 *v = &event->v0s.items[i];
        /* clang-format off */
        const double values[] = {v->positive, v->negative, v->x, v->y, v->z, v->species,
                                 v->mass_k0s, v->mass_lambda, v->mass_antilambda, v->mass_photon};
        /* clang-format on */
        if (s->track[v->positive] && s->track[v->negative])
            add_numbers(v0s, values, TPCD_LENGTH(values));
    }
}

tpcd_json *tpcd_scene_json(const tpcd_scene *scene, const tpcd_event *event)
{
    char frame[32]; /* as text, since JavaScript's numbers cannot hold all of 64 bits */
    snprintf(frame, sizeof frame, "%" PRIu64, event->address.frame);
    tpcd_json *top = tpcd_json_map();
    tpcd_json_set(top, "run", tpcd_json_count(event->address.run));
    tpcd_json_set(top, "frame", tpcd_json_text(frame));
    tpcd_json_set(top, "missingSectors", tpcd_json_count((uint64_t)event->missing_sectors));
    add_detector(&event->conditions, top);
    add_clusters(scene, event, top);
    add_tracks(scene, event, top);
    add_decays(scene, event, top);
    return top;
}
