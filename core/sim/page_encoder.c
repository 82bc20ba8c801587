/* Sorts a sector's digits by endpoint and time, and hands each time bin to the page writer. */
#include "core/sim/page_encoder.h"

#include <stdlib.h>

#include "core/sim/page_writer.h"

/* Where a pad's samples go. */
typedef struct {
    bool exists;
    uint8_t endpoint, line, position;
} route;

struct tpcd_page_encoder {
    uint32_t format;
    route routes[TPCD_MAX_ROWS][TPCD_MAX_PADS];
};

typedef struct {
    uint8_t line, position;
    uint16_t sample;
} routed_digit;

static void route_rows(tpcd_page_encoder *e, const tpcd_config *config, uint32_t endpoint)
{
    const tpcd_half rows = tpcd_endpoint_rows(endpoint);
    for (uint32_t row = rows.first; row < rows.end; row++) /* a row's count must fit a byte */
        for (int pad = 0; pad < TPCD_MIN(config->row[row].pads, UINT8_MAX); pad++)
            e->routes[row][pad] =
                (route){true, (uint8_t)endpoint, (uint8_t)(row - rows.first), (uint8_t)pad};
}

static void route_cards(tpcd_page_encoder *e, const tpcd_wiring *wiring, uint32_t endpoint)
{
    const tpcd_half cards = tpcd_endpoint_cards(endpoint);
    for (uint32_t card = cards.first; card < cards.end; card++) {
        for (int channel = 0; channel < TPCD_CARD_CHANNELS; channel++) {
            const uint16_t place = wiring->place[endpoint / 2][card][channel];
            e->routes[place & UINT8_MAX][place >> 8] =
                (route){true, (uint8_t)endpoint, (uint8_t)card, (uint8_t)channel};
        }
    }
}

static bool can_encode(const tpcd_config *config, int format, tpcd_error *error)
{
    if (format < TPCD_FORMAT_ROWS_10 || format > TPCD_FORMAT_DENSE)
        return tpcd_fail(error, "raw pages have formats 1 to 4, not %d", format);
    if (config->rows != TPCD_PAGE_ROWS || tpcd_config_sectors(config) > TPCD_PAGE_SECTORS)
        return tpcd_fail(error,
                         "raw pages are for ALICE's %d rows and up to %d sectors, and the "
                         "detector has %d and %d",
                         TPCD_PAGE_ROWS, TPCD_PAGE_SECTORS, config->rows,
                         tpcd_config_sectors(config));
    if (config->pad_stride > TPCD_MAX_PADS)
        return tpcd_fail(error, "raw pages are for rows of up to %d pads", TPCD_MAX_PADS);
    return format < TPCD_FORMAT_CARDS || config->wiring ||
           tpcd_fail(error,
                     "raw pages of format %d need the wiring tables: set readout.wiring to the "
                     "folder with TABLE-IROC.txt",
                     format);
}

tpcd_page_encoder *tpcd_page_encoder_create(const tpcd_config *config, int format,
                                            tpcd_error *error)
{
    if (!can_encode(config, format, error))
        return NULL;
    tpcd_page_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder) {
        tpcd_fail(error, "out of memory for a page encoder");
        return NULL;
    }
    encoder->format = (uint32_t)format;
    for (uint32_t endpoint = 0; endpoint < TPCD_ENDPOINTS; endpoint++) {
        if (format < TPCD_FORMAT_CARDS)
            route_rows(encoder, config, endpoint);
        else
            route_cards(encoder, config->wiring, endpoint);
    }
    return encoder;
}

void tpcd_page_encoder_destroy(tpcd_page_encoder *encoder)
{
    free(encoder);
}

typedef struct {
    const tpcd_page_encoder *encoder;
    const tpcd_frame *frame;
    uint32_t sector;
    size_t *next; /* by endpoint and time: counts, then starts, and in the end ends */
    routed_digit *sorted;
} sorting;

static uint16_t sample_of(uint32_t format, uint32_t charge)
{
    const uint32_t bits = tpcd_sample_bits(format), step = 1U << tpcd_sample_shift(bits);
    return (uint16_t)TPCD_MIN((charge + step / 2) / step, (1U << bits) - 1);
}

