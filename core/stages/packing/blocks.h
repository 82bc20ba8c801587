/* Lays the chains out in blocks, and in the end joins the blocks' bytes. A sector has its chained
 * clusters in full blocks and a last one, and then its odd clusters in the same way. */
#ifndef TPCD_CORE_STAGES_PACKING_BLOCKS_H
#define TPCD_CORE_STAGES_PACKING_BLOCKS_H

#include "core/runtime/kernel_list.h"
#include "core/stages/packing/loose.h"

enum {
    /* A little over a block's, so that blocks side by side fall into different sets of a cache. */
    TPCD_RECORDS_PER_BLOCK = TPCD_BLOCK_CLUSTERS + 4,

    /* Raw bits are few unless the data are odd. Blocks take turns in their buffer with runs of so
     * many words, so that its far end stays untouched. */
    TPCD_RAW_RUN_WORDS = 16,
    TPCD_MOST_RAW_BITS =
        TPCD_ROW_BITS + 2 * (TPCD_CHARGE_LOW_BITS + TPCD_WIDTH_LOW_BITS + TPCD_POSITION_BITS),
    TPCD_RAW_WORDS_PER_BLOCK = TPCD_BLOCK_CLUSTERS / 32 * TPCD_MOST_RAW_BITS,
};
static_assert(TPCD_RAW_WORDS_PER_BLOCK % TPCD_RAW_RUN_WORDS == 0, "whole runs");

typedef struct {
    uint32_t first_block, first_odd_block;
    uint32_t chained_before, odd_before; /* clusters in earlier sectors */
} tpcd_sector_blocks;

typedef struct {
    uint32_t raw_words, code_halves, state;
} tpcd_block_code;

typedef struct {
    tpcd_chaining chaining;
    const uint32_t *odd_before; /* by stretch of clusters */
    tpcd_sector_blocks *sector; /* and one more */

    uint32_t blocks;          /* an upper bound: the last have no clusters */
    tpcd_packed_block *block; /* by block, as are the next three */
    uint32_t *chained;        /* its clusters, or 0 if they are odd */
    tpcd_block_code *code;
    uint32_t *words; /* its size; then its offset */

    /* Each record is replaced by its cluster's eight entries, and those by the block's code. */
    uint32_t *records;
    uint32_t *raw;

    uint32_t samples, histograms; /* the first is an upper bound */
    uint32_t *histogram;          /* by histogram and entry, zeroed */
    uint8_t *weight;              /* by entry, as stored */
    uint32_t *entry;
    uint32_t *data;
} tpcd_block_args;

TPCD_INLINE uint32_t tpcd_blocks_for(uint32_t clusters)
{
    return (clusters + TPCD_BLOCK_CLUSTERS - 1) / TPCD_BLOCK_CLUSTERS;
}

TPCD_INLINE uint32_t *tpcd_record_at(const tpcd_block_args *a, uint32_t block, uint32_t index)
{
    return a->records + ((size_t)block * TPCD_RECORDS_PER_BLOCK + index) * TPCD_RECORD_WORDS;
}

TPCD_INLINE uint32_t *tpcd_raw_word_at(const tpcd_block_args *a, uint32_t block, uint32_t index)
{
    return a->raw +
           ((size_t)(index / TPCD_RAW_RUN_WORDS) * a->blocks + block) * TPCD_RAW_RUN_WORDS +
           index % TPCD_RAW_RUN_WORDS;
}

/* Launched with a single item. */
TPCD_FN void tpcd_plan_blocks(const tpcd_block_args *a, uint32_t item)
{
    const tpcd_chaining *c = &a->chaining;
    tpcd_sector_blocks next = {item, 0, 0, 0};
    for (int s = 0; s < c->detector->sectors; s++) {
        const uint32_t chained = c->length[c->sector_first[s + 1]] - next.chained_before;
        next.first_odd_block = next.first_block + tpcd_blocks_for(chained);
        a->sector[s] = next;
        next.first_block = next.first_odd_block + tpcd_blocks_for(c->odd_in_sector[s]);
        next.chained_before += chained;
        next.odd_before += c->odd_in_sector[s];
    }
    a->sector[c->detector->sectors] = next;
    c->counters[TPCD_COUNT_looper_clusters_dropped] =
        tpcd_counted(c->count) - next.chained_before - next.odd_before;
}

TPCD_FN void tpcd_describe_blocks(const tpcd_block_args *a, uint32_t item)
{
    const uint32_t sectors = (uint32_t)a->chaining.detector->sectors;
    tpcd_packed_block block = {0, 0, 0};
    while (block.sector < sectors && a->sector[block.sector + 1].first_block <= item)
        block.sector++;
    const tpcd_sector_blocks *s = &a->sector[block.sector];
    const bool odd = block.sector < sectors && item >= s->first_odd_block;
    if (block.sector < sectors) {
        const uint32_t all =
            odd ? s[1].odd_before - s->odd_before : s[1].chained_before - s->chained_before;
        const uint32_t left =
            all - (item - (odd ? s->first_odd_block : s->first_block)) * TPCD_BLOCK_CLUSTERS;
        block.clusters = TPCD_MIN(left, (uint32_t)TPCD_BLOCK_CLUSTERS);
    }
    a->words[item] = odd ? 1 + block.clusters * TPCD_VERBATIM_WORDS : 0;
    a->chained[item] = odd ? 0 : block.clusters;
    a->block[item] = block;
}

