/* Finds the hits in an elliptical search window, in 16-bit integers on the packed hits of hits.h.
 * The grid gives a *hit range*: the successive hits of a row that may lie in the window's time. For
 * each of them, with a and b the window's half widths,
 *
 *   distance² = TPCD_WINDOW_RADIUS² ((Δpad / a)² + (Δtime / b)²) */
#ifndef TPCD_CORE_TRACK_NEAREST_H
#define TPCD_CORE_TRACK_NEAREST_H

#include "core/track/hits.h"
#include "core/track/sorted.h"

enum {
    TPCD_WINDOW_RADIUS = 127, /* one half width, after scaling */
    TPCD_WINDOW_RADIUS2 = TPCD_WINDOW_RADIUS * TPCD_WINDOW_RADIUS,
    TPCD_PLACE_BITS = 16,       /* for a hit's place in its range */
    TPCD_FARTHEST = INT16_MAX,  /* the greatest distance² that a search tells */
    TPCD_MAX_RANGE_HITS = 1016, /* more are cut, which bounds the work */
    TPCD_LONG_RANGE_HITS = 64,  /* a longer range is narrowed first */
    TPCD_WITHIN_HITS = 8,       /* that tpcd_within tests at once */
};

/* Both words have the pad's value in the high half, and the time's in the low half. */
typedef struct {
    uint32_t centre;
    uint32_t scale; /* TPCD_WINDOW_RADIUS over the half width, in 1/32768 */
} tpcd_search_window;

/* `half_width` is in the steps of a packed hit. */
TPCD_INLINE vi tpcd_scales_for(vf half_width)
{
    return vi_of(vf_clamp((TPCD_WINDOW_RADIUS * 32768.0F) / half_width, 1, INT16_MAX));
}

TPCD_INLINE uint32_t tpcd_scale_for(float half_width)
{
    return (uint32_t)(int32_t)tpcd_clamp((TPCD_WINDOW_RADIUS * 32768.0F) / half_width, 1,
                                         INT16_MAX);
}

typedef struct {
    tpcd_range hits;
    tpcd_search_window window;
} tpcd_hit_range;

/* The window of half widths `pads` and `bins` around a point, and its hit range. `grid` is one
 * row's. The time is `origin` + `lag`, in two parts to keep the precision. */
TPCD_INLINE tpcd_hit_range tpcd_hit_range_around(const tpcd_hits *h, const uint32_t *grid,
                                                 float pad, float pads, float origin, float lag,
                                                 float bins)
{
    const float reach = bins + TPCD_ROUNDING_SLACK_STEPS / h->steps_per_bin;
    const int32_t time =
        tpcd_step_of(origin * h->steps_per_bin) + tpcd_step_of(lag * h->steps_per_bin);
    const tpcd_hit_range range = {{grid[tpcd_cell_of(h, origin + lag - reach)],
                                   grid[tpcd_cell_of(h, origin + lag + reach) + 1]},
                                  {tpcd_pack_steps(tpcd_step_of(pad * TPCD_STEPS_PER_PAD), time),
                                   tpcd_scale_for(pads * TPCD_STEPS_PER_PAD) << 16 |
                                       tpcd_scale_for(bins * h->steps_per_bin)}};
    return range;
}

/* The grid's cells suit the frame's mean density, so in a burst most of a range lies outside the
 * window's time. This leaves those hits out, by bisection. Packed times are in order but for their
 * variance bits, for which the reach has a margin. Both ends are sought at once. */
TPCD_FN tpcd_range tpcd_narrow_hit_range(const uint32_t *packed, tpcd_range range,
                                         tpcd_search_window window)
{
    const int32_t reach =
        (int32_t)(TPCD_WINDOW_RADIUS * 32768U / (window.scale & 0xffff)) + 2 * TPCD_VARIANCE_LEVELS;
    uint32_t count = range.end - range.begin;
    if (!count)
        return range;
    const uint32_t centre = window.centre;
    for (range.end = range.begin; count > 1; count -= count / 2) {
        const uint32_t half = count / 2;
        range.begin +=
            half & tpcd_ones_if(tpcd_time_steps(packed[range.begin + half - 1], centre) < -reach);
        range.end +=
            half & tpcd_ones_if(tpcd_time_steps(packed[range.end + half - 1], centre) < reach);
    }
    range.begin += tpcd_time_steps(packed[range.begin], centre) < -reach;
    range.end += tpcd_time_steps(packed[range.end], centre) < reach;
    return range;
}

