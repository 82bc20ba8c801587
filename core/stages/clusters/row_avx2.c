/* The steps are those of tiles.h, on a strip of time that is mapped while it is in the cache. Each
 * step works on a shorter list than the one before, and almost without branches:
 *
 *   digits      are mapped
 *   candidates  top their neighbours in the list, and are checked against the map
 *   peaks       are searched for close pairs
 *   pairs       settle which peaks are noise, and which share cells with another
 *   sharers     mark their cells
 *   own peaks   are summed, 16 at a time */
#include "core/stages/clusters/row_avx2.h"

#include "core/stages/clusters/masks_avx2.h"
#include "core/stages/clusters/sums_avx2.h"

enum {
    STRIDE = TPCD_LINE_CELLS,
    FIRST_OWN_CELL = (1 + TPCD_HALO_BINS) * STRIDE,
    QUIET_CELL = (TPCD_STRIP_LINES + TPCD_QUIET_LINES / 2) * STRIDE + TPCD_STRIP_MARGIN_PADS,
    SHARING_REACH = 4, /* in pads and bins: two peaks further apart have no cell in common */
};

static_assert(TPCD_STRIP_CELLS <= UINT16_MAX, "cells are listed in 16 bits");

typedef struct {
    tpcd_row_finder *f;
    const tpcd_row_digits *row;
    bool any_masked;
    const uint32_t *candidates;
    tpcd_row_span run_candidates[TPCD_ROW_RUNS]; /* of the whole row */

    int first_time;  /* of line 0 */
    uint32_t origin; /* a row's cell minus this is the strip's */
    tpcd_row_span digits[TPCD_ROW_RUNS];
    size_t peaks, pairs, rivals, sharers, own;
} strip;

/* All ones where the digit `step` further in the list is on the next pad that way, and wins. */
static inline __m256i beaten(const uint32_t *cell, const tpcd_signal *signal, int step)
{
    const __m256i beside = _mm256_add_epi32(tpcd_load256(cell), _mm256_set1_epi32(step));
    return _mm256_and_si256(_mm256_cmpeq_epi32(tpcd_load256(cell + step), beside),
                            _mm256_cmpgt_epi32(tpcd_load256(signal + step), tpcd_load256(signal)));
}

static void list_candidates(strip *s)
{
    const tpcd_digit_columns d = s->row->digits;
    uint32_t *candidates = s->row->spare.cell;
    d.cell[-1] = d.cell[s->row->count] = 0;
    d.signal[-1] = d.signal[s->row->count] = (tpcd_signal){0};
    const __m256i threshold = _mm256_set1_epi32(s->row->detector->peak_above << 16 | UINT16_MAX);
    size_t count = 0;
    for (int run = 0; run < TPCD_ROW_RUNS; run++) {
        const tpcd_row_span digits = tpcd_run_of(s->row, run);
        s->run_candidates[run].first = count;
        for (size_t i = digits.first; i < digits.end; i += 8) {
            const __m256i lost = _mm256_or_si256(beaten(d.cell + i, d.signal + i, -1),
                                                 beaten(d.cell + i, d.signal + i, 1));
            const __m256i high = _mm256_cmpgt_epi32(tpcd_load256(d.signal + i), threshold);
            const uint32_t mask = _bzhi_u32(tpcd_mask_of(_mm256_andnot_si256(lost, high)),
                                            (uint32_t)TPCD_MIN(digits.end - i, 8));
            tpcd_store256(candidates + count, tpcd_pick(mask, tpcd_load256(d.cell + i)));
            count += (size_t)tpcd_popcount(mask);
        }
        s->run_candidates[run].end = count;
    }
    s->candidates = candidates;
}

/* False if two digits share a cell. */
static bool fill(const strip *s, tpcd_row_span digits)
{
    uint16_t *restrict charge = s->f->maps.charge, before = 0;
    const uint32_t *cell = s->row->digits.cell, origin = s->origin;
    const tpcd_signal *signal = s->row->digits.signal;
    if (s->row->may_repeat) {
#pragma GCC unroll 8
        for (size_t i = digits.first; i < digits.end; i++) {
            before |= charge[cell[i] - origin];
            charge[cell[i] - origin] = signal[i].charge;
        }
    } else {
#pragma GCC unroll 8
        for (size_t i = digits.first; i < digits.end; i++)
            charge[cell[i] - origin] = signal[i].charge;
    }
    return !before;
}

