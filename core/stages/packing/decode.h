/* The inverse of encode.h, with a block in each lane. Any bytes are safe: a value outside its range
 * is replaced, and marks its block as damaged.
 *
 * Each symbol's context needs the symbol before, so one vector of blocks would mostly wait for its
 * tables. Several such *groups* therefore take each step in turn. */
#ifndef TPCD_CORE_STAGES_PACKING_DECODE_H
#define TPCD_CORE_STAGES_PACKING_DECODE_H

#include "core/stages/packing/predictor.h"
#include "core/stages/packing/reader.h"

enum { TPCD_DECODED_GROUPS = 4 };

typedef struct {
    const tpcd_coded_block *block;
    vi clusters, raw_end;
    vm damaged;
    tpcd_block_reader r;
    tpcd_predictor p;

    /* The cluster so far. */
    tpcd_next_cluster c;
    tpcd_position_code code;
    vf value[TPCD_LEVELLED];
    vi pad;
} tpcd_block_group;

TPCD_INLINE vi tpcd_within_range(tpcd_block_group *g, vi value, vi greatest)
{
    const vm outside = vi_lt(value, vi_all(0)) | vi_lt(greatest, value);
    g->damaged = g->damaged | (outside & g->r.live);
    return vi_where(vm_not(outside), value);
}

TPCD_INLINE void tpcd_read_row(const tpcd_packing_model *m, tpcd_block_group *g)
{
    const vi link = g->c.link = g->r.symbol;
    const vm given = tpcd_row_is_given(link);
    vi row = vi_select(vi_lt(link, vi_all(TPCD_LINK_HEAD)), g->p.row + link, g->p.head_row);
    if (vm_any(given))
        row = vi_select(given, tpcd_read_raw(&g->r, vi_where(given, vi_all(TPCD_ROW_BITS))), row);
    g->c.row = tpcd_within_range(g, row, vi_all((int32_t)m->rows - 1));
}

TPCD_INLINE void tpcd_read_level(const tpcd_packing_model *m, tpcd_block_group *g, int which,
                                 vi level)
{
    const float unit = m->levels[which].unit;
    tpcd_set_level(m, &g->c, which, level);
    g->value[which] = g->c.value[which];
    if (unit != 0)
        g->value[which] += vf_of(tpcd_read_raw(&g->r, tpcd_low_bits(m, which, level))) * unit;
}

TPCD_INLINE vi tpcd_read_position(tpcd_block_group *g, vm outright, vi greatest)
{
    const tpcd_position_code *code = &g->code;
    const vi symbol = g->r.symbol, size_class = vi_where(vm_not(outright), symbol >> 1);
    const vi size_bits = tpcd_size_bits(size_class, code->grain);
    const vi raw = tpcd_read_raw(&g->r, size_bits + code->grain - code->step),
             low = raw >> size_bits;
    const vi size = tpcd_least_size(size_class) + raw - (low << size_bits);
    const vi distance = vi_select(tpcd_has_bits(symbol, 1), -1 - size, size);
    const vi grains = vi_select(outright, symbol,
                                code->reference + vi_select(code->mirrored, -distance, distance));
    return tpcd_within_range(
        g, grains * (vi_all(1) << code->grain) + (low << code->step) + code->centre, greatest);
}

TPCD_INLINE void tpcd_write_decoded(const tpcd_block_group *g, uint32_t index, vi time)
{
    const vf pads = vf_of(g->pad - (TPCD_PADS_BEFORE << TPCD_CELL_BITS)) * (1.0F / 256),
             bins = vf_of(time - (TPCD_BINS_BEFORE << TPCD_CELL_BITS)) * (1.0F / 256);
    const vi row_and_flags = g->c.row | g->c.flags << 8;
    TPCD_EACH_LANE_OF (g->r.live, lane) {
        tpcd_decoded_cluster *to = &g->block[lane].to[index];
        const int32_t word = TPCD_LANE(row_and_flags, lane);
        TPCD_PREFETCH(to, 4);
        memcpy(to, &word, sizeof word);
        to->pad = TPCD_LANE(pads, lane);
        to->time = TPCD_LANE(bins, lane);
        for (int i = 0; i < TPCD_LEVELLED; i++)
            to->level[i] = TPCD_LANE(g->value[i], lane);
    }
}

#define TPCD_EACH_GROUP for (tpcd_block_group *g = first; g < end; g++)

/* `looks_ahead` must hold for every other symbol. */
TPCD_FN void tpcd_take_symbols(tpcd_block_group *first, const tpcd_block_group *end,
                               bool looks_ahead)
{
    if (looks_ahead)
        TPCD_EACH_GROUP tpcd_look_ahead(&g->r);
    TPCD_EACH_GROUP tpcd_take_symbol(&g->r);
}

