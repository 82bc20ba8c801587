/* Reads the payload of one page, in each of the four formats. Every read and write is checked
 * against its bounds first. A function returns false if the bytes break the format. */
#ifndef TPCD_CORE_STAGES_PAGES_FORMATS_H
#define TPCD_CORE_STAGES_PAGES_FORMATS_H

#include "core/stages/pages/layout.h"

typedef struct {
    const uint8_t *bytes;
    uint32_t at, end; /* the next byte, and the payload's end */
    uint32_t endpoint;
    uint32_t orbit_crossing; /* the orbit's first, from the frame's start */
    const tpcd_wiring *wiring;
    tpcd_digit *digits; /* NULL to check and count only */
    uint32_t count, capacity;
} tpcd_payload;

TPCD_INLINE uint32_t tpcd_time_of(const tpcd_payload *p, uint32_t crossing)
{
    return (p->orbit_crossing + crossing) / TPCD_BIN_CROSSINGS;
}

/* A sample of 10 or 12 bits always lies in two bytes. */
TPCD_INLINE uint16_t tpcd_charge_in(uint32_t two_bytes, uint32_t bit, uint32_t bits)
{
    return (uint16_t)((two_bytes >> bit % 8 & ((1U << bits) - 1)) << tpcd_sample_shift(bits));
}

TPCD_INLINE void tpcd_set_digit(tpcd_digit *digit, uint32_t time, uint32_t place, uint32_t charge)
{
#ifdef __CUDA_ARCH__
    *(uint2 *)digit = make_uint2(time, place | charge << 16);
#else
    const uint64_t whole = time | (uint64_t)(place | charge << 16) << 32;
    memcpy(digit, &whole, sizeof whole);
#endif
}

/* ---- Formats 1 and 2 ---- */

TPCD_INLINE bool tpcd_read_row(tpcd_payload *p, uint32_t time, uint32_t row, uint32_t bits)
{
    const uint32_t runs = p->at < p->end ? p->bytes[p->at] : 0, first = p->at + 1 + 2 * runs;
    if (!runs || first > p->end)
        return false;
    const uint8_t *run = p->bytes + p->at + 1, *samples = p->bytes + first;
    const uint32_t count = run[2 * runs - 1];
    p->at = first + (count * bits + 7) / 8;
    if (!count || p->at > p->end || count > p->capacity - p->count)
        return false;
    /* One loop over all runs, since their lengths would be mispredicted one by one. */
    bool sound = true;
    TPCD_ROLLED
    for (uint32_t i = 0, run_start = 0; i < count; i++) {
        const uint32_t pad = run[0] + i - run_start, run_end = run[1];
        sound &= (run_end > i) & (pad < TPCD_MAX_PADS);
        if (p->digits)
            tpcd_set_digit(&p->digits[p->count + i], time, row | pad << 8,
                           tpcd_charge_in(tpcd_load16(samples + i * bits / 8), i * bits, bits));
        const uint32_t ends = tpcd_ones_if(run_end == i + 1);
        run_start += ends & (i + 1 - run_start);
        run += ends & 2;
    }
    p->count += count;
    return sound && run == samples;
}

TPCD_INLINE bool tpcd_read_records(tpcd_payload *p, uint32_t crossing, uint32_t records,
                                   uint32_t bits)
{
    const tpcd_half rows = tpcd_endpoint_rows(p->endpoint);
    for (uint32_t time = tpcd_time_of(p, crossing); records > 0; records--, time++) {
        p->at += p->at % 2;
        if (p->at + 2 > p->end)
            return false;
        const uint32_t word = tpcd_load16(p->bytes + p->at);
        uint32_t present = word & 0x7fff;
        if (present >> (rows.end - rows.first) || (present && word >> 15 != p->endpoint % 2))
            return false;
        p->at += 2 * (uint32_t)tpcd_popcount(present | !present); /* past the rows' offsets too */
        for (; present; present &= present - 1)
            if (!tpcd_read_row(p, time, rows.first + (uint32_t)tpcd_trailing_zeros(present), bits))
                return false;
    }
    return true;
}

