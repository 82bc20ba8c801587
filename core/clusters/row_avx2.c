/* The steps are those of tiles.h, over lists of cells and almost without branches. A line of a
 * peak's surroundings is one vector of eight cells, from two pads below the peak on. */
#include "core/clusters/row_avx2.h"

#include <immintrin.h>

enum {
    STRIDE = TPCD_STRIP_STRIDE,
    /* One empty line comes before the halo, so that every digit has neighbours to look at. */
    FIRST_OWN_CELL = (1 + TPCD_HALO_BINS) * STRIDE,
    END_OWN_CELL = FIRST_OWN_CELL + TPCD_STRIP_BINS * STRIDE,
    /* A cell's mark is INNER for each peak in its inner ring, and 1 for each connected one. */
    INNER_SHIFT = 4,
    INNER = 1 << INNER_SHIFT,
};

static_assert(TPCD_STRIP_CELLS <= UINT16_MAX, "cells are listed in 16 bits");

typedef struct {
    tpcd_row_finder *f;
    const tpcd_row_digits *row;
    int first_time; /* of line 0 */
    size_t cells, peaks, survivors;
    bool any_noisy;
} strip;

static inline __m128i load(const uint16_t *cells)
{
    return _mm_loadu_si128((const __m128i *)cells);
}

static inline __m128i line_of(const uint16_t *map, int peak, int bins)
{
    return load(map + (peak + bins * STRIDE - 2));
}

static inline void store_line(uint16_t *map, int peak, int bins, __m128i line)
{
    _mm_storeu_si128((__m128i *)(map + (peak + bins * STRIDE - 2)), line);
}

static bool mask_noisy_pads(tpcd_row_finder *f, const tpcd_row_digits *row, int pads)
{
    memset(f->healthy, 0xff, sizeof f->healthy);
    if (!row->detector->config.mask_noisy_pads)
        return false;
    uint32_t digits_on[TPCD_MAX_PADS] = {0};
    size_t end = 0;
    for (; end < row->count && row->digits[end].time < TPCD_NOISY_WINDOW_BINS; end++)
        digits_on[row->digits[end].pad]++;
    const uint32_t least = TPCD_MIN(row->bins / 2, (uint32_t)TPCD_NOISY_RUN_BINS);
    bool suspect = false;
    for (int pad = 0; pad < pads; pad++)
        suspect |= digits_on[pad] >= least;
    if (!suspect)
        return false;

    memset(f->fired, 0, (size_t)tpcd_noisy_window_words(row->bins) * sizeof f->fired[0]);
    for (size_t i = 0; i < end; i++) {
        const tpcd_digit digit = row->digits[i];
        f->fired[digit.time / 32][digit.pad] |= 1U << digit.time % 32;
        if (digit.charge >= TPCD_SATURATED_CHARGE)
            digits_on[digit.pad] = 0;
    }
    const uint64_t before = f->noisy_pads;
    for (int pad = 0; pad < pads; pad++) {
        if (digits_on[pad] && digits_on[pad] >= least &&
            tpcd_pad_is_noisy((const uint32_t *)f->fired + pad, TPCD_MAX_PADS, row->bins)) {
            f->healthy[TPCD_STRIP_MARGIN_PADS + pad] = 0;
            f->noisy_pads++;
        }
    }
    return f->noisy_pads != before;
}

static bool mask_listed_pads(tpcd_row_finder *f, const tpcd_row_digits *row, int pads)
{
    const uint32_t *listed = row->detector->flawed_pads;
    for (int pad = 0; listed && pad < pads; pad++)
        if (listed[(size_t)row->all_row * TPCD_PAD_WORDS + (size_t)pad / 32] >> pad % 32 & 1)
            f->healthy[TPCD_STRIP_MARGIN_PADS + pad] = 0;
    return listed != NULL;
}

