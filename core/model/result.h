/* A frame's result: the tables of core/model/schema.h, its counters, and what it cost. */
#ifndef TPCD_CORE_MODEL_RESULT_H
#define TPCD_CORE_MODEL_RESULT_H

#include "core/model/conditions.h"
#include "core/model/config.h"
#include "core/model/packed.h"
#include "core/model/schema.h"

#define TPCD_STAGES(X)                                                                             \
    X(clusters)                                                                                    \
    X(sector_tracks)                                                                               \
    X(extrapolation)                                                                               \
    X(merge) X(loopers) X(collisions) X(fit) X(attachment) X(packing) X(kinks) X(v0s) X(bundles)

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
    X(packed_blocks_damaged, "blocks of packed input that could not be read")                      \
    X(packed_clusters_lost, "the clusters that they held")                                         \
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
    X(merges_of_cosmics, "those of them that are the halves of a cosmic muon")                     \
    X(strands, "close tracks whose clusters were picked anew, or split among them")                \
    X(twins, "tracks that were found within the clusters of another")                              \
    X(breaks, "tracks parted at a sudden change of direction or momentum")                         \
    X(breaks_ignored, "tracks left whole, since more break in their frame than decays explain")    \
    X(pileup_tracks, "with trigger.pileup: tracks that cannot be the trigger's")                   \
    X(kinks, "kinks found")                                                                        \
    X(kinks_unpublished,                                                                           \
      "kinks left out: a track is another frame's, or fails after its last fit")                   \
    X(collisions, "collisions found")                                                              \
    X(v0s, "V0s found: K0S, Lambdas and conversions")                                              \
    X(attached_clusters, "clusters that no fit used, and that a track claimed")                    \
    X(fit_double_rows, "rows on which the fit averaged two clusters")                              \
    X(fit_outliers, "clusters that the fit left out of published tracks")                          \
    X(fit_retries, "fits that failed a check and ran again without cuts")                          \
    X(fit_failures, "tracks dropped because the second fit failed too")                            \
    X(looper_clusters_dropped, "left out of packed messages by packing.drop_loopers")              \
    X(capped_hit_searches, "searches of a row that had too many hits in their time")               \
    X(capped_seed_hits, "hits in a pile of more than a row's pads: few start a seed")              \
    X(capped_seed_neighbours, "hits that tried only some of their neighbours as seeds")            \
    X(capped_merge_searches, "searches of a sector that had too many ends in their time")          \
    X(capped_merge_pairs, "ends that were compared only with the nearest segments")                \
    X(capped_merge_rows, "clusters left out of a joined segment, as the third on a row")           \
    X(capped_bundle_searches, "searches for close tracks that had too many in their time")         \
    X(capped_bundle_neighbours, "tracks that split clusters with only some of those close by")     \
    X(capped_strands, "close tracks left as they were in a frame with too many")                   \
    X(capped_breaks, "tracks left whole in a frame with too many breaks")                          \
    X(capped_kink_pairs, "ends that were tried only with the nearest daughters")                   \
    X(capped_leg_searches, "searches for a looper's next leg that had too many ends")              \
    X(capped_leg_pairs, "ends that were compared only with the nearest legs")                      \
    X(capped_cosmic_searches, "searches for a muon's other half that had too many legs")           \
    X(capped_estimate_searches, "searches for a collision's tracks that had too many")             \
    X(capped_vertex_searches, "searches for a track's collision that had too many")                \
    X(capped_v0_searches, "tracks that met only the best balanced of their partners for a V0")     \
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

/* The columns lie in host memory that the pipeline owns. From a GPU, those that the configuration's
 * `output` does not need are NULL. */
typedef struct {
    tpcd_clusters clusters;
    tpcd_tracks tracks;
#define TPCD_SIDE_TABLE_FIELD(table, ...) tpcd_##table table;
    TPCD_SIDE_TABLES(TPCD_SIDE_TABLE_FIELD)
#undef TPCD_SIDE_TABLE_FIELD
    tpcd_packed packed; /* where the configuration asks for it */
    tpcd_frame_conditions conditions;
    tpcd_calibration_check check;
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
