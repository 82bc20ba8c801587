#include "core/sim/page_writer.h"

#include <stdlib.h>

#include "core/stages/pages/kinds.h"

enum {
    MAX_RECORDS = UINT8_MAX,
    DENSE_END = TPCD_PAGE_BYTES - TPCD_DESCRIPTOR_BYTES,
    /* A record or a block is made in a buffer first. Even nine rows of lone pads fit a page. */
    MAX_BLOCK_BYTES = TPCD_PAGE_BYTES,
};

static void store16(uint8_t *to, uint32_t value)
{
    to[0] = (uint8_t)value;
    to[1] = (uint8_t)(value >> 8);
}

/* Into bytes that are zero so far. */
static void pack(uint8_t *to, uint32_t bit, uint32_t sample)
{
    store16(to + bit / 8, to[bit / 8] | sample << bit % 8);
}

/* Lists the pads or channels that fired, and returns their number. */
static uint32_t list_fired(const tpcd_page_line *line, uint8_t list[TPCD_MAX_PADS])
{
    uint32_t count = 0;
    for (size_t byte = 0; byte < sizeof line->fired; byte += sizeof(uint32_t))
        for (uint32_t bits = tpcd_load32(line->fired + byte); bits; bits &= bits - 1)
            list[count++] = (uint8_t)(8 * byte + (size_t)tpcd_trailing_zeros(bits));
    return count;
}

static uint32_t orbit_of(uint32_t time)
{
    return time * TPCD_BIN_CROSSINGS / TPCD_ORBIT_CROSSINGS;
}

static uint32_t crossing_of(uint32_t time)
{
    return time * TPCD_BIN_CROSSINGS % TPCD_ORBIT_CROSSINGS;
}

static bool open_page(tpcd_page_writer *w, uint32_t time)
{
    tpcd_page_buffer *b = w->buffer;
    if (b->pages == b->capacity) {
        uint8_t *grown = realloc(b->bytes, (2 * b->capacity + 1) * TPCD_PAGE_BYTES);
        w->out_of_memory |= !grown;
        if (!grown)
            return false;
        *b = (tpcd_page_buffer){grown, b->pages, 2 * b->capacity + 1};
    }
    w->counter = b->pages && w->orbit == orbit_of(time) ? w->counter + 1 : 0;
    w->orbit = orbit_of(time);
    w->page = memset(b->bytes + b->pages++ * TPCD_PAGE_BYTES, 0, TPCD_PAGE_BYTES);
    w->first_time = w->last_time = time;
    w->samples = w->blocks = 0;
    w->at = w->start = TPCD_RDH_BYTES;
    if (w->format != TPCD_FORMAT_DENSE)
        w->at +=
            w->format == TPCD_FORMAT_CARDS ? TPCD_DESCRIPTOR_BYTES : TPCD_DESCRIPTOR_SHORT_BYTES;
    return true;
}

static void write_header(tpcd_page_writer *w, uint32_t used_bytes)
{
    const uint32_t link = tpcd_format_link(w->format), orbit = w->first_orbit + w->orbit;
    w->page[TPCD_RDH_VERSION] = TPCD_RDH_LATEST_VERSION;
    w->page[TPCD_RDH_SIZE] = TPCD_RDH_BYTES;
    store16(w->page + TPCD_RDH_FEE,
            (w->sector * TPCD_ENDPOINTS + w->endpoint) << TPCD_FEE_LINK_BITS | link);
    store16(w->page + TPCD_RDH_USED, used_bytes);
    w->page[TPCD_RDH_LINK] = (uint8_t)link;
    w->page[TPCD_RDH_PACKET] = (uint8_t)w->packet++;
    memcpy(w->page + TPCD_RDH_ORBIT, &orbit, sizeof orbit);
    store16(w->page + TPCD_RDH_COUNTER, w->counter);
    w->page[TPCD_RDH_DETECTOR] = TPCD_CONTENT_ZERO_SUPPRESSED;
    w->page = NULL;
}