/* The part of a hit range that is searched. */
TPCD_INLINE tpcd_range tpcd_hits_to_search(const tpcd_hits *h, uint32_t begin, uint32_t end,
                                           tpcd_search_window window)
{
    const tpcd_range range = {begin, end};
    if (__builtin_expect(end - begin <= TPCD_LONG_RANGE_HITS, true))
        return range;
    return tpcd_cap_range(tpcd_narrow_hit_range(h->packed, range, window), TPCD_MAX_RANGE_HITS,
                          &h->counters[TPCD_COUNT_capped_hit_searches]);
}

/* Two searches, which give the same values with and without AVX2:
 *
 * tpcd_nearest returns min(distance², TPCD_FARTHEST) << TPCD_PLACE_BITS | place, for the nearest
 * hit and its place in the range. Of equally near hits it takes the first. With no hit in the
 * window it may return any distance beyond it, and any place within the range.
 *
 * tpcd_within sets bit i if hit i is in the window, for the first TPCD_WITHIN_HITS hits. */

#if TPCD_LANES > 1 && defined(__AVX2__)
#include <immintrin.h>

TPCD_INLINE __m256i tpcd_distances(const uint32_t *packed, tpcd_search_window window)
{
    const __m256i off = _mm256_sub_epi16(_mm256_loadu_si256((const __m256i *)packed),
                                         _mm256_set1_epi32((int)window.centre));
    const __m256i scaled = _mm256_mulhrs_epi16(off, _mm256_set1_epi32((int)window.scale));
    return _mm256_madd_epi16(scaled, scaled);
}

TPCD_INLINE uint32_t tpcd_nearest_of_eight(const uint32_t *packed, uint32_t count,
                                           tpcd_search_window window)
{
    static const int16_t beyond[16] = {[8] = TPCD_FARTHEST, TPCD_FARTHEST, TPCD_FARTHEST,
                                       TPCD_FARTHEST,       TPCD_FARTHEST, TPCD_FARTHEST,
                                       TPCD_FARTHEST,       TPCD_FARTHEST};
    const __m256i wide = tpcd_distances(packed, window);
    const __m128i narrow =
        _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
    const __m128i mask = _mm_loadu_si128((const __m128i *)(beyond + 8 - TPCD_MIN(count, 8U)));
    const uint32_t least =
        (uint32_t)_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_or_si128(narrow, mask)));
    return least << TPCD_PLACE_BITS | least >> 16;
}

TPCD_FN uint32_t tpcd_nearest_of_many(const uint32_t *packed, uint32_t count,
                                      tpcd_search_window window)
{
    const uint32_t whole = count / 8 * 8;
    __m256i place = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), least = _mm256_set1_epi32(-1);
    for (uint32_t i = 0; i < whole; i += 8) {
        const __m256i distance =
            _mm256_min_epu32(tpcd_distances(packed + i, window), _mm256_set1_epi32(TPCD_FARTHEST));
        least = _mm256_min_epu32(
            least, _mm256_or_si256(_mm256_slli_epi32(distance, TPCD_PLACE_BITS), place));
        place = _mm256_add_epi32(place, _mm256_set1_epi32(8));
    }
    uint32_t each[8], best = tpcd_nearest_of_eight(packed + whole, count - whole, window) + whole;
    memcpy(each, &least, sizeof each);
    for (int i = 0; i < 8; i++)
        best = TPCD_MIN(best, each[i]);
    return best;
}

TPCD_INLINE uint32_t tpcd_nearest(const uint32_t *packed, uint32_t count, tpcd_search_window window)
{
    if (count > TPCD_LONG_RANGE_HITS)
        return tpcd_nearest_of_many(packed, count, window);
    uint32_t best = tpcd_nearest_of_eight(packed, count, window);
    for (uint32_t i = 8; i < count; i += 8) {
        const uint32_t next = tpcd_nearest_of_eight(packed + i, count - i, window) + i;
        best = TPCD_MIN(best, next);
    }
    return best;
}

