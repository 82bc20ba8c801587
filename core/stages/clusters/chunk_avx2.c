/* In readout order a row's digits come in runs, so a run moves as one vector. */
#include "core/stages/clusters/chunk_avx2.h"

enum {
    STEP = 8, /* runs or digits whose loads all come before their stores; see strip_avx2.h */
    SPLIT_STEP = 32,
    LINE_BYTES = 64,
    AHEAD_BYTES = 2048, /* in the digits */
    AHEAD_WORDS = 24,   /* in a row's words */
    WIDE_TIME_LIMIT = (1 << (TPCD_WORD_TIME_BITS + 8)) - 1,
};

static_assert(TPCD_CHUNK_MAX_DIGITS + TPCD_CHUNK_SLACK <= UINT16_MAX, "offsets are 16 bits wide");
static_assert(WIDE_TIME_LIMIT >= (int)TPCD_MAX_BINS, "a capped time is still out of range");

/* Splitting waits for main memory, and the other loops do not. So each of their steps fetches a
 * line of the digits that follow, which are most likely the next chunk. They need not exist. */
TPCD_INLINE uintptr_t fetch_line(uintptr_t line)
{
    TPCD_PREFETCH((const char *)line, 0); /* NOLINT(performance-no-int-to-ptr) */
    return line + LINE_BYTES;
}

/* Makes words of eight digits, and returns their rows. A word is right only if its time fits. */
TPCD_INLINE __m256i split_eight(const char *digits, __m256i first_time, uint32_t *words,
                                __m256i *time_bits)
{
    const __m128 *pairs = (const __m128 *)digits;
    const __m256 a = _mm256_loadu2_m128((const float *)(pairs + 2), (const float *)pairs);
    const __m256 b = _mm256_loadu2_m128((const float *)(pairs + 3), (const float *)(pairs + 1));
    const __m256i time =
        _mm256_sub_epi32(_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)), first_time);
    const __m256i rest = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xdd));
    const __m256i capped = _mm256_and_si256(
        _mm256_min_epu16(rest, _mm256_set1_epi32(TPCD_MAX_CHARGE << 16 | UINT16_MAX)),
        _mm256_set1_epi32(~UINT8_MAX));
    tpcd_store256(words, _mm256_or_si256(_mm256_slli_epi32(capped, TPCD_WORD_TIME_BITS - 8), time));
    *time_bits = _mm256_or_si256(*time_bits, time);
    return _mm256_and_si256(rest, _mm256_set1_epi32(UINT8_MAX));
}