TPCD_INLINE bool tpcd_read_rows(tpcd_payload *p, uint32_t format, uint32_t crossing,
                                uint32_t records)
{
    if (format == TPCD_FORMAT_ROWS_10) /* apart, so that the width is a constant */
        return tpcd_read_records(p, crossing, records, tpcd_sample_bits(TPCD_FORMAT_ROWS_10));
    return tpcd_read_records(p, crossing, records, tpcd_sample_bits(TPCD_FORMAT_ROWS_12));
}

/* ---- Formats 3 and 4: a card's channels give places, and the charges are added afterwards ---- */

typedef struct {
    uint64_t low; /* channels 0 to 63 */
    uint32_t high;
} tpcd_channels;

TPCD_INLINE bool tpcd_card_fits(const tpcd_payload *p, uint32_t card, uint32_t count)
{
    const tpcd_half cards = tpcd_endpoint_cards(p->endpoint);
    return card >= cards.first && card < cards.end && count <= p->capacity - p->count;
}

TPCD_INLINE bool tpcd_place_channels(tpcd_payload *p, uint32_t time, uint32_t card,
                                     tpcd_channels fired)
{
    const uint32_t count =
        (uint32_t)(tpcd_popcount((uint32_t)fired.low) + tpcd_popcount((uint32_t)(fired.low >> 32)) +
                   tpcd_popcount(fired.high));
    if (!tpcd_card_fits(p, card, count))
        return false;
    const uint16_t *place = p->wiring->place[p->endpoint / 2][card];
    TPCD_ROLLED
    for (uint32_t i = 0; p->digits && i < count; i++) {
        const uint32_t in_high = tpcd_ones_if(fired.low == 0);
        const uint32_t channel =
            (uint32_t)tpcd_trailing_zeros64(fired.low | (fired.high & in_high)) + (64 & in_high);
        fired.high &= fired.high + in_high;
        fired.low &= fired.low - 1;
        tpcd_set_digit(&p->digits[p->count + i], time, place[channel], 0);
    }
    p->count += count;
    return true;
}

TPCD_INLINE bool tpcd_read_card_block(tpcd_payload *p, uint32_t first_crossing)
{
    if (p->at + TPCD_PAGE_WORD_BYTES > p->end)
        return false;
    const uint8_t *block = p->bytes + p->at, *samples = block + TPCD_PAGE_WORD_BYTES;
    const uint32_t field = tpcd_load16(block + TPCD_BLOCK_CROSSING), words = field >> 12;
    const tpcd_channels fired = {tpcd_load32(block) | (uint64_t)tpcd_load32(block + 4) << 32,
                                 tpcd_load16(block + 8)};
    const uint32_t first = p->count, time = tpcd_time_of(p, first_crossing + (field & 0xfff));
    p->at += TPCD_PAGE_WORD_BYTES * (1 + words);
    if (block[TPCD_BLOCK_MARK] != TPCD_CARD_MARK || p->at > p->end ||
        !tpcd_place_channels(p, time, block[TPCD_BLOCK_CARD], fired) ||
        p->count - first > words * 2 * TPCD_SAMPLES_IN_U64)
        return false;
    TPCD_ROLLED
    for (uint32_t i = 0; p->digits && i < p->count - first; i++) {
        const uint32_t bit = 12 * i + 4 * (i / TPCD_SAMPLES_IN_U64);
        p->digits[first + i].charge = tpcd_charge_in(tpcd_load16(samples + bit / 8), bit, 12);
    }
    return true;
}

/* The part of a cut block that lies in the next page: it follows on at the offset `cut`. */
typedef struct {
    const uint8_t *bytes; /* NULL for a whole block */
    uint32_t cut;
} tpcd_remainder;