/* For each of four cells, four charges from one pad below it on. */
TPCD_INLINE __m256i load_around(const uint16_t *line, const uint32_t *cells)
{
    __m256i four[4];
    for (int k = 0; k < 4; k++) {
        long long charges;
        memcpy(&charges, line + cells[k] - 1, sizeof charges);
        four[k] = _mm256_set1_epi64x(charges);
    }
    return _mm256_blend_epi32(_mm256_blend_epi32(four[0], four[1], 0x0c),
                              _mm256_blend_epi32(four[2], four[3], 0xc0), 0xf0);
}

/* A bit for each of four groups of four charges whose first three are 0. */
TPCD_INLINE uint32_t three_zeros(__m256i groups)
{
    return (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(
        _mm256_cmpeq_epi64(_mm256_slli_epi64(groups, 16), _mm256_setzero_si256())));
}

/* Bits 0 to 3 say which of four cells are maxima. A neighbour that wins a tie counts one more. Bits
 * 8 to 11 say which are specks: with no neighbour, and at most the charge `speck`, which is in the
 * second place of each group. */
TPCD_INLINE uint32_t four_maxima(const uint16_t *charge, const uint32_t *cells, __m256i speck)
{
    const __m256i earlier = load_around(charge - STRIDE, cells),
                  beside = load_around(charge, cells), later = load_around(charge + STRIDE, cells);
    const __m256i not_later = _mm256_max_epi16(earlier, beside);
    const __m256i greatest =
        _mm256_max_epi16(_mm256_add_epi16(not_later, _mm256_set1_epi64x(0x100000000)),
                         _mm256_add_epi16(later, _mm256_set1_epi64x(0x100010000)));
    const __m256i own = _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(beside, 0x55), 0x55);
    const __m256i rest =
        _mm256_or_si256(_mm256_or_si256(earlier, later), _mm256_subs_epu16(beside, speck));
    return three_zeros(_mm256_cmpgt_epi16(greatest, own)) | three_zeros(rest) << 8;
}

/* Writes the chosen ones of eight cells, and returns how many. */
TPCD_INLINE size_t list_cells(uint16_t *to, uint32_t chosen, __m256i cells)
{
    const __m256i picked = tpcd_pick(chosen, cells);
    _mm_storeu_si128((__m128i *)to, _mm_packus_epi32(_mm256_castsi256_si128(picked),
                                                     _mm256_extracti128_si256(picked, 1)));
    return (size_t)tpcd_popcount(chosen);
}

/* Lists each as twice its cell, plus 1 for a speck. */
static size_t find_peaks_in_run(const strip *s, int run, uint32_t *peaks)
{
    const tpcd_row_finder *f = s->f;
    const uint32_t *candidates = s->candidates;
    const size_t first = tpcd_first_at(candidates, s->run_candidates[run], s->first_time + 2);
    const size_t end =
        tpcd_first_at(candidates, s->run_candidates[run], s->first_time + TPCD_STRIP_LINES - 2);
    const __m256i origin = _mm256_set1_epi32((int)s->origin);
    const int64_t most_in_speck =
        TPCD_MIN(TPCD_MAX(s->row->detector->least_qtot - 1, 0), (int)TPCD_MAX_CHARGE);
    const __m256i speck = _mm256_set1_epi64x(most_in_speck << 16);
    size_t count = 0;
    for (size_t i = first; i < end; i += 8) {
        /* Lanes beyond the end may hold anything, and are kept within the map. */
        const __m256i eight = _mm256_max_epu32(
            _mm256_min_epu32(_mm256_sub_epi32(tpcd_load256(candidates + i), origin),
                             _mm256_set1_epi32(QUIET_CELL)),
            _mm256_set1_epi32(STRIDE + 1));
        uint32_t cells[8];
        tpcd_store256(cells, eight);
        __asm__("" : "+m"(cells)); /* loads are cheaper than extracting lanes */
        const uint32_t bits = four_maxima(f->maps.charge, cells, speck) |
                              four_maxima(f->maps.charge, cells + 4, speck) << 4;
        const uint32_t mask = _bzhi_u32(bits, (uint32_t)TPCD_MIN(end - i, 8));
        const __m256i specks =
            _mm256_srli_epi32(_mm256_sllv_epi32(_mm256_set1_epi32((int)bits),
                                                _mm256_setr_epi32(23, 22, 21, 20, 19, 18, 17, 16)),
                              31);
        tpcd_store256(peaks + count,
                      tpcd_pick(mask, _mm256_or_si256(_mm256_add_epi32(eight, eight), specks)));
        count += (size_t)tpcd_popcount(mask);
    }
    return count;
}

