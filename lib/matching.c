/* Tracks and particles, matched as `tpcd qa` matches them. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/tpcd.h"
#include "proto/truth/tracks.h"

typedef struct {
    bool has_result;
    tpcd_truth truth;
    tpcd_results_reader results;
    tpcd_event event;
    tpcd_match *matches;
    tpcd_error error;
} matching;

static void free_header(tpcd_bytes *bytes)
{
    free(bytes);
}

static bool read_buffer(matching *m, tpcd_cursor cursor)
{
    while (cursor.at < cursor.size) {
        const size_t start = cursor.at;
        if (tpcd_cursor_value(&cursor, &(tpcd_token){0}) != TPCD_READ_OK)
            return tpcd_fail(&m->error, "the message at byte %zu is cut or not valid", start);
        const tpcd_bytes message = {cursor.data + start, cursor.at - start, free_header};
        if (!tpcd_truth_add(&m->truth, &message, &m->error))
            return false;
        if (m->has_result)
            continue;
        tpcd_bytes *header = malloc(sizeof *header);
        if (!header)
            return TPCD_FAIL_NO_MEMORY(&m->error, "a message");
        *header = message;
        if (!tpcd_results_reader_add(&m->results, header, (tpcd_origin){"the result", start},
                                     &m->event, &m->has_result, &m->error))
            return false;
    }
    return true;
}

static bool read_messages(matching *m, size_t count, const void *const *data, const size_t *bytes)
{
    for (size_t i = 0; i < count; i++)
        if (!read_buffer(m, (tpcd_cursor){data[i], bytes[i], 0}))
            return false;
    if (!m->has_result)
        return tpcd_fail(&m->error, "the messages hold no whole result");
    if (m->event.lacks)
        return tpcd_fail(&m->error, "tracks are matched by their clusters, and %s", m->event.lacks);
    return tpcd_truth_finish(&m->truth, &m->error);
}

static bool match(matching *m, uint32_t min_clusters, size_t tracks, tpcd_track_match *matches)
{
    if (tracks != m->event.tracks.count)
        return tpcd_fail(&m->error, "the result has %zu tracks, not %zu", m->event.tracks.count,
                         tracks);
    m->matches = tpcd_match_all_tracks(
        &m->truth, &m->event,
        min_clusters ? min_clusters : tpcd_least_track_clusters(&m->event.conditions), &m->error);
    for (size_t i = 0; m->matches && i < tracks; i++) {
        const tpcd_match *t = &m->matches[i];
        matches[i] = (tpcd_track_match){t->particle, t->rows, t->purity, t->pure, t->counts};
    }
    return m->matches != NULL;
}

bool tpcd_match_tracks(size_t count, const void *const *buffers, const size_t *bytes,
                       uint32_t min_clusters, size_t tracks, tpcd_track_match *matches, char *error,
                       size_t error_size)
{
    tpcd_config fallback;
    tpcd_config_preset(&fallback, tpcd_preset_names[0]);
    matching m = {.results.fallback = &fallback};
    const bool matched =
        read_messages(&m, count, buffers, bytes) && match(&m, min_clusters, tracks, matches);
    if (!matched && error)
        snprintf(error, error_size, "%s", m.error.text);
    free(m.matches);
    tpcd_event_free(&m.event);
    tpcd_results_reader_free(&m.results);
    tpcd_truth_free(&m.truth);
    return matched;
}

static int rising(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

void tpcd_match_particles(size_t count, const uint32_t *id, const uint32_t *rows, size_t tracks,
                          const tpcd_track_match *matches, tpcd_particle_match *particles)
{
    for (size_t i = 0; i < count; i++)
        particles[i] = (tpcd_particle_match){.best = TPCD_MATCH_NONE};
    for (size_t i = 0; count > 0 && i < tracks; i++) {
        const tpcd_track_match *t = &matches[i];
        const uint32_t *own = bsearch(&t->particle, id, count, sizeof *id, rising);
        if (!own)
            continue;
        tpcd_particle_match *p = &particles[own - id];
        tpcd_finding finding = {p->tracks, p->best == TPCD_MATCH_NONE ? 0 : matches[p->best].rows};
        if (tpcd_finding_add(&finding,
                             &(tpcd_match){t->particle, t->rows, t->purity, t->pure, t->counts}))
            p->best = (uint32_t)i;
        p->tracks = finding.tracks;
        p->coverage = (float)tpcd_finding_coverage(finding, rows[own - id]);
        p->found = tpcd_finding_suffices(finding, rows[own - id]);
    }
}
