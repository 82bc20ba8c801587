/* Every kind of input is put as a decoded message, so that a frame follows the rules of `reco`. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/model/given_clusters.h"
#include "lib/instance.h"
#include "proto/frames/conditions.h"

static_assert(sizeof(tpcd_reco_digit) == sizeof(tpcd_digit), "the public digit is the core's");

void tpcd_reco_end_frame(tpcd_reco *reco)
{
    tpcd_assembly_destroy(reco->assembly);
    reco->assembly = NULL;
    reco->begun = false;
}

static void begin(tpcd_reco *reco, uint32_t run, uint64_t frame, uint32_t bins)
{
    reco->next = (tpcd_header){.run = run, .frame = frame, .bins = bins};
    reco->frame_warnings.count = 0;
    reco->begun = true;
}

bool tpcd_reco_begin(tpcd_reco *reco, uint32_t run, uint64_t frame, uint32_t bins)
{
    if (bins < 1 || bins > TPCD_MAX_BINS)
        return tpcd_fail(&reco->error, "bins is %u, outside 1 to %d", bins, TPCD_MAX_BINS);
    tpcd_reco_end_frame(reco);
    begin(reco, run, frame, bins);
    return true;
}

static bool has_begun(tpcd_reco *reco)
{
    return reco->begun || tpcd_fail(&reco->error, "no frame has begun: call tpcd_reco_begin");
}

bool tpcd_reco_set_trigger(tpcd_reco *reco, float time0)
{
    return has_begun(reco) && tpcd_header_set_trigger(&reco->next, time0, &reco->error);
}

bool tpcd_reco_set_distortion_scale(tpcd_reco *reco, float scale)
{
    return has_begun(reco) && tpcd_header_set_scale(&reco->next, scale, &reco->error);
}

bool tpcd_reco_set_first_orbit(tpcd_reco *reco, uint64_t first_orbit)
{
    if (!has_begun(reco))
        return false;
    reco->next.has_first_orbit = true;
    reco->next.first_orbit = first_orbit;
    return true;
}

bool tpcd_reco_set_start_ns(tpcd_reco *reco, uint64_t start_ns)
{
    if (!has_begun(reco))
        return false;
    reco->next.has_start_ns = true;
    reco->next.start_ns = start_ns;
    return true;
}

static void leave_to_owner(tpcd_bytes *bytes)
{
    (void)bytes;
}

static bool add(tpcd_reco *reco, const tpcd_message *message)
{
    static tpcd_bytes borrowed = {.release = leave_to_owner};
    tpcd_assembly *assembly = reco->assembly;
    if (!assembly) {
        assembly = tpcd_assembly_create(message, tpcd_config_sectors(&reco->settings.config));
        if (!assembly)
            return TPCD_FAIL_NO_MEMORY(&reco->error, "a frame");
        tpcd_assembly_switch_off(assembly, reco->sectors_off);
    }
    const bool skipped = tpcd_assembly_spurns(assembly, message);
    const bool added = !skipped && tpcd_assembly_add(assembly, message, &borrowed, &reco->error);
    if (added)
        reco->assembly = assembly;
    else if (assembly != reco->assembly)
        tpcd_assembly_destroy(assembly);
    return added || skipped;
}

static bool add_piece(tpcd_reco *reco, tpcd_piece piece, uint32_t parts)
{
    if (!has_begun(reco))
        return false;
    if (parts > TPCD_MAX_PARTS || piece.part >= parts)
        return tpcd_fail(&reco->error, "part %u of %u: parts count from 0, and are at most %d",
                         piece.part, parts, TPCD_MAX_PARTS);
    if (piece.count > UINT32_MAX)
        return tpcd_fail(&reco->error, "a piece of %zu is too large: use parts", piece.count);
    if (piece.count > 0 && !piece.digits)
        return tpcd_fail(&reco->error, "the data of sector %u are NULL", piece.sector);
    return add(reco, &(tpcd_message){.type = TPCD_MESSAGE_DIGITS,
                                     .header = reco->next,
                                     .part = piece.part,
                                     .parts = parts,
                                     .count = (uint32_t)piece.count,
                                     .sector = piece.sector,
                                     .encoding = piece.encoding,
                                     .digits = piece.digits});
}

bool tpcd_reco_add_digits(tpcd_reco *reco, uint32_t sector, uint32_t part, uint32_t parts,
                          const tpcd_reco_digit *digits, size_t count)
{
    const tpcd_piece piece = {.digits = digits, .count = count, .sector = sector, .part = part};
    return add_piece(reco, piece, parts);
}

bool tpcd_reco_add_wide_digits(tpcd_reco *reco, uint32_t sector, uint32_t part, uint32_t parts,
                               const tpcd_reco_wide_digit *digits, size_t count)
{
    const tpcd_piece piece = {.digits = digits,
                              .count = count,
                              .sector = sector,
                              .encoding = TPCD_ENCODING_WIDE,
                              .part = part};
    return add_piece(reco, piece, parts);
}

bool tpcd_reco_add_pages(tpcd_reco *reco, uint32_t sector, uint32_t part, uint32_t parts,
                         const void *pages, size_t bytes)
{
    const tpcd_piece piece = {.digits = pages,
                              .count = bytes,
                              .sector = sector,
                              .encoding = TPCD_ENCODING_PAGES,
                              .part = part};
    return add_piece(reco, piece, parts);
}

/* Puts named columns in the schema's order. */
static bool find_columns(tpcd_reco *reco, size_t count, const char *const *names,
                         const void *const *columns, const uint8_t **found)
{
    if (count > UINT32_MAX)
        return tpcd_fail(&reco->error, "%zu clusters, over the limit of %u", count, UINT32_MAX);
    for (size_t i = 0; names[i]; i++) {
        int c = 0;
        while (c < TPCD_CLUSTER_COLUMN_COUNT && strcmp(names[i], tpcd_cluster_columns[c].name) != 0)
            c++;
        if (c == TPCD_CLUSTER_COLUMN_COUNT)
            return tpcd_fail(&reco->error, "clusters have no column \"%.100s\"", names[i]);
        found[c] = columns[i];
    }
    for (int c = 0; count > 0 && c < TPCD_REQUIRED_CLUSTER_COLUMN_COUNT; c++)
        if (!found[c])
            return tpcd_fail(&reco->error, "the clusters lack the column `%s`",
                             tpcd_cluster_columns[c].name);
    return true;
}

