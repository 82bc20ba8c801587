#include "proto/wire/packed.h"

#include <inttypes.h>
#include <stdlib.h>

#define XXH_INLINE_ALL /* so that libtpcd needs no further library */
#include <xxhash.h>

#include "core/stages/packing/unpack.h"

/* A row of the column `blocks`. */
typedef struct {
    tpcd_packed_block block;
    uint32_t checksum;
} entry;

static_assert(sizeof(entry) == TPCD_PACKED_ENTRY_BYTES, "an entry is four words");

static uint32_t checksum_of(const void *data, size_t bytes, uint32_t seed)
{
    return data ? XXH32(data, bytes, seed) : XXH32("", 0, seed);
}

static uint32_t shared_checksum(const void *model, size_t model_bytes, const void *entries,
                                uint32_t blocks)
{
    return checksum_of(entries, blocks * sizeof(entry), checksum_of(model, model_bytes, 0));
}

tpcd_packed_part tpcd_next_packed_part(const tpcd_packed *packed, tpcd_packed_part before,
                                       size_t capacity)
{
    const tpcd_packed_block *block = packed->block;
    tpcd_packed_part part = {before.end, before.end, before.first_byte + before.bytes, 0, 0};
    while (part.end < packed->blocks) {
        tpcd_packed_part longer = part;
        for (; longer.end < packed->blocks && block[longer.end].sector == block[part.end].sector;
             longer.end++) {
            longer.bytes += block[longer.end].bytes;
            longer.clusters += block[longer.end].clusters;
        }
        const size_t size =
            packed->model_bytes + longer.bytes + (longer.end - longer.first) * sizeof(entry);
        if (part.end > part.first && (size > capacity || longer.clusters > TPCD_MAX_CLUSTERS))
            break;
        part = longer;
    }
    return part;
}

bool tpcd_send_packed_part(tpcd_packet *packet, const tpcd_config *config,
                           const tpcd_result *result, tpcd_packed_part part, tpcd_sink sink,
                           tpcd_error *error)
{
    static const char *const precisions[] = {TPCD_PRECISION_NAMES};
    const tpcd_packed *packed = &result->packed;
    const uint32_t blocks = part.end - part.first;
    const uint8_t *data = part.bytes ? packed->data + part.first_byte : NULL;
    entry *entries = malloc((blocks + (size_t)1) * sizeof *entries);
    if (!entries)
        packet->failure = "out of memory for the list of packed blocks";
    if (part.clusters > TPCD_MAX_CLUSTERS)
        packet->failure = "a sector has more clusters than a packed message may hold";
    size_t at = 0;
    for (uint32_t i = 0; entries && i < blocks; at += entries[i++].block.bytes) {
        const tpcd_packed_block block = packed->block[part.first + i];
        entries[i] = (entry){block, checksum_of(data + at, block.bytes, 0)};
    }
    if (entries) {
        tpcd_packet_uint(packet, "count", part.clusters);
        tpcd_packet_uint(packet, "codec", TPCD_PACKED_CODEC);
        tpcd_packet_string(packet, "precision", precisions[config->precision]);
        if (config->drop_loopers)
            tpcd_packet_uint(packet, "loopers_dropped",
                             result->counter[TPCD_COUNT_looper_clusters_dropped]);
        tpcd_packet_uint(packet, "checksum",
                         shared_checksum(packed->model, packed->model_bytes, entries, blocks));
        tpcd_packet_column(packet, "model", packed->model, packed->model_bytes);
        tpcd_packet_column(packet, "blocks", entries, blocks * sizeof *entries);
        tpcd_packet_column(packet, "data", data, part.bytes);
    }
    const bool sent = tpcd_packet_send(packet, sink, error);
    free(entries);
    return sent;
}

static entry entry_at(const tpcd_packed_keys *keys, uint32_t index)
{
    entry found;
    memcpy(&found, keys->entries + index * sizeof found, sizeof found);
    return found;
}

static bool check_block_list(const tpcd_message *message, tpcd_error *error)
{
    const tpcd_packed_keys *keys = &message->packed;
    if (shared_checksum(keys->model, keys->model_bytes, keys->entries, keys->blocks) !=
        keys->checksum)
        return tpcd_fail(error, "`model` or `blocks` is damaged: `checksum` does not match them");
    uint64_t clusters = 0, bytes = 0;
    for (uint32_t i = 0, sector = 0; i < keys->blocks; i++) {
        const tpcd_packed_block block = entry_at(keys, i).block;
        if (block.sector < sector || block.sector >= TPCD_MAX_SECTORS)
            return tpcd_fail(error, "block %u has sector %u, outside %u to %d", i, block.sector,
                             sector, TPCD_MAX_SECTORS - 1);
        if (block.clusters < 1 || block.clusters > TPCD_MAX_BLOCK_CLUSTERS)
            return tpcd_fail(error, "block %u has %u clusters, outside 1 to %d", i, block.clusters,
                             TPCD_MAX_BLOCK_CLUSTERS);
        sector = block.sector;
        clusters += block.clusters;
        bytes += block.bytes;
    }
    if (clusters != message->count)
        return tpcd_fail(error, "`count` is %u, and the blocks have %" PRIu64 " clusters",
                         message->count, clusters);
    return bytes == keys->data_bytes ||
           tpcd_fail(error, "`data` has %zu bytes, and the blocks have %" PRIu64, keys->data_bytes,
                     bytes);
}