static void close_page(tpcd_page_writer *w, uint32_t flags)
{
    const uint32_t span = w->last_time - w->first_time;
    uint32_t used =
        (w->at + TPCD_PAGE_WORD_BYTES - 1) / TPCD_PAGE_WORD_BYTES * TPCD_PAGE_WORD_BYTES;
    uint8_t *d = w->page + TPCD_RDH_BYTES;
    if (w->format == TPCD_FORMAT_DENSE) {
        used += TPCD_DESCRIPTOR_BYTES + (flags & TPCD_PAGE_HAS_TRIGGER ? TPCD_PAGE_WORD_BYTES : 0);
        d = w->page + used - TPCD_DESCRIPTOR_BYTES;
        store16(d + TPCD_DESCRIPTOR_START, w->start);
        d[TPCD_DESCRIPTOR_FLAGS] = (uint8_t)(flags | (span > UINT8_MAX ? TPCD_PAGE_LONG_SPAN : 0));
    }
    if (w->format >= TPCD_FORMAT_CARDS) {
        store16(d + TPCD_DESCRIPTOR_BLOCKS, w->blocks);
        d[TPCD_DESCRIPTOR_MARK] = TPCD_PAGE_MARK;
    }
    d[TPCD_DESCRIPTOR_FORMAT] = (uint8_t)w->format;
    d[TPCD_DESCRIPTOR_SPAN] = (uint8_t)(span + (w->format < TPCD_FORMAT_CARDS));
    store16(d + TPCD_DESCRIPTOR_UNIT, w->sector * TPCD_REGIONS + w->endpoint / 2);
    store16(d + TPCD_DESCRIPTOR_CROSSING, crossing_of(w->first_time));
    store16(d + TPCD_DESCRIPTOR_SAMPLES, w->samples);
    write_header(w, used);
}

/* Format 4 ends an orbit with a trigger word, which may need a page of its own. */
static void close_orbit(tpcd_page_writer *w)
{
    if (w->format == TPCD_FORMAT_DENSE && w->at > DENSE_END - TPCD_PAGE_WORD_BYTES) {
        close_page(w, 0);
        if (!open_page(w, w->last_time))
            return;
    }
    close_page(w, TPCD_PAGE_HAS_TRIGGER);
}

/* In formats 1 to 3. */
static bool make_room(tpcd_page_writer *w, uint32_t time, uint32_t bytes)
{
    if (w->page && (time - w->first_time >= MAX_RECORDS || w->at + bytes > TPCD_PAGE_BYTES))
        close_page(w, 0);
    return w->page || open_page(w, time);
}

static uint32_t make_row(uint8_t *to, const tpcd_page_line *line, uint32_t bits, uint32_t *samples)
{
    uint8_t pads[TPCD_MAX_PADS];
    const uint32_t count = list_fired(line, pads);
    uint32_t at = 1;
    for (uint32_t i = 0; i < count; i++) {
        if (i == 0 || pads[i] != pads[i - 1] + 1) {
            to[at] = pads[i];
            at += 2;
        }
        to[at - 1] = (uint8_t)(i + 1);
    }
    to[0] = (uint8_t)(at / 2);
    to[at] = 0;
    for (uint32_t i = 0; i < count; i++) {
        to[at + (i * bits + bits) / 8] = 0;
        pack(to + at, i * bits, line->sample[pads[i]]);
    }
    *samples += count;
    return at + (count * bits + 7) / 8;
}

static void write_record(tpcd_page_writer *w, uint32_t time, uint32_t present,
                         const tpcd_page_line *lines)
{
    uint8_t record[MAX_BLOCK_BYTES];
    uint32_t starts[TPCD_MAX_CARDS], rows = 0, samples = 0;
    uint32_t bytes = 2 * (uint32_t)tpcd_popcount(present);
    store16(record, present | w->endpoint % 2 << 15);
    for (; present; present &= present - 1) {
        starts[rows++] = bytes;
        bytes += make_row(record + bytes, &lines[tpcd_trailing_zeros(present)],
                          tpcd_sample_bits(w->format), &samples);
    }
    /* Each silent bin since the last record is a zero mask. */
    uint32_t padding = w->page ? w->at % 2 + 2 * (time - w->last_time - 1) : 0;
    if (!make_room(w, time, padding + bytes))
        return;
    w->at += w->samples ? padding : 0;
    for (uint32_t row = 1; row < rows; row++)
        store16(record + (size_t)2 * row, w->at + starts[row]);
    memcpy(w->page + w->at, record, bytes);
    w->at += bytes;
    w->samples += samples;
    w->last_time = time;
}