static void find_peaks(strip *s)
{
    tpcd_row_finder *f = s->f;
    uint32_t *all = f->found[0], *second = f->found[1];
    size_t firsts = find_peaks_in_run(s, 0, all);
    size_t seconds = s->digits[1].first < s->digits[1].end ? find_peaks_in_run(s, 1, second) : 0;
    const size_t count = firsts + seconds;
    while (firsts && seconds) { /* merges from the end; cells of different bins sort by time */
        const uint32_t a = all[firsts - 1], b = second[seconds - 1];
        all[firsts + seconds - 1] = TPCD_MAX(a, b);
        firsts -= a > b;
        seconds -= a <= b;
    }
    memcpy(all, second, seconds * sizeof *second);

    s->peaks = s->any_masked ? 0 : count;
    for (size_t i = 0; s->any_masked && i < count; i++) {
        all[s->peaks] = all[i];
        s->peaks += f->healthy[all[s->peaks] / 2 % STRIDE];
    }
}

/* Sixteen numbers below 2¹⁶, in their order. */
TPCD_INLINE __m256i narrowed(__m256i low, __m256i high)
{
    return _mm256_permute4x64_epi64(_mm256_packus_epi32(low, high), 0xd8);
}

/* A speck is too small for a cluster, and has no charge that another peak could share. It can only
 * suppress a rival, as a peak that is suppressed itself does. */
static void locate_peaks(const strip *s)
{
    tpcd_row_finder *f = s->f;
    for (size_t i = 0, peaks = s->peaks; i < peaks; i += TPCD_BATCH) {
        static_assert(STRIDE == 32 * 9, "a shift and a product divide by it");
        const __m256i low = tpcd_load256(f->found[0] + i), high = tpcd_load256(f->found[0] + i + 8);
        const __m256i cell = narrowed(_mm256_srli_epi32(low, 1), _mm256_srli_epi32(high, 1));
        const __m256i one = _mm256_set1_epi32(1);
        const __m256i speck = narrowed(_mm256_and_si256(low, one), _mm256_and_si256(high, one));
        tpcd_store256(f->peaks + i, cell);
        const __m256i line =
            _mm256_mulhi_epu16(_mm256_srli_epi16(cell, 5), _mm256_set1_epi16(65536 / 9 + 1));
        tpcd_store256(f->peak_line + i, line);
        tpcd_store256(f->peak_column + i,
                      _mm256_sub_epi16(cell, _mm256_mullo_epi16(line, _mm256_set1_epi16(STRIDE))));
        _mm_storeu_si128(
            (__m128i *)(f->suppressed + i),
            _mm_packus_epi16(_mm256_castsi256_si128(speck), _mm256_extracti128_si256(speck, 1)));
        memset(f->crowded + i, 0, TPCD_BATCH);
    }
    /* Lanes beyond the end are far from every peak, and from each other. */
    for (size_t i = 0; i < TPCD_BATCH; i++)
        f->peak_line[s->peaks + i] = (uint16_t)((i + 2) * TPCD_STRIP_LINES);
}

/* Lists the chosen ones of the eight pairs from `first` on. Returns the list's new end. */
TPCD_INLINE tpcd_peak_pair *list_pairs(tpcd_peak_pair *end, uint8_t chosen, __m256i first)
{
    const __m256i lanes = _mm256_cvtepu8_epi32(tpcd_picked_lanes(chosen));
    tpcd_store256(end,
                  _mm256_add_epi16(first, _mm256_or_si256(lanes, _mm256_slli_epi32(lanes, 16))));
    return end + tpcd_popcount(chosen);
}

TPCD_INLINE __m256i at_most(__m256i values, int limit)
{
    return _mm256_cmpgt_epi16(_mm256_set1_epi16((int16_t)(limit + 1)), values);
}

