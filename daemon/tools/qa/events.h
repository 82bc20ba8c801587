/* Reads files of results frame by frame, with the parts joined and every index checked. */
#ifndef TPCD_DAEMON_TOOLS_QA_EVENTS_H
#define TPCD_DAEMON_TOOLS_QA_EVENTS_H

#include "daemon/base/options.h"
#include "daemon/tools/qa/conditions.h"

typedef struct {
    float pad, time, qtot;
    uint8_t sector, row, flags;
} tpcd_event_cluster;

typedef struct {
    float alpha, x, y, z, snp, tgl, qpt, cov[TPCD_COV_SIZE], time0, chi2, dedx;
    float sigma_time0; /* NaN if the file has none */
    int32_t collision; /* or -1 */
    int32_t species;   /* -1 if the file has none */
    int16_t ndf;
    uint8_t time0_source; /* UINT8_MAX if the file has none */
    uint8_t legs;
    size_t first, size; /* in the event's `members` */
} tpcd_event_track;

typedef struct {
    float time, x, y, z, sigma_time, sigma_z;
    uint32_t tracks;
} tpcd_event_collision;

typedef struct {
    tpcd_address address;
    int missing_sectors;
    bool lists_collisions;
    tpcd_conditions conditions;
    TPCD_ARRAY(tpcd_event_cluster) clusters;
    TPCD_ARRAY(tpcd_event_track) tracks;
    TPCD_ARRAY(uint32_t) members;
    TPCD_ARRAY(tpcd_event_collision) collisions;
} tpcd_event;

typedef struct tpcd_events tpcd_events;

/* Both are borrowed. `fallback` is the detector of results that have no `conditions`. */
tpcd_events *tpcd_events_open(tpcd_paths paths, const tpcd_config *fallback, tpcd_error *error);
void tpcd_events_close(tpcd_events *events);

/* The caller frees the event, also after a failure. */
tpcd_reader_status tpcd_events_next(tpcd_events *events, tpcd_event *event, tpcd_error *error);
void tpcd_event_free(tpcd_event *event);

/* At the end of the file: the frames that were dropped, or lack a part of their result. */
size_t tpcd_events_unusable(const tpcd_events *events);

/* NaN with no field. */
double tpcd_event_track_pt(const tpcd_event_track *track);
/* From 0 to 2π. */
double tpcd_event_track_phi(const tpcd_event_track *track);

#endif
