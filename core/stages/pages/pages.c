#include "core/stages/pages/pages.h"

const tpcd_wiring *tpcd_upload_wiring(tpcd_work *work, const tpcd_config *config)
{
    tpcd_wiring *wiring = config->wiring ? TPCD_TAKE(work, lasting, tpcd_wiring, 1) : NULL;
    if (wiring)
        tpcd_upload(work, wiring, config->wiring, sizeof *wiring);
    return wiring;
}

static uint32_t whole_pages(const tpcd_piece *piece)
{
    return piece->encoding == TPCD_ENCODING_PAGES ? (uint32_t)(piece->count / TPCD_PAGE_BYTES) : 0;
}

void tpcd_admit_pages(tpcd_work *work, tpcd_page_decoder *decoder, const tpcd_piece *piece)
{
    if (work->detector.rows != TPCD_PAGE_ROWS)
        TPCD_WORK_FAIL(work, "raw pages are for ALICE's %d rows, and the detector has %d",
                       TPCD_PAGE_ROWS, work->detector.rows);
    const uint32_t stumps = piece->count % TPCD_PAGE_BYTES != 0;
    work->measured.counter[TPCD_COUNT_pages] += whole_pages(piece) + stumps;
    tpcd_book_pages(work, decoder, piece->sector, (tpcd_page_tally){.damaged = stumps});
}

/* Of the piece's first page that is not to be skipped. */
static tpcd_rdh first_header(const tpcd_piece *piece)
{
    const uint8_t *page = piece->digits;
    for (uint32_t left = whole_pages(piece); left > 0; left--, page += TPCD_PAGE_BYTES)
        if (tpcd_kind_of_page(page) == TPCD_PAGE_DIGITS)
            return tpcd_read_rdh(page);
    return (tpcd_rdh){0};
}

/* Boyer and Moore's majority vote, so that a damaged page cannot shift the frame. */
uint32_t tpcd_first_orbit(const tpcd_frame *frame)
{
    if (frame->has_first_orbit)
        return (uint32_t)frame->first_orbit;
    uint32_t leader = 0, lead = 0;
    for (size_t i = 0; i < frame->piece_count; i++) {
        const tpcd_rdh rdh = first_header(&frame->pieces[i]);
        if (!rdh.valid)
            continue;
        leader = lead ? leader : rdh.orbit;
        lead = rdh.orbit == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

void tpcd_book_pages(tpcd_work *work, tpcd_page_decoder *decoder, uint32_t sector,
                     tpcd_page_tally tally)
{
    uint64_t *counter = work->measured.counter;
    decoder->sector_digits[sector] += tally.digits;
    counter[TPCD_COUNT_pages_damaged] += tally.damaged;
    counter[TPCD_COUNT_pages_lost] += tally.lost;
    counter[TPCD_COUNT_page_blocks_lost] += tally.blocks_lost;
    for (int kind = 0; kind < TPCD_SKIPPED_PAGE_KINDS; kind++)
        counter[TPCD_COUNT_pages_idc + kind] += tally.skipped[kind];
    decoder->damaged[sector] |= tally.damaged || tally.lost || tally.blocks_lost;
    if (tally.unwired)
        TPCD_WORK_FAIL(work, "raw pages of format 3 or 4 need the wiring tables: set "
                             "readout.wiring to the folder with TABLE-IROC.txt");
}

static void upload_pages(tpcd_work *work, tpcd_page_decoder *decoder, tpcd_page_args *args)
{
    const tpcd_frame *frame = work->frame;
    tpcd_page_piece *pieces = TPCD_TAKE(work, host, tpcd_page_piece, args->piece_count);
    tpcd_page_piece *device_pieces = TPCD_TAKE(work, scratch, tpcd_page_piece, args->piece_count);
    uint8_t *bytes = tpcd_take(work, &work->scratch, args->pages, TPCD_PAGE_BYTES);
    if (work->failed)
        return;
    uint32_t count = 0, pages = 0;
    for (uint32_t sector = 0; sector < (uint32_t)work->detector.sectors; sector++) {
        for (size_t i = 0; i < frame->piece_count; i++) {
            const tpcd_piece *piece = &frame->pieces[i];
            if (piece->sector != sector || !whole_pages(piece))
                continue;
            pieces[count++] = (tpcd_page_piece){pages, whole_pages(piece), sector};
            tpcd_upload(work, bytes + (size_t)pages * TPCD_PAGE_BYTES, piece->digits,
                        (size_t)whole_pages(piece) * TPCD_PAGE_BYTES);
            pages += whole_pages(piece);
            const tpcd_page_stream stream = {piece->digits, whole_pages(piece), sector,
                                             args->first_orbit, NULL};
            for (uint32_t page = 0; page < stream.pages; page++)
                tpcd_mark_triggers(work, &decoder->trigger_marks, &stream, page);
        }
    }
    tpcd_upload(work, device_pieces, pieces, count * sizeof *pieces);
    args->bytes = bytes;
    args->pieces = device_pieces;
}

tpcd_page_args tpcd_survey_pages(tpcd_work *work, tpcd_page_decoder *decoder)
{
    const tpcd_frame *frame = work->frame;
    const uint32_t sectors = (uint32_t)work->detector.sectors;
    tpcd_page_args args = {.first_orbit = tpcd_first_orbit(frame), .wiring = decoder->wiring};
    for (size_t i = 0; i < frame->piece_count; i++) {
        args.pages += whole_pages(&frame->pieces[i]);
        args.piece_count += whole_pages(&frame->pieces[i]) > 0;
    }
    if (!args.pages)
        return args;
    upload_pages(work, decoder, &args);
    args.begin = tpcd_take_counts(work, args.pages);
    args.bookmarks = TPCD_TAKE(work, scratch, tpcd_bookmark, (size_t)args.pages * TPCD_PAGE_PARTS);
    args.tallies = TPCD_TAKE_ZEROED(work, kept, tpcd_page_tally, sectors);
    TPCD_LAUNCH(work, check_pages, &args, args.pages);
    decoder->fetched_tallies = tpcd_fetch(work, args.tallies, sectors * sizeof *args.tallies);
    args.sector_begin = TPCD_TAKE(work, scratch, uint32_t, sectors);
    TPCD_LAUNCH(work, place_sectors, &args, sectors);
    return args;
}

tpcd_triggers tpcd_finish_decoding(tpcd_work *work, tpcd_page_decoder *decoder)
{
    for (int sector = 0; decoder->fetched_tallies && sector < work->detector.sectors; sector++)
        tpcd_book_pages(work, decoder, (uint32_t)sector, decoder->fetched_tallies[sector]);
    return tpcd_list_triggers(work, decoder->trigger_marks);
}