/* Peaks are in order of time, so each is compared with the next, the second next, and so on. */
static void find_pairs(strip *s)
{
    tpcd_row_finder *f = s->f;
    tpcd_peak_pair *pairs = f->pairs, *rivals = f->rivals;
    for (size_t i = 0, peaks = s->peaks; i < peaks; i += TPCD_BATCH) {
        const __m256i line = tpcd_load256(f->peak_line + i),
                      column = tpcd_load256(f->peak_column + i);
        __m256i low = _mm256_set1_epi16((int16_t)i);
        for (size_t other = i + 1;; other++) {
            const __m256i bins = _mm256_sub_epi16(tpcd_load256(f->peak_line + other), line);
            const __m256i pads =
                _mm256_abs_epi16(_mm256_sub_epi16(tpcd_load256(f->peak_column + other), column));
            const __m256i timely = at_most(bins, SHARING_REACH);
            if (!_mm256_movemask_epi8(timely))
                break;
            /* Its bytes: close and rival among the low eight, then among the high eight. */
            const uint32_t mask = (uint32_t)_mm256_movemask_epi8(_mm256_packs_epi16(
                _mm256_and_si256(timely, at_most(pads, SHARING_REACH)),
                _mm256_and_si256(at_most(bins, TPCD_RIVAL_BINS), at_most(pads, TPCD_RIVAL_PADS))));
            low = _mm256_add_epi16(low, _mm256_set1_epi32(1 << 16));
            const __m256i high = _mm256_add_epi16(low, _mm256_set1_epi16(TPCD_BATCH / 2));
            pairs = list_pairs(list_pairs(pairs, (uint8_t)mask, low), (uint8_t)(mask >> 16), high);
            rivals = list_pairs(list_pairs(rivals, (uint8_t)(mask >> 8), low),
                                (uint8_t)(mask >> 24), high);
        }
    }
    s->pairs = (size_t)(pairs - f->pairs);
    s->rivals = (size_t)(rivals - f->rivals);
}

/* The lower peak of a pair is noise, unless a valley parts it from the other. */
static void suppress_noise(const strip *s)
{
    tpcd_row_finder *f = s->f;
    for (size_t i = 0, rivals = s->rivals; i < rivals; i++) {
        const size_t a = f->rivals[i].first, b = f->rivals[i].second;
        const int rise = f->maps.charge[f->peaks[b]] - f->maps.charge[f->peaks[a]];
        const size_t low = a ^ ((a ^ b) & tpcd_ones_if(rise < 0)), high = a ^ b ^ low;
        const int pads = f->peak_column[high] - f->peak_column[low];
        const int bins = f->peak_line[high] - f->peak_line[low];
        f->suppressed[low] |=
            (rise != 0) & !tpcd_parted_from(f->maps.charge + f->peaks[low], STRIDE, pads, bins);
    }
}

TPCD_INLINE __m256i where_set(const uint8_t *flags)
{
    return _mm256_cmpgt_epi32(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)flags)),
                              _mm256_setzero_si256());
}

/* Lists the peaks that are left: those close to another, and those that this strip owns. */
static void sort_out_peaks(strip *s)
{
    tpcd_row_finder *f = s->f;
    for (size_t i = 0, pairs = s->pairs; i < pairs; i++) {
        const size_t a = f->pairs[i].first, b = f->pairs[i].second;
        const uint8_t both = 1 ^ (f->suppressed[a] | f->suppressed[b]);
        f->crowded[a] |= both;
        f->crowded[b] |= both;
    }
    size_t sharers = 0, own = 0;
    for (size_t i = 0, peaks = s->peaks; i < peaks; i += 8) {
        const uint32_t live = _bzhi_u32(0xff, (uint32_t)TPCD_MIN(peaks - i, 8));
        const __m256i cell =
            _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(f->peaks + i)));
        const __m256i crowded = where_set(f->crowded + i);
        const __m256i within = _mm256_and_si256(
            _mm256_cmpgt_epi32(cell, _mm256_set1_epi32(FIRST_OWN_CELL - 1)),
            _mm256_cmpgt_epi32(_mm256_set1_epi32(FIRST_OWN_CELL + TPCD_STRIP_BINS * STRIDE), cell));
        const uint32_t owned =
            live & tpcd_mask_of(_mm256_andnot_si256(where_set(f->suppressed + i), within));
        list_cells(f->own_marks + own, owned,
                   _mm256_blendv_epi8(_mm256_set1_epi32(QUIET_CELL), cell, crowded));
        own += list_cells(f->own + own, owned, cell);
        sharers += list_cells(f->sharers + sharers, live & tpcd_mask_of(crowded), cell);
    }
    for (size_t i = 0; i < TPCD_BATCH; i++)
        f->own[own + i] = f->own_marks[own + i] = QUIET_CELL;
    s->sharers = sharers;
    s->own = own;
}

