/* Builds a cluster from each peak of a strip that has survived. */
#include "core/stages/clusters/sums_avx2.h"

enum { STRIDE = TPCD_LINE_CELLS };

typedef struct {
    size_t first, end;
} survivor_span;

TPCD_INLINE uint32_t cells_below(__m256i cells, int line)
{
    return tpcd_mask_of(_mm256_cmpgt_epi32(_mm256_set1_epi32(line * STRIDE), cells));
}

/* Returns those in the strip's own time. */
static survivor_span list_survivors(tpcd_strip *s)
{
    const size_t peaks = s->peak_count;
    size_t count = 0;
    survivor_span own = {0, 0};
    tpcd_store256(s->peaks + peaks, _mm256_setzero_si256());
    for (size_t i = 0; i < peaks; i += 8) {
        const __m256i eight = tpcd_load256(s->peaks + i);
        const __m256i cells = _mm256_and_si256(eight, _mm256_set1_epi32(UINT16_MAX));
        const uint32_t chosen = tpcd_mask_of(_mm256_slli_epi32(eight, 15));
        const __m256i picked = tpcd_pick(chosen, cells);
        _mm_storeu_si128(
            (__m128i *)(s->survivors + count),
            _mm_packus_epi32(_mm256_castsi256_si128(picked), _mm256_extracti128_si256(picked, 1)));
        count += (size_t)tpcd_popcount(chosen);
        own.first += (size_t)tpcd_popcount(chosen & cells_below(cells, TPCD_FIRST_OWN_LINE));
        own.end += (size_t)tpcd_popcount(chosen &
                                         cells_below(cells, TPCD_FIRST_OWN_LINE + TPCD_STRIP_BINS));
    }
    tpcd_store256(s->survivors + count, _mm256_set1_epi16((int16_t)TPCD_QUIET_CELL));
    s->survivor_count = count;
    return own;
}

TPCD_INLINE void mark_cells(tpcd_strip *s, size_t peak, bool any_masked)
{
    const __m128i toward = _mm_setr_epi8(2, 2, 4, 6, 6, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1);
    const __m128i healthy =
        any_masked ? tpcd_line_at(s->healthy + peak % STRIDE, 0) : _mm_set1_epi16(1);
    uint64_t added[5];
    for (int j = -1; j <= 1; j++) {
        const __m128i charged = _mm_min_epi16(healthy, tpcd_line_at(s->level + peak, j));
        const uint64_t connected = (uint64_t)_mm_cvtsi128_si64(_mm_shuffle_epi8(charged, toward));
        added[2 + 2 * j] = connected;
        added[2 + j] = connected | (uint64_t)TPCD_INNER_MARK * 0x01010100;
    }
    for (int j = -2; j <= 2; j++) {
        uint64_t marks;
        memcpy(&marks, tpcd_marks_at(s, peak, j), sizeof marks);
        marks += added[2 + j];
        memcpy(tpcd_marks_at(s, peak, j), &marks, sizeof marks);
    }
}

/* Successive peaks have cells in common, and a load that overlaps a recent store has to wait. So
 * they are taken a quarter of the list apart. */
TPCD_INLINE void mark_all(tpcd_strip *s, bool any_masked)
{
    for (size_t i = 0, quarter = (s->survivor_count + 3) / 4; i < quarter; i++) {
        size_t peaks[4];
        for (size_t k = 0; k < 4; k++)
            peaks[k] = s->survivors[i + k * quarter];
        TPCD_UNROLLED
        for (size_t k = 0; k < 4; k++)
            mark_cells(s, peaks[k], any_masked);
    }
}

static void mark_survivors(tpcd_strip *s)
{
    if (s->any_masked)
        mark_all(s, true);
    else
        mark_all(s, false);
}

static void sum_batch(const tpcd_strip *s, const tpcd_batch_cells *cells, tpcd_batch_sums *sums)
{
    if (s->row->detector->config.share_charge)
        tpcd_sum_batch(cells, true, sums);
    else
        tpcd_sum_batch(cells, false, sums);
}

static void pack_batch(const tpcd_strip *s, const tpcd_batch_sums *b, const uint16_t *peaks,
                       tpcd_cluster_words found, size_t place)
{
    const int pads = (int)s->row->pads, first_time = s->first_time;
    uint64_t *keys = found.key + place, *payloads = found.payload + place;
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (uint32_t k = 0; k < TPCD_BATCH; k++) { /* the compiler vectorises this */
        const tpcd_cluster_sums sums = {
            TPCD_MAX(b->q[k], 1), b->qi[k],         b->qj[k],  b->qii[k], b->qjj[k],
            b->split_pad[k],      b->split_time[k], b->qmax[k]};
        const tpcd_packed_cluster packed =
            tpcd_pack_cluster(&sums, 0, pads, peaks[k] % STRIDE - TPCD_STRIP_MARGIN_PADS,
                              first_time + peaks[k] / STRIDE);
        keys[k] = tpcd_tagged_key(packed.key, (uint32_t)place + k);
        payloads[k] = packed.payload;
    }
}

size_t tpcd_build_clusters_avx2(tpcd_strip *s, tpcd_cluster_words found, size_t count)
{
    const survivor_span own = list_survivors(s);
    mark_survivors(s);
    for (size_t i = own.first; i < own.end; i += TPCD_BATCH) {
        tpcd_batch_cells cells;
        tpcd_batch_sums sums;
        tpcd_load_batch(s, s->survivors + i, &cells);
        sum_batch(s, &cells, &sums);
        pack_batch(s, &sums, s->survivors + i, found, count + i - own.first);
    }
    return count + own.end - own.first;
}
