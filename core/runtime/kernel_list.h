/* Every kernel, as KIND(name, type of its arguments). core/pipeline/kernels.h has their bodies:
 *
 *   ITEM   void tpcd_NAME(const ARGS *, uint32_t item)
 *   LANES  void tpcd_NAME(const ARGS *, uint32_t first, uint32_t count)
 *          handles the TPCD_LANES items from `first` on, as far as they are below `count`
 *   RANGE  void tpcd_NAME(const ARGS *, uint32_t begin, uint32_t end)
 *          handles these items, however many: one on a GPU, and on a CPU enough to keep lanes busy
 *   WARP   void tpcd_NAME(const ARGS *, uint32_t item, tpcd_team)
 *          is called for each member of a team that shares the item: a warp on a GPU, and one
 *          member on a CPU; members see nothing of each other's work
 *   BLOCK  void tpcd_NAME(const ARGS *, tpcd_NAME_shared *, tpcd_block_thread, int phase)
 *          for each phase below tpcd_NAME_phases, with a barrier between phases; the shared
 *          struct starts undefined and is under 48 KiB
 *
 * Items, members, blocks and the threads within a phase may run in any order. */
#ifndef TPCD_CORE_RUNTIME_KERNEL_LIST_H
#define TPCD_CORE_RUNTIME_KERNEL_LIST_H

#include "core/base/portable.h"

enum { TPCD_BLOCK_THREADS = 128 }; /* on a GPU, mostly; a kernel must suit any number */

enum { TPCD_WARP_THREADS = 32 };

typedef struct {
    uint32_t member, members;
} tpcd_team;

typedef struct {
    uint32_t block, thread, threads;
} tpcd_block_thread;