bool tpcd_reco_add_clusters(tpcd_reco *reco, size_t count, const char *const *names,
                            const void *const *columns)
{
    tpcd_message message = {
        .type = TPCD_MESSAGE_CLUSTERS, .header = reco->next, .parts = 1, .count = (uint32_t)count};
    return has_begun(reco) && find_columns(reco, count, names, columns, message.column) &&
           add(reco, &message);
}

bool tpcd_reco_place_clusters(tpcd_reco *reco, size_t count, const char *const *names,
                              const void *const *columns, uint32_t *positions)
{
    const uint8_t *found[TPCD_CLUSTER_COLUMN_COUNT] = {0};
    if (!find_columns(reco, count, names, columns, found))
        return false;
    if (count > 0 && !positions)
        return tpcd_fail(&reco->error, "`positions` is NULL");
    tpcd_clusters given = {.count = (uint32_t)count};
    for (int c = 0; c < TPCD_CLUSTER_COLUMN_COUNT; c++) {
        const tpcd_column *column = &tpcd_cluster_columns[c];
        if ((uintptr_t)found[c] % (column->bytes / column->values) != 0)
            return tpcd_fail(&reco->error, "the column `%s` is not aligned", column->name);
        tpcd_column_set(column, &given, (void *)found[c]);
    }
    uint32_t valid;
    tpcd_given_cluster *ordered = tpcd_order_clusters(&reco->settings.config, &given, &valid);
    if (!ordered)
        return TPCD_FAIL_NO_MEMORY(&reco->error, "ordering %zu clusters", count);
    for (size_t i = 0; i < count; i++)
        positions[i] = TPCD_RECO_DROPPED;
    for (uint32_t i = 0; i < valid; i++)
        positions[ordered[i].given_at] = i;
    free(ordered);
    return true;
}

bool tpcd_reco_add_message(tpcd_reco *reco, const void *message, size_t bytes)
{
    tpcd_message decoded;
    if (!tpcd_message_decode(message, bytes, &decoded, &reco->error))
        return false;
    if (!tpcd_message_is_input(&decoded))
        return tpcd_fail(&reco->error,
                         "the message is neither `digits` nor `clusters` nor `packed`");
    const tpcd_header *header = &decoded.header;
    if (reco->begun && (header->run != reco->next.run || header->frame != reco->next.frame ||
                        header->bins != reco->next.bins))
        return tpcd_fail(&reco->error,
                         "the message is of run %u frame %" PRIu64 " with %u bins, and run %u "
                         "frame %" PRIu64 " with %u bins has begun",
                         header->run, header->frame, header->bins, reco->next.run, reco->next.frame,
                         reco->next.bins);
    if (!add(reco, &decoded))
        return false;
    if (!reco->begun)
        begin(reco, header->run, header->frame, header->bins);
    tpcd_error difference;
    if (decoded.type != TPCD_MESSAGE_DIGITS && tpcd_assembly_messages(reco->assembly) == 1 &&
        !tpcd_conditions_suit(&(tpcd_bytes){.data = message, .size = bytes}, &reco->settings.config,
                              &difference))
        tpcd_warn(&reco->frame_warnings, "%s", difference.text);
    return true;
}

const char *tpcd_reco_frame_warning(const tpcd_reco *reco, size_t index)
{
    return tpcd_warning_at(&reco->frame_warnings, index);
}
