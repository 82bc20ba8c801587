/* A frame's input: digits, raw pages or given clusters, all borrowed from the caller. */
#ifndef TPCD_CORE_MODEL_FRAME_H
#define TPCD_CORE_MODEL_FRAME_H

#include "core/model/config.h"
#include "core/model/schema.h"

enum { TPCD_CHARGE_UNIT = 16 }; /* of a digit's charge in one ADC count */

typedef struct {
    uint32_t time;
    uint8_t row, pad;
    uint16_t charge;
} tpcd_digit;

/* For rows of more than TPCD_MAX_PADS. It has the same size, and so travels in a digit's place. */
typedef struct {
    uint16_t time, row, pad, charge;
} tpcd_wide_digit;

static_assert(sizeof(tpcd_wide_digit) == sizeof(tpcd_digit), "both are records of 8 bytes");

typedef enum { TPCD_ENCODING_PLAIN, TPCD_ENCODING_PAGES, TPCD_ENCODING_WIDE } tpcd_encoding;

/* Either kind of record, once it is read. */
typedef struct {
    uint32_t time;
    uint16_t row, pad, charge;
} tpcd_any_digit;

/* `record` may lie at any alignment. */
TPCD_INLINE tpcd_any_digit tpcd_digit_in(const void *record, bool wide)
{
    union {
        tpcd_digit plain;
        tpcd_wide_digit wide;
    } as;
    memcpy(&as, record, sizeof as);
    const tpcd_any_digit digit = {wide ? (uint32_t)as.wide.time : as.plain.time,
                                  wide ? as.wide.row : (uint16_t)as.plain.row,
                                  wide ? as.wide.pad : (uint16_t)as.plain.pad, as.plain.charge};
    return digit;
}

/* Some of a sector's digits, in any order. A digit whose time, row or pad is out of range is
 * dropped, and of several in one cell the largest stays; both are counted. */
typedef struct {
    const void *digits; /* records or raw pages, borrowed, at any alignment */
    size_t count;       /* of records, or of the pages' bytes */
    uint32_t sector;
    void *owner; /* the caller's */
    tpcd_encoding encoding;
    uint32_t part;
} tpcd_piece;

/* Lists of a frame's clusters, by their positions in its result. A list is one leg, in any order.
 */
typedef struct {
    uint32_t count;
    const uint32_t *first_cluster; /* count + 1 */
    const uint32_t *cluster;
} tpcd_given_tracks;

typedef struct {
    uint32_t bins;
    bool has_first_orbit;
    uint64_t first_orbit;
    bool triggered;
    float time0; /* the trigger's, in time bins */
    bool has_scale;
    float distortion_scale; /* in place of the configured one */

    const tpcd_piece *pieces;
    size_t piece_count;
    /* Optional: told once a piece's digits have been read for the last time, so that their
     * memory can go early. Called on the thread that runs the frame; a failed run may skip it. */
    void (*piece_done)(const tpcd_piece *piece);

    /* If set, cluster finding is skipped. Any order; an optional column may be NULL. A cluster
     * with a value that is not finite or lies outside the detector is dropped and counted. */
    const tpcd_clusters *clusters;
    uint32_t damaged_blocks, lost_clusters; /* of the `packed` that they came from, to be counted */

    /* If set, track finding is skipped, and these lists are fitted. One whose fit fails gives no
     * track; the result's `given_list` says which gave which. */
    const tpcd_given_tracks *given_tracks;
} tpcd_frame;

static inline size_t tpcd_input_bytes(const tpcd_frame *frame)
{
    const size_t cluster_bytes = TPCD_ROW_BYTES(TPCD_CLUSTER_COLUMNS);
    size_t bytes = frame->clusters ? frame->clusters->count * cluster_bytes : 0;
    for (size_t i = 0; i < frame->piece_count; i++)
        bytes += frame->pieces[i].count *
                 (frame->pieces[i].encoding != TPCD_ENCODING_PAGES ? sizeof(tpcd_digit) : 1);
    return bytes;
}

#endif