/* Maps the digits from `first` to the halo's end, and lists each cell once. */
static void fill(strip *s, size_t first)
{
    uint16_t *restrict charge = s->f->charge, *restrict cells = s->f->cells;
    const tpcd_digit *digit = s->row->digits + first, *end = s->row->digits + s->row->count;
    const uint32_t end_time = (uint32_t)(s->first_time + 1 + TPCD_STRIP_LINES);
    const int origin = TPCD_STRIP_MARGIN_PADS - s->first_time * STRIDE;
    size_t count = 0;
    for (; digit < end && digit->time < end_time; digit++) {
        const int cell = (int)digit->time * STRIDE + digit->pad + origin;
        if (__builtin_expect(charge[cell], 0)) {
            charge[cell] = TPCD_MAX(charge[cell], digit->charge);
            s->f->repeated += cell >= FIRST_OWN_CELL && cell < END_OWN_CELL;
        } else {
            charge[cell] = digit->charge;
            cells[count++] = (uint16_t)cell;
        }
    }
    s->cells = count;
}

static inline bool is_maximum(const uint16_t *cell, __m128i threshold)
{
    /* A cell that wins a tie counts one more. The fourth of each line is no neighbour. */
    const __m128i earlier = _mm_loadl_epi64((const __m128i *)(cell - STRIDE - 1));
    const __m128i later = _mm_loadl_epi64((const __m128i *)(cell + STRIDE - 1));
    const __m128i beside = _mm_loadl_epi64((const __m128i *)(cell - 1));
    __m128i most = _mm_max_epi16(_mm_max_epi16(earlier, beside), threshold);
    most = _mm_max_epi16(_mm_add_epi16(most, _mm_setr_epi16(0, 0, 1, 0, 0, 0, 0, 0)),
                         _mm_add_epi16(later, _mm_setr_epi16(0, 1, 1, 0, 0, 0, 0, 0)));
    const __m128i higher = _mm_cmpgt_epi16(most, _mm_shufflelo_epi16(beside, 0x55));
    return !(_mm_movemask_epi8(higher) & 0x3f);
}

static void find_peaks(strip *s)
{
    const uint16_t *restrict charge = s->f->charge, *restrict cells = s->f->cells;
    uint16_t *restrict peaks = s->f->peaks;
    const __m128i threshold = _mm_cvtsi32_si128(s->row->detector->peak_above + 1);
    size_t count = 0;
    for (size_t i = 0; i < s->cells; i++) {
        peaks[count] = cells[i];
        count += is_maximum(charge + cells[i], threshold);
    }
    s->peaks = count;
    if (s->any_noisy) {
        s->peaks = 0;
        for (size_t i = 0; i < count; i++) {
            peaks[s->peaks] = peaks[i];
            s->peaks += s->f->healthy[peaks[s->peaks] % STRIDE] != 0;
        }
    }
}

static inline bool within(int cell, int halo_bins)
{
    return (unsigned)(cell - (FIRST_OWN_CELL - halo_bins * STRIDE)) <
           (unsigned)((TPCD_STRIP_BINS + 2 * halo_bins) * STRIDE);
}

/* All ones in the cells of a line that are valleys beside a peak of this charge. */
static inline __m128i valleys(const uint16_t *charge, int peak, int bins, __m128i below)
{
    const __m128i toward = _mm_setr_epi8(2, 3, 2, 3, 4, 5, 6, 7, 6, 7, -1, -1, -1, -1, -1, -1);
    return _mm_shuffle_epi8(_mm_cmpgt_epi16(below, line_of(charge, peak, bins)), toward);
}