TPCD_INLINE void split_step(tpcd_chunk_memory *m, size_t first, const char *digits,
                            __m256i first_time, __m256i *time_bits)
{
    __m256i rows[4];
    for (size_t k = 0; k < 4; k++)
        rows[k] = split_eight(digits + 8 * k * sizeof(tpcd_digit), first_time,
                              m->words + first + 8 * k, time_bits);
    const __m256i bytes = _mm256_packus_epi16(_mm256_packus_epi32(rows[0], rows[1]),
                                              _mm256_packus_epi32(rows[2], rows[3]));
    tpcd_store256(m->rows + first,
                  _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

/* Returns whether all times fit their words. */
static bool split(tpcd_chunk_memory *m, const char *digits, size_t count, const tpcd_chunk *chunk)
{
    const __m256i first_time = _mm256_set1_epi32((int)chunk->first_time);
    __m256i bits = _mm256_setzero_si256();
    size_t i = 0;
    const uint32_t *target = chunk->words;
    for (; i + SPLIT_STEP <= count; i += SPLIT_STEP) {
        const char *step = digits + i * sizeof(tpcd_digit);
        for (size_t byte = 0; byte < SPLIT_STEP * sizeof(tpcd_digit); byte += LINE_BYTES)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the digits */
            __builtin_prefetch((const void *)((uintptr_t)step + AHEAD_BYTES + byte));
        /* In order now, since it is written out of order. */
        for (size_t word = 0; word < SPLIT_STEP; word += LINE_BYTES / sizeof *target)
            __builtin_prefetch(target + i + word, 1, 2);
        split_step(m, i, step, first_time, &bits);
    }
    tpcd_digit last[SPLIT_STEP];
    for (size_t k = 0; k < SPLIT_STEP; k++)
        memcpy(&last[k], digits + TPCD_MIN(i + k, count - 1) * sizeof *last, sizeof *last);
    split_step(m, i, (const char *)last, first_time, &bits);
    return _mm256_testz_si256(bits, _mm256_set1_epi32(~TPCD_WORD_TIME_MASK));
}

/* A run starts where the row changes, and at every eighth digit. */
static size_t find_runs(tpcd_chunk_memory *m, uint32_t count, uintptr_t later)
{
    size_t runs = 0;
    __m128i base = _mm_setzero_si128();
    memset(m->rows + count, 0, 33);
    for (uint32_t i = 0; i < count; i += 32) {
        const __m256i same =
            _mm256_cmpeq_epi8(tpcd_load256(m->rows + i), tpcd_load256(m->rows + i + 1));
        const uint32_t starts = _bzhi_u32(~(uint32_t)_mm256_movemask_epi8(same) << 1 | 0x01010101,
                                          TPCD_MIN(count - i, 32));
        later = fetch_line(later);
        __m128i lanes[4], rows[4];
        for (size_t k = 0; k < 4; k++) {
            lanes[k] = tpcd_picked_lanes(starts >> 8 * k & 0xff);
            rows[k] = _mm_loadl_epi64((const __m128i *)(m->rows + i + 8 * k));
        }
        for (size_t k = 0; k < 4; k++) {
            const uint32_t mask = starts >> 8 * k & 0xff;
            _mm_storeu_si128((__m128i *)(m->run_starts + runs),
                             _mm_add_epi16(_mm_cvtepu8_epi16(lanes[k]), base));
            _mm_storel_epi64((__m128i *)(m->run_rows + runs), _mm_shuffle_epi8(rows[k], lanes[k]));
            runs += (size_t)tpcd_popcount(mask);
            base = _mm_add_epi16(base, _mm_set1_epi16(8));
        }
    }
    /* Empty runs fill the last step. */
    _mm_storeu_si128((__m128i *)(m->run_starts + runs), _mm_set1_epi16((int16_t)count));
    memset(m->run_rows + runs, m->rows[count - 1], STEP);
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

static void move_runs(tpcd_chunk_memory *m, size_t runs, uintptr_t later, tpcd_chunk *chunk)
{
    uint32_t next[TPCD_MAX_ROWS] = {0}, *words = chunk->words;
    for (size_t i = 0, start = 0; i < runs; i += STEP) {
        uint64_t rows;
        memcpy(&rows, m->run_rows + i, sizeof rows);
        later = fetch_line(later);
        TPCD_UNROLLED
        for (size_t k = 0; k < STEP; k++, rows >>= 8) {
            const size_t end = m->run_starts[i + k + 1], rank = next[rows & 0xff];
            m->ranks[i + k] = (uint16_t)rank;
            next[rows & 0xff] = (uint32_t)(rank + end - start);
            start = end;
        }
    }
    lay_out(chunk, next);
    for (size_t i = 0; i < runs; i += STEP) {
        size_t to[STEP];
        __m256i run[STEP];
        later = fetch_line(later);
        TPCD_UNROLLED
        for (size_t k = 0; k < STEP; k++) {
            to[k] = next[m->run_rows[i + k]] + m->ranks[i + k];
            run[k] = tpcd_load256(m->words + m->run_starts[i + k]);
        }
        TPCD_UNROLLED
        for (size_t k = 0; k < STEP; k++) {
            __builtin_prefetch(words + to[k] + AHEAD_WORDS, 1); /* for the row's next runs */
            tpcd_store256(words + to[k], run[k]);
        }
    }
}

static void move_singly(tpcd_chunk_memory *m, const char *digits, size_t count, tpcd_chunk *chunk)
{
    uint32_t next[TPCD_MAX_ROWS] = {0}, *words = chunk->words;
    const size_t whole = count / STEP * STEP;
    for (size_t i = 0; i < whole; i += STEP) {
        uint64_t rows;
        memcpy(&rows, m->rows + i, sizeof rows);
        TPCD_UNROLLED
        for (size_t k = 0; k < STEP; k++, rows >>= 8)
            m->ranks[i + k] = (uint16_t)next[rows & 0xff]++;
    }
    for (size_t i = whole; i < count; i++)
        m->ranks[i] = (uint16_t)next[m->rows[i]]++;
    lay_out(chunk, next);
    if (!chunk->wide) {
        for (size_t i = 0; i < whole; i += STEP) {
            size_t to[STEP];
            TPCD_UNROLLED
            for (size_t k = 0; k < STEP; k++)
                to[k] = next[m->rows[i + k]] + m->ranks[i + k];
            TPCD_UNROLLED
            for (size_t k = 0; k < STEP; k++)
                words[to[k]] = m->words[i + k];
        }
        for (size_t i = whole; i < count; i++)
            words[next[m->rows[i]] + m->ranks[i]] = m->words[i];
        return;
    }
    chunk->first_time = 0;
    for (size_t i = 0; i < count; i++) {
        const tpcd_any_digit digit = tpcd_digit_in(digits + i * sizeof(tpcd_digit), false);
        const uint32_t time = TPCD_MIN(digit.time, (uint32_t)WIDE_TIME_LIMIT);
        const uint32_t signal =
            (uint32_t)TPCD_MIN(digit.charge, (int)TPCD_MAX_CHARGE) << 8 | digit.pad;
        const uint32_t to = next[m->rows[i]] + m->ranks[i];
        words[to] = signal << TPCD_WORD_TIME_BITS | (time & TPCD_WORD_TIME_MASK);
        chunk->high_times[to] = (uint8_t)(time >> TPCD_WORD_TIME_BITS);
    }
}

void tpcd_group_by_row_avx2(tpcd_chunk_memory *memory, const void *digits, uint32_t count,
                            tpcd_chunk *chunk)
{
    memcpy(&chunk->first_time, digits, sizeof chunk->first_time);
    chunk->wide = !split(memory, digits, count, chunk) || chunk->first_time >= TPCD_MAX_BINS;
    uintptr_t later = (uintptr_t)digits + count * sizeof(tpcd_digit);
    const size_t runs = chunk->wide ? count : find_runs(memory, count, later);
    if (4 * runs < 3 * count)
        move_runs(memory, runs, later + count / SPLIT_STEP * LINE_BYTES, chunk);
    else
        move_singly(memory, digits, count, chunk);
}