/* Eight cells, from two pads below the peak on. */
static inline __m128i line_of(const uint16_t *map, int peak, int bins)
{
    return _mm_loadu_si128((const __m128i *)(map + (peak + bins * STRIDE - 2)));
}

static inline void store_line(uint16_t *map, int peak, int bins, __m128i line)
{
    _mm_storeu_si128((__m128i *)(map + (peak + bins * STRIDE - 2)), line);
}

static void mark_sharers(const strip *s)
{
    const __m128i toward = _mm_setr_epi8(2, 3, 2, 3, 4, 5, 6, 7, 6, 7, -1, -1, -1, -1, -1, -1);
    const __m128i ends = _mm_setr_epi16(1, 0, 0, 0, 1, 0, 0, 0);
    const __m128i middle = _mm_setr_epi16(0, TPCD_INNER, TPCD_INNER, TPCD_INNER, 0, 0, 0, 0);
    tpcd_row_finder *f = s->f;
    uint16_t *mark = f->maps.mark;
    /* Successive sharers have cells in common, and a load that overlaps a recent store has to wait.
     * So they are taken a quarter of the list apart. */
    const size_t sharers = s->sharers, quarter = (sharers + 3) / 4;
    for (size_t turn = 0; turn < 4 * quarter; turn++) {
        const size_t i = turn % 4 * quarter + turn / 4;
        if (i >= sharers)
            continue;
        const int peak = f->sharers[i];
        const __m128i healthy = line_of(f->healthy, f->sharers[i] % STRIDE, 0);
        for (int j = -1; j <= 1; j++) {
            const __m128i connected =
                _mm_shuffle_epi8(_mm_min_epi16(line_of(f->maps.charge, peak, j), healthy), toward);
            const __m128i own = _mm_or_si128(_mm_and_si128(connected, ends), middle);
            store_line(mark, peak, j, _mm_add_epi16(line_of(mark, peak, j), own));
            if (j)
                store_line(mark, peak, 2 * j, _mm_add_epi16(line_of(mark, peak, 2 * j), connected));
        }
    }
}

/* Adds the strip's clusters to `count` earlier ones. */
static size_t build_clusters(const strip *s, tpcd_packed_cluster *clusters, size_t count)
{
    const tpcd_row_finder *f = s->f;
    const tpcd_row_digits *row = s->row;
    const int least_qtot = row->detector->least_qtot;
    for (size_t first = 0; first < s->own; first += TPCD_BATCH) {
        tpcd_batch_sums b;
        tpcd_sum_batch(&f->maps, f->own + first, f->own_marks + first,
                       row->detector->config.share_charge, &b);
        uint64_t keys[TPCD_BATCH], payloads[TPCD_BATCH];
        for (size_t k = 0; k < TPCD_BATCH; k++) { /* the compiler vectorises this */
            const tpcd_cluster_sums sums = {
                TPCD_MAX(b.q[k], 1), b.qi[k],         b.qj[k],  b.qii[k], b.qjj[k],
                b.split_pad[k],      b.split_time[k], b.qmax[k]};
            const uint16_t cell = f->own[first + k];
            const tpcd_packed_cluster packed = tpcd_pack_cluster(
                &sums, row->all_row, (int)row->pads, cell % STRIDE - TPCD_STRIP_MARGIN_PADS,
                s->first_time + cell / STRIDE);
            keys[k] = packed.key;
            payloads[k] = packed.payload;
        }
        for (size_t k = 0, left = TPCD_MIN(s->own - first, (size_t)TPCD_BATCH); k < left; k++) {
            clusters[count] = (tpcd_packed_cluster){keys[k], payloads[k]};
            count += b.q[k] >= least_qtot;
        }
    }
    return count;
}

/* An insertion sort, since a cluster's time is within two bins of its peak's. One in five moves,
 * and few of those by more than a place, so the first step has no branch. */