static inline bool survives(const tpcd_row_finder *f, int peak)
{
    const int q = f->charge[peak];
    const int depth = TPCD_MAX((int)TPCD_VALLEY_DEPTH, q * TPCD_VALLEY_DEPTH_IN_255THS / 255);
    const __m128i below = _mm_set1_epi16((int16_t)(q - depth));
    __m128i rival = _mm_andnot_si128(valleys(f->charge, peak, 0, below), line_of(f->mark, peak, 0));
    for (int way = -1; way <= 1; way += 2) {
        const __m128i far = _mm_andnot_si128(valleys(f->charge, peak, 2 * way, below),
                                             line_of(f->mark, peak, 3 * way));
        const __m128i near =
            _mm_max_epi16(line_of(f->mark, peak, way), line_of(f->mark, peak, 2 * way));
        rival = _mm_max_epi16(rival, _mm_andnot_si128(valleys(f->charge, peak, way, below),
                                                      _mm_max_epi16(near, far)));
    }
    return !(_mm_movemask_epi8(_mm_cmpgt_epi16(rival, _mm_set1_epi16((int16_t)q))) & 0x3ff);
}

static void suppress_noise(strip *s)
{
    tpcd_row_finder *f = s->f;
    const bool keep_all = !s->row->detector->config.suppress_noise;
    size_t count = 0;
    for (size_t i = 0; i < s->peaks; i++)
        f->mark[f->peaks[i]] = f->charge[f->peaks[i]];
    for (size_t i = 0; i < s->peaks; i++) {
        const int peak = f->peaks[i];
        f->survivors[count] = (uint16_t)peak;
        if (within(peak, TPCD_HALO_BINS - 1 - TPCD_RIVAL_BINS))
            count += survives(f, peak) | keep_all;
    }
    for (size_t i = 0; i < s->peaks; i++)
        f->mark[f->peaks[i]] = 0;
    s->survivors = count;
}

/* Each surviving peak adds itself to the marks of the cells that it has a share in. */
static void mark_sharers(const strip *s)
{
    const __m128i toward = _mm_setr_epi8(2, 3, 2, 3, 4, 5, 6, 7, 6, 7, -1, -1, -1, -1, -1, -1);
    const __m128i ends = _mm_setr_epi16(1, 0, 0, 0, 1, 0, 0, 0);
    const __m128i middle = _mm_setr_epi16(0, INNER, INNER, INNER, 0, 0, 0, 0);
    tpcd_row_finder *f = s->f;
    for (size_t i = 0; i < s->survivors; i++) {
        const int peak = f->survivors[i];
        const __m128i one = _mm_srli_epi16(load(f->healthy + (unsigned)peak % STRIDE - 2), 15);
        for (int j = -1; j <= 1; j++) {
            const __m128i connected =
                _mm_shuffle_epi8(_mm_min_epi16(line_of(f->charge, peak, j), one), toward);
            const __m128i own = _mm_or_si128(_mm_and_si128(connected, ends), middle);
            store_line(f->mark, peak, j, _mm_add_epi16(line_of(f->mark, peak, j), own));
            if (j)
                store_line(f->mark, peak, 2 * j,
                           _mm_add_epi16(line_of(f->mark, peak, 2 * j), connected));
        }
    }
}

/* From here on a vector holds a line of two peaks. */
#define BOTH(...) _mm256_setr_epi16(__VA_ARGS__, __VA_ARGS__)

static inline __m256i lines_of(const uint16_t *map, const uint16_t *peaks, int bins)
{
    return _mm256_set_m128i(line_of(map, peaks[1], bins), line_of(map, peaks[0], bins));
}

typedef struct {
    __m256i charge; /* the cluster's share of each cell */
    __m256i split;  /* not 0 where a summed cell is shared */
} shares;

