/* A chunk is as many digits as a core's cache holds, grouped by row and at half their size. This is
 * the only copy of them that goes through main memory. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_CHUNK_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_CHUNK_AVX2_H

#include "core/base/picks_avx2.h"
#include "core/stages/clusters/rules.h"

enum {
    TPCD_CHUNK_MAX_DIGITS = 1 << 15,
    TPCD_CHUNK_SLACK = 8 * TPCD_MAX_ROWS, /* a row's last vector may reach beyond its digits */
    /* A digit's word is its charge : 14, pad : 8, and time from the chunk's first : 10. */
    TPCD_WORD_TIME_BITS = 10,
    TPCD_WORD_TIME_MASK = (1 << TPCD_WORD_TIME_BITS) - 1,
};

typedef struct {
    uint32_t *words;     /* the digits' count plus the slack */
    uint8_t *high_times; /* as many; written only if `wide` */
    uint32_t first_time;
    bool wide; /* the times need more than a word's bits */
    struct {
        uint16_t first, count;
    } row[TPCD_MAX_ROWS];
} tpcd_chunk;

/* One thread's. */
typedef struct {
    uint32_t words[TPCD_CHUNK_MAX_DIGITS + 48];
    uint8_t rows[TPCD_CHUNK_MAX_DIGITS + 48];
    uint16_t run_starts[TPCD_CHUNK_MAX_DIGITS + 48];
    uint8_t run_rows[TPCD_CHUNK_MAX_DIGITS + 48];
    uint16_t
        ranks[TPCD_CHUNK_MAX_DIGITS + 48]; /* by run or digit: how many of its row come before */
} tpcd_chunk_memory;

/* Fills a chunk that has its two arrays. Keeps each row's order, caps charges, and leaves a time
 * that is out of range so. There is at least one digit, at any alignment. */
void tpcd_group_by_row_avx2(tpcd_chunk_memory *memory, const void *digits, uint32_t count,
                            tpcd_chunk *chunk);

#endif
