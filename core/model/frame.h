/* What goes into reconstruction and what comes out. docs/messages.md defines the columns. */
#ifndef TPCD_CORE_MODEL_FRAME_H
#define TPCD_CORE_MODEL_FRAME_H

#include "core/model/config.h"

enum {
    TPCD_CHARGE_UNIT = 16, /* of a digit's charge in one ADC count */
    TPCD_COV_SIZE = 15,
    TPCD_CHAMBERS = 4,
};

typedef struct {
    uint32_t time;
    uint8_t row, pad;
    uint16_t charge;
} tpcd_digit;

typedef enum { TPCD_ENCODING_PLAIN, TPCD_ENCODING_PAGES } tpcd_encoding;

/* Some of a sector's digits, in any order. A digit whose time, row or pad is out of range is
 * dropped, and of several in one cell the largest stays; both are counted. */
typedef struct {
    const void *digits; /* tpcd_digit records or raw pages, borrowed, at any alignment */
    size_t count;       /* of records, or of the pages' bytes */
    uint32_t sector;
    void *owner; /* the caller's */
    tpcd_encoding encoding;
    uint32_t part;
} tpcd_piece;

enum {
    TPCD_CLUSTER_SPLIT_PAD = 1,
    TPCD_CLUSTER_SPLIT_TIME = 2,
    TPCD_CLUSTER_EDGE = 4,
    TPCD_CLUSTER_SINGLE = 8,
    TPCD_CLUSTER_BORROWED = 16, /* from a neighbouring frame */
};

typedef struct {
    uint32_t count;
    uint8_t *sector, *row;
    float *pad, *time, *qmax, *qtot, *sigma_pad, *sigma_time;
    uint8_t *flags;
} tpcd_clusters;

enum { TPCD_TIME0_ASSUMED, TPCD_TIME0_ELECTRODE, TPCD_TIME0_COLLISION, TPCD_TIME0_TRIGGER };

#define TPCD_NO_TRACK UINT32_MAX

/* X(type, column, values for each track) */
/* clang-format off */
#define TPCD_TRACK_COLUMNS(X) \
    X(float, alpha, 1) X(float, x, 1) X(float, y, 1) X(float, z, 1) X(float, snp, 1) \
    X(float, tgl, 1) X(float, qpt, 1) X(float, cov, TPCD_COV_SIZE) \
    X(float, time0, 1) X(uint8_t, time0_source, 1) X(uint8_t, sides, 1) \
    X(float, chi2, 1) X(int16_t, ndf, 1) X(float, dedx, 1) \
    X(float, sigma_time0, 1) X(int32_t, collision, 1) X(uint8_t, legs, 1) X(int32_t, species, 1) \
    X(float, dedx_qmax, 1) X(float, dedx_chambers, TPCD_CHAMBERS) \
    X(float, dedx_qmax_chambers, TPCD_CHAMBERS) \
    X(float, outer_alpha, 1) X(float, outer_x, 1) X(float, outer_y, 1) X(float, outer_z, 1) \
    X(float, outer_snp, 1) X(float, outer_tgl, 1) X(float, outer_qpt, 1) \
    X(float, outer_cov, TPCD_COV_SIZE)

#define TPCD_COLLISION_COLUMNS(X) \
    X(float, time, 1) X(float, x, 1) X(float, y, 1) X(float, z, 1) X(float, sigma_time, 1) \
    X(float, sigma_x, 1) X(float, sigma_y, 1) X(float, sigma_z, 1) X(uint32_t, tracks, 1)

#define TPCD_TRIGGER_COLUMNS(X) \
    X(float, time, 1) X(uint32_t, orbit, 1) X(int16_t, crossing, 1) X(uint8_t, kind, 1)
/* clang-format on */

#define TPCD_COLUMN_FIELD(type, name, values) type *name; /* NOLINT(bugprone-macro-parentheses) */