static void write_card_block(tpcd_page_writer *w, uint32_t time, uint32_t card,
                             const tpcd_page_line *line)
{
    uint8_t channels[TPCD_MAX_PADS];
    const uint32_t count = list_fired(line, channels);
    const uint32_t words = (count + 2 * TPCD_SAMPLES_IN_U64 - 1) / (2 * TPCD_SAMPLES_IN_U64);
    if (!make_room(w, time, TPCD_PAGE_WORD_BYTES * (1 + words)))
        return;
    uint8_t *block = w->page + w->at;
    memcpy(block, line->fired, TPCD_CARD_GROUPS);
    store16(block + TPCD_BLOCK_CROSSING, (time - w->first_time) * TPCD_BIN_CROSSINGS | words << 12);
    block[TPCD_BLOCK_CARD] = (uint8_t)card;
    block[TPCD_BLOCK_MARK] = TPCD_CARD_MARK;
    for (uint32_t i = 0; i < count; i++)
        pack(block + TPCD_PAGE_WORD_BYTES, 12 * i + 4 * (i / TPCD_SAMPLES_IN_U64),
             line->sample[channels[i]]);
    w->at += TPCD_PAGE_WORD_BYTES * (1 + words);
    w->samples += count;
    w->blocks++;
    w->last_time = time;
}

static uint32_t make_short_mask(uint8_t *to, uint32_t card, const tpcd_page_line *line)
{
    uint32_t groups = 0;
    for (int group = 0; group < TPCD_CARD_GROUPS; group++)
        groups |= (uint32_t)(line->fired[group] != 0) << group;
    const bool all = tpcd_popcount(groups) == TPCD_CARD_GROUPS;
    to[0] = (uint8_t)(card | (all ? TPCD_DENSE_ALL_GROUPS : groups >> 8 << 6));
    to[1] = (uint8_t)groups;
    uint32_t bytes = all ? 1 : 2;
    for (; groups; groups &= groups - 1)
        to[bytes++] = line->fired[tpcd_trailing_zeros(groups)];
    return bytes;
}

static void write_dense_block(tpcd_page_writer *w, uint32_t time, uint32_t present,
                              const tpcd_page_line *lines)
{
    uint8_t block[MAX_BLOCK_BYTES], channels[TPCD_MAX_PADS];
    uint32_t bytes = 2, samples = 0;
    store16(block, (uint32_t)tpcd_popcount(present) | crossing_of(time) << 4);
    for (uint32_t cards = present; cards; cards &= cards - 1) {
        const uint32_t card = (uint32_t)tpcd_trailing_zeros(cards);
        bytes += make_short_mask(block + bytes, card, &lines[card]);
    }
    for (block[bytes] = 0; present; present &= present - 1) {
        const tpcd_page_line *line = &lines[tpcd_trailing_zeros(present)];
        for (uint32_t i = 0, count = list_fired(line, channels); i < count; i++, samples++) {
            block[bytes + 12 * (samples + 1) / 8] = 0;
            pack(block + bytes, 12 * samples, line->sample[channels[i]]);
        }
    }
    bytes += (12 * samples + 7) / 8;

    if (w->page && w->at == DENSE_END)
        close_page(w, 0);
    if (!w->page && !open_page(w, time))
        return;
    const uint32_t fitting = TPCD_MIN(bytes, DENSE_END - w->at);
    memcpy(w->page + w->at, block, fitting);
    w->at += fitting;
    w->samples += samples;
    w->blocks++;
    w->last_time = time;
    if (fitting == bytes)
        return;
    close_page(w, TPCD_PAGE_CONTINUES);
    if (!open_page(w, time))
        return;
    memcpy(w->page + w->at, block + fitting, bytes - fitting);
    w->start = w->at += bytes - fitting;
}

/* An endpoint's first page carries the frame's first orbit, even if that has no data. */
static void write_empty_page(tpcd_page_writer *w)
{
    if (open_page(w, 0))
        write_header(w, TPCD_RDH_BYTES);
}

void tpcd_write_page_bin(tpcd_page_writer *writer, uint32_t time, uint32_t present,
                         const tpcd_page_line *lines)
{
    if (!writer->buffer->pages && orbit_of(time) > 0)
        write_empty_page(writer);
    if (writer->page && orbit_of(time) != writer->orbit)
        close_orbit(writer);
    if (writer->format == TPCD_FORMAT_DENSE) {
        write_dense_block(writer, time, present, lines);
    } else if (writer->format == TPCD_FORMAT_CARDS) {
        for (; present; present &= present - 1) {
            const uint32_t card = (uint32_t)tpcd_trailing_zeros(present);
            write_card_block(writer, time, card, &lines[card]);
        }
    } else {
        write_record(writer, time, present, lines);
    }
}

bool tpcd_finish_pages(tpcd_page_writer *writer)
{
    if (writer->page)
        close_orbit(writer);
    if (!writer->buffer->pages)
        write_empty_page(writer);
    return !writer->out_of_memory;
}