/* Counts the digits, or places them once there is room. */
static bool visit_digits(const sorting *s, tpcd_error *error)
{
    for (size_t p = 0; p < s->frame->piece_count; p++) {
        const tpcd_piece *piece = &s->frame->pieces[p];
        if (piece->sector == s->sector && piece->encoding == TPCD_ENCODING_PAGES)
            return tpcd_fail(error, "sector %u is in raw pages already", s->sector);
        for (size_t i = 0; piece->sector == s->sector && i < piece->count; i++) {
            const tpcd_any_digit d =
                tpcd_digit_in((const char *)piece->digits + i * sizeof(tpcd_digit),
                              piece->encoding == TPCD_ENCODING_WIDE);
            const route r = d.row < TPCD_MAX_ROWS && d.pad < TPCD_MAX_PADS
                                ? s->encoder->routes[d.row][d.pad]
                                : (route){0};
            if (!r.exists || d.time >= s->frame->bins)
                return tpcd_fail(error,
                                 "sector %u: the digit at time %u, row %u, pad %u lies outside the "
                                 "frame or the detector",
                                 s->sector, d.time, d.row, d.pad);
            const size_t at = s->next[(size_t)r.endpoint * s->frame->bins + d.time]++;
            if (s->sorted)
                s->sorted[at] =
                    (routed_digit){r.line, r.position, sample_of(s->encoder->format, d.charge)};
        }
    }
    return true;
}

static bool write_endpoint(const sorting *s, tpcd_page_writer *writer)
{
    tpcd_page_line lines[TPCD_MAX_CARDS];
    const size_t *end = s->next + (size_t)writer->endpoint * s->frame->bins;
    size_t at = writer->endpoint ? end[-1] : 0;
    writer->buffer->pages = 0;
    for (uint32_t time = 0; time < s->frame->bins; time++) {
        uint32_t present = 0;
        for (; at < end[time]; at++) {
            const routed_digit d = s->sorted[at];
            tpcd_page_line *line = &lines[d.line];
            if (!(present >> d.line & 1))
                memset(line->fired, 0, sizeof line->fired);
            present |= 1U << d.line;
            const uint8_t bit = (uint8_t)(1U << d.position % 8);
            if (!(line->fired[d.position / 8] & bit) || d.sample > line->sample[d.position])
                line->sample[d.position] = d.sample;
            line->fired[d.position / 8] |= bit;
        }
        if (present)
            tpcd_write_page_bin(writer, time, present, lines);
    }
    return tpcd_finish_pages(writer);
}

static bool sort_and_write(sorting *s, tpcd_page_buffer *endpoints)
{
    size_t total = 0;
    for (size_t i = 0; i < (size_t)TPCD_ENDPOINTS * s->frame->bins; i++) {
        const size_t count = s->next[i];
        s->next[i] = total;
        total += count;
    }
    s->sorted = calloc(total + 1, sizeof *s->sorted);
    bool done = s->sorted && visit_digits(s, &(tpcd_error){0});
    for (uint32_t endpoint = 0, packet = 0; done && endpoint < TPCD_ENDPOINTS; endpoint++) {
        tpcd_page_writer writer = {
            .buffer = &endpoints[endpoint],
            .format = s->encoder->format,
            .sector = s->sector,
            .endpoint = endpoint,
            .first_orbit = s->frame->has_first_orbit ? (uint32_t)s->frame->first_orbit : 0,
            .packet = packet};
        done = write_endpoint(s, &writer);
        packet = writer.packet;
    }
    return done;
}

bool tpcd_encode_pages(const tpcd_page_encoder *encoder, const tpcd_frame *frame, uint32_t sector,
                       tpcd_page_buffer endpoints[TPCD_ENDPOINTS], tpcd_error *error)
{
    sorting s = {encoder, frame, sector,
                 calloc((size_t)TPCD_ENDPOINTS * frame->bins, sizeof(size_t)), NULL};
    const bool valid = !s.next || visit_digits(&s, error);
    const bool done = valid && s.next && sort_and_write(&s, endpoints);
    free(s.next);
    free(s.sorted);
    return done || (valid && tpcd_fail(error, "out of memory for the pages of sector %u", sector));
}

void tpcd_make_up_wiring(const tpcd_config *config, tpcd_wiring *wiring)
{
    enum { SHUFFLE = 37 }; /* shares no factor with a region's number of channels */
    memset(wiring, 0, sizeof *wiring);
    for (uint32_t region = 0; region < TPCD_REGIONS; region++) {
        const uint32_t channels = tpcd_region_cards(region) * TPCD_CARD_CHANNELS;
        uint32_t next = 0;
        for (uint32_t row = tpcd_region_first_row(region); row < tpcd_region_first_row(region + 1);
             row++) {
            for (uint32_t pad = 0; pad < (uint32_t)config->row[row].pads; pad++) {
                wiring->place[region][next / TPCD_CARD_CHANNELS][next % TPCD_CARD_CHANNELS] =
                    (uint16_t)(row | pad << 8);
                next = (next + SHUFFLE) % channels;
            }
        }
    }
}