TPCD_INLINE uint32_t tpcd_within(const uint32_t *packed, uint32_t count, tpcd_search_window window)
{
    const __m256i inside =
        _mm256_cmpgt_epi32(_mm256_set1_epi32(TPCD_WINDOW_RADIUS2), tpcd_distances(packed, window));
    return _bzhi_u32((uint32_t)_mm256_movemask_ps((__m256)inside), TPCD_MIN(count, 8U));
}

#else

TPCD_INLINE uint32_t tpcd_distance(uint32_t packed, tpcd_search_window window)
{
    const int32_t dy =
        (tpcd_pad_steps(packed, window.centre) * (int32_t)(window.scale >> 16) + 0x4000) >> 15;
    const int32_t dz =
        (tpcd_time_steps(packed, window.centre) * (int32_t)(window.scale & 0xffff) + 0x4000) >> 15;
    return (uint32_t)(dy * dy + dz * dz);
}

/* A GPU waits once for all the loads of a look. */
#ifdef __CUDA_ARCH__
enum { TPCD_HITS_PER_LOAD = 4, TPCD_HITS_PER_LOOK = 16 };
#else
enum { TPCD_HITS_PER_LOAD = 4, TPCD_HITS_PER_LOOK = 8 };
#endif

/* Sets bit i if packed hit i lies from `lowest` to `width` above it. */
TPCD_INLINE uint32_t tpcd_look_at_pads(const uint32_t *aligned, uint32_t lowest, uint32_t width)
{
    uint32_t words[TPCD_HITS_PER_LOOK], near = 0;
    TPCD_UNROLLED
    for (int i = 0; i < TPCD_HITS_PER_LOOK; i += TPCD_HITS_PER_LOAD)
        tpcd_load_four(words + i, aligned + i);
    TPCD_UNROLLED
    for (int i = 0; i < TPCD_HITS_PER_LOOK; i++)
        near |= words[i] - lowest <= width ? 1U << i : 0;
    return near;
}

/* Most hits of a range lie on far pads, which one comparison shows. Those that remain are few, so a
 * GPU's threads stay together. Their ranges lie apart, and its cache serves them one by one. So
 * hits are read in fours, from the aligned address at or before the range. */
TPCD_INLINE uint32_t tpcd_nearest(const uint32_t *packed, uint32_t count, tpcd_search_window window)
{
    const uint32_t half_steps = TPCD_WINDOW_RADIUS * 32768U / (window.scale >> 16);
    const uint32_t reach = TPCD_MIN(half_steps + 3, 1U << 15) << 16;
    const uint32_t lowest = window.centre - reach, width = 2 * reach - 1;
    uint32_t before = (uint32_t)((uintptr_t)packed / sizeof *packed % TPCD_HITS_PER_LOAD);
    uint32_t best = (uint32_t)TPCD_FARTHEST << TPCD_PLACE_BITS;
    for (uint32_t first = 0; first < count; first += 32 - before, before = 0) {
        const uint32_t *hits = packed + first, size = TPCD_MIN(count - first, 32 - before);
        uint32_t near = 0;
        TPCD_UNROLLED
        for (uint32_t i = 0; i < 32; i += TPCD_HITS_PER_LOOK)
            if (i == 0 || i < before + size)
                near |= tpcd_look_at_pads(hits - before + i, lowest, width) << i;
        for (near = near >> before & UINT32_MAX >> (32 - size); near; near &= near - 1) {
            const uint32_t i = first + (uint32_t)tpcd_trailing_zeros(near);
            const uint32_t distance = tpcd_distance(packed[i], window);
            const uint32_t next =
                TPCD_MIN(distance, (uint32_t)TPCD_FARTHEST) << TPCD_PLACE_BITS | i;
            best = TPCD_MIN(best, next);
        }
    }
    return best;
}

TPCD_INLINE uint32_t tpcd_within(const uint32_t *packed, uint32_t count, tpcd_search_window window)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < count && i < TPCD_WITHIN_HITS; i++)
        bits |= (uint32_t)(tpcd_distance(packed[i], window) < TPCD_WINDOW_RADIUS2) << i;
    return bits;
}

#endif