static inline shares share_line(const tpcd_row_finder *f, const uint16_t *peaks, int bins,
                                bool divide)
{
    /* (2q + 1) * FACTOR(n) >> 17 is q / n for every charge, where q * any factor >> 16 is not. */
#define FACTOR(peaks) (int16_t)((65536 + (peaks) / 2) / (peaks))
    const __m256i factors =
        BOTH(0, FACTOR(2), FACTOR(3), FACTOR(4), FACTOR(5), FACTOR(6), FACTOR(7), FACTOR(8));
    const __m256i toward = BOTH(0x0302, 0x0302, 0x0504, 0x0706, 0x0706, -1, -1, -1);
    const __m256i ring = bins * bins > 1 ? _mm256_setzero_si256() : BOTH(0, -1, -1, -1, 0, 0, 0, 0);
    const __m256i zero = _mm256_setzero_si256(), one = _mm256_set1_epi16(1);

    const __m256i mark = lines_of(f->mark, peaks, bins);
    const __m256i inner = _mm256_srli_epi16(mark, INNER_SHIFT);
    const __m256i not_near = _mm256_cmpeq_epi16(inner, zero);
    const __m256i sharers = _mm256_or_si256(inner, _mm256_and_si256(mark, not_near));
    const __m256i connected = _mm256_cmpgt_epi16(
        _mm256_shuffle_epi8(lines_of(f->charge, peaks, tpcd_sign(bins)), toward), zero);
    const __m256i charge =
        _mm256_and_si256(lines_of(f->charge, peaks, bins),
                         _mm256_or_si256(ring, _mm256_and_si256(connected, not_near)));
    const __m256i split = _mm256_and_si256(charge, _mm256_cmpgt_epi16(sharers, one));
    if (!divide)
        return (shares){charge, split};
    const __m256i entry = _mm256_sub_epi16(_mm256_mullo_epi16(sharers, _mm256_set1_epi16(0x0202)),
                                           _mm256_set1_epi16(0x0102));
    const __m256i odd = _mm256_or_si256(_mm256_add_epi16(split, split), one);
    const __m256i share =
        _mm256_srli_epi16(_mm256_mulhi_epu16(odd, _mm256_shuffle_epi8(factors, entry)), 1);
    return (shares){_mm256_add_epi16(_mm256_sub_epi16(charge, split), share), split};
}

static inline __m256i weigh3(__m256i a, __m256i b, __m256i c, __m256i weights)
{
    return _mm256_add_epi32(
        _mm256_add_epi32(_mm256_madd_epi16(a, weights), _mm256_madd_epi16(b, weights)),
        _mm256_madd_epi16(c, weights));
}