#define TPCD_KERNELS(ITEM, LANES, RANGE, WARP, BLOCK)                                              \
    ITEM(check_pages, tpcd_page_args)                                                              \
    ITEM(place_sectors, tpcd_page_args)                                                            \
    WARP(decode_pages, tpcd_page_args)                                                             \
    BLOCK(decode_dense_pages, tpcd_page_args)                                                      \
    ITEM(count_digits, tpcd_bucket_args)                                                           \
    ITEM(bucket_digits, tpcd_bucket_args)                                                          \
    BLOCK(find_noisy_pads, tpcd_bucket_args)                                                       \
    BLOCK(cluster_tile, tpcd_tile_args)                                                            \
    ITEM(bucket_clusters, tpcd_found_clusters)                                                     \
    ITEM(write_clusters, tpcd_found_clusters)                                                      \
    RANGE(copy_clusters, tpcd_copy_clusters_args)                                                  \
    ITEM(find_stitch_ranges, tpcd_stitch_args)                                                     \
    RANGE(stitch_clusters, tpcd_stitch_args)                                                       \
    ITEM(check_stitched, tpcd_stitch_args)                                                         \
    ITEM(shape_grid, tpcd_hits)                                                                    \
    LANES(index_hits, tpcd_hits)                                                                   \
    ITEM(count_seed_hits, tpcd_seed_args)                                                          \
    RANGE(find_start_hits, tpcd_seed_args)                                                         \
    LANES(start_tracklets, tpcd_tracklet_args)                                                     \
    RANGE(make_tracklets, tpcd_tracklet_args)                                                      \
    ITEM(sweep_outward, tpcd_sweep_args)                                                           \
    ITEM(sweep_inward, tpcd_sweep_args)                                                            \
    RANGE(extrapolate, tpcd_extrapolation_args)                                                    \
    ITEM(weigh_hits, tpcd_select_args)                                                             \
    ITEM(select_tracklets, tpcd_select_args)                                                       \
    WARP(keep_tracklets, tpcd_select_args)                                                         \
    ITEM(key_survivors, tpcd_segment_args)                                                         \
    ITEM(select_segments, tpcd_segment_args)                                                       \
    WARP(write_segments, tpcd_segment_args)                                                        \
    ITEM(index_groups, tpcd_grouped)                                                               \
    ITEM(key_ends, tpcd_match_args)                                                                \
    ITEM(summarise_ends, tpcd_match_args)                                                          \
    LANES(match_ends, tpcd_match_args)                                                             \
    ITEM(size_merged_lists, tpcd_join_args)                                                        \
    ITEM(join_segments, tpcd_join_args)                                                            \
    ITEM(halve_crossings, tpcd_crossing_args)                                                      \
    ITEM(time_crossings, tpcd_crossing_args)                                                       \
    ITEM(key_axes, tpcd_axis_args)                                                                 \
    ITEM(flag_strands, tpcd_axis_args)                                                             \
    ITEM(plan_strands, tpcd_axis_args)                                                             \
    BLOCK(start_strands, tpcd_strand_args)                                                         \
    BLOCK(follow_strands, tpcd_strand_args)                                                        \
    ITEM(part_strands, tpcd_strand_args)                                                           \
    BLOCK(list_strands, tpcd_strand_list_args)                                                     \
    ITEM(flag_twins, tpcd_strand_list_args)                                                        \
    ITEM(install_strands, tpcd_strand_list_args)                                                   \
    ITEM(tally_breaks, tpcd_part_args)                                                             \
    ITEM(flag_breaks, tpcd_part_args)                                                              \
    ITEM(part_lists, tpcd_part_args)                                                               \
    ITEM(mend_breaks, tpcd_part_args)                                                              \
    RANGE(match_kinks, tpcd_kink_args)                                                             \
    ITEM(settle_kinks, tpcd_kink_args)                                                             \
    LANES(trace_kinked_legs, tpcd_locate_args)                                                     \
    WARP(cost_borders, tpcd_locate_args)                                                           \
    ITEM(choose_borders, tpcd_locate_args)                                                         \
    ITEM(trim_at_kinks, tpcd_kink_args)                                                            \
    ITEM(size_kinked_lists, tpcd_kink_args)                                                        \
    ITEM(take_handed_hits, tpcd_kink_args)                                                         \
    ITEM(map_kinked_legs, tpcd_kink_table_args)                                                    \
    ITEM(flag_kinks, tpcd_kink_table_args)                                                         \
    ITEM(write_kinks, tpcd_kink_table_args)                                                        \
    ITEM(key_lists, tpcd_batch_args)                                                               \
    LANES(fit_lists, tpcd_fit_args)                                                                \
    ITEM(size_hit_sets, tpcd_repeat_args)                                                          \
    ITEM(mark_repeats, tpcd_repeat_args)                                                           \
    ITEM(count_track_clusters, tpcd_publish_args)                                                  \
    LANES(publish_tracks, tpcd_publish_args)                                                       \
    ITEM(release_pileup, tpcd_pileup_args)                                                         \
    RANGE(add_map_errors, tpcd_publish_args)                                                       \
    LANES(invert_map, tpcd_inversion_args)                                                         \
    ITEM(plan_refits, tpcd_publish_args)                                                           \
    ITEM(key_end_helices, tpcd_link_args)                                                          \
    ITEM(make_end_helices, tpcd_link_args)                                                         \
    ITEM(match_leg_ends, tpcd_link_args)                                                           \
    ITEM(settle_links, tpcd_link_args)                                                             \
    ITEM(key_cosmic_halves, tpcd_cosmic_args)                                                      \
    ITEM(match_cosmic_halves, tpcd_cosmic_args)                                                    \
    ITEM(settle_cosmic_halves, tpcd_cosmic_args)                                                   \
    ITEM(make_chains, tpcd_chain_args)                                                             \
    ITEM(key_tracks, tpcd_chain_args)                                                              \
    LANES(estimate_t0, tpcd_estimate_args)                                                         \
    ITEM(sort_estimates, tpcd_estimate_args)                                                       \
    ITEM(sum_estimates, tpcd_peak_args)                                                            \
    ITEM(flag_peaks, tpcd_peak_args)                                                               \
    BLOCK(measure_peaks, tpcd_peak_args)                                                           \
    BLOCK(measure_exit_times, tpcd_peak_args)                                                      \
    ITEM(choose_peaks, tpcd_pair_args)                                                             \
    ITEM(measure_drift_offset, tpcd_pair_args)                                                     \
    ITEM(make_vertices, tpcd_vertex_args)                                                          \
    ITEM(make_trigger_vertex, tpcd_trigger_vertex_args)                                            \
    ITEM(sort_vertices, tpcd_vertex_args)                                                          \
    ITEM(estimate_background, tpcd_mixture_args)                                                   \
    LANES(sum_mixture, tpcd_mixture_args)                                                          \
    BLOCK(refit_vertices, tpcd_mixture_args)                                                       \
    ITEM(flag_collisions, tpcd_collision_args)                                                     \
    ITEM(key_collisions, tpcd_collision_args)                                                      \
    ITEM(write_collisions, tpcd_collision_args)                                                    \
    ITEM(join_collisions, tpcd_collision_args)                                                     \
    LANES(identify_daughters, tpcd_pid_args)                                                       \
    ITEM(offer_daughters, tpcd_v0_args)                                                            \
    ITEM(key_daughters, tpcd_v0_args)                                                              \
    ITEM(sort_daughters, tpcd_v0_args)                                                             \
    WARP(pair_daughters, tpcd_v0_args)                                                             \
    ITEM(flag_v0s, tpcd_v0_table_args)                                                             \
    ITEM(name_daughters, tpcd_v0_table_args)                                                       \
    ITEM(write_v0s, tpcd_v0_table_args)                                                            \
    ITEM(constrain_tracks, tpcd_constraint_args)                                                   \
    ITEM(survey_tracks, tpcd_probe_args)                                                           \
    ITEM(judge_calibration, tpcd_watch_args)                                                       \
    LANES(make_scale_probes, tpcd_scale_args)                                                      \
    ITEM(sum_scale_probes, tpcd_scale_args)                                                        \
    ITEM(solve_scale, tpcd_scale_args)                                                             \
    ITEM(flag_fitted, tpcd_fitted_args)                                                            \
    ITEM(plan_renewal, tpcd_renewal_args)                                                          \
    ITEM(adopt_drift_velocity, tpcd_follow_args)                                                   \
    ITEM(adopt_gain, tpcd_follow_args)                                                             \
    ITEM(map_legs_to_tracks, tpcd_claim_args)                                                      \
    WARP(claim_clusters, tpcd_claim_args)                                                          \
    WARP(count_attached, tpcd_settle_args)                                                         \
    ITEM(settle_claims, tpcd_settle_args)                                                          \
    ITEM(find_first_attached, tpcd_settle_args)                                                    \
    ITEM(find_sector_starts, tpcd_chaining)                                                        \
    LANES(screen_clusters, tpcd_leg_chain_args)                                                    \
    ITEM(bid_for_chains, tpcd_leg_chain_args)                                                      \
    ITEM(chain_legs, tpcd_leg_chain_args)                                                          \
    ITEM(count_loose, tpcd_loose_args)                                                             \
    ITEM(list_loose, tpcd_loose_args)                                                              \
    ITEM(find_loose_rows, tpcd_loose_args)                                                         \
    LANES(drop_streaks, tpcd_loose_args)                                                           \
    LANES(link_loose, tpcd_loose_args)                                                             \
    ITEM(chain_loose, tpcd_loose_args)                                                             \
    ITEM(plan_blocks, tpcd_block_args)                                                             \
    ITEM(describe_blocks, tpcd_block_args)                                                         \
    LANES(place_records, tpcd_block_args)                                                          \
    LANES(predict_blocks, tpcd_block_args)                                                         \
    ITEM(sample_entries, tpcd_block_args)                                                          \
    ITEM(make_code_tables, tpcd_block_args)                                                        \
    LANES(encode_blocks, tpcd_block_args)                                                          \
    BLOCK(join_blocks, tpcd_block_args)                                                            \
    ITEM(copy_odd_clusters, tpcd_block_args)                                                       \
    ITEM(list_flagged, tpcd_list_args)                                                             \
    ITEM(note_count, tpcd_note_args)                                                               \
    ITEM(pad_keys, tpcd_pad_args)                                                                  \
    ITEM(clear_words, tpcd_word_args)                                                              \
    BLOCK(scan_words, tpcd_word_args)