static void order_clusters(tpcd_packed_cluster *clusters, size_t count)
{
    if (!count)
        return;
    tpcd_packed_cluster greatest = clusters[0];
    uint64_t second_key = 0;
    for (size_t i = 1; i < count; i++) {
        const tpcd_packed_cluster next = clusters[i];
        const uint64_t swap = 0 - (uint64_t)(next.key > greatest.key);
        const uint64_t key = (next.key ^ greatest.key) & swap,
                       payload = (next.payload ^ greatest.payload) & swap;
        const tpcd_packed_cluster lesser = {next.key ^ key, next.payload ^ payload};
        greatest = (tpcd_packed_cluster){greatest.key ^ key, greatest.payload ^ payload};
        size_t place = i - 1;
        if (lesser.key < second_key)
            for (; place > 0 && clusters[place - 1].key > lesser.key; place--)
                clusters[place] = clusters[place - 1];
        clusters[place] = lesser;
        second_key = TPCD_MAX(second_key, lesser.key);
    }
    clusters[count - 1] = greatest;
}

static void erase(const strip *s)
{
    tpcd_row_finder *f = s->f;
    const uint32_t *cell = s->row->digits.cell, origin = s->origin;
    for (int run = 0; run < TPCD_ROW_RUNS; run++) {
        const tpcd_row_span digits = s->digits[run];
#pragma GCC unroll 8
        for (size_t i = digits.first; i < digits.end; i++)
            f->maps.charge[cell[i] - origin] = 0;
    }
    for (size_t i = 0, sharers = s->sharers; i < sharers; i++) {
        const int peak = f->sharers[i];
        for (int j = -2; j <= 2; j++)
            store_line(f->maps.mark, peak, j, _mm_setzero_si128());
    }
}

/* Maps a strip whose own time starts here. False, with the map erased, if a cell is repeated. */
static bool open_strip(strip *s, int own_time)
{
    const uint32_t *cells = s->row->digits.cell;
    s->first_time = own_time - TPCD_HALO_BINS - 1;
    s->origin = (uint32_t)(s->first_time * STRIDE - TPCD_STRIP_MARGIN_PADS);
    for (int run = 0; run < TPCD_ROW_RUNS; run++)
        s->digits[run] = (tpcd_row_span){
            tpcd_first_at(cells, tpcd_run_of(s->row, run), s->first_time + 1),
            tpcd_first_at(cells, tpcd_run_of(s->row, run), s->first_time + TPCD_STRIP_LINES - 1)};
    s->sharers = 0;
    if (fill(s, s->digits[0]) && fill(s, s->digits[1]))
        return true;
    erase(s);
    return false;
}

/* A strip starts at the first digit that no strip has owned, which skips empty time. */
static int next_time(const tpcd_row_digits *row, int from)
{
    uint32_t time = row->bins;
    for (int run = 0; run < TPCD_ROW_RUNS; run++) {
        const size_t next = tpcd_first_at(row->digits.cell, tpcd_run_of(row, run), from);
        if (next < tpcd_run_of(row, run).end)
            time = TPCD_MIN(time, row->digits.cell[next] / STRIDE);
    }
    return (int)time;
}

static bool cluster_strips(strip *s, tpcd_packed_cluster *clusters, size_t *count)
{
    const tpcd_row_digits *row = s->row;
    list_candidates(s);
    for (int time = next_time(row, 0); time < (int)row->bins;
         time = next_time(row, time + TPCD_STRIP_BINS)) {
        if (!open_strip(s, time))
            return false;
        find_peaks(s);
        locate_peaks(s);
        find_pairs(s);
        if (row->detector->config.suppress_noise)
            suppress_noise(s);
        sort_out_peaks(s);
        mark_sharers(s);
        *count = build_clusters(s, clusters, *count);
        erase(s);
    }
    order_clusters(clusters, *count);
    return true;
}

tpcd_row_outcome tpcd_cluster_row_avx2(tpcd_row_finder *finder, tpcd_row_digits *row,
                                       tpcd_packed_cluster *clusters)
{
    for (;; tpcd_drop_repeats_avx2(row)) { /* rare, and then the second try succeeds */
        for (int column = 0; column < STRIDE; column++)
            finder->healthy[column] = 1;
        tpcd_row_outcome outcome = {.noisy_pads = tpcd_mask_noisy_pads_avx2(finder, row)};
        strip s = {.f = finder,
                   .row = row,
                   .any_masked = tpcd_mask_listed_pads_avx2(finder, row) || outcome.noisy_pads};
        if (cluster_strips(&s, clusters, &outcome.count))
            return outcome;
    }
}
