/* Decoding blocks on the host, in the order in which they hold their clusters. */
#ifndef TPCD_CORE_STAGES_PACKING_DECODER_H
#define TPCD_CORE_STAGES_PACKING_DECODER_H

#include "core/stages/packing/format.h"

enum {
    TPCD_DECODED_TOGETHER = 32,  /* blocks, at most */
    TPCD_DECODED_SPAN = 1 << 26, /* bytes from the first of them to the last, at most */
    TPCD_GUESS_BITS = 8,         /* of a slot, that find its symbol or one near it */
};

typedef struct {
    tpcd_packing_model model;
    uint32_t entry[TPCD_CODE_ENTRIES];
    uint8_t guess[TPCD_CODE_TABLES << TPCD_GUESS_BITS];
    uint8_t spare[3]; /* guesses are loaded as words */
} tpcd_decoder;

/* As in a verbatim block. */
typedef struct {
    uint8_t row, flags;
    uint16_t zero;
    float pad, time, level[TPCD_LEVELLED];
} tpcd_decoded_cluster;

typedef struct {
    const uint8_t *data; /* whole words, with a header whose code starts within them */
    uint32_t bytes, clusters;
    tpcd_decoded_cluster *to;
    bool *damaged; /* set if it contradicts the format */
} tpcd_coded_block;

/* Both give the same clusters. The second needs a CPU with AVX2. */
void tpcd_decode_blocks(const tpcd_decoder *decoder, const tpcd_coded_block *block, uint32_t count);
void tpcd_decode_blocks_avx2(const tpcd_decoder *decoder, const tpcd_coded_block *block,
                             uint32_t count);

#endif
