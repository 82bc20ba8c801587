/* The inverse of encode.h, with a block in each lane. Any bytes are safe: reads stay within the
 * block, and a value outside its range is replaced and marks the block as damaged. */
#ifndef TPCD_CORE_STAGES_PACKING_DECODE_H
#define TPCD_CORE_STAGES_PACKING_DECODE_H

#include "core/stages/packing/decoder.h"
#include "core/stages/packing/predictor.h"

typedef struct {
    const tpcd_decoder *decoder;
    const uint8_t *data[TPCD_LANES];
    vm live, damaged;
    vu state;
    vi code_at, raw_at, end; /* in bytes, bits and bytes */
} tpcd_block_reader;

/* The four bytes that end at `end`, or at the block's end if that is earlier. */
TPCD_INLINE vu tpcd_word_before(const tpcd_block_reader *r, vi end)
{
    uint32_t at[TPCD_LANES], words[TPCD_LANES];
    vu word;
    end = vi_select(vi_lt(end, r->end), end, r->end) - 4;
    memcpy(at, &end, sizeof at);
    TPCD_EACH_LANE (lane)
        memcpy(&words[lane], r->data[lane] + at[lane], sizeof *words);
    memcpy(&word, words, sizeof word);
    return word;
}

TPCD_INLINE vi tpcd_read_symbol(tpcd_block_reader *r, int first_table, int first_entry, int symbols,
                                vi context)
{
    const vi slot = (vi)r->state & ((1 << TPCD_FREQUENCY_BITS) - 1),
             first = context * symbols + first_entry;
    const vu next = tpcd_word_before(r, r->code_at + 2) >> 16;
    vi symbol =
        vi_gather_bytes(r->decoder->guess, (context + first_table) << TPCD_GUESS_BITS |
                                               slot >> (TPCD_FREQUENCY_BITS - TPCD_GUESS_BITS));
    vi frequency, within;
    for (;;) {
        const vi entry = vi_gather(r->decoder->entry, first + symbol);
        frequency = entry & UINT16_MAX;
        within = slot - (entry >> 16);
        const vm beyond = vm_not(vi_lt(within, frequency));
        if (!vm_any(beyond))
            break;
        symbol = symbol + vi_count(beyond);
    }
    const vu state = (r->state >> TPCD_FREQUENCY_BITS) * (vu)frequency + (vu)within;
    const vm refills = r->live & vi_eq((vi)(state >> 16), vi_all(0));
    r->state = (vu)vi_select(refills, (vi)(state << 16 | next),
                             vi_select(r->live, (vi)state, (vi)r->state));
    r->code_at = r->code_at + vi_where(refills, vi_all(2));
    return symbol;
}

#define TPCD_READ_SYMBOL(r, field, context)                                                        \
    tpcd_read_symbol(r, TPCD_FIRST_TABLE_##field, TPCD_FIRST_ENTRY_##field, TPCD_SYMBOLS_##field,  \
                     context)

/* At most 24 bits. */
TPCD_INLINE vi tpcd_read_raw(tpcd_block_reader *r, vi count)
{
    count = vi_where(r->live, count);
    if (!vm_any(vi_lt(vi_all(0), count)))
        return count;
    const vi end = (r->raw_at + count + 7) >> 3, skipped = r->raw_at + 32 - end * 8;
    r->raw_at = r->raw_at + count;
    return (vi)(tpcd_word_before(r, end) >> (vu)(skipped & 31)) & ((vi_all(1) << count) - 1);
}

TPCD_INLINE vi tpcd_within_range(tpcd_block_reader *r, vi value, vi greatest)
{
    const vm outside = vi_lt(value, vi_all(0)) | vi_lt(greatest, value);
    r->damaged = r->damaged | (outside & r->live);
    return vi_where(vm_not(outside), value);
}

/* Returns the level's value with its low bits. */
TPCD_INLINE vf tpcd_read_level(tpcd_block_reader *r, tpcd_next_cluster *c, int which, vi level)
{
    const tpcd_packing_model *m = &r->decoder->model;
    tpcd_set_level(m, c, which, level);
    if (m->levels[which].unit == 0)
        return c->value[which];
    return c->value[which] +
           vf_of(tpcd_read_raw(r, tpcd_low_bits(m, which, level))) * m->levels[which].unit;
}

TPCD_INLINE vi tpcd_read_position(tpcd_block_reader *r, const tpcd_position_code *code, vi symbol,
                                  vm outright, vi greatest)
{
    const vi size_class = vi_where(vm_not(outright), symbol >> 1);
    const vi size =
        tpcd_least_size(size_class) + tpcd_read_raw(r, tpcd_size_bits(size_class, code->grain));
    const vi distance = vi_select(tpcd_has_bits(symbol, 1), -1 - size, size);
    const vi grains = vi_select(
        outright, symbol,
        vi_select(code->mirrored, code->reference - distance, code->reference + distance));
    const vi low = tpcd_read_raw(r, code->grain - code->step);
    return tpcd_within_range(
        r, grains * (vi_all(1) << code->grain) + (low << code->step) + code->centre, greatest);
}

