/* Each sector is a task: its blocks are decoded, and their clusters sorted into the columns. */
#include "core/stages/packing/unpack.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/base/processor.h"
#include "core/stages/packing/model.h"
#include "core/stages/packing/order.h"

static_assert(sizeof(tpcd_decoded_cluster) == TPCD_VERBATIM_WORDS * sizeof(uint32_t),
              "it is copied");

/* More than any block needs, and few enough for 32 bits to count its bits. */
enum { MAX_BLOCK_BYTES = 64 * TPCD_MAX_BLOCK_CLUSTERS };

typedef struct {
    uint32_t first_block, end_block;
    const uint8_t *data;
    uint32_t first, clusters; /* its room in the columns */
    uint32_t found;
} sector;

typedef struct {
    tpcd_decoded_cluster *memory;
    size_t clusters;
} workspace;

typedef struct {
    tpcd_decoder decoder;
    uint8_t weight[TPCD_CODE_ENTRIES];
    const tpcd_packed *packed;
    bool *damaged;
    tpcd_clusters *clusters;
    sector sector[TPCD_MAX_SECTORS];
    atomic_bool out_of_memory;
    workspace workspace[]; /* by thread */
} unpacking;

static void fill_tables(tpcd_decoder *decoder, const uint8_t *weight)
{
    const uint32_t slots = 1 << (TPCD_FREQUENCY_BITS - TPCD_GUESS_BITS); /* for each guess */
    for (uint32_t i = 0; i < TPCD_CODE_TABLES; i++) {
        const tpcd_code_table table = tpcd_code_table_at(i);
        uint32_t *entry = decoder->entry + table.first_entry;
        uint8_t *guess = decoder->guess + (i << TPCD_GUESS_BITS);
        tpcd_fill_code_table(weight + table.first_entry, table.symbols, entry);
        for (uint32_t symbol = 0, k = 0; symbol < table.symbols; symbol++)
            for (; k * slots + slots / 2 < (entry[symbol] >> 16) + (entry[symbol] & UINT16_MAX);
                 k++)
                guess[k] = (uint8_t)symbol;
    }
}

static bool copy_verbatim(const tpcd_coded_block *block, uint32_t rows)
{
    if (block->bytes != sizeof(uint32_t) + block->clusters * sizeof *block->to)
        return false;
    memcpy(block->to, block->data + sizeof(uint32_t), block->clusters * sizeof *block->to);
    bool sound = true;
    for (const tpcd_decoded_cluster *c = block->to; c < block->to + block->clusters; c++) {
        sound = sound && c->row < rows && isfinite(c->pad) && isfinite(c->time);
        for (int i = 0; i < TPCD_LEVELLED; i++)
            sound = sound && isfinite(c->level[i]);
    }
    return sound;
}

/* Deals with a block that is verbatim or has an unsound header. True for any other. */
static bool needs_decoding(const tpcd_coded_block *block, uint32_t rows)
{
    uint32_t code_at = UINT32_MAX; /* in halves of words */
    if (block->bytes >= sizeof code_at && block->bytes % sizeof code_at == 0 &&
        block->bytes <= MAX_BLOCK_BYTES)
        memcpy(&code_at, block->data, sizeof code_at);
    if (code_at >= 2 * TPCD_BLOCK_HEADER_WORDS && code_at <= block->bytes / 2)
        return true;
    *block->damaged = code_at != 0 || !copy_verbatim(block, rows);
    return false;
}

static void decode_together(const tpcd_decoder *decoder, const tpcd_coded_block *block,
                            uint32_t count)
{
#ifdef __x86_64__
    if (count > 1 && tpcd_has_avx2()) {
        tpcd_decode_blocks_avx2(decoder, block, count);
        return;
    }
#endif
    tpcd_decode_blocks(decoder, block, count);
}

