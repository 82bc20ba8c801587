/* From records to code, with a block in each lane. The prediction turns each record into eight
 * entries of the code tables, and raw bits. A sample of the entries gives the tables, and rANS
 * (Duda's asymmetric numeral systems) codes the entries, last first. */
#ifndef TPCD_CORE_STAGES_PACKING_ENCODE_H
#define TPCD_CORE_STAGES_PACKING_ENCODE_H

#include "core/stages/packing/blocks.h"

static_assert(TPCD_CODE_ENTRIES <= 1 << 16, "a word holds two entries");

#define TPCD_ENTRY(field, context, symbol)                                                         \
    ((context) * (int32_t)TPCD_SYMBOLS_##field + (symbol) + (int32_t)TPCD_FIRST_ENTRY_##field)

/* The blocks of a batch. */
typedef struct {
    uint32_t first, longest;
    vi clusters, first_record; /* the second counts from the batch's first record */
    uint32_t *records;
} tpcd_block_lanes;

TPCD_INLINE tpcd_block_lanes tpcd_open_block_lanes(const tpcd_block_args *a, uint32_t first,
                                                   uint32_t count)
{
    vm live;
    const vi item = vi_items(first, count, &live);
    tpcd_block_lanes b = {first, 0, vi_where(live, vi_gather(a->chained, item)),
                          (item - (int32_t)first) * (int32_t)TPCD_RECORDS_PER_BLOCK,
                          tpcd_record_at(a, first, 0)};
    TPCD_EACH_LANE (lane)
        b.longest = TPCD_MAX(b.longest, (uint32_t)TPCD_LANE(b.clusters, lane));
    return b;
}

/* Returns which blocks have a cluster `index`. The others get zeros. */
TPCD_INLINE vm tpcd_load_records(const tpcd_block_lanes *b, uint32_t index, vi *word)
{
    const vm live = vi_lt(vi_all((int32_t)index), b->clusters);
    vf loaded[TPCD_RECORD_WORDS];
    vf_gather_four((const float *)(const void *)b->records, b->first_record + (int32_t)index,
                   loaded);
    for (int i = 0; i < TPCD_RECORD_WORDS; i++)
        word[i] = vi_where(live, vf_bits(loaded[i]));
    return live;
}

enum { TPCD_RECORDS_AHEAD = 8 };

/* Eight or more blocks are too many streams for a core to foresee. `index` need not exist. */
TPCD_INLINE void tpcd_prefetch_records(const tpcd_block_lanes *b, int32_t index)
{
    const int records_per_line = 4;
    if (index >= 0 && index % records_per_line == 0)
        vi_prefetch(b->records, (b->first_record + index) * (int32_t)TPCD_RECORD_WORDS);
}

typedef struct {
    vu pending;
    vi bits, words;
} tpcd_raw_writer;

TPCD_INLINE void tpcd_write_raw(const tpcd_block_args *a, uint32_t first, tpcd_raw_writer *w,
                                vm live, vi value, vi bits)
{
    const vu added = (vu)vi_where(live, value), word = w->pending | added << (vu)w->bits;
    const vi total = w->bits + vi_where(live, bits);
    const vm full = vi_lt(vi_all(31), total);
    TPCD_EACH_LANE_OF (full, lane)
        *tpcd_raw_word_at(a, first + (uint32_t)lane, (uint32_t)TPCD_LANE(w->words, lane)) =
            TPCD_LANE(word, lane);
    w->pending = (vu)vi_select(full, (vi)(added >> 1 >> (vu)(31 - w->bits)), (vi)word);
    w->words = w->words + vi_count(full);
    w->bits = total & 31;
}

typedef struct {
    vi value, count;
} tpcd_raw_bits;

TPCD_INLINE void tpcd_append_bits(tpcd_raw_bits *raw, vi value, vi count)
{
    raw->value = raw->value | value << raw->count;
    raw->count = raw->count + count;
}

/* A block starts with a head, also where it cuts a chain. Its kind is then unknown, and taken to be
 * the softest track's. */
TPCD_INLINE vi tpcd_link_symbol(const tpcd_predictor *p, vi word, vi row, bool first)
{
    const vm marked = vi_lt(word, vi_all(0));
    const vi kind = vi_select(marked, tpcd_bits_of(word, TPCD_RECORD_KIND_SHIFT, 2),
                              vi_all(TPCD_CHAIN_KINDS - 1));
    const vi step = row - p->row;
    const vi onward = vi_select(vi_lt(step, vi_all(0)), vi_all(TPCD_LINK_JUMP),
                                tpcd_clamp_whole(step, 0, TPCD_LINK_JUMP));
    return vi_select(marked | vm_all(first),
                     kind * 2 + vi_count(vi_ne(row, p->head_row)) + (int32_t)TPCD_LINK_HEAD,
                     onward);
}

/* Rounds a record's position, with ties to even. Returns its symbol. */
TPCD_INLINE vi tpcd_code_position(const tpcd_position_code *code, vm outright, vi *position,
                                  tpcd_raw_bits *raw)
{
    const vi one = vi_all(1), shift = code->step + 1;
    const vi to_nearest = (one << code->step) - 1 + ((*position >> shift) & 1);
    const vi stepped =
        (*position + vi_where(vi_eq(code->centre, vi_all(0)), to_nearest)) >> shift << code->step;
    const vi grains = stepped >> code->grain;
    *position = stepped + code->centre;
    const vi distance =
        vi_select(code->mirrored, code->reference - grains, grains - code->reference);
    const vm negative = vi_lt(distance, vi_all(0));
    const vi size = vi_where(vm_not(outright), vi_select(negative, -1 - distance, distance));
    const vi size_class = vi_select(
        vi_lt(size, vi_all(TPCD_PLAIN_SIZES)), size,
        tpcd_log_range(vf_of(size), TPCD_PLAIN_SIZES, -1, TPCD_ANY_SIZE + 1 - TPCD_PLAIN_SIZES) +
            (int32_t)TPCD_PLAIN_SIZES);
    raw->value = size - tpcd_least_size(size_class);
    raw->count = tpcd_size_bits(size_class, code->grain);
    tpcd_append_bits(raw, (stepped - (grains << code->grain)) >> code->step,
                     code->grain - code->step);
    return vi_select(outright, grains, size_class * 2 + vi_count(negative));
}

/* Sets the cluster's four levels, and gathers their low bits in the order of their symbols. */
TPCD_INLINE void tpcd_read_levels(const tpcd_packing_model *m, const vi *word, tpcd_next_cluster *c,
                                  tpcd_raw_bits *raw)
{
    const int order[] = {TPCD_LEVEL_QTOT, TPCD_LEVEL_SIGMA_PAD, TPCD_LEVEL_SIGMA_TIME,
                         TPCD_LEVEL_QMAX};
    TPCD_UNROLLED
    for (int i = 0; i < TPCD_LEVELLED; i++) {
        const int which = order[i];
        const bool charge = which < TPCD_LEVEL_SIGMA_PAD;
        const int first = charge ? 0 : TPCD_RECORD_WIDTH_SHIFT;
        const int low_bits = charge ? TPCD_CHARGE_LOW_BITS : TPCD_WIDTH_LOW_BITS;
        const vi source = word[2 + which % 2];
        tpcd_set_level(m, c, which, tpcd_bits_of(source, first + low_bits, charge ? 7 : 5));
        if (m->levels[which].unit != 0)
            tpcd_append_bits(&raw[i / 2], tpcd_bits_of(source, first, low_bits),
                             tpcd_low_bits(m, which, c->level[which]));
    }
}

/* Replaces a record's words by its entries, and gives its raw bits in four pieces. */
TPCD_INLINE void tpcd_predict_cluster(const tpcd_packing_model *m, tpcd_predictor *p, bool first,
                                      vi *word, tpcd_raw_bits *raw)
{
    tpcd_next_cluster c;
    vi entry[TPCD_CLUSTER_SYMBOLS];
    vi pad = tpcd_bits_of(word[1], 0, TPCD_RECORD_PAD_BITS),
       time = tpcd_bits_of(word[0], 0, TPCD_RECORD_TIME_BITS);
    c.row = tpcd_bits_of(word[1], TPCD_RECORD_PAD_BITS, TPCD_ROW_BITS);
    c.flags = tpcd_bits_of(word[0], TPCD_RECORD_TIME_BITS, 32 - TPCD_RECORD_TIME_BITS);
    c.link = tpcd_link_symbol(p, word[1], c.row, first);
    entry[0] = TPCD_ENTRY(link, tpcd_link_context(m, p), c.link);
    raw[0].value = vi_where(tpcd_row_is_given(c.link), c.row);
    raw[0].count = vi_where(tpcd_row_is_given(c.link), vi_all(TPCD_ROW_BITS));
    raw[1].value = raw[1].count = vi_all(0);
    tpcd_begin_cluster(m, p, &c);

    tpcd_read_levels(m, word, &c, raw);
    entry[1] = TPCD_ENTRY(qtot, tpcd_qtot_context(p, &c), c.level[TPCD_LEVEL_QTOT]);
    entry[2] = TPCD_ENTRY(flags, tpcd_flags_context(p, &c), c.flags);
    entry[3] = TPCD_ENTRY(sigma_pad, tpcd_width_context(p, &c, TPCD_ALONG_PAD),
                          c.level[TPCD_LEVEL_SIGMA_PAD]);
    entry[4] = TPCD_ENTRY(sigma_time, tpcd_width_context(p, &c, TPCD_ALONG_TIME),
                          c.level[TPCD_LEVEL_SIGMA_TIME]);
    entry[5] = TPCD_ENTRY(
        qmax, tpcd_qmax_context(&c),
        (c.level[TPCD_LEVEL_QTOT] - c.level[TPCD_LEVEL_QMAX] + (int32_t)TPCD_QMAX_SYMBOL_BIAS) &
            (TPCD_SYMBOLS_qmax - 1));

    tpcd_position_code code = tpcd_plan_position(m, p, &c, TPCD_ALONG_PAD, vf_all(0));
    entry[6] = TPCD_ENTRY(pad, code.context, tpcd_code_position(&code, c.head, &pad, &raw[2]));
    const vf moved = tpcd_learn_position(p, &c, TPCD_ALONG_PAD, &code, pad);
    code = tpcd_plan_position(m, p, &c, TPCD_ALONG_TIME, moved);
    entry[7] =
        TPCD_ENTRY(time, code.context, tpcd_code_position(&code, vm_all(false), &time, &raw[3]));
    tpcd_learn_position(p, &c, TPCD_ALONG_TIME, &code, time);
    tpcd_end_cluster(p, &c, time);
    for (int i = 0; i < TPCD_RECORD_WORDS; i++)
        word[i] = entry[2 * i] | vi_shift_left(entry[2 * i + 1], 16);
}

TPCD_FN void tpcd_predict_blocks(const tpcd_block_args *a, uint32_t first, uint32_t count)
{
    const tpcd_packing_model *m = &a->chaining.rounding->model;
    const tpcd_block_lanes b = tpcd_open_block_lanes(a, first, count);
    tpcd_raw_writer writer = {(vu)vi_all(0), vi_all(0), vi_all(0)};
    tpcd_predictor p;
    memset(&p, 0, sizeof p);
    for (uint32_t i = 0; i < b.longest; i++) {
        vi word[TPCD_RECORD_WORDS];
        tpcd_raw_bits raw[4];
        const vm live = tpcd_load_records(&b, i, word);
        tpcd_prefetch_records(&b, (int32_t)i + TPCD_RECORDS_AHEAD);
        tpcd_predict_cluster(m, &p, i == 0, word, raw);
        TPCD_EACH_LANE_OF (live, lane)
            tpcd_store_record(tpcd_record_at(a, first + (uint32_t)lane, i), word, lane);
        TPCD_UNROLLED
        for (int k = 0; k < 4; k++)
            if (k > 1 || vm_any(vi_lt(vi_all(0), raw[k].count)))
                tpcd_write_raw(a, first, &writer, live, raw[k].value, raw[k].count);
    }
    const vm used = vi_lt(vi_all(0), b.clusters);
    tpcd_write_raw(a, first, &writer, used, vi_all(0), vi_all(31));
    TPCD_EACH_LANE_OF (used, lane)
        a->code[first + (uint32_t)lane].raw_words = (uint32_t)TPCD_LANE(writer.words, lane);
}

/* It is odd, so that a sample does not keep to one place in the blocks. */
TPCD_INLINE uint32_t tpcd_sample_stride(const tpcd_block_args *a)
{
    const uint32_t stride = tpcd_counted(a->chaining.count) / TPCD_SAMPLE_CLUSTERS;
    return TPCD_MAX(stride, (uint32_t)TPCD_LEAST_SAMPLE_STRIDE) | 1;
}

TPCD_FN void tpcd_sample_entries(const tpcd_block_args *a, uint32_t item)
{
    const uint64_t place = (uint64_t)item * tpcd_sample_stride(a),
                   block = place / TPCD_BLOCK_CLUSTERS;
    const uint32_t index = (uint32_t)(place % TPCD_BLOCK_CLUSTERS);
    if (block >= a->blocks || index >= a->chained[block])
        return;
    const uint32_t *word = tpcd_record_at(a, (uint32_t)block, index);
    uint32_t *counts =
        a->histogram + (size_t)(item * a->histograms / a->samples) * TPCD_CODE_ENTRIES;
    for (int i = 0; i < TPCD_RECORD_WORDS; i++) {
        tpcd_atomic_add(&counts[word[i] & UINT16_MAX], 1);
        tpcd_atomic_add(&counts[word[i] >> 16], 1);
    }
}

/* Symbols among and beside those of the sample count half a time more, as the whole may have them.
 */
TPCD_FN void tpcd_make_code_tables(const tpcd_block_args *a, uint32_t item)
{
    const tpcd_code_table table = tpcd_code_table_at(item);
    uint32_t *count = a->histogram + table.first_entry;
    uint8_t *weight = a->weight + table.first_entry;
    uint32_t total = 0, begin = table.symbols, end = 0;
    for (uint32_t i = 0; i < table.symbols; i++) {
        for (uint32_t h = 1; h < a->histograms; h++)
            count[i] += count[(size_t)h * TPCD_CODE_ENTRIES + i];
        total += count[i];
        begin = count[i] ? TPCD_MIN(begin, i) : begin;
        end = count[i] ? i + 1 : end;
    }
    const bool worth = total * tpcd_sample_stride(a) >= tpcd_packing_parameters.least_table_symbols;
    for (uint32_t i = 0; i < table.symbols; i++) {
        const uint32_t eighths = (tpcd_float_bits((float)(2 * count[i] + 1)) + (1 << 19)) >> 20;
        const uint32_t eighths_of_half = tpcd_float_bits(0.5F) >> 20;
        weight[i] = worth && i + 1 >= begin && i <= end ? (uint8_t)(eighths - eighths_of_half) : 0;
    }
    tpcd_fill_code_table(weight, table.symbols, a->entry + table.first_entry);
}

/* One step of rANS, on a state that is below frequency << 18. The float quotient is off by 1 at
 * most, which the remainder shows. */
TPCD_INLINE vu tpcd_push_symbol(vu state, vi start, vi frequency)
{
    vi quotient = vi_of(vf_of((vi)(state >> 1)) * (2.0F / vf_of(frequency)));
    const vi remainder = (vi)(state - (vu)quotient * (vu)frequency);
    quotient = quotient + vi_count(vm_not(vi_lt(remainder, frequency))) -
               vi_count(vi_lt(remainder, vi_all(0)));
    return state + (vu)start + (vu)quotient * (vu)((1 << TPCD_FREQUENCY_BITS) - frequency);
}

/* A symbol gives at most the 16 bits that its entry took, so the code may overwrite the entries. */
TPCD_FN void tpcd_encode_blocks(const tpcd_block_args *a, uint32_t first, uint32_t count)
{
    enum { BATCH = TPCD_LANES > 8 ? 2 : 4 }; /* symbols whose lanes one mask of 32 bits holds */
    const tpcd_block_lanes b = tpcd_open_block_lanes(a, first, count);
    vu state = (vu)vi_all(TPCD_LEAST_STATE);
    uint8_t *end[TPCD_LANES], *out[TPCD_LANES];
    TPCD_EACH_LANE (lane)
        out[lane] = end[lane] =
            (uint8_t *)(b.records + (size_t)TPCD_RECORD_WORDS *
                                        (uint32_t)TPCD_LANE(b.first_record + b.clusters, lane));
    for (uint32_t i = b.longest; i-- > 0;) {
        vi word[TPCD_RECORD_WORDS], entry[TPCD_CLUSTER_SYMBOLS];
        const vm live = tpcd_load_records(&b, i, word);
        tpcd_prefetch_records(&b, (int32_t)i - TPCD_RECORDS_AHEAD);
        TPCD_UNROLLED
        for (int k = 0; k < TPCD_CLUSTER_SYMBOLS; k++)
            entry[TPCD_CLUSTER_SYMBOLS - 1 - k] =
                vi_select(live, vi_gather(a->entry, tpcd_bits_of(word[k / 2], k % 2 * 16, 16)),
                          vi_all(1 << TPCD_FREQUENCY_BITS));
        uint32_t before[TPCD_CLUSTER_SYMBOLS * TPCD_LANES],
            spills[TPCD_CLUSTER_SYMBOLS / BATCH] = {0};
        TPCD_UNROLLED
        for (int k = 0; k < TPCD_CLUSTER_SYMBOLS; k++) {
            const vi frequency = entry[k] & UINT16_MAX;
            const vm fits = vi_lt((vi)(state >> (32 - TPCD_FREQUENCY_BITS)), frequency);
            memcpy(before + k * TPCD_LANES, &state, sizeof state);
            spills[k / BATCH] |= vm_bits(vm_not(fits)) << k % BATCH * TPCD_LANES;
            state = (vu)vi_select(fits, (vi)state, (vi)(state >> 16));
            state = tpcd_push_symbol(state, entry[k] >> 16, frequency);
        }
        for (int k = 0; k < TPCD_CLUSTER_SYMBOLS / BATCH; k++)
            for (uint32_t left = spills[k]; left; left &= left - 1) {
                const int at = tpcd_trailing_zeros(left);
                const uint16_t half = (uint16_t)before[k * BATCH * TPCD_LANES + at];
                memcpy(out[at % TPCD_LANES] -= sizeof half, &half, sizeof half);
            }
    }
    TPCD_EACH_LANE_OF (vi_lt(vi_all(0), b.clusters), lane) {
        tpcd_block_code *code = &a->code[first + (uint32_t)lane];
        code->state = TPCD_LANE(state, lane);
        code->code_halves = (uint32_t)(end[lane] - out[lane]) / 2;
        a->words[first + (uint32_t)lane] =
            TPCD_BLOCK_HEADER_WORDS + code->raw_words + (code->code_halves + 1) / 2;
    }
}

#endif