typedef struct {
    uint32_t count;
    TPCD_TRACK_COLUMNS(TPCD_COLUMN_FIELD)
    /* Three lists of clusters: track i has those from first_X[i] up to first_X[i + 1]. */
    uint32_t *first_cluster, *cluster;
    uint32_t *first_rejected, *rejected;
    uint32_t *first_attached, *attached;
    uint8_t *leg;         /* beside `cluster` */
    uint32_t *best_track; /* by cluster of the frame, or TPCD_NO_TRACK */
} tpcd_tracks;

typedef struct {
    uint32_t count;
    TPCD_COLLISION_COLUMNS(TPCD_COLUMN_FIELD)
    /* A full drift as these collisions show it, in bins, and one over its variance; 0 if none. */
    float drift_bins, drift_weight;
} tpcd_collisions;

/* The valid entries of the raw pages' trigger words, each once. The columns are one block. */
typedef struct {
    uint32_t count;
    TPCD_TRIGGER_COLUMNS(TPCD_COLUMN_FIELD)
} tpcd_triggers;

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

    const tpcd_piece *pieces;
    size_t piece_count;
    /* Optional: told once a piece's digits have been read for the last time, so that their
     * memory can go early. Called on the thread that runs the frame; a failed run may skip it. */
    void (*piece_done)(const tpcd_piece *piece);

    /* If set, cluster finding is skipped. Any order; the last three columns may be NULL. A cluster
     * with a value that is not finite or lies outside the detector is dropped and counted. */
    const tpcd_clusters *clusters;

    bool clusters_only; /* stop there: the result has no tracks' columns */

    /* If set, track finding is skipped, and these lists are fitted. One whose fit fails gives no
     * track; the result's `given_list` says which gave which. */
    const tpcd_given_tracks *given_tracks;
} tpcd_frame;

static inline size_t tpcd_input_bytes(const tpcd_frame *frame)
{
    const size_t cluster_bytes = 3 * sizeof(uint8_t) + 6 * sizeof(float);
    size_t bytes = frame->clusters ? frame->clusters->count * cluster_bytes : 0;
    for (size_t i = 0; i < frame->piece_count; i++)
        bytes += frame->pieces[i].count *
                 (frame->pieces[i].encoding == TPCD_ENCODING_PLAIN ? sizeof(tpcd_digit) : 1);
    return bytes;
}

#define TPCD_STAGES(X)                                                                             \
    X(clusters)                                                                                    \
    X(sector_tracks) X(extrapolation) X(merge) X(loopers) X(collisions) X(fit) X(attachment)

typedef enum {
#define TPCD_STAGE_ID(name) TPCD_STAGE_##name,
    TPCD_STAGES(TPCD_STAGE_ID)
#undef TPCD_STAGE_ID
        TPCD_STAGE_COUNT
} tpcd_stage;