bool tpcd_check_packed_codec(const tpcd_fields *all)
{
    uint64_t codec;
    return tpcd_fields_u64(all, "codec", &codec) &&
           (codec == TPCD_PACKED_CODEC ||
            tpcd_fail(all->error, "`codec` is %" PRIu64 ", and this tpcd reads codec %d", codec,
                      TPCD_PACKED_CODEC));
}

bool tpcd_get_packed_keys(const tpcd_fields *all, tpcd_message *message)
{
    tpcd_packed_keys *keys = &message->packed;
    tpcd_token model, entries, data;
    if (!tpcd_fields_u32(all, "count", 0, UINT32_MAX, &message->count) ||
        !tpcd_fields_u32(all, "checksum", 0, UINT32_MAX, &keys->checksum) ||
        (tpcd_fields_find(all, "loopers_dropped") &&
         !tpcd_fields_u32(all, "loopers_dropped", 0, UINT32_MAX, &keys->loopers_dropped)) ||
        !tpcd_fields_bytes(all, "precision", TPCD_TOKEN_STR, &keys->precision) ||
        !tpcd_fields_bytes(all, "model", TPCD_TOKEN_BIN, &model) ||
        !tpcd_fields_bytes(all, "blocks", TPCD_TOKEN_BIN, &entries) ||
        !tpcd_fields_bytes(all, "data", TPCD_TOKEN_BIN, &data))
        return false;
    if (entries.count % TPCD_PACKED_ENTRY_BYTES != 0)
        return tpcd_fail(all->error, "`blocks` has %" PRIu64 " bytes, not a multiple of %d",
                         entries.count, TPCD_PACKED_ENTRY_BYTES);
    keys->model = model.body;
    keys->model_bytes = (uint32_t)model.count;
    keys->entries = entries.body;
    keys->blocks = (uint32_t)(entries.count / TPCD_PACKED_ENTRY_BYTES);
    keys->data = data.body;
    keys->data_bytes = data.count;
    return check_block_list(message, all->error);
}

static void add_damage(tpcd_packed_damage *damage, tpcd_packed_block block)
{
    damage->blocks++;
    damage->clusters += block.clusters;
    damage->sectors[block.sector] = true;
}

bool tpcd_unpack_message(const tpcd_message *message, tpcd_pool *pool, tpcd_clusters *clusters,
                         tpcd_packed_damage *damage, tpcd_error *error)
{
    const tpcd_packed_keys *keys = &message->packed;
    *damage = (tpcd_packed_damage){0};
    tpcd_packed_block *block = malloc((keys->blocks + (size_t)1) * (sizeof *block + sizeof(bool)));
    if (!block)
        return TPCD_FAIL_NO_MEMORY(error, "the list of packed blocks");
    bool *damaged = (bool *)(block + keys->blocks);
    const uint8_t *data = keys->data;
    for (uint32_t i = 0; i < keys->blocks; data += block[i++].bytes) {
        const entry stated = entry_at(keys, i);
        block[i] = stated.block;
        damaged[i] = checksum_of(data, block[i].bytes, 0) != stated.checksum;
    }
    const tpcd_packed packed = {keys->model, keys->model_bytes, keys->blocks, block, keys->data};
    const bool done = tpcd_unpack_blocks(&packed, damaged, pool, clusters, error);
    for (uint32_t i = 0; done && i < keys->blocks; i++)
        if (damaged[i])
            add_damage(damage, block[i]);
    free(block);
    return done;
}

tpcd_packed_damage tpcd_find_packed_damage(const tpcd_message *message)
{
    tpcd_packed_damage damage = {0};
    const uint8_t *data = message->packed.data;
    for (uint32_t i = 0; i < message->packed.blocks; i++) {
        const entry stated = entry_at(&message->packed, i);
        if (checksum_of(data, stated.block.bytes, 0) != stated.checksum)
            add_damage(&damage, stated.block);
        data += stated.block.bytes;
    }
    return damage;
}

bool tpcd_packed_keeps_positions(const tpcd_message *message)
{
    return tpcd_token_is(&message->packed.precision, "exact") && !message->packed.loopers_dropped;
}