/* tpcd_within for the first `most` hits, up to 32. */
TPCD_INLINE uint32_t tpcd_within_first(const uint32_t *packed, uint32_t count,
                                       tpcd_search_window window, uint32_t most)
{
    uint32_t bits = 0;
    TPCD_UNROLLED
    for (uint32_t i = 0; i < most; i += TPCD_WITHIN_HITS)
        bits |= tpcd_within(packed + i, count - TPCD_MIN(count, i), window) << i;
    return bits;
}

/* One window a lane. */
typedef struct {
    vi begin, count; /* of its hit range */
    vi centre, scale;
} tpcd_windows;

enum { TPCD_FIRST_LOOK_HITS = 16 }; /* few ranges are longer */

/* The cells of the grid that windows touch. Both are 0 in an idle lane. */
typedef struct {
    vi first, end;
} tpcd_cell_spans;

/* As tpcd_hit_range_around, but for the hit ranges, which tpcd_read_hit_ranges takes from the
 * cells. `pad_steps` and `reach_steps` are the centre and the half width along the row. */
TPCD_INLINE tpcd_cell_spans tpcd_place_windows(const tpcd_hits *h, tpcd_windows *w, vi all_row,
                                               vf pad_steps, vf reach_steps, vf origin, vf lag,
                                               vf bins, vm wanted)
{
    const vi time =
        tpcd_steps_of(origin * h->steps_per_bin) + tpcd_steps_of(lag * h->steps_per_bin);
    w->centre = tpcd_pack_steps_in_lanes(tpcd_steps_of(pad_steps), time);
    w->scale = tpcd_pack_steps_in_lanes(tpcd_scales_for(reach_steps),
                                        tpcd_scales_for(bins * h->steps_per_bin));
    const vi row_cell = all_row * (int32_t)h->shape->cells;
    const vf reach = bins + TPCD_ROUNDING_SLACK_STEPS / h->steps_per_bin;
    const tpcd_cell_spans cells = {
        vi_where(wanted, row_cell + tpcd_cells_of(h, origin + lag - reach)),
        vi_where(wanted, row_cell + tpcd_cells_of(h, origin + lag + reach) + 1)};
    return cells;
}

TPCD_INLINE void tpcd_prefetch_cells(const tpcd_hits *h, tpcd_cell_spans cells)
{
    vi_prefetch(h->grid, cells.first);
    vi_prefetch(h->grid, cells.end);
}

/* Also starts to fetch the hits. */
TPCD_INLINE void tpcd_read_hit_ranges(const tpcd_hits *h, tpcd_windows *w,
                                      const tpcd_cell_spans *cells)
{
    const uint32_t *grid = h->grid, *packed = h->packed;
    TPCD_UNROLLED
    TPCD_EACH_LANE (lane) {
        const uint32_t begin = grid[(uint32_t)TPCD_LANE(cells->first, lane)];
        const uint32_t end = grid[(uint32_t)TPCD_LANE(cells->end, lane)];
        TPCD_PREFETCH(packed, begin);
        TPCD_PREFETCH(packed + TPCD_FIRST_LOOK_HITS - 1, begin);
        vi_store_lane(&w->begin, lane, begin);
        vi_store_lane(&w->count, lane, end - begin);
    }
}

TPCD_INLINE tpcd_search_window tpcd_window_in_lane(const tpcd_windows *w, int lane)
{
    (void)lane;
    const tpcd_search_window window = {(uint32_t)TPCD_LANE(w->centre, lane),
                                       (uint32_t)TPCD_LANE(w->scale, lane)};
    return window;
}

/* Leaves a lane with the part of its hit range that is searched. */
TPCD_INLINE void tpcd_shorten_hit_range(const tpcd_hits *h, tpcd_windows *w, int lane)
{
    if (__builtin_expect(TPCD_LANE(w->count, lane) <= TPCD_LONG_RANGE_HITS, true))
        return;
    const uint32_t begin = (uint32_t)TPCD_LANE(w->begin, lane);
    const tpcd_range range = tpcd_hits_to_search(
        h, begin, begin + (uint32_t)TPCD_LANE(w->count, lane), tpcd_window_in_lane(w, lane));
    TPCD_LANE(w->begin, lane) = (int32_t)range.begin;
    TPCD_LANE(w->count, lane) = (int32_t)(range.end - range.begin);
}