typedef enum {
#define TPCD_KERNEL_ID(name, args) TPCD_KERNEL_##name,
    TPCD_KERNELS(TPCD_KERNEL_ID, TPCD_KERNEL_ID, TPCD_KERNEL_ID, TPCD_KERNEL_ID, TPCD_KERNEL_ID)
#undef TPCD_KERNEL_ID
        TPCD_KERNEL_COUNT
} tpcd_kernel;

/* A kernel and its arguments. With their size, the runtime need not know their type. */
typedef struct {
    tpcd_kernel kernel;
    const void *args;
    size_t args_bytes;
} tpcd_bound_kernel;

/* These select on the type of the kernel's body, and so reject any other arguments. */
/* clang-format off */
#define TPCD_BIND(name, args)                                                                      \
    ((tpcd_bound_kernel){TPCD_KERNEL_##name, args, _Generic(&tpcd_##name,                          \
        void (*)(const __typeof__(*(args)) *, uint32_t): sizeof *(args),                           \
        void (*)(const __typeof__(*(args)) *, uint32_t, tpcd_team): sizeof *(args),                \
        void (*)(const __typeof__(*(args)) *, uint32_t, uint32_t): sizeof *(args))})
#define TPCD_BIND_BLOCK(name, args)                                                                \
    ((tpcd_bound_kernel){TPCD_KERNEL_##name, args, _Generic(&tpcd_##name,                          \
        void (*)(const __typeof__(*(args)) *, tpcd_##name##_shared *, tpcd_block_thread, int):     \
            sizeof *(args))})
/* clang-format on */

#endif