TPCD_INLINE void tpcd_read_cluster(tpcd_block_reader *r, tpcd_predictor *p,
                                   const tpcd_coded_block *block, uint32_t index)
{
    const tpcd_packing_model *m = &r->decoder->model;
    tpcd_next_cluster c;
    vf value[TPCD_LEVELLED];
    c.link = TPCD_READ_SYMBOL(r, link, tpcd_link_context(m, p));
    const vm given = tpcd_row_is_given(c.link);
    const vi usual_row =
        vi_select(vi_lt(c.link, vi_all(TPCD_LINK_HEAD)), p->row + c.link, p->head_row);
    c.row = vi_select(given, tpcd_read_raw(r, vi_where(given, vi_all(TPCD_ROW_BITS))), usual_row);
    c.row = tpcd_within_range(r, c.row, vi_all((int32_t)m->rows - 1));
    tpcd_begin_cluster(m, p, &c);

    vi symbol = TPCD_READ_SYMBOL(r, qtot, tpcd_qtot_context(p, &c));
    value[TPCD_LEVEL_QTOT] = tpcd_read_level(r, &c, TPCD_LEVEL_QTOT, symbol);
    c.flags = TPCD_READ_SYMBOL(r, flags, tpcd_flags_context(p, &c));
    symbol = TPCD_READ_SYMBOL(r, sigma_pad, tpcd_width_context(p, &c, TPCD_ALONG_PAD));
    value[TPCD_LEVEL_SIGMA_PAD] = tpcd_read_level(r, &c, TPCD_LEVEL_SIGMA_PAD, symbol);
    symbol = TPCD_READ_SYMBOL(r, sigma_time, tpcd_width_context(p, &c, TPCD_ALONG_TIME));
    value[TPCD_LEVEL_SIGMA_TIME] = tpcd_read_level(r, &c, TPCD_LEVEL_SIGMA_TIME, symbol);
    symbol = c.level[TPCD_LEVEL_QTOT] + (int32_t)TPCD_QMAX_SYMBOL_BIAS -
             TPCD_READ_SYMBOL(r, qmax, tpcd_qmax_context(&c));
    value[TPCD_LEVEL_QMAX] =
        tpcd_read_level(r, &c, TPCD_LEVEL_QMAX, symbol & (TPCD_SYMBOLS_qmax - 1));

    tpcd_position_code code = tpcd_plan_position(m, p, &c, TPCD_ALONG_PAD, vf_all(0));
    const vi pad = tpcd_read_position(r, &code, TPCD_READ_SYMBOL(r, pad, code.context), c.head,
                                      (vi_of(c.pads) + 2 * TPCD_PADS_BEFORE) << TPCD_CELL_BITS);
    const vf moved = tpcd_learn_position(p, &c, TPCD_ALONG_PAD, &code, pad);
    code = tpcd_plan_position(m, p, &c, TPCD_ALONG_TIME, moved);
    const vi time = tpcd_read_position(r, &code, TPCD_READ_SYMBOL(r, time, code.context),
                                       vm_all(false), vi_all(TPCD_LATEST_TIME));
    tpcd_learn_position(p, &c, TPCD_ALONG_TIME, &code, time);
    tpcd_end_cluster(p, &c, time);

    const vf pads = vf_of(pad - (TPCD_PADS_BEFORE << TPCD_CELL_BITS)) * (1.0F / 256),
             bins = vf_of(time - (TPCD_BINS_BEFORE << TPCD_CELL_BITS)) * (1.0F / 256);
    TPCD_EACH_LANE_OF (r->live, lane) {
        tpcd_decoded_cluster *to = &block[lane].to[index];
        to->row = (uint8_t)TPCD_LANE(c.row, lane);
        to->flags = (uint8_t)TPCD_LANE(c.flags, lane);
        to->pad = TPCD_LANE(pads, lane);
        to->time = TPCD_LANE(bins, lane);
        for (int i = 0; i < TPCD_LEVELLED; i++)
            to->level[i] = TPCD_LANE(value[i], lane);
    }
}

/* Takes as many of the blocks as there are lanes. */
TPCD_FN void tpcd_decode_lanes(const tpcd_decoder *decoder, const tpcd_coded_block *block,
                               uint32_t count)
{
    tpcd_block_reader r;
    tpcd_predictor p;
    vi clusters = vi_all(0);
    uint32_t longest = 0;
    memset(&r, 0, sizeof r);
    memset(&p, 0, sizeof p);
    r.decoder = decoder;
    r.raw_at = vi_all(32 * TPCD_BLOCK_HEADER_WORDS);
    TPCD_EACH_LANE (lane) {
        const tpcd_coded_block *own = &block[(uint32_t)lane < count ? lane : 0];
        uint32_t header[TPCD_BLOCK_HEADER_WORDS];
        memcpy(header, own->data, sizeof header);
        r.data[lane] = own->data;
        TPCD_LANE(r.code_at, lane) = (int32_t)header[0] * 2;
        TPCD_LANE(r.state, lane) = header[1];
        TPCD_LANE(r.end, lane) = (int32_t)own->bytes;
        TPCD_LANE(clusters, lane) = (uint32_t)lane < count ? (int32_t)own->clusters : 0;
        longest = TPCD_MAX(longest, own->clusters);
    }
    const vi raw_end = r.code_at * 8;
    for (uint32_t i = 0; i < longest; i++) {
        r.live = vi_lt(vi_all((int32_t)i), clusters);
        tpcd_read_cluster(&r, &p, block, i);
    }
    const vm damaged = r.damaged | vi_ne((vi)r.state, vi_all(TPCD_LEAST_STATE)) |
                       vi_ne(r.code_at, r.end) | vi_lt(raw_end, r.raw_at);
    TPCD_EACH_LANE_OF (damaged &vi_lt(vi_all(0), clusters), lane)
        *block[lane].damaged = true;
}

#endif