TPCD_INLINE void tpcd_read_shapes(const tpcd_packing_model *m, tpcd_block_group *first,
                                  const tpcd_block_group *end)
{
    TPCD_EACH_GROUP TPCD_GUESS_SYMBOL(&g->r, qtot, tpcd_qtot_context(&g->p, &g->c));
    tpcd_take_symbols(first, end, false);
    TPCD_EACH_GROUP
    {
        tpcd_read_level(m, g, TPCD_LEVEL_QTOT, g->r.symbol);
        TPCD_GUESS_SYMBOL(&g->r, flags, tpcd_flags_context(&g->p, &g->c));
    }
    tpcd_take_symbols(first, end, true);
    TPCD_EACH_GROUP
    {
        g->c.flags = g->r.symbol;
        TPCD_GUESS_SYMBOL(&g->r, sigma_pad, tpcd_width_context(&g->p, &g->c, TPCD_ALONG_PAD));
    }
    tpcd_take_symbols(first, end, false);
    TPCD_EACH_GROUP
    {
        tpcd_read_level(m, g, TPCD_LEVEL_SIGMA_PAD, g->r.symbol);
        TPCD_GUESS_SYMBOL(&g->r, sigma_time, tpcd_width_context(&g->p, &g->c, TPCD_ALONG_TIME));
    }
    tpcd_take_symbols(first, end, true);
    TPCD_EACH_GROUP
    {
        tpcd_read_level(m, g, TPCD_LEVEL_SIGMA_TIME, g->r.symbol);
        TPCD_GUESS_SYMBOL(&g->r, qmax, tpcd_qmax_context(&g->c));
    }
    tpcd_take_symbols(first, end, false);
    TPCD_EACH_GROUP
    {
        const vi level = g->c.level[TPCD_LEVEL_QTOT] + (int32_t)TPCD_QMAX_SYMBOL_BIAS - g->r.symbol;
        tpcd_read_level(m, g, TPCD_LEVEL_QMAX, level & (TPCD_SYMBOLS_qmax - 1));
    }
}

TPCD_INLINE void tpcd_read_clusters(const tpcd_packing_model *m, tpcd_block_group *first,
                                    const tpcd_block_group *end, uint32_t index)
{
    TPCD_EACH_GROUP
    {
        g->r.live = vi_lt(vi_all((int32_t)index), g->clusters);
        TPCD_GUESS_SYMBOL(&g->r, link, tpcd_link_context(m, &g->p));
    }
    tpcd_take_symbols(first, end, true);
    TPCD_EACH_GROUP tpcd_read_row(m, g);
    TPCD_EACH_GROUP tpcd_begin_cluster(m, &g->p, &g->c);
    tpcd_read_shapes(m, first, end);

    TPCD_EACH_GROUP g->code = tpcd_plan_position(m, &g->p, &g->c, TPCD_ALONG_PAD, vf_all(0));
    TPCD_EACH_GROUP TPCD_GUESS_SYMBOL(&g->r, pad, g->code.context);
    tpcd_take_symbols(first, end, true);
    TPCD_EACH_GROUP g->pad = tpcd_read_position(
        g, g->c.head, (vi_of(g->c.pads) + 2 * TPCD_PADS_BEFORE) << TPCD_CELL_BITS);
    TPCD_EACH_GROUP
    {
        const vf moved = tpcd_learn_position(&g->p, &g->c, TPCD_ALONG_PAD, &g->code, g->pad);
        g->code = tpcd_plan_position(m, &g->p, &g->c, TPCD_ALONG_TIME, moved);
    }
    TPCD_EACH_GROUP TPCD_GUESS_SYMBOL(&g->r, time, g->code.context);
    tpcd_take_symbols(first, end, false);
    TPCD_EACH_GROUP
    {
        const vi time = tpcd_read_position(g, vm_all(false), vi_all(TPCD_LATEST_TIME));
        tpcd_learn_position(&g->p, &g->c, TPCD_ALONG_TIME, &g->code, time);
        tpcd_end_cluster(&g->p, &g->c, time);
        tpcd_write_decoded(g, index, time);
    }
}

/* Idle lanes read the first block. */
TPCD_FN void tpcd_open_group(tpcd_block_group *g, const tpcd_decoder *decoder,
                             const tpcd_coded_block *block, uint32_t count)
{
    tpcd_block_reader *r = &g->r;
    memset(g, 0, sizeof *g);
    g->block = block;
    r->decoder = decoder;
    r->data = block->data;
    TPCD_EACH_LANE (lane) {
        const tpcd_coded_block *own = &block[(uint32_t)lane < count ? lane : 0];
        const int32_t start = (int32_t)(own->data - r->data);
        uint32_t header[TPCD_BLOCK_HEADER_WORDS];
        memcpy(header, own->data, sizeof header);
        TPCD_LANE(r->raw_at, lane) = 8 * (start + (int32_t)sizeof header);
        TPCD_LANE(r->code_at, lane) = start + 2 * (int32_t)header[0];
        TPCD_LANE(r->state, lane) = header[1];
        TPCD_LANE(r->end, lane) = start + (int32_t)own->bytes;
        TPCD_LANE(g->clusters, lane) = (uint32_t)lane < count ? (int32_t)own->clusters : 0;
    }
    g->raw_end = r->code_at * 8;
}

/* `count` is at most TPCD_DECODED_GROUPS times the lanes. */
TPCD_FN void tpcd_decode_lanes(const tpcd_decoder *decoder, const tpcd_coded_block *block,
                               uint32_t count)
{
    tpcd_block_group first[TPCD_DECODED_GROUPS], *end = first;
    uint32_t longest = 0;
    for (uint32_t i = 0; i < count; i++) {
        longest = TPCD_MAX(longest, block[i].clusters);
        if (i % TPCD_LANES == 0)
            tpcd_open_group(end++, decoder, block + i, count - i);
    }
    for (uint32_t i = 0; i < longest; i++)
        tpcd_read_clusters(&decoder->model, first, end, i);
    TPCD_EACH_GROUP
    {
        const vm damaged = g->damaged | vi_ne((vi)g->r.state, vi_all(TPCD_LEAST_STATE)) |
                           vi_ne(g->r.code_at, g->r.end) | vi_lt(g->raw_end, g->r.raw_at);
        TPCD_EACH_LANE_OF (damaged &vi_lt(vi_all(0), g->clusters), lane)
            *g->block[lane].damaged = true;
    }
}

#endif