/* tpcd_nearest in those `lanes`, whose long ranges are narrowed. */
TPCD_INLINE vi tpcd_search_singly(const tpcd_hits *h, tpcd_windows *w, vm lanes, vi of_others)
{
    vi nearest = of_others;
    TPCD_EACH_LANE_OF (lanes, lane) {
        tpcd_shorten_hit_range(h, w, lane);
        const uint32_t own =
            tpcd_nearest(h->packed + (uint32_t)TPCD_LANE(w->begin, lane),
                         (uint32_t)TPCD_LANE(w->count, lane), tpcd_window_in_lane(w, lane));
        nearest = vi_select(vm_of_lane(lane), vi_all((int32_t)own), nearest);
    }
    return nearest;
}

TPCD_INLINE vm tpcd_is_in_window(vi nearest)
{
    return vi_lt(nearest, vi_all(TPCD_WINDOW_RADIUS2 << TPCD_PLACE_BITS));
}

TPCD_INLINE vi tpcd_places_in_ranges(vi nearest)
{
    return nearest & ((1 << TPCD_PLACE_BITS) - 1);
}

#if defined(TPCD_WIDE)

/* Their least is tpcd_nearest's value for TPCD_FIRST_LOOK_HITS hits. */
TPCD_INLINE vi tpcd_first_look(const uint32_t *packed, tpcd_search_window window)
{
#if TPCD_LANES == 16
    vm all;
    const __m512i off =
        _mm512_sub_epi16(_mm512_loadu_si512(packed), _mm512_set1_epi32((int)window.centre));
    const __m512i scaled = _mm512_mulhrs_epi16(off, _mm512_set1_epi32((int)window.scale));
    return vi_min((vi)_mm512_madd_epi16(scaled, scaled), vi_all(TPCD_FARTHEST)) << TPCD_PLACE_BITS |
           vi_items(0, TPCD_LANES, &all);
#else
    /* Packing saturates, and leaves the hits in this order. */
    const __m256i place = _mm256_setr_epi16(0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15);
    const __m256i distance =
        _mm256_packs_epi32(tpcd_distances(packed, window), tpcd_distances(packed + 8, window));
    return vi_min((vi)_mm256_unpacklo_epi16(place, distance),
                  (vi)_mm256_unpackhi_epi16(place, distance));
#endif
}

/* tpcd_nearest in each lane, but with no hit in the window the place may lie just beyond the range.
 * The first look pays no heed to the range's end: what follows is seldom in the window, and a lane
 * in which it is searches again. Long ranges come first, where a wrong branch costs least. */
TPCD_INLINE vi tpcd_nearest_in_each(const tpcd_hits *h, tpcd_windows *w)
{
    const vm is_long = vi_lt(vi_all(TPCD_FIRST_LOOK_HITS), w->count);
    const vi of_long = tpcd_search_singly(h, w, is_long, vi_all(0));
    vi seen[TPCD_LANES];
    tpcd_indices begin, centre, scale;
    tpcd_spill(&begin, w->begin);
    tpcd_spill(&centre, w->centre);
    tpcd_spill(&scale, w->scale);
    TPCD_UNROLLED
    TPCD_EACH_LANE (lane)
        seen[lane] = tpcd_first_look(h->packed + begin.at[lane],
                                     (tpcd_search_window){centre.at[lane], scale.at[lane]});
    const vi nearest = vi_select(is_long, of_long, vi_least_of_each(seen));
    const vm strayed =
        tpcd_is_in_window(nearest) & vm_not(vi_lt(tpcd_places_in_ranges(nearest), w->count));
    return tpcd_search_singly(h, w, strayed, nearest);
}

#else

TPCD_INLINE vi tpcd_nearest_in_each(const tpcd_hits *h, tpcd_windows *w)
{
    return tpcd_search_singly(h, w, vm_all(true), vi_all(0));
}

#endif

TPCD_INLINE uint32_t tpcd_place_in_range(uint32_t nearest)
{
    return nearest & ((1U << TPCD_PLACE_BITS) - 1);
}

TPCD_INLINE vi tpcd_nearest_hits(const tpcd_windows *w, vi nearest)
{
    return w->begin + tpcd_places_in_ranges(nearest);
}

#endif
