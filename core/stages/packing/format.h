/* Version 1 of the packed format, as docs/packed-format.md specifies it. Stored files depend on
 * every number here and in predictor.h: a change needs a new TPCD_PACKED_CODEC beside this one. */
#ifndef TPCD_CORE_STAGES_PACKING_FORMAT_H
#define TPCD_CORE_STAGES_PACKING_FORMAT_H

#include "core/model/packed.h"

/* A cluster is one symbol of each field, in this order: X(field, symbols, contexts). */
#define TPCD_CODED_FIELDS(X)                                                                       \
    X(link, 16, 96)                                                                                \
    X(qtot, 128, 64)                                                                               \
    X(flags, 32, 288)                                                                              \
    X(sigma_pad, 32, 160)                                                                          \
    X(sigma_time, 32, 160)                                                                         \
    X(qmax, 128, 64)                                                                               \
    X(pad, 64, 176)                                                                                \
    X(time, 64, 256)

/* Each context has a *table* of frequencies, with an *entry* for each symbol. Both are numbered
 * through all fields. */
#define TPCD_FIELD_SYMBOLS(field, symbols, contexts) TPCD_SYMBOLS_##field = (symbols),
#define TPCD_FIELD_TABLES(field, symbols, contexts)                                                \
    TPCD_FIRST_TABLE_##field, TPCD_LAST_TABLE_##field = TPCD_FIRST_TABLE_##field + (contexts)-1,
#define TPCD_FIELD_ENTRIES(field, symbols, contexts)                                               \
    TPCD_FIRST_ENTRY_##field,                                                                      \
        TPCD_LAST_ENTRY_##field = TPCD_FIRST_ENTRY_##field + (symbols) * (contexts)-1,
enum { TPCD_CODED_FIELDS(TPCD_FIELD_SYMBOLS) TPCD_MOST_SYMBOLS = 128, TPCD_CLUSTER_SYMBOLS = 8 };
enum { TPCD_CODED_FIELDS(TPCD_FIELD_TABLES) TPCD_CODE_TABLES };
enum { TPCD_CODED_FIELDS(TPCD_FIELD_ENTRIES) TPCD_CODE_ENTRIES };

enum {
    /* rANS: frequencies add up to 2¹⁴, and the state has 32 bits, of which 16 move at a time. */
    TPCD_FREQUENCY_BITS = 14,
    TPCD_LEAST_STATE = 1 << 16,

    /* Positions are whole numbers of 1/256 pad or bin, counted from so far before zero. */
    TPCD_CELL_BITS = 8,
    TPCD_FINE_STEP_BITS = 2,
    TPCD_PADS_BEFORE = 8,
    TPCD_BINS_BEFORE = 65536,
    TPCD_LATEST_TIME = 3 * TPCD_BINS_BEFORE << TPCD_CELL_BITS,
    TPCD_POSITION_BITS = 26,
    TPCD_CODED_MAX_PADS = 4080,
    TPCD_CODED_MAX_ROWS = 256,
    TPCD_ROW_BITS = 8,

    /* The symbols of `link`. Below the first, a cluster lies so many rows beyond the one before. */
    TPCD_LINK_JUMP = 7, /* it follows that one, and its row is given */
    TPCD_LINK_HEAD = 8, /* it starts a chain: + 2 × the kind, + 1 if its row is given */

    /* Chains of kind 0 are loose clusters. The others lie on tracks, from stiff to soft. */
    TPCD_CHAIN_KINDS = 4,

    TPCD_QMAX_SYMBOL_BIAS = 8, /* so that the usual symbols are one run */

    TPCD_BLOCK_HEADER_WORDS = 2, /* where the code starts, and its state */
    TPCD_VERBATIM_WORDS = 7,     /* of a cluster in a verbatim block, after one word of 0 */
};

