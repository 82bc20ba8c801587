/* The decoder for a CPU with AVX2. It differs in one step: a whole block of format 4, the usual
 * one, goes through three flat loops, over its cards, its groups of channels and its samples. The
 * descriptor follows the blocks, so a load of 16 bytes from within one stays in the page. */
#include "core/base/picks_avx2.h"
#include "core/stages/pages/formats.h"

enum { MAX_GROUPS = 15 * TPCD_CARD_GROUPS, SPARE = 16 };

typedef struct {
    uint8_t number[MAX_GROUPS + SPARE]; /* counted through the region's cards */
    uint8_t fired[MAX_GROUPS + SPARE];
    size_t count;
} group_list;

static_assert(TPCD_MAX_CARDS * TPCD_CARD_GROUPS <= UINT8_MAX, "a group's number is a byte");

static inline __m128i load(const void *from)
{
    return _mm_loadu_si128((const __m128i *)from);
}

TPCD_INLINE bool list_groups(tpcd_payload *p, uint32_t cards, group_list *list)
{
    const tpcd_half own = tpcd_endpoint_cards(p->endpoint);
    size_t count = 0;
    for (; cards > 0; cards--) {
        const uint32_t pair = tpcd_load16(p->bytes + p->at), card = pair & TPCD_DENSE_CARD;
        const bool all = pair & TPCD_DENSE_ALL_GROUPS;
        const uint32_t low = all ? UINT8_MAX : pair >> 8, high = all ? 3 : pair >> 6 & 3;
        const uint32_t masks = p->at + 2 - all, lows = (uint32_t)tpcd_popcount(low);
        const uint32_t groups = lows + (uint32_t)tpcd_popcount(high);
        p->at = masks + groups;
        if (p->at > p->end || card - own.first >= own.end - own.first)
            return false;
        const uint64_t each_byte = UINT64_C(0x0101010101010101);
        const uint64_t first = each_byte * card * TPCD_CARD_GROUPS;
        const uint64_t numbers[2] = {first + tpcd_picks[low],
                                     first + 8 * each_byte + tpcd_picks[high]};
        memcpy(list->number + count, &numbers[0], sizeof *numbers);
        memcpy(list->number + count + lows, &numbers[1], sizeof *numbers);
        _mm_storeu_si128((__m128i *)(list->fired + count), load(p->bytes + masks));
        count += groups;
    }
    list->count = count;
    return true;
}

TPCD_INLINE uint32_t list_places(const tpcd_payload *p, const group_list *list, uint16_t *places)
{
    const char *wired = (const char *)&p->wiring->place[p->endpoint / 2];
    uint32_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const uint32_t fired = list->fired[i];
        const __m128i bytes = _mm_add_epi16(
            _mm_mullo_epi16(_mm_cvtepu8_epi16(tpcd_picked_lanes(fired)), _mm_set1_epi16(0x0202)),
            _mm_set1_epi16(0x0100));
        _mm_storeu_si128((__m128i *)(places + count),
                         _mm_shuffle_epi8(load(wired + list->number[i] * sizeof(__m128i)), bytes));
        count += (uint32_t)tpcd_popcount(fired);
    }
    return count;
}

TPCD_INLINE void write_eight(tpcd_digit *digits, __m256i time, __m128i places,
                             const uint8_t *samples)
{
    const __m128i pairs = _mm_shuffle_epi8(
        load(samples), _mm_setr_epi8(0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11));
    const __m128i on_top = _mm_mullo_epi16(pairs, _mm_set1_epi32(1 << 16 | 16));
    const __m128i charges = _mm_slli_epi16(_mm_srli_epi16(on_top, 4), (int)tpcd_sample_shift(12));
    const __m128i halves[2] = {_mm_unpacklo_epi16(places, charges),
                               _mm_unpackhi_epi16(places, charges)};
    for (size_t k = 0; k < 2; k++)
        tpcd_store256(
            digits + 4 * k,
            _mm256_or_si256(_mm256_slli_epi64(_mm256_cvtepu32_epi64(halves[k]), 32), time));
}

TPCD_INLINE bool read_dense_block(tpcd_payload *p)
{
    group_list groups;
    uint16_t places[8 * MAX_GROUPS + SPARE];
    const uint32_t head = tpcd_load16(p->bytes + p->at);
    p->at += 2;
    if (p->at > p->end || !list_groups(p, head & 15, &groups))
        return false;
    const uint32_t count = list_places(p, &groups, places);
    const uint8_t *samples = p->bytes + p->at;
    p->at += (12 * count + 7) / 8;
    if (p->at > p->end || count > p->capacity - p->count)
        return false;
    const __m256i time = _mm256_set1_epi64x(tpcd_time_of(p, head >> 4));
    for (size_t i = 0; i < count; i += 8)
        write_eight(p->digits + p->count + i, time, load(places + i), samples + i * 12 / 8);
    p->count += count;
    return true;
}

/* A function apart, so that the rest of a page's decoding leaves its loop all the registers. */
static __attribute__((noinline)) uint32_t count_after_rows(tpcd_payload p, uint32_t format,
                                                           uint32_t crossing, uint32_t records)
{
    return p.digits && tpcd_read_rows(&p, format, crossing, records) ? p.count : UINT32_MAX;
}

TPCD_INLINE bool read_rows(tpcd_payload *p, uint32_t format, uint32_t crossing, uint32_t records)
{
    p->count = count_after_rows(*p, format, crossing, records);
    return p->count != UINT32_MAX;
}

#define TPCD_READ_ROWS read_rows
#define TPCD_READ_WHOLE_DENSE_BLOCK read_dense_block
#include "core/stages/pages/pages.h"

__attribute__((nonnull)) tpcd_page_tally tpcd_decode_page_avx2(const tpcd_page_stream *stream,
                                                               uint32_t index, tpcd_digit *digits)
{
    return tpcd_decode_page(stream, index, digits, TPCD_PAGE_MAX_DIGITS);
}