/* The total of each of four vectors' halves, side by side in that half. */
static inline __m256i totals(__m256i a, __m256i b, __m256i c, __m256i d)
{
    const __m256i ab = _mm256_add_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    const __m256i cd = _mm256_add_epi32(_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
    return _mm256_add_epi32(_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
}

static inline void sum_two(const tpcd_row_finder *f, const uint16_t *peaks, bool divide,
                           tpcd_cluster_sums *sums)
{
    const __m256i one = _mm256_set1_epi16(1);
    const shares first = share_line(f, peaks, -2, divide), last = share_line(f, peaks, 2, divide);
    const shares before = share_line(f, peaks, -1, divide), after = share_line(f, peaks, 1, divide);
    const shares at = share_line(f, peaks, 0, divide);

    const __m256i near = _mm256_add_epi16(after.charge, before.charge);
    const __m256i far = _mm256_add_epi16(last.charge, first.charge);
    const __m256i qj = _mm256_add_epi32(
        _mm256_madd_epi16(_mm256_sub_epi16(after.charge, before.charge), one),
        _mm256_madd_epi16(_mm256_sub_epi16(last.charge, first.charge), _mm256_set1_epi16(2)));
    const __m256i qjj = _mm256_add_epi32(_mm256_madd_epi16(near, one),
                                         _mm256_madd_epi16(far, _mm256_set1_epi16(4)));
    const __m256i split_time = _mm256_or_si256(_mm256_or_si256(first.split, last.split),
                                               _mm256_or_si256(before.split, after.split));
    const __m256i split_pad =
        _mm256_madd_epi16(_mm256_or_si256(split_time, at.split), BOTH(1, 1, 0, 1, 1, 0, 0, 0));

    const __m256i low = totals(weigh3(near, far, at.charge, one),
                               weigh3(near, far, at.charge, BOTH(-2, -1, 0, 1, 2, 0, 0, 0)), qj,
                               weigh3(near, far, at.charge, BOTH(4, 1, 0, 1, 4, 0, 0, 0)));
    const __m256i high = totals(qjj, split_pad, _mm256_madd_epi16(split_time, one),
                                _mm256_madd_epi16(at.charge, BOTH(0, 0, 1, 0, 0, 0, 0, 0)));
    _mm256_storeu_si256((__m256i *)&sums[0], _mm256_permute2x128_si256(low, high, 0x20));
    _mm256_storeu_si256((__m256i *)&sums[1], _mm256_permute2x128_si256(low, high, 0x31));
}

static size_t build_clusters(const strip *s, int pads, tpcd_packed_cluster *clusters)
{
    tpcd_row_finder *f = s->f;
    const tpcd_detector *d = s->row->detector;
    uint16_t *own = f->peaks;
    size_t peaks = 0, count = 0;
    for (size_t i = 0; i < s->survivors; i++) {
        own[peaks] = f->survivors[i];
        peaks += within(f->survivors[i], 0);
    }
    own[peaks] = FIRST_OWN_CELL + TPCD_STRIP_MARGIN_PADS; /* the partner of an odd one out */
    for (size_t i = 0; i < peaks; i += 2)
        sum_two(f, own + i, d->config.share_charge, f->sums + i);
    const int least_qtot = d->least_qtot;
    for (size_t i = 0; i < peaks; i++) {
        clusters[count] = tpcd_pack_cluster(&f->sums[i], s->row->all_row, pads,
                                            own[i] % STRIDE - TPCD_STRIP_MARGIN_PADS,
                                            s->first_time + own[i] / STRIDE);
        count += f->sums[i].q >= least_qtot;
    }
    return count;
}

static void erase(const strip *s)
{
    tpcd_row_finder *f = s->f;
    for (size_t i = 0; i < s->cells; i++)
        f->charge[f->cells[i]] = 0;
    for (size_t i = 0; i < s->survivors; i++) {
        const int peak = f->survivors[i];
        for (int j = -2; j <= 2; j++)
            store_line(f->mark, peak, j, _mm_setzero_si128());
    }
}

/* A cluster's time is within two bins of its peak's, so none has far to move. */
static void sort_nearly_sorted(tpcd_packed_cluster *clusters, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const tpcd_packed_cluster moving = clusters[i];
        size_t place = i;
        for (; place > 0 && clusters[place - 1].key > moving.key; place--)
            clusters[place] = clusters[place - 1];
        clusters[place] = moving;
    }
}

size_t tpcd_cluster_row_avx2(tpcd_row_finder *finder, const tpcd_row_digits *row,
                             tpcd_packed_cluster *clusters)
{
    const int pads = row->detector->pads[row->all_row % (uint32_t)row->detector->rows];
    strip s = {.f = finder, .row = row, .any_noisy = mask_noisy_pads(finder, row, pads)};
    s.any_noisy |= mask_listed_pads(finder, row, pads);
    size_t count = 0;
    for (size_t next = 0; next < row->count;) {
        /* A strip starts at the first digit that no strip has owned, which skips empty time. */
        const int own_time = (int)row->digits[next].time;
        size_t first = next;
        while (first > 0 && (int)row->digits[first - 1].time >= own_time - TPCD_HALO_BINS)
            first--;
        s.first_time = own_time - TPCD_HALO_BINS - 1;
        fill(&s, first);
        find_peaks(&s);
        suppress_noise(&s);
        mark_sharers(&s);
        count += build_clusters(&s, pads, clusters + count);
        erase(&s);

        next = first + s.cells;
        while (next > 0 && (int)row->digits[next - 1].time >= own_time + TPCD_STRIP_BINS)
            next--;
        while (next < row->count && (int)row->digits[next].time < own_time + TPCD_STRIP_BINS)
            next++;
    }
    sort_nearly_sorted(clusters, count);
    return count;
}
