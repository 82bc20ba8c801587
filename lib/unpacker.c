/* Reads one `packed` message, with no instance and no configuration. */
#include <stdlib.h>

#include "lib/instance.h"
#include "proto/wire/packed.h"

struct tpcd_unpacker {
    tpcd_message message;
    int threads;
    tpcd_packed_damage damage;
    bool unpacked;
    tpcd_clusters clusters;
    tpcd_error error;
};

static bool check(tpcd_unpacker *unpacker, const void *message, size_t bytes, int threads)
{
    if (!tpcd_choose_threads(threads, &unpacker->threads, &unpacker->error) ||
        !tpcd_message_decode(message, bytes, &unpacker->message, &unpacker->error))
        return false;
    if (unpacker->message.type != TPCD_MESSAGE_PACKED)
        return tpcd_fail(&unpacker->error, "the message is not `packed`");
    unpacker->damage = tpcd_find_packed_damage(&unpacker->message);
    return true;
}

tpcd_unpacker *tpcd_unpacker_create(const void *message, size_t bytes, int threads, char *error,
                                    size_t error_size)
{
    tpcd_unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (unpacker && check(unpacker, message, bytes, threads))
        return unpacker;
    if (error)
        snprintf(error, error_size, "%s", unpacker ? unpacker->error.text : "out of memory");
    free(unpacker);
    return NULL;
}

void tpcd_unpacker_destroy(tpcd_unpacker *unpacker)
{
    if (unpacker)
        tpcd_free_clusters(&unpacker->clusters);
    free(unpacker);
}

const char *tpcd_unpacker_error(const tpcd_unpacker *unpacker)
{
    return unpacker->error.text;
}

static bool unpack(tpcd_unpacker *u)
{
    tpcd_packed_damage damage;
    tpcd_pool *pool = tpcd_pool_create(u->threads, &u->error);
    u->unpacked = pool && tpcd_allocate_clusters(&u->clusters, u->message.count, &u->error) &&
                  tpcd_unpack_message(&u->message, pool, &u->clusters, &damage, &u->error);
    tpcd_pool_destroy(pool);
    if (u->unpacked)
        u->damage = damage;
    else
        tpcd_free_clusters(&u->clusters);
    return u->unpacked;
}

bool tpcd_unpacker_get_column(tpcd_unpacker *unpacker, const char *name, tpcd_reco_column *column)
{
    if (!unpacker->unpacked && !unpack(unpacker))
        return false;
    const tpcd_result result = {.clusters = unpacker->clusters};
    return tpcd_find_column(&result, "clusters", name, column, &unpacker->error);
}

bool tpcd_unpacker_is_missing(const tpcd_unpacker *unpacker, uint32_t sector)
{
    return sector < TPCD_MAX_SECTORS &&
           (unpacker->message.header.missing[sector] || unpacker->damage.sectors[sector]);
}

uint32_t tpcd_unpacker_damaged_blocks(const tpcd_unpacker *unpacker)
{
    return unpacker->damage.blocks;
}

uint32_t tpcd_unpacker_lost_clusters(const tpcd_unpacker *unpacker)
{
    return unpacker->damage.clusters;
}
