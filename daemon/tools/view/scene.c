#include "daemon/tools/view/scene.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/tools/view/page.h"

/* Writes base64 as the bytes come. */
typedef struct {
    FILE *file;
    uint32_t bits;
    int held; /* of those */
} encoder;

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
enum { DIGIT_BITS = 6, DIGIT_MASK = 63 };

static encoder open_column(FILE *file, const char *name)
{
    fprintf(file, ",\n\"%s\":\"", name);
    return (encoder){.file = file};
}

static void encode(encoder *e, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        e->bits = e->bits << 8 | ((const uint8_t *)data)[i];
        for (e->held += 8; e->held >= DIGIT_BITS; e->held -= DIGIT_BITS)
            putc_unlocked(DIGITS[e->bits >> (e->held - DIGIT_BITS) & DIGIT_MASK], e->file);
    }
}

/* A browser's atob needs no padding. */
static void close_column(const encoder *e)
{
    if (e->held)
        fputc(DIGITS[e->bits << (DIGIT_BITS - e->held) & DIGIT_MASK], e->file);
    fputc('"', e->file);
}

bool tpcd_scene_select(tpcd_scene *s, const tpcd_event *event, double from, double to)
{
    const tpcd_event_cluster *clusters = event->clusters.items;
    *s = (tpcd_scene){.cluster = calloc(event->clusters.count + 1, sizeof *s->cluster),
                      .track = calloc(event->tracks.count + 1, sizeof *s->track)};
    if (!s->cluster || !s->track)
        return false;
    for (size_t i = 0; i < event->tracks.count; i++) {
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

static void write_numbers(FILE *file, bool first, const double *values, size_t count)
{
    fputs(first ? "" : ",\n", file);
    for (size_t i = 0; i < count; i++) {
        fputc(i ? ',' : '[', file);
        tpcd_json_number(file, values[i]);
    }
    fputc(']', file);
}

static void write_detector(const tpcd_conditions *d, FILE *file)
{
    fprintf(file,
            "\"sides\":%d,\"sectorsPerSide\":%d,\"driftLength\":%.9g,\"cmPerBin\":%.9g,"
            "\"delayBins\":%.9g,\n\"rows\":[",
            d->sides, d->sectors_per_side, d->drift_length, d->cm_per_bin, d->delay_bins);
    for (const tpcd_row *r = d->row; r < d->row + d->rows; r++) {
        const double values[] = {r->x, r->pitch, r->pad_width, r->pads};
        write_numbers(file, r == d->row, values, TPCD_LENGTH(values));
    }
    fputc(']', file);
}

static void write_clusters(const tpcd_scene *s, const tpcd_event *event, FILE *file)
{
#define FIELD(name) TPCD_FIELD(tpcd_event_cluster, "", name, true)
    static const tpcd_field fields[] = {FIELD(sector), FIELD(row), FIELD(pad), FIELD(time)};
    for (const tpcd_field *f = fields; f < fields + TPCD_LENGTH(fields); f++) {
        encoder e = open_column(file, f->name);
        for (size_t i = 0; i < event->clusters.count; i++)
            if (s->cluster[i])
                encode(&e, (const char *)&event->clusters.items[i] + f->offset, f->bytes);
        close_column(&e);
    }
}

/* model.js names the values, in this order. */
static void write_tracks(const tpcd_scene *s, const tpcd_event *event, FILE *file)
{
    encoder e = open_column(file, "members");
    for (size_t i = 0; i < event->tracks.count; i++) {
        const tpcd_event_track *t = &event->tracks.items[i];
        for (size_t k = 0; s->track[i] && k < t->size; k++)
            encode(&e, &(uint32_t){s->cluster[event->members.items[t->first + k]] - 1},
                   sizeof(uint32_t));
    }
    close_column(&e);
    fputs(",\n\"tracks\":[", file);
    for (size_t i = 0, written = 0; i < event->tracks.count; i++) {
        const tpcd_event_track *t = &event->tracks.items[i];
        /* clang-format off */
        const double values[] = {
            (double)i, (double)t->size, t->qpt, t->tgl, tpcd_event_track_phi(t), t->chi2, t->ndf,
            t->dedx, t->species, t->time0, t->sigma_time0, t->time0_source, t->collision, t->legs};
        /* clang-format on */
        if (s->track[i])
            write_numbers(file, written++ == 0, values, TPCD_LENGTH(values));
    }
    fputs("],\n\"collisions\":[", file);
    for (size_t i = 0; i < event->collisions.count; i++) {
        const tpcd_event_collision *c = &event->collisions.items[i];
        const double values[] = {c->time, c->x, c->y, c->z, c->tracks};
        write_numbers(file, i == 0, values, TPCD_LENGTH(values));
    }
    fputc(']', file);
}

void tpcd_scene_write(const tpcd_scene *scene, const tpcd_event *event, FILE *file)
{
    fprintf(file, "{\"run\":%" PRIu64 ",\"frame\":\"%" PRIu64 "\",\"missingSectors\":%d,",
            event->address.run, event->address.frame, event->missing_sectors);
    write_detector(&event->conditions, file);
    write_clusters(scene, event, file);
    write_tracks(scene, event, file);
    fputs("}\n", file);
}
