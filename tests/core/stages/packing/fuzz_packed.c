/* The decoder behind its checksums, which a fuzzer would never pass. An input is the size of a
 * model, the model, and then blocks, each after a word for its clusters and one for its size. */
#include <math.h>

#include "core/model/columns.h"
#include "core/stages/packing/unpack.h"
#include "tests/fuzz/target.h"

enum { MAX_BLOCKS = 12 };

static uint32_t take_word(const uint8_t **data, size_t *size)
{
    uint32_t word = 0;
    const size_t bytes = TPCD_MIN(*size, sizeof word);
    memcpy(&word, *data, bytes);
    *data += bytes, *size -= bytes;
    return word;
}

static void require_sound(const tpcd_clusters *c)
{
    for (uint32_t i = 0; i < c->count; i++) {
        REQUIRE(isfinite(c->pad[i]) && isfinite(c->time[i]) && isfinite(c->qtot[i]) &&
                isfinite(c->qmax[i]) && isfinite(c->sigma_pad[i]) && isfinite(c->sigma_time[i]));
        REQUIRE(i == 0 || c->sector[i - 1] < c->sector[i] || c->row[i - 1] < c->row[i] ||
                (c->row[i - 1] == c->row[i] && c->time[i - 1] <= c->time[i]));
    }
}

/* Blocks of one sector are decoded side by side, and one that is alone in its sector by itself. */
static bool unpack(tpcd_packed *packed, tpcd_packed_block *block, bool apart, bool *damaged)
{
    tpcd_clusters clusters;
    tpcd_error error;
    uint32_t room = 0, sound = 0;
    for (uint32_t i = 0; i < packed->blocks; room += block[i++].clusters)
        block[i].sector = apart ? i : 0;
    REQUIRE(tpcd_allocate_clusters(&clusters, room, &error));
    const bool done = tpcd_unpack_blocks(packed, damaged, NULL, &clusters, &error);
    for (uint32_t i = 0; done && i < packed->blocks; i++)
        sound += damaged[i] ? 0 : block[i].clusters;
    REQUIRE(clusters.count == sound);
    require_sound(&clusters);
    tpcd_free_clusters(&clusters);
    return done;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpcd_packed_block block[MAX_BLOCKS];
    const uint32_t stated = take_word(&data, &size);
    tpcd_packed packed = {data, (uint32_t)TPCD_MIN(stated, size), .block = block};
    data += packed.model_bytes, size -= packed.model_bytes;
    uint8_t *joined = malloc(size + 1);
    size_t used = 0;
    REQUIRE(joined);
    while (size && packed.blocks < MAX_BLOCKS) {
        const uint32_t clusters = (take_word(&data, &size) - 1) % TPCD_MAX_BLOCK_CLUSTERS + 1;
        const uint32_t wanted = take_word(&data, &size), bytes = (uint32_t)TPCD_MIN(wanted, size);
        memcpy(joined + used, data, bytes);
        block[packed.blocks++] = (tpcd_packed_block){0, clusters, bytes};
        data += bytes, size -= bytes, used += bytes;
    }
    uint8_t *exact = realloc(joined, used ? used : 1); /* so that a sanitizer sees its end */
    REQUIRE(exact);
    packed.data = exact;
    bool together[MAX_BLOCKS] = {false}, apart[MAX_BLOCKS] = {false};
    if (unpack(&packed, block, false, together))
        REQUIRE(unpack(&packed, block, true, apart) && memcmp(together, apart, sizeof apart) == 0);
    free(exact);
    return 0;
}