/* Returns the number of clusters in the sector's sound blocks. */
static uint32_t decode_sector(const unpacking *u, const sector *s, tpcd_decoded_cluster *cluster)
{
    const tpcd_packed_block *stated = u->packed->block;
    tpcd_coded_block batch[TPCD_DECODED_TOGETHER];
    const uint8_t *data = s->data;
    uint32_t waiting = 0, place = 0, found = 0;
    for (uint32_t i = s->first_block; i < s->end_block; i++) {
        batch[waiting] = (tpcd_coded_block){data, stated[i].bytes, stated[i].clusters,
                                            cluster + place, &u->damaged[i]};
        waiting += !u->damaged[i] && needs_decoding(&batch[waiting], u->decoder.model.rows);
        data += stated[i].bytes;
        if (waiting == TPCD_DECODED_TOGETHER || i + 1 == s->end_block ||
            data - batch->data > TPCD_DECODED_SPAN) {
            decode_together(&u->decoder, batch, waiting);
            waiting = 0;
        }
        place += stated[i].clusters;
    }
    place = 0;
    for (uint32_t i = s->first_block; i < s->end_block; place += stated[i++].clusters) {
        if (u->damaged[i])
            continue;
        if (found != place)
            memmove(cluster + found, cluster + place, stated[i].clusters * sizeof *cluster);
        found += stated[i].clusters;
    }
    return found;
}

static void unpack_sector(void *context, size_t index, int worker)
{
    unpacking *u = context;
    sector *s = &u->sector[index];
    workspace *w = &u->workspace[worker];
    if (s->clusters > w->clusters) {
        free(w->memory);
        w->clusters = s->clusters + (size_t)s->clusters / 4; /* the next may be a little fuller */
        w->memory = malloc(w->clusters * 2 * sizeof *w->memory);
    }
    if (!w->memory) {
        u->out_of_memory = true;
        return;
    }
    s->found = decode_sector(u, s, w->memory);
#define POPULATE(type, name, values)                                                               \
    tpcd_populate_pages(u->clusters->name + s->first, s->found * sizeof(type));
    TPCD_CLUSTER_COLUMNS(POPULATE)
    tpcd_write_in_order(w->memory, s->found, u->decoder.model.keeps_order, u->clusters, s->first);
    memset(u->clusters->sector + s->first, (int)u->packed->block[s->first_block].sector, s->found);
}

/* Returns how many have blocks. */
static size_t list_sectors(unpacking *u)
{
    const tpcd_packed_block *block = u->packed->block;
    const uint8_t *data = u->packed->data;
    size_t count = 0;
    for (uint32_t i = 0, place = 0; i < u->packed->blocks; data += block[i++].bytes) {
        if (i == 0 || block[i].sector != block[i - 1].sector)
            u->sector[count++] = (sector){.first_block = i, .data = data, .first = place};
        u->sector[count - 1].end_block = i + 1;
        u->sector[count - 1].clusters += block[i].clusters;
        place += block[i].clusters;
    }
    return count;
}

/* Closes the gaps that damaged blocks have left. */
static void join_sectors(const sector *sectors, size_t count, tpcd_clusters *clusters)
{
    for (const sector *s = sectors; s < sectors + count; clusters->count += s++->found) {
        if (s->first == clusters->count)
            continue;
#define MOVE(type, name, values)                                                                   \
    memmove(clusters->name + clusters->count, clusters->name + s->first, s->found * sizeof(type));
        TPCD_CLUSTER_COLUMNS(MOVE)
    }
}

bool tpcd_unpack_blocks(const tpcd_packed *packed, bool *damaged, tpcd_pool *pool,
                        tpcd_clusters *clusters, tpcd_error *error)
{
    const size_t threads = pool ? (size_t)tpcd_pool_threads(pool) : 1;
    clusters->count = 0;
    unpacking *u = calloc(1, sizeof *u + threads * sizeof *u->workspace);
    if (!u)
        return TPCD_FAIL_NO_MEMORY(error, "unpacking");
    if (!tpcd_read_model(packed->model, packed->model_bytes, &u->decoder.model, u->weight, error)) {
        free(u);
        return false;
    }
    u->packed = packed, u->damaged = damaged, u->clusters = clusters;
    fill_tables(&u->decoder, u->weight);
    const size_t sectors = list_sectors(u);
    if (pool)
        tpcd_pool_run(pool, unpack_sector, u, sectors);
    for (size_t i = 0; !pool && i < sectors; i++)
        unpack_sector(u, i, 0);
    const bool done = !u->out_of_memory || TPCD_FAIL_NO_MEMORY(error, "unpacking");
    if (done)
        join_sectors(u->sector, sectors, clusters);
    for (size_t i = 0; i < threads; i++)
        free(u->workspace[i].memory);
    free(u);
    return done;
}
