#include "daemon/clients/duplicates.h"

#include <xxhash.h>

bool tpcd_is_duplicate(tpcd_duplicates *duplicates, size_t node, const tpcd_bytes *message)
{
    const XXH128_hash_t hash = XXH3_128bits(message->data, message->size);
    const size_t word = node / 64;
    const uint64_t bit = UINT64_C(1) << node % 64;
    for (size_t i = 0; i < TPCD_MIN(duplicates->passed, TPCD_REMEMBERED_MESSAGES); i++) {
        if (duplicates->digest[i][0] != hash.low64 || duplicates->digest[i][1] != hash.high64 ||
            duplicates->nodes[i][word] & bit)
            continue;
        duplicates->nodes[i][word] |= bit;
        duplicates->found++;
        return true;
    }
    const size_t at = duplicates->passed++ % TPCD_REMEMBERED_MESSAGES;
    duplicates->digest[at][0] = hash.low64;
    duplicates->digest[at][1] = hash.high64;
    memset(duplicates->nodes[at], 0, sizeof duplicates->nodes[at]);
    duplicates->nodes[at][word] = bit;
    return false;
}
