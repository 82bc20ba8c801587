/* The kernel that writes the digits of a page of format 4, the usual one. A few of a block's
 * threads walk the page's parts and list their cards. Then all take a card each, so that neighbours
 * write side by side, however unequal the time bins are. tpcd_check_pages has vouched for every
 * byte. */
#ifndef TPCD_CORE_STAGES_PAGES_DENSE_H
#define TPCD_CORE_STAGES_PAGES_DENSE_H

#include "core/stages/pages/kernels.h"

enum {
    TPCD_MAX_BLOCK_BYTES = 2048,
    TPCD_LISTED_CARDS = 1280, /* a page of Pb-Pb has about 850; any more are written at once */
};

static_assert(2 + 15 * (2 + TPCD_CARD_GROUPS + TPCD_CARD_CHANNELS * 12 / 8) <= TPCD_MAX_BLOCK_BYTES,
              "a block has at most 15 cards");

typedef struct __attribute__((aligned(8))) {
    uint16_t at, digit; /* its header, and its first digit among the page's */
    uint16_t crossing;
    uint16_t nibble; /* its first sample, in half bytes */
} tpcd_listed_card;

typedef struct {
    /* The page, with the rest of a cut block in its place. */
    uint8_t bytes[TPCD_PAGE_BYTES + TPCD_MAX_BLOCK_BYTES] __attribute__((aligned(16)));
    tpcd_listed_card card[TPCD_LISTED_CARDS];
    uint32_t cards; /* counts on past the list's end */

    uint32_t digits; /* 0 for a page of another format */
    uint32_t end, remainder_bytes;
    const uint8_t *remainder;
    uint32_t orbit_crossing, region;
} tpcd_decode_dense_pages_shared;

enum {
    TPCD_DENSE_OPEN,
    TPCD_DENSE_COPY,
    TPCD_DENSE_JOIN,
    TPCD_DENSE_LIST,
    TPCD_DENSE_WRITE,
    tpcd_decode_dense_pages_phases
};

TPCD_INLINE void tpcd_open_dense_page(const tpcd_page_args *a, tpcd_decode_dense_pages_shared *s,
                                      uint32_t item)
{
    const tpcd_page_piece piece = tpcd_piece_of_page(a, item);
    const tpcd_page_stream stream = tpcd_stream_of_piece(a, piece);
    const uint32_t digits = a->begin[item + 1] - a->begin[item];
    const tpcd_page page = tpcd_open_page(&stream, item - piece.first_page);
    s->digits = page.format == TPCD_FORMAT_DENSE ? digits : 0;
    if (!s->digits)
        return;
    s->cards = s->remainder_bytes = 0;
    s->end = page.end;
    s->orbit_crossing = tpcd_payload_of(&stream, &page, NULL, 0).orbit_crossing;
    s->region = page.rdh.endpoint / 2;
    if (!tpcd_is_cut(&page))
        return;
    const tpcd_page next = tpcd_open_neighbour(&stream, item - piece.first_page, 1);
    const uint32_t bytes = tpcd_remainder_bytes(&page, &next);
    s->remainder_bytes = TPCD_MIN(bytes, (uint32_t)TPCD_MAX_BLOCK_BYTES);
    s->remainder = bytes ? next.bytes + TPCD_RDH_BYTES : NULL;
}

TPCD_INLINE void tpcd_write_card(const tpcd_page_args *a, const tpcd_decode_dense_pages_shared *s,
                                 uint32_t item, tpcd_listed_card card)
{
    tpcd_dense_card head = tpcd_dense_card_at(card.at, tpcd_load16(s->bytes + card.at));
    const uint16_t *places = a->wiring->place[s->region][head.number], *group = places;
    const uint32_t time = (s->orbit_crossing + card.crossing) / TPCD_BIN_CROSSINGS;
    tpcd_digit *digit = a->digits + a->begin[item] + card.digit;
    /* One loop over groups and channels, so that the threads stay together. */
    for (uint32_t fired = 0, nibble = card.nibble; fired | head.groups;) {
        if (!fired) {
            group = places + (ptrdiff_t)8 * tpcd_trailing_zeros(head.groups);
            head.groups &= head.groups - 1;
            fired = s->bytes[head.masks++];
        }
        if (fired) {
            tpcd_set_digit(digit++, time, group[tpcd_trailing_zeros(fired)],
                           tpcd_charge_in(tpcd_load16(s->bytes + nibble / 2), 4 * nibble, 12));
            fired &= fired - 1;
            nibble += 3;
        }
    }
}

