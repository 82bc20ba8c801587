/* Prints messages on the standard output: a line for each frame, or for each track. */
#ifndef TPCD_DAEMON_CLIENTS_LISTING_H
#define TPCD_DAEMON_CLIENTS_LISTING_H

#include "proto/wire/message.h"

typedef enum {
    TPCD_LIST_FRAMES,
    TPCD_LIST_CSV,
    TPCD_LIST_JSON,
    TPCD_LIST_NOTHING, /* only counts the frames */
} tpcd_list_format;

enum { TPCD_LISTING_FRAMES = 64 }; /* whose messages may be interleaved */

typedef struct {
    tpcd_header header;
    bool seen[TPCD_MESSAGE_PACKED + 1], has_collisions;
    uint64_t count[TPCD_MESSAGE_PACKED + 1], collisions;
    uint64_t packed_bytes, damaged_blocks; /* of `packed`: its columns, and what is lost of them */
    bool has_pages;
    uint64_t pages;
    uint64_t parts[TPCD_MESSAGE_PACKED + 1], arrived[TPCD_MESSAGE_PACKED + 1]; /* of results */
} tpcd_listed_frame;

/* Start with `format` and `frame_limit` set, and the rest zero. */
typedef struct {
    tpcd_list_format format;
    uint64_t frame_limit; /* 0: none */
    uint64_t frames_ended;
    uint64_t damaged_blocks, lost_clusters; /* of all frames */
    bool warned_of_no_tracks;
    int csv_column[TPCD_TRACK_COLUMN_COUNT + 1], csv_columns; /* in the order of the header */
    size_t open_count;
    tpcd_listed_frame open[TPCD_LISTING_FRAMES]; /* oldest first */
} tpcd_listing;

void tpcd_listing_begin(tpcd_listing *listing);
/* A frame ends with its last message, or when too many are open. */
void tpcd_listing_add(tpcd_listing *listing, const tpcd_message *message);
void tpcd_listing_end(tpcd_listing *listing);
bool tpcd_listing_full(const tpcd_listing *listing);

#endif
