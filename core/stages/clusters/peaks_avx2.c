/* Finds the digits of a mapped strip that are maxima, by the rule of tpcd_is_maximum. */
#include "core/stages/clusters/strip_avx2.h"

enum { STRIDE = TPCD_LINE_CELLS, STEP_VECTORS = 4, STEP = 8 * STEP_VECTORS };

static_assert(STEP < (int)TPCD_LIST_PADDING, "the last step reads beyond the digits");

/* All ones where the digit `step` further in the list is on the next pad that way, and wins: the
 * difference of the two is not negative, and ends in that of the cells. */
TPCD_INLINE __m256i beaten(const tpcd_strip_digit *digits, int step)
{
    const __m256i rise = _mm256_sub_epi32(tpcd_load256(digits + step), tpcd_load256(digits));
    return _mm256_cmpeq_epi32(_mm256_and_si256(rise, _mm256_set1_epi32(INT32_MIN | UINT16_MAX)),
                              _mm256_set1_epi32(step & UINT16_MAX));
}

static size_t list_candidates(tpcd_strip *s)
{
    tpcd_strip_digit *to = s->peaks;
    const tpcd_strip_digit *end = s->digits + 1 + s->digit_count;
    for (const tpcd_strip_digit *digits = s->digits + 1; digits < end; digits += STEP) {
        uint32_t chosen[STEP_VECTORS];
        __m256i picked[STEP_VECTORS];
        for (size_t k = 0; k < STEP_VECTORS; k++) {
            const tpcd_strip_digit *eight = digits + 8 * k;
            chosen[k] = 0xff ^ tpcd_mask_of(_mm256_or_si256(beaten(eight, -1), beaten(eight, 1)));
            picked[k] = tpcd_pick(chosen[k], tpcd_load256(eight));
        }
        for (size_t k = 0; k < STEP_VECTORS; to += tpcd_popcount(chosen[k++]))
            tpcd_store256(to, picked[k]);
    }
    tpcd_store256(to, _mm256_set1_epi32(TPCD_QUIET_CELL));
    return (size_t)(to - s->peaks);
}

TPCD_INLINE __m128i load_two(const uint16_t *low, const uint16_t *high)
{
    return _mm_castps_si128(
        _mm_loadh_pi(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)low)), (const __m64 *)high));
}

/* Four cells around each of candidates 0, 1, 4 and 5, from one pad below on. A neighbour that loses
 * a tie is lowered by 1, and a cell that is no neighbour to 0. */
TPCD_INLINE __m256i greatest_by_pad(const uint16_t *level, const tpcd_strip_digit *candidates)
{
    static const uint64_t lowered[3] = {0xffff000000010001, 0xffff0000ffff0001, 0xffff000000000001};
    const size_t cells[4] = {candidates[0].cell, candidates[1].cell, candidates[4].cell,
                             candidates[5].cell};
    __m256i greatest = _mm256_setzero_si256();
    for (ptrdiff_t j = 0; j < 3; j++) {
        const uint16_t *line = level + (j - 1) * STRIDE - 1;
        const __m256i around =
            _mm256_subs_epu16(_mm256_set_m128i(load_two(line + cells[2], line + cells[3]),
                                               load_two(line + cells[0], line + cells[1])),
                              _mm256_set1_epi64x((long long)lowered[j]));
        greatest = j ? _mm256_max_epi16(greatest, around) : around;
    }
    return greatest;
}

/* In the place of each of eight candidates' level. */
TPCD_INLINE __m256i greatest_neighbours(const uint16_t *level, const tpcd_strip_digit *candidates)
{
    const __m256 a = _mm256_castsi256_ps(greatest_by_pad(level, candidates));
    const __m256 b = _mm256_castsi256_ps(greatest_by_pad(level, candidates + 2));
    const __m256i two = _mm256_max_epi16(_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)),
                                         _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xdd)));
    return _mm256_max_epi16(two, _mm256_slli_epi32(two, 16));
}

static __m256i level_of(int charge)
{
    return _mm256_set1_epi16((int16_t)(2 * TPCD_MIN(charge, (int)TPCD_MAX_CHARGE) + 1));
}

/* A *speck* is a peak with no neighbour, and too small for a cluster. It has no charge that another
 * could share, and can only suppress a rival, as a peak that is suppressed itself does. */
static void judge_candidates(tpcd_strip *s, size_t count)
{
    const __m256i threshold = level_of(s->row->detector->peak_above);
    const __m256i least_alone = level_of(s->row->detector->least_qtot);
    uint8_t *are_peaks = s->are_peaks;
    for (tpcd_strip_digit *eight = s->peaks; eight < s->peaks + count; eight += 8) {
        const __m256i own = tpcd_load256(eight), rest = greatest_neighbours(s->level, eight);
        const __m256i specks = _mm256_and_si256(_mm256_cmpeq_epi16(rest, _mm256_setzero_si256()),
                                                _mm256_cmpgt_epi16(least_alone, own));
        *are_peaks++ =
            (uint8_t)tpcd_mask_of(_mm256_cmpgt_epi16(own, _mm256_max_epi16(rest, threshold)));
        tpcd_store256(eight,
                      _mm256_xor_si256(own, _mm256_and_si256(specks, _mm256_set1_epi32(1 << 16))));
    }
}

static size_t keep_peaks(tpcd_strip *s, size_t candidates)
{
    size_t count = 0;
    for (size_t i = 0; 8 * i < candidates; i++) {
        const uint32_t chosen = s->are_peaks[i];
        tpcd_store256(s->peaks + count, tpcd_pick(chosen, tpcd_load256(s->peaks + 8 * i)));
        count += (size_t)tpcd_popcount(chosen);
    }
    return count;
}

/* From the end, since the first run's peaks stay in place. Cells of different bins sort by time. */
static void merge_runs(tpcd_strip *s)
{
    tpcd_strip_digit *all = s->peaks, *second = s->second_run;
    size_t firsts = 1;
    while (firsts < s->peak_count && all[firsts - 1].cell / STRIDE <= all[firsts].cell / STRIDE)
        firsts++;
    size_t seconds = s->peak_count - TPCD_MIN(firsts, s->peak_count);
    memcpy(second, all + firsts, seconds * sizeof *second);
    while (firsts && seconds) {
        const tpcd_strip_digit a = all[firsts - 1], b = second[seconds - 1];
        const bool first_is_later = a.cell > b.cell;
        all[firsts + seconds - 1] = first_is_later ? a : b;
        firsts -= first_is_later;
        seconds -= !first_is_later;
    }
    memcpy(all, second, seconds * sizeof *second);
}

static void drop_masked(tpcd_strip *s)
{
    size_t kept = 0;
    for (size_t i = 0; i < s->peak_count; i++) {
        const tpcd_strip_digit peak = s->peaks[kept] = s->peaks[i];
        kept += s->healthy[peak.cell % STRIDE];
    }
    s->peak_count = kept;
}

void tpcd_find_peaks_avx2(tpcd_strip *s)
{
    const size_t candidates = list_candidates(s);
    judge_candidates(s, candidates);
    s->peak_count = keep_peaks(s, candidates);
    if (s->runs[1].first < s->runs[1].end)
        merge_runs(s);
    if (s->any_masked)
        drop_masked(s);
}
