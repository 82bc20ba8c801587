/* In readout order a row's digits come in runs, so a run moves as one vector. */
#include "core/stages/clusters/chunk_avx2.h"

enum { PREFETCH_BYTES = 2048, WIDE_TIME_LIMIT = (1 << (TPCD_WORD_TIME_BITS + 8)) - 1 };

static_assert(TPCD_CHUNK_MAX_DIGITS + TPCD_CHUNK_SLACK <= UINT16_MAX, "offsets are 16 bits wide");
static_assert(WIDE_TIME_LIMIT >= (int)TPCD_MAX_BINS, "a capped time is still out of range");

/* Splits eight digits into words and rows, and returns their times from the chunk's first. */
static inline __m256i split_eight(const char *digits, __m256i first_time, uint32_t *words,
                                  uint8_t *rows)
{
    const __m128 *pairs = (const __m128 *)digits;
    const __m256 a = _mm256_loadu2_m128((const float *)(pairs + 2), (const float *)pairs);
    const __m256 b = _mm256_loadu2_m128((const float *)(pairs + 3), (const float *)(pairs + 1));
    const __m256i time =
        _mm256_sub_epi32(_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)), first_time);
    const __m256i rest = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xdd));
    const __m256i capped =
        _mm256_min_epu16(rest, _mm256_set1_epi32(TPCD_MAX_CHARGE << 16 | UINT16_MAX));
    tpcd_store256(
        words, _mm256_or_si256(_mm256_slli_epi32(_mm256_srli_epi32(capped, 8), TPCD_WORD_TIME_BITS),
                               _mm256_and_si256(time, _mm256_set1_epi32(TPCD_WORD_TIME_MASK))));
    const __m256i row_bytes = _mm256_shuffle_epi8(rest, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((__m128i *)rows, _mm_unpacklo_epi32(_mm256_castsi256_si128(row_bytes),
                                                         _mm256_extracti128_si256(row_bytes, 1)));
    return time;
}

/* Returns whether all times fit their words. */
static bool split(tpcd_chunk_memory *m, const char *digits, size_t count, const tpcd_chunk *chunk)
{
    const __m256i first_time = _mm256_set1_epi32((int)chunk->first_time);
    const uint32_t *target = chunk->words;
    __m256i bits = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        const char *eight = digits + i * sizeof(tpcd_digit);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the digits */
        __builtin_prefetch((const void *)((uintptr_t)eight + PREFETCH_BYTES));
        __builtin_prefetch(target + i, 1, 2); /* in order now, since it is written out of order */
        bits = _mm256_or_si256(bits, split_eight(eight, first_time, m->words + i, m->rows + i));
    }
    tpcd_digit last[8];
    for (size_t k = 0; k < 8; k++)
        memcpy(&last[k], digits + TPCD_MIN(i + k, count - 1) * sizeof *last, sizeof *last);
    bits = _mm256_or_si256(bits,
                           split_eight((const char *)last, first_time, m->words + i, m->rows + i));
    return _mm256_testz_si256(bits, _mm256_set1_epi32(~TPCD_WORD_TIME_MASK));
}

/* A run starts where the row changes, and at every eighth digit. */
static size_t find_runs(tpcd_chunk_memory *m, uint32_t count)
{
    size_t runs = 0;
    __m128i base = _mm_setzero_si128();
    memset(m->rows + count, 0, 33);
    for (uint32_t i = 0; i < count; i += 32) {
        const __m256i same =
            _mm256_cmpeq_epi8(tpcd_load256(m->rows + i), tpcd_load256(m->rows + i + 1));
        const uint32_t starts = _bzhi_u32(~(uint32_t)_mm256_movemask_epi8(same) << 1 | 0x01010101,
                                          TPCD_MIN(count - i, 32));
        for (int shift = 0; shift < 32; shift += 8) {
            const uint32_t mask = starts >> shift & 0xff;
            _mm_storeu_si128((__m128i *)(m->run_starts + runs),
                             _mm_add_epi16(_mm_cvtepu8_epi16(tpcd_picked_lanes(mask)), base));
            runs += (size_t)tpcd_popcount(mask);
            base = _mm_add_epi16(base, _mm_set1_epi16(8));
        }
    }
    m->run_starts[runs] = (uint16_t)count;
    return runs;
}

/* Turns the rows' counts into their places. */
static void lay_out(tpcd_chunk *chunk, uint32_t next[TPCD_MAX_ROWS])
{
    for (uint32_t row = 0, first = 0; row < TPCD_MAX_ROWS; row++) {
        const uint32_t count = next[row];
        chunk->row[row].first = (uint16_t)first;
        chunk->row[row].count = (uint16_t)count;
        next[row] = first;
        first += count ? count + TPCD_CHUNK_SLACK / TPCD_MAX_ROWS : 0;
    }
}

static void move_runs(const tpcd_chunk_memory *m, size_t runs, tpcd_chunk *chunk)
{
    uint32_t next[TPCD_MAX_ROWS] = {0}, *words = chunk->words;
#pragma GCC unroll 4
    for (size_t i = 0; i < runs; i++)
        next[m->rows[m->run_starts[i]]] += (uint32_t)(m->run_starts[i + 1] - m->run_starts[i]);
    lay_out(chunk, next);
#pragma GCC unroll 4
    for (size_t i = 0, start = 0; i < runs; i++) {
        const size_t end = m->run_starts[i + 1], row = m->rows[start], to = next[row];
        next[row] = (uint32_t)(to + end - start);
        tpcd_store256(words + to, tpcd_load256(m->words + start));
        start = end;
    }
}

static void move_singly(const tpcd_chunk_memory *m, const char *digits, size_t count,
                        tpcd_chunk *chunk)
{
    uint32_t next[TPCD_MAX_ROWS] = {0}, *words = chunk->words;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        next[m->rows[i]]++;
    lay_out(chunk, next);
    if (!chunk->wide) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            words[next[m->rows[i]]++] = m->words[i];
        return;
    }
    chunk->first_time = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t time;
        memcpy(&time, digits + i * sizeof(tpcd_digit), sizeof time);
        time = TPCD_MIN(time, (uint32_t)WIDE_TIME_LIMIT);
        const uint32_t to = next[m->rows[i]]++;
        words[to] = (m->words[i] & ~(uint32_t)TPCD_WORD_TIME_MASK) | (time & TPCD_WORD_TIME_MASK);
        chunk->high_times[to] = (uint8_t)(time >> TPCD_WORD_TIME_BITS);
    }
}

void tpcd_group_by_row_avx2(tpcd_chunk_memory *memory, const void *digits, uint32_t count,
                            tpcd_chunk *chunk)
{
    memcpy(&chunk->first_time, digits, sizeof chunk->first_time);
    chunk->wide = !split(memory, digits, count, chunk) || chunk->first_time >= TPCD_MAX_BINS;
    const size_t runs = chunk->wide ? count : find_runs(memory, count);
    if (2 * runs < count)
        move_runs(memory, runs, chunk);
    else
        move_singly(memory, digits, count, chunk);
}