/* Lane `lane` of four vectors, as four successive words. */
TPCD_INLINE void tpcd_store_record(uint32_t *to, const vi *word, int lane)
{
    (void)lane;
    for (int i = 0; i < TPCD_RECORD_WORDS; i++)
        to[i] = (uint32_t)TPCD_LANE(word[i], lane);
}

TPCD_FN void tpcd_place_records(const tpcd_block_args *a, uint32_t first, uint32_t count)
{
    const tpcd_chaining *c = &a->chaining;
    vm live;
    vi word[TPCD_RECORD_WORDS];
    const vi item = vi_items(first, count, &live), role = vi_gather(c->role, item);
    const vm chained = live & vi_lt(vi_all(0), role);
    const vi rank = role & (TPCD_MAX_CHAIN - 1);
    const vi distance = vi_where(chained, (role >> TPCD_RANK_BITS) & (TPCD_MAX_CHAIN_REACH - 1));
    const vm head = vi_eq(rank, vi_all(0));
    const vi own_head = item - vi_where(vm_not(head), distance);
    vi_prefetch(c->length, own_head);
    tpcd_make_records(c->rounding, &c->clusters, first, live, word);
    const vi offset = vi_gather(c->length, own_head) + rank;
    word[1] = word[1] |
              vi_shift_left(vi_where(head, distance + TPCD_CHAIN_KINDS), TPCD_RECORD_KIND_SHIFT);
    TPCD_EACH_LANE_OF (chained, lane) {
        const tpcd_sector_blocks *s = &a->sector[c->clusters.sector[first + (uint32_t)lane]];
        const uint32_t place = (uint32_t)TPCD_LANE(offset, lane) - s->chained_before;
        uint32_t *record = tpcd_record_at(a, s->first_block + place / TPCD_BLOCK_CLUSTERS,
                                          place % TPCD_BLOCK_CLUSTERS);
        TPCD_PREFETCH(record, 4 * TPCD_RECORD_WORDS); /* the chain gets there in a few rows */
        tpcd_store_record(record, word, lane);
    }
}

typedef struct {
    char nothing;
} tpcd_join_blocks_shared;

enum { tpcd_join_blocks_phases = 1 };

/* The code ends where the block's records did. Half a word of zeros may precede it. */
TPCD_FN void tpcd_join_blocks(const tpcd_block_args *a, tpcd_join_blocks_shared *shared,
                              tpcd_block_thread t, int phase)
{
    (void)shared, (void)phase;
    const uint32_t words = a->words[t.block + 1] - a->words[t.block], chained = a->chained[t.block];
    uint32_t *to = a->data + a->words[t.block];
    if (words && t.thread == 0) {
        a->block[t.block].bytes = words * (uint32_t)sizeof *to;
        to[0] = chained ? 2 * words - a->code[t.block].code_halves : 0;
    }
    if (!chained)
        return;
    const tpcd_block_code code = a->code[t.block];
    const uint32_t code_words = (code.code_halves + 1) / 2;
    const uint32_t *from = tpcd_record_at(a, t.block, chained) - code_words;
    if (t.thread == 0)
        to[1] = code.state;
    to += TPCD_BLOCK_HEADER_WORDS;
    for (uint32_t i = t.thread; i < code.raw_words; i += t.threads)
        to[i] = *tpcd_raw_word_at(a, t.block, i);
    for (uint32_t i = t.thread; i < code_words; i += t.threads)
        to[code.raw_words + i] = i == 0 && code.code_halves % 2 ? from[0] >> 16 << 16 : from[i];
}

TPCD_FN void tpcd_copy_odd_clusters(const tpcd_block_args *a, uint32_t stretch)
{
    const tpcd_clusters *c = &a->chaining.clusters;
    for (uint32_t i = stretch * TPCD_CLUSTERS_PER_STRETCH, odd = a->odd_before[stretch];
         odd < a->odd_before[stretch + 1]; i++) {
        if (a->chaining.role[i] != TPCD_ROLE_ODD)
            continue;
        const tpcd_sector_blocks *s = &a->sector[c->sector[i]];
        const uint32_t place = odd++ - s->odd_before;
        uint32_t *to = a->data + a->words[s->first_odd_block + place / TPCD_BLOCK_CLUSTERS] + 1 +
                       place % TPCD_BLOCK_CLUSTERS * TPCD_VERBATIM_WORDS;
        const float values[] = {c->pad[i],  c->time[i],      c->qtot[i],
                                c->qmax[i], c->sigma_pad[i], c->sigma_time[i]};
        to[0] = c->row[i] | (uint32_t)c->flags[i] << 8;
        for (size_t k = 0; k < TPCD_LENGTH(values); k++)
            to[1 + k] = tpcd_float_bits(values[k]);
    }
}

#endif
