/* Reads symbols and raw bits, from a block in each lane. No read leaves its block. */
#ifndef TPCD_CORE_STAGES_PACKING_READER_H
#define TPCD_CORE_STAGES_PACKING_READER_H

#include "core/base/lanes.h"
#include "core/stages/packing/decoder.h"

typedef struct {
    const tpcd_decoder *decoder;
    const uint8_t *data; /* the first block, from whose start places count */
    vm live;
    vu state;
    vu ahead;                /* the next two halves of the code */
    vi code_at, raw_at, end; /* in bytes, bits and bytes */
    vi table, symbol;        /* of the symbol that is being read: its table's first entry */
} tpcd_block_reader;

/* The four bytes from each offset on. */
TPCD_INLINE vu tpcd_gather_words(const uint8_t *bytes, vi offset)
{
    uint32_t at[TPCD_LANES];
    vu words = (vu)offset;
    memcpy(at, &offset, sizeof at);
    __asm__("" : "+m"(at)); /* as in core/base/vector.h */
    TPCD_UNROLLED
    TPCD_EACH_LANE (lane) {
        uint32_t word;
        memcpy(&word, bytes + at[lane], sizeof word);
        TPCD_LANE(words, lane) = word;
    }
    return words;
}

/* At least 25 bits from a place on, or what the block has left of them. */
TPCD_INLINE vu tpcd_peek_bits(const tpcd_block_reader *r, vi bit)
{
    const vi last = r->end - 4, byte = vi_select(vi_lt(bit >> 3, last), bit >> 3, last);
    return tpcd_gather_words(r->data, byte) >> (vu)((bit - byte * 8) & 31);
}

TPCD_INLINE void tpcd_look_ahead(tpcd_block_reader *r)
{
    r->ahead = tpcd_peek_bits(r, r->code_at * 8);
}

/* A symbol is read in two steps, each of which waits for a table. */
TPCD_INLINE void tpcd_guess_symbol(tpcd_block_reader *r, int first_table, int first_entry,
                                   int symbols, vi context)
{
    const vi slot = (vi)r->state & ((1 << TPCD_FREQUENCY_BITS) - 1);
    const vi guess = context << TPCD_GUESS_BITS | slot >> (TPCD_FREQUENCY_BITS - TPCD_GUESS_BITS);
    r->symbol = (vi)tpcd_gather_words(r->decoder->guess + (first_table << TPCD_GUESS_BITS), guess) &
                UINT8_MAX;
    r->table = context * symbols + first_entry;
}

#define TPCD_GUESS_SYMBOL(r, field, context)                                                       \
    tpcd_guess_symbol(r, TPCD_FIRST_TABLE_##field, TPCD_FIRST_ENTRY_##field, TPCD_SYMBOLS_##field, \
                      context)

TPCD_INLINE void tpcd_take_symbol(tpcd_block_reader *r)
{
    const vi slot = (vi)r->state & ((1 << TPCD_FREQUENCY_BITS) - 1);
    vi frequency, within;
    for (;;) {
        const vi entry = vi_gather(r->decoder->entry, r->table + r->symbol);
        frequency = entry & UINT16_MAX;
        within = slot - (entry >> 16);
        const vm earlier = vi_lt(within, vi_all(0)), later = vi_lt(frequency - 1, within);
        if (!vm_any(earlier | later))
            break;
        r->symbol = r->symbol + vi_count(later) - vi_count(earlier);
    }
    const vu state = (r->state >> TPCD_FREQUENCY_BITS) * (vu)frequency + (vu)within;
    const vu moved = (vu)vi_where(vi_eq((vi)(state >> 16), vi_all(0)), vi_all(16));
    r->state = (vu)vi_select(
        r->live, (vi)(state << moved | (r->ahead & (((vu)vi_all(1) << moved) - 1))), (vi)r->state);
    r->ahead = r->ahead >> moved;
    r->code_at = r->code_at + vi_where(r->live, (vi)moved >> 3);
}

enum { TPCD_PEEKED_BITS = 25 };

TPCD_INLINE vi tpcd_read_raw(tpcd_block_reader *r, vi count)
{
    vu bits = tpcd_peek_bits(r, r->raw_at);
    if (vm_any(vi_lt(vi_all(TPCD_PEEKED_BITS), count)))
        bits = (bits & UINT16_MAX) | tpcd_peek_bits(r, r->raw_at + 16) << 16;
    r->raw_at = r->raw_at + vi_where(r->live, count);
    return (vi)bits & ((vi_all(1) << count) - 1);
}

#endif