/* Moves past a card's header. */
TPCD_INLINE tpcd_bookmark tpcd_past_card(const uint8_t *bytes, tpcd_bookmark here)
{
    const tpcd_dense_card head = tpcd_dense_card_at(here.at, tpcd_load16(bytes + here.at));
    uint32_t digits = here.digits;
    TPCD_ROLLED
    for (uint32_t at = head.masks; at < head.end; at++)
        digits += (uint32_t)tpcd_popcount(bytes[at]);
    const tpcd_bookmark next = {(uint16_t)head.end, (uint16_t)digits};
    return next;
}

/* Lists a block's cards, and returns where the next block starts. The samples follow the last
 * card's header. */
TPCD_INLINE tpcd_bookmark tpcd_list_cards(const tpcd_page_args *a,
                                          tpcd_decode_dense_pages_shared *s, uint32_t item,
                                          tpcd_bookmark block)
{
    const uint32_t head = tpcd_load16(s->bytes + block.at), cards = head & 15;
    const uint32_t slot = tpcd_atomic_add(&s->cards, cards);
    const uint32_t listed = TPCD_MIN(cards, TPCD_LISTED_CARDS - TPCD_MIN(slot, TPCD_LISTED_CARDS));
    tpcd_bookmark here = {(uint16_t)(block.at + 2), block.digits}, unlisted = here;
    TPCD_ROLLED
    for (uint32_t i = 0; i < cards; i++) {
        const tpcd_listed_card card = {here.at, here.digits, (uint16_t)(head >> 4), 0};
        here = tpcd_past_card(s->bytes, here);
        if (i < listed) {
            s->card[slot + i] = card;
            unlisted = here;
        }
    }
    const uint32_t origin = 2U * here.at - 3U * block.digits;
    TPCD_ROLLED
    for (uint32_t i = slot; i < slot + listed; i++)
        s->card[i].nibble = (uint16_t)(origin + 3U * s->card[i].digit);
    for (; unlisted.at < here.at; unlisted = tpcd_past_card(s->bytes, unlisted)) {
        const tpcd_listed_card card = {unlisted.at, unlisted.digits, (uint16_t)(head >> 4),
                                       (uint16_t)(origin + 3U * unlisted.digits)};
        tpcd_write_card(a, s, item, card);
    }
    here.at = (uint16_t)((origin + 3U * here.digits + 1) / 2);
    return here;
}

TPCD_FN void tpcd_decode_dense_pages(const tpcd_page_args *a, tpcd_decode_dense_pages_shared *s,
                                     tpcd_block_thread t, int phase)
{
    const uint32_t word = TPCD_PAGE_WORD_BYTES;
    if (phase == TPCD_DENSE_OPEN && t.thread == 0)
        tpcd_open_dense_page(a, s, t.block);
    if (phase == TPCD_DENSE_OPEN || !s->digits)
        return;
    if (phase == TPCD_DENSE_COPY) {
        for (uint32_t at = t.thread * word; at < s->end; at += t.threads * word)
            tpcd_load_four(__builtin_assume_aligned(s->bytes + at, TPCD_PAGE_WORD_BYTES),
                           a->bytes + (size_t)t.block * TPCD_PAGE_BYTES + at);
    } else if (phase == TPCD_DENSE_JOIN) {
        for (uint32_t i = t.thread; i < s->remainder_bytes; i += t.threads)
            s->bytes[s->end + i] = s->remainder[i];
    } else if (phase == TPCD_DENSE_LIST) {
        const tpcd_bookmark *marks = a->bookmarks + (size_t)t.block * TPCD_PAGE_PARTS;
        for (uint32_t part = t.thread; part < TPCD_PAGE_PARTS; part += t.threads) {
            const uint32_t end = part + 1 < TPCD_PAGE_PARTS ? marks[part + 1].digits : s->digits;
            for (tpcd_bookmark here = marks[part]; here.digits < end;)
                here = tpcd_list_cards(a, s, t.block, here);
        }
    } else {
        const uint32_t listed = TPCD_MIN(s->cards, (uint32_t)TPCD_LISTED_CARDS);
        for (uint32_t i = t.thread; i < listed; i += t.threads)
            tpcd_write_card(a, s, t.block, s->card[i]);
    }
}

#endif