/* X(name, meaning). They depend on the input and the configuration alone. */
#define TPCD_COUNTERS(X)                                                                           \
    X(digits, "digits received")                                                                   \
    X(pages, "raw pages received")                                                                 \
    X(pages_damaged, "raw pages dropped: their bytes contradict the format")                       \
    X(pages_lost, "raw pages that never came, as their neighbours show")                           \
    X(page_blocks_lost, "dropped: blocks that continue in a damaged or lost page")                 \
    X(pages_idc, "raw pages skipped: integrated digital currents")                                 \
    X(pages_sac, "raw pages skipped: sampled analogue currents")                                   \
    X(pages_foreign, "raw pages skipped: another detector's")                                      \
    X(pages_other, "raw pages skipped: the TPC's, on another link or not zero-suppressed")         \
    X(triggers, "distinct entries in the raw pages' trigger words")                                \
    X(digits_out_of_range, "dropped: time, row or pad outside the frame or the detector")          \
    X(digits_repeated, "dropped: a cell that had a digit already; the largest stays")              \
    X(digits_on_dead_pads, "dropped: on a pad that the calibration lists as dead")                 \
    X(noisy_pads, "pads masked as noisy, summed over frames")                                      \
    X(clusters_invalid, "given clusters dropped: not finite, or outside the detector")             \
    X(start_hits, "seeds that a tracklet was started from")                                        \
    X(segments, "tracklets that passed the selection")                                             \
    X(extrapolations_tried, "tracklet ends followed into a neighbouring sector")                   \
    X(extrapolations_inward, "inward ones that found clusters")                                    \
    X(extrapolations_outward, "outward ones that found clusters")                                  \
    X(extrapolated_clusters, "clusters that they found")                                           \
    X(merges_within_sector, "segments joined in one sector")                                       \
    X(merges_between_sectors, "segments joined across a sector's edge")                            \
    X(merges_across_electrode, "segments joined across the central electrode")                     \
    X(merges_of_legs, "legs joined into loopers")                                                  \
    X(collisions, "collisions found")                                                              \
    X(attached_clusters, "clusters that no fit used, and that a track claimed")                    \
    X(fit_double_rows, "rows on which the fit averaged two clusters")                              \
    X(fit_outliers, "clusters that the fit left out of published tracks")                          \
    X(fit_retries, "fits that failed a check and ran again without cuts")                          \
    X(fit_failures, "tracks dropped because the second fit failed too")                            \
    X(capped_hit_searches, "searches of a row that had too many hits in their time")               \
    X(capped_seed_hits, "hits in a pile of more than a row's pads: few start a seed")              \
    X(capped_seed_neighbours, "hits that tried only some of their neighbours as seeds")            \
    X(capped_merge_searches, "searches of a sector that had too many ends in their time")          \
    X(capped_merge_pairs, "ends that were compared only with the nearest segments")                \
    X(capped_merge_rows, "clusters left out of a joined segment, as the third on a row")           \
    X(capped_leg_searches, "searches for a looper's next leg that had too many ends")              \
    X(capped_leg_pairs, "ends that were compared only with the nearest legs")                      \
    X(capped_vote_searches, "searches for a collision's tracks that had too many")                 \
    X(capped_vertex_searches, "searches for a track's collision that had too many")                \
    X(capped_tube_searches, "rows on which a track claimed among only some clusters")              \
    X(capped_tube_steps, "gaps that were walked in steps longer than a row")                       \
    X(capped_tube_neighbours, "free clusters that had more neighbours in time than were asked")

typedef enum {
#define TPCD_COUNTER_ID(name, meaning) TPCD_COUNT_##name,
    TPCD_COUNTERS(TPCD_COUNTER_ID)
#undef TPCD_COUNTER_ID
        TPCD_COUNTER_COUNT
} tpcd_counter;

/* What a frame asked of the back end. A clearing, a scan or a sort counts as one launch. Frames
 * that ran together each have a share of their launches and of their time. */
typedef struct {
    uint64_t launches, waits, uploaded_bytes, downloaded_bytes;
} tpcd_calls;

/* The columns lie in host memory that the pipeline owns. */
typedef struct {
    tpcd_clusters clusters;
    tpcd_tracks tracks;
    tpcd_collisions collisions;
    tpcd_triggers triggers;
    const uint32_t *given_list;     /* by track, for a frame with `given_tracks` */
    bool damaged[TPCD_MAX_SECTORS]; /* some of its input could not be read */
    /* Each sector's share of the counters `digits` and `noisy_pads`. */
    uint32_t sector_digits[TPCD_MAX_SECTORS], sector_noisy_pads[TPCD_MAX_SECTORS];
    uint64_t counter[TPCD_COUNTER_COUNT];
    tpcd_calls calls;
    double seconds[TPCD_STAGE_COUNT];  /* wall time */
    uint64_t digest[TPCD_STAGE_COUNT]; /* of each stage's output, where asked for */
} tpcd_result;

#endif
