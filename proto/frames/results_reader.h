/* The one reader of results: makes frames of their messages, with the parts joined, every index
 * checked, and a record of all the schema's columns for each cluster, track and row of a
 * side table. */
#ifndef TPCD_PROTO_FRAMES_RESULTS_READER_H
#define TPCD_PROTO_FRAMES_RESULTS_READER_H

#include "proto/frames/conditions.h"
#include "proto/frames/twins.h"

/* A member for a column: a plain one if its `values` are the literal 1, and else an array. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations */
#define TPCD_SECOND_OF(first, second, ...) second
#define TPCD_SECOND(...) TPCD_SECOND_OF(__VA_ARGS__)
#define TPCD_EXTENT_1 ,
#define TPCD_RECORD_MEMBER(type, name, values)                                                     \
    type name TPCD_SECOND(TPCD_EXTENT_##values, [values], );
/* NOLINTEND(bugprone-macro-parentheses) */

/* A column that the file lacks reads as 0, but for a track's `sigma_time0` (NaN), `collision` and
 * `species` (-1), `time0_source` (UINT8_MAX) and `legs` (1). */
typedef struct {
    TPCD_CLUSTER_COLUMNS(TPCD_RECORD_MEMBER)
} tpcd_event_cluster;

typedef struct {
    TPCD_TRACK_COLUMNS(TPCD_RECORD_MEMBER)
    size_t first, size; /* in the event's `members`; the size holds without them too */
} tpcd_event_track;

/* tpcd_event_collision, tpcd_event_trigger and so on. */
#define TPCD_SIDE_RECORD_MEMBER(row, type, name, values) TPCD_RECORD_MEMBER(type, name, values)
#define TPCD_SIDE_RECORD(table, row, COLUMNS, ...)                                                 \
    typedef struct {                                                                               \
        COLUMNS(TPCD_SIDE_RECORD_MEMBER, row)                                                      \
    } tpcd_event_##row;
TPCD_SIDE_TABLES(TPCD_SIDE_RECORD)

#define TPCD_SIDE_RECORDS(table, row, ...) TPCD_ARRAY(tpcd_event_##row) table;

typedef struct {
    tpcd_frame_address address;
    int missing_sectors;
    bool has_clusters, has_tracks, lists_collisions;
    const char *lacks; /* why `members` do not lead from tracks to clusters; NULL if they do */
    uint64_t damaged_blocks, lost_clusters; /* of `packed` */
    tpcd_conditions conditions;
    TPCD_ARRAY(tpcd_event_cluster) clusters;
    TPCD_ARRAY(tpcd_event_track) tracks;
    TPCD_ARRAY(uint32_t) members;
    TPCD_SIDE_TABLES(TPCD_SIDE_RECORDS) /* empty if the file lacks them */
} tpcd_event;

/* Set `fallback`, the detector of results that have no `conditions`, and zero the rest. */
typedef struct {
    const tpcd_config *fallback;
    TPCD_ARRAY(struct tpcd_result_piece) waiting;
    tpcd_twins twins;
    size_t dropped;
} tpcd_results_reader;

/* Takes over the bytes, and skips other types of message. If they complete a frame, it is put in
 * the event, which starts zeroed; the caller frees that also after a failure. */
bool tpcd_results_reader_add(tpcd_results_reader *reader, tpcd_bytes *bytes, tpcd_origin origin,
                             tpcd_event *event, bool *complete, tpcd_error *error);
/* At the end: the frames that were dropped, or lack a part of their result. */
size_t tpcd_results_reader_unusable(const tpcd_results_reader *reader);
void tpcd_results_reader_free(tpcd_results_reader *reader);

void tpcd_event_free(tpcd_event *event);

/* NaN with no field. */
double tpcd_event_track_pt(const tpcd_event_track *track);
/* From 0 to 2π. */
double tpcd_event_track_phi(const tpcd_event_track *track);

#endif
