/* Kernels that turn pages into plain digits: one checks and counts, and the other writes. */
#ifndef TPCD_CORE_STAGES_PAGES_KERNELS_H
#define TPCD_CORE_STAGES_PAGES_KERNELS_H

#include "core/runtime/kernel_list.h"
#include "core/stages/pages/decode.h"

typedef struct {
    uint32_t first_page, pages, sector;
} tpcd_page_piece;

typedef struct {
    const uint8_t *bytes;          /* all pages, by sector */
    const tpcd_page_piece *pieces; /* none is empty */
    uint32_t piece_count, pages, first_orbit;
    const tpcd_wiring *wiring;
    uint32_t *begin;          /* by page: counts of digits, then offsets */
    tpcd_bookmark *bookmarks; /* by page and part */
    tpcd_page_tally *tallies; /* by sector, from 0 */
    uint32_t *sector_begin;   /* in the digits */
    tpcd_digit *digits;
} tpcd_page_args;

TPCD_FN tpcd_page_piece tpcd_piece_of_page(const tpcd_page_args *a, uint32_t page)
{
    uint32_t low = 0, high = a->piece_count;
    while (high - low > 1) {
        const uint32_t middle = (low + high) / 2;
        if (a->pieces[middle].first_page <= page)
            low = middle;
        else
            high = middle;
    }
    return a->pieces[low];
}

TPCD_FN tpcd_page_stream tpcd_stream_of_piece(const tpcd_page_args *a, tpcd_page_piece piece)
{
    const tpcd_page_stream stream = {a->bytes + (size_t)piece.first_page * TPCD_PAGE_BYTES,
                                     piece.pages, piece.sector, a->first_orbit, a->wiring};
    return stream;
}

TPCD_FN void tpcd_check_pages(const tpcd_page_args *a, uint32_t item)
{
    const tpcd_page_piece piece = tpcd_piece_of_page(a, item);
    const tpcd_page_stream stream = tpcd_stream_of_piece(a, piece);
    const tpcd_page_tally tally =
        tpcd_read_page(&stream, item - piece.first_page, NULL, TPCD_PAGE_MAX_DIGITS,
                       a->bookmarks + (size_t)item * TPCD_PAGE_PARTS);
    tpcd_page_tally *sum = &a->tallies[piece.sector];
    a->begin[item] = tally.digits;
    tpcd_atomic_add(&sum->digits, tally.digits);
    if (tally.damaged | tally.lost | tally.blocks_lost | tally.unwired) {
        tpcd_atomic_add(&sum->damaged, tally.damaged);
        tpcd_atomic_add(&sum->lost, tally.lost);
        tpcd_atomic_add(&sum->blocks_lost, tally.blocks_lost);
        tpcd_atomic_add(&sum->unwired, tally.unwired);
    }
    for (int kind = 0; kind < TPCD_SKIPPED_PAGE_KINDS; kind++)
        if (tally.skipped[kind])
            tpcd_atomic_add(&sum->skipped[kind], tally.skipped[kind]);
}

TPCD_FN void tpcd_place_sectors(const tpcd_page_args *a, uint32_t sector)
{
    uint32_t begin = 0;
    for (uint32_t i = 0; i < sector; i++)
        begin += a->tallies[i].digits;
    a->sector_begin[sector] = begin;
}

TPCD_FN void tpcd_decode_pages(const tpcd_page_args *a, uint32_t item, tpcd_team team)
{
    const tpcd_page_piece piece = tpcd_piece_of_page(a, item);
    const tpcd_page_stream stream = tpcd_stream_of_piece(a, piece);
    const uint32_t count = a->begin[item + 1] - a->begin[item];
    for (uint32_t part = team.member; count && part < TPCD_PAGE_PARTS; part += team.members)
        tpcd_decode_part(&stream, item - piece.first_page, part,
                         a->bookmarks[(size_t)item * TPCD_PAGE_PARTS + part],
                         a->digits + a->begin[item], count);
}

#endif