/* The values that are rounded to levels, and the most low bits that each has within a level. */
enum {
    TPCD_LEVEL_QTOT,
    TPCD_LEVEL_QMAX,
    TPCD_LEVEL_SIGMA_PAD,
    TPCD_LEVEL_SIGMA_TIME,
    TPCD_LEVELLED
};
enum { TPCD_CHARGE_LOW_BITS = 15, TPCD_WIDTH_LOW_BITS = 5 };
enum { TPCD_ALONG_PAD, TPCD_ALONG_TIME, TPCD_CODED_AXES };

/* Level 0 is zero, and level n the float whose bits are least + (n - 1) × step. A float's bits grow
 * about as its logarithm, so the levels do too. */
typedef struct {
    uint32_t least, step;
    float unit; /* of the low bits that are added to a level; 0 for none */
} tpcd_levels;

/* A cluster's variance on one axis, with w its width in cm:
 * counting / qtot + wide w⁴ + split w² + floor cell² + angle pitch slope². */
typedef struct {
    float counting, wide, split, floor, angle;
} tpcd_axis_noise;

/* What a kind of chain is like, as variances in cm: at its head, the growth for each cm, and what
 * is added to each cluster's. */
typedef struct {
    float slope, slope_walk, jitter;
    float curvature;
    float dip, dip_walk, time_jitter;
    float curvature_walk;
} tpcd_chain_prior;

typedef struct {
    float x, pitch, pad_width, pads;
} tpcd_coded_row;

/* The start of a message's `model`, which has only the rows in use. */
typedef struct {
    uint32_t rows;
    uint32_t step_bits;   /* a position's step is at most 2^step_bits / 256 */
    uint32_t keeps_order; /* 1 if clusters at one place stay in the order of their blocks */
    float cm_per_bin;
    float
        grain; /* a position's symbol counts in the largest power of two up to √(grain variance) */
    tpcd_levels levels[TPCD_LEVELLED];
    tpcd_axis_noise noise[TPCD_CODED_AXES];
    tpcd_chain_prior prior[TPCD_CHAIN_KINDS];
    tpcd_coded_row row[TPCD_CODED_MAX_ROWS];
} tpcd_packing_model;

typedef struct {
    uint32_t first_entry, symbols;
} tpcd_code_table;

TPCD_FN tpcd_code_table tpcd_code_table_at(uint32_t index)
{
    tpcd_code_table table = {0, 0};
#define TPCD_FIND_TABLE(field, count, contexts)                                                    \
    if (index - TPCD_FIRST_TABLE_##field < (contexts)) {                                           \
        table.first_entry =                                                                        \
            TPCD_FIRST_ENTRY_##field + (index - TPCD_FIRST_TABLE_##field) * (count);               \
        table.symbols = (count);                                                                   \
    }
    TPCD_CODED_FIELDS(TPCD_FIND_TABLE)
#undef TPCD_FIND_TABLE
    return table;
}

/* A table is stored as a byte for each symbol: a small float, with three bits of mantissa. */
TPCD_INLINE uint64_t tpcd_symbol_weight(uint8_t stored)
{
    return stored ? (uint64_t)(8 + stored % 8) << stored / 8 : 0;
}

/* Gives each symbol the entry `start << 16 | frequency`. None has a frequency of 0, so that a table
 * may come from a sample. */
TPCD_FN void tpcd_fill_code_table(const uint8_t *stored, uint32_t symbols, uint32_t *entry)
{
    const uint32_t all = 1 << TPCD_FREQUENCY_BITS;
    uint64_t total = 0;
    uint32_t commonest = 0, left = all, start = 0;
    for (uint32_t i = 0; i < symbols; i++) {
        total += tpcd_symbol_weight(stored[i]);
        commonest = stored[i] > stored[commonest] ? i : commonest;
    }
    for (uint32_t i = 0; i < symbols; i++) {
        entry[i] = total ? 1 : all / symbols;
        if (stored[i] && total)
            entry[i] += (uint32_t)(tpcd_symbol_weight(stored[i]) * (all - symbols) / total);
        left -= entry[i];
    }
    entry[commonest] += left;
    for (uint32_t i = 0; i < symbols; i++) {
        const uint32_t frequency = entry[i];
        entry[i] = start << 16 | frequency;
        start += frequency;
    }
}

#endif