TPCD_INLINE uint32_t tpcd_byte_at(const tpcd_payload *p, tpcd_remainder rest, uint32_t at)
{
    return rest.bytes && at >= rest.cut ? rest.bytes[at - rest.cut] : p->bytes[at];
}

TPCD_INLINE uint32_t tpcd_pair_at(const tpcd_payload *p, tpcd_remainder rest, uint32_t at)
{
    return rest.bytes ? tpcd_byte_at(p, rest, at) | tpcd_byte_at(p, rest, at + 1) << 8
                      : tpcd_load16(p->bytes + at);
}

/* Spreads the bytes from `at` on over the groups that are present. */
TPCD_INLINE tpcd_channels tpcd_spread_groups(const tpcd_payload *p, tpcd_remainder rest,
                                             uint32_t at, uint32_t groups)
{
    tpcd_channels fired = {0, 0};
    for (; groups; groups &= groups - 1) {
        const int group = tpcd_trailing_zeros(groups);
        const uint32_t byte = tpcd_byte_at(p, rest, at++);
        if (group < 8)
            fired.low |= (uint64_t)byte << 8 * group;
        else
            fired.high |= byte << 8 * (group - 8);
    }
    return fired;
}

/* A card's header in format 4. From `masks` to `end` it has a byte of channels for each group. */
typedef struct {
    uint32_t number, groups, masks, end;
} tpcd_dense_card;

/* `pair` is its first two bytes. */
TPCD_INLINE tpcd_dense_card tpcd_dense_card_at(uint32_t at, uint32_t pair)
{
    const bool all = pair & TPCD_DENSE_ALL_GROUPS;
    const uint32_t groups = all ? (1U << TPCD_CARD_GROUPS) - 1 : pair >> 8 | (pair & 0xc0) << 2;
    const uint32_t masks = at + 2 - all;
    const tpcd_dense_card card = {pair & TPCD_DENSE_CARD, groups, masks,
                                  masks + (uint32_t)tpcd_popcount(groups)};
    return card;
}

/* tpcd_place_channels where digits are only counted. */
TPCD_INLINE bool tpcd_count_channels(tpcd_payload *p, tpcd_remainder rest, tpcd_dense_card card)
{
    uint32_t count = 0;
    TPCD_ROLLED
    for (uint32_t at = card.masks; at < card.end; at++)
        count += (uint32_t)tpcd_popcount(tpcd_byte_at(p, rest, at));
    if (!tpcd_card_fits(p, card.number, count))
        return false;
    p->count += count;
    return true;
}

TPCD_INLINE bool tpcd_read_dense_block(tpcd_payload *p, tpcd_remainder rest)
{
    if (p->at + 2 > p->end)
        return false;
    const uint32_t head = tpcd_pair_at(p, rest, p->at), time = tpcd_time_of(p, head >> 4);
    const uint32_t first = p->count;
    p->at += 2;
    for (uint32_t cards = head & 15; cards > 0; cards--) {
        if (p->at + 2 > p->end)
            return false;
        const tpcd_dense_card card = tpcd_dense_card_at(p->at, tpcd_pair_at(p, rest, p->at));
        p->at = card.end;
        if (p->at > p->end ||
            !(p->digits ? tpcd_place_channels(p, time, card.number,
                                              tpcd_spread_groups(p, rest, card.masks, card.groups))
                        : tpcd_count_channels(p, rest, card)))
            return false;
    }
    const uint32_t samples = p->at, count = p->count - first;
    p->at += (12 * count + 7) / 8;
    if (p->at > p->end)
        return false;
    TPCD_ROLLED
    for (uint32_t i = 0; p->digits && i < count; i++)
        p->digits[first + i].charge =
            tpcd_charge_in(tpcd_pair_at(p, rest, samples + 3 * i / 2), 12 * i, 12);
    return true;
}

TPCD_INLINE bool tpcd_read_whole_dense_block(tpcd_payload *p)
{
    const tpcd_remainder none = {NULL, 0};
    return tpcd_read_dense_block(p, none);
}

#endif
