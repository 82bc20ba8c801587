#include "proto/wire/message.h"

#include <inttypes.h>
#include <math.h>

#include "proto/wire/packed.h"

enum { QUOTED_BYTES = 40 }; /* of a sender's text in an error */

static bool get_header(const tpcd_fields *all, tpcd_message *message)
{
    uint64_t version;
    if (!tpcd_fields_u64(all, "version", &version))
        return false;
    if (version != TPCD_FORMAT_VERSION)
        return tpcd_fail(all->error, "`version` is %" PRIu64 ", and this tpcd reads version %d",
                         version, TPCD_FORMAT_VERSION);
    tpcd_header *header = &message->header;
    header->has_first_orbit = tpcd_fields_find(all, "first_orbit") != NULL;
    header->has_start_ns = tpcd_fields_find(all, "start_ns") != NULL;
    message->parts = 1;
    return tpcd_fields_within_limit(all, "bins", TPCD_MAX_BINS) &&
           tpcd_fields_within_limit(all, "parts", TPCD_MAX_PARTS) &&
           tpcd_fields_u32(all, "run", 0, UINT32_MAX, &header->run) &&
           tpcd_fields_u64(all, "frame", &header->frame) &&
           tpcd_fields_u32(all, "bins", 1, TPCD_MAX_BINS, &header->bins) &&
           (!header->has_first_orbit ||
            tpcd_fields_u64(all, "first_orbit", &header->first_orbit)) &&
           (!header->has_start_ns || tpcd_fields_u64(all, "start_ns", &header->start_ns)) &&
           (!tpcd_fields_find(all, "parts") ||
            tpcd_fields_u32(all, "parts", 1, TPCD_MAX_PARTS, &message->parts)) &&
           (!tpcd_fields_find(all, "part") ||
            tpcd_fields_u32(all, "part", 0, message->parts - 1, &message->part));
}

bool tpcd_header_set_trigger(tpcd_header *header, double time0, tpcd_error *error)
{
    if (!(fabs(time0) <= TPCD_MAX_BINS))
        return tpcd_fail(error, "`time0` is not a number from -%d to %d", TPCD_MAX_BINS,
                         TPCD_MAX_BINS);
    header->triggered = true;
    header->time0 = (float)time0 + 0.0F; /* −0 and 0 must give the same bytes */
    return true;
}

bool tpcd_header_set_scale(tpcd_header *header, double scale, tpcd_error *error)
{
    if (!(fabs(scale) <= TPCD_MAX_DISTORTION_SCALE))
        return tpcd_fail(error, "`distortion_scale` is not a number from -%d to %d",
                         TPCD_MAX_DISTORTION_SCALE, TPCD_MAX_DISTORTION_SCALE);
    header->has_scale = true;
    header->distortion_scale = (float)scale + 0.0F;
    return true;
}

static double number_of(const tpcd_token *token)
{
    return tpcd_token_is_number(token) ? token->number : NAN;
}

static bool get_trigger_and_scale(const tpcd_fields *all, tpcd_header *header)
{
    const tpcd_token *time0 = tpcd_fields_find(all, "time0"),
                     *scale = tpcd_fields_find(all, "distortion_scale");
    return (!time0 || tpcd_header_set_trigger(header, number_of(time0), all->error)) &&
           (!scale || tpcd_header_set_scale(header, number_of(scale), all->error));
}

static bool get_missing(const tpcd_fields *all, tpcd_header *header)
{
    if (!tpcd_fields_find(all, "missing"))
        return true;
    const tpcd_token *list = tpcd_fields_require(all, "missing", TPCD_TOKEN_ARRAY, "an array");
    if (!list)
        return false;
    tpcd_cursor cursor = {list->body, (size_t)(all->end - list->body), 0};
    for (uint64_t i = 0; i < list->count; i++) {
        tpcd_token sector;
        if (tpcd_cursor_next(&cursor, &sector) != TPCD_READ_OK || sector.kind != TPCD_TOKEN_UINT ||
            sector.count >= TPCD_MAX_SECTORS)
            return tpcd_fail(all->error, "`missing` holds something that is not a sector");
        header->missing[sector.count] = true;
    }
    return true;
}

uint32_t tpcd_output_named(const tpcd_token *name)
{
    for (uint32_t output = 1; output < 1U << TPCD_OUTPUT_TYPES; output *= 2)
        if (tpcd_token_is(name, tpcd_output_name(output)))
            return output;
    return 0;
}

/* A later release may name more types. */
static uint32_t listed_messages(const tpcd_token *list, const uint8_t *end)
{
    if (!list || list->kind != TPCD_TOKEN_ARRAY)
        return TPCD_DEFAULT_MESSAGES;
    uint32_t messages = 0;
    tpcd_cursor cursor = {list->body, (size_t)(end - list->body), 0};
    tpcd_token name;
    for (uint64_t i = 0; i < list->count && tpcd_cursor_value(&cursor, &name) == TPCD_READ_OK; i++)
        messages |= tpcd_output_named(&name);
    return messages ? messages : TPCD_DEFAULT_MESSAGES;
}

static bool get_encoding(const tpcd_fields *all, tpcd_message *message)
{
    if (!tpcd_fields_find(all, "encoding"))
        return true;
    const tpcd_token *name = tpcd_fields_require(all, "encoding", TPCD_TOKEN_STR, "a string");
    if (!name)
        return false;
    if (message->type == TPCD_MESSAGE_DIGITS && tpcd_token_is(name, "o2-zs"))
        message->encoding = TPCD_ENCODING_PAGES;
    if (message->type == TPCD_MESSAGE_DIGITS && tpcd_token_is(name, "wide"))
        message->encoding = TPCD_ENCODING_WIDE;
    return message->encoding != TPCD_ENCODING_PLAIN || tpcd_token_is(name, "plain") ||
           tpcd_fail(all->error, "unknown `encoding` \"%.*s\"",
                     (int)TPCD_MIN(name->count, QUOTED_BYTES), (const char *)name->body);
}

static bool get_digits(const tpcd_fields *all, tpcd_message *message)
{
    if (!get_trigger_and_scale(all, &message->header) ||
        !tpcd_fields_u32(all, "sector", 0, TPCD_MAX_SECTORS - 1, &message->sector))
        return false;
    const tpcd_token *data = tpcd_fields_require(all, "data", TPCD_TOKEN_BIN, "a bin");
    if (!data)
        return false;
    const size_t unit = message->encoding != TPCD_ENCODING_PAGES ? sizeof(tpcd_digit) : 1;
    if (data->count % unit != 0)
        return tpcd_fail(all->error, "`data` has %" PRIu64 " bytes, not a multiple of %zu",
                         data->count, sizeof(tpcd_digit));
    message->digits = data->body;
    message->count = (uint32_t)(data->count / unit);
    return true;
}

static bool get_table(const tpcd_fields *all, tpcd_columns table, tpcd_message *message)
{
    const tpcd_column *columns = table.column;
    bool valid = get_missing(all, &message->header) &&
                 tpcd_fields_u32(all, "count", 0, UINT32_MAX, &message->count);
    for (int i = 0; valid && i < table.count; i++)
        if (i < table.required || tpcd_fields_find(all, columns[i].name))
            valid = tpcd_fields_column(all, columns[i].name,
                                       (uint64_t)message->count * columns[i].bytes,
                                       &message->column[i]);
    return valid;
}

static bool get_clusters(const tpcd_fields *all, tpcd_message *message)
{
    return tpcd_fields_within_limit(all, "count", TPCD_MAX_CLUSTERS) &&
           get_trigger_and_scale(all, &message->header) &&
           get_table(all, tpcd_schema.clusters, message);
}

static bool get_packed(const tpcd_fields *all, tpcd_message *message)
{
    return tpcd_fields_within_limit(all, "count", TPCD_MAX_CLUSTERS) &&
           tpcd_check_packed_codec(all) && get_trigger_and_scale(all, &message->header) &&
           get_missing(all, &message->header) && tpcd_get_packed_keys(all, message);
}

static bool get_cluster_lists(const tpcd_fields *all, tpcd_message *message)
{
    if (tpcd_fields_find_even_nil(all, "cluster_count") && !tpcd_fields_find(all, "first_cluster"))
        return tpcd_fields_column(all, "cluster_count", message->count * (uint64_t)sizeof(uint32_t),
                                  &message->cluster_count);
    if (!tpcd_fields_column(all, "first_cluster", (message->count + UINT64_C(1)) * sizeof(uint32_t),
                            &message->first_cluster))
        return false;
    for (uint32_t i = 0; i < message->count; i++)
        if (tpcd_message_first_cluster(message, i) > tpcd_message_first_cluster(message, i + 1))
            return tpcd_fail(all->error, "`first_cluster` falls at track %u", i);
    const uint64_t owned = tpcd_message_first_cluster(message, message->count);
    return tpcd_fields_column(all, "cluster", owned * sizeof(uint32_t), &message->cluster);
}

static bool get_tracks(const tpcd_fields *all, tpcd_message *message)
{
    message->has_collisions = tpcd_fields_find(all, "collisions") != NULL;
    return get_table(all, tpcd_schema.tracks, message) && get_cluster_lists(all, message) &&
           (!message->has_collisions ||
            tpcd_fields_u32(all, "collisions", 0, UINT32_MAX, &message->collisions));
}

static bool get_dropped(const tpcd_fields *all, tpcd_message *message)
{
    return tpcd_fields_bytes(all, "reason", TPCD_TOKEN_STR, &message->reason);
}

static const struct {
    const char *name;
    tpcd_message_type type;
    bool (*get)(const tpcd_fields *all, tpcd_message *message);
} known_types[] = {
    {"digits", TPCD_MESSAGE_DIGITS, get_digits}, {"clusters", TPCD_MESSAGE_CLUSTERS, get_clusters},
    {"tracks", TPCD_MESSAGE_TRACKS, get_tracks}, {"dropped", TPCD_MESSAGE_DROPPED, get_dropped},
    {"packed", TPCD_MESSAGE_PACKED, get_packed},
};

bool tpcd_message_decode(const uint8_t *data, size_t size, tpcd_message *message, tpcd_error *error)
{
    tpcd_fields all = {.error = error, .over_limit = &message->over_limit};
    *message = (tpcd_message){.type = TPCD_MESSAGE_OTHER};
    if (!tpcd_fields_list(data, size, &all))
        return false;
    const tpcd_token *type = tpcd_fields_require(&all, "type", TPCD_TOKEN_STR, "a string");
    if (!type)
        return false;
    for (size_t i = 0; i < TPCD_LENGTH(known_types); i++)
        if (tpcd_token_is(type, known_types[i].name)) {
            message->type = known_types[i].type;
            message->messages = listed_messages(tpcd_fields_find(&all, "messages"), all.end) |
                                tpcd_message_output(message);
            return get_header(&all, message) && get_encoding(&all, message) &&
                   known_types[i].get(&all, message);
        }
    return true;
}

bool tpcd_message_lookup(const uint8_t *data, size_t size, const char *key, tpcd_token *value)
{
    tpcd_error error;
    tpcd_fields all = {.error = &error, .over_limit = &(bool){false}};
    const tpcd_token *found =
        tpcd_fields_list(data, size, &all) ? tpcd_fields_find(&all, key) : NULL;
    if (found)
        *value = *found;
    return found != NULL;
}

bool tpcd_message_find_value(const tpcd_bytes *bytes, const char *key, size_t *start, size_t *end)
{
    tpcd_cursor cursor = {bytes->data, bytes->size, 0};
    tpcd_token map, name, value;
    if (tpcd_cursor_next(&cursor, &map) != TPCD_READ_OK || map.kind != TPCD_TOKEN_MAP)
        return false;
    for (uint64_t i = 0; i < map.count && tpcd_cursor_value(&cursor, &name) == TPCD_READ_OK; i++) {
        *start = cursor.at;
        if (tpcd_cursor_value(&cursor, &value) != TPCD_READ_OK)
            break;
        *end = cursor.at;
        if (tpcd_token_is(&name, key))
            return true;
    }
    return false;
}

bool tpcd_message_find_frame(const tpcd_bytes *bytes, uint64_t *frame, size_t *start, size_t *end)
{
    tpcd_token value;
    if (!tpcd_message_find_value(bytes, "frame", start, end) ||
        tpcd_cursor_next(&(tpcd_cursor){bytes->data, *end, *start}, &value) != TPCD_READ_OK)
        return false;
    *frame = value.count;
    return value.kind == TPCD_TOKEN_UINT;
}

uint32_t tpcd_message_first_cluster(const tpcd_message *message, uint32_t track)
{
    uint32_t first;
    memcpy(&first, message->first_cluster + track * sizeof first, sizeof first);
    return first;
}

uint32_t tpcd_message_cluster_count(const tpcd_message *message, uint32_t track)
{
    if (message->first_cluster)
        return tpcd_message_first_cluster(message, track + 1) -
               tpcd_message_first_cluster(message, track);
    uint32_t count;
    memcpy(&count, message->cluster_count + track * sizeof count, sizeof count);
    return count;
}

bool tpcd_message_is_input(const tpcd_message *message)
{
    return message->type == TPCD_MESSAGE_DIGITS || message->type == TPCD_MESSAGE_CLUSTERS ||
           message->type == TPCD_MESSAGE_PACKED;
}

uint32_t tpcd_message_output(const tpcd_message *message)
{
    switch (message->type) {
    case TPCD_MESSAGE_CLUSTERS:
        return TPCD_OUTPUT_CLUSTERS;
    case TPCD_MESSAGE_PACKED:
        return TPCD_OUTPUT_PACKED;
    case TPCD_MESSAGE_TRACKS:
        return TPCD_OUTPUT_TRACKS;
    default:
        return 0;
    }
}

bool tpcd_message_ends_frame(const tpcd_message *message)
{
    const uint32_t output = tpcd_message_output(message);
    return message->type == TPCD_MESSAGE_DROPPED ||
           (output && output == tpcd_last_output(message->messages) &&
            message->part + 1 == message->parts);
}

uint32_t tpcd_message_list_of(const tpcd_bytes *bytes)
{
    tpcd_token list;
    const bool found = tpcd_message_lookup(bytes->data, bytes->size, "messages", &list);
    return listed_messages(found ? &list : NULL, bytes->data + bytes->size);
}

int tpcd_header_missing_count(const tpcd_header *header)
{
    int count = 0;
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        count += header->missing[sector];
    return count;
}

void tpcd_header_add_damage(tpcd_header *header, const tpcd_result *result)
{
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        header->missing[sector] |= result->damaged[sector];
}

void tpcd_header_describe_frame(const tpcd_header *header, tpcd_frame *frame)
{
    frame->bins = header->bins;
    frame->has_first_orbit = header->has_first_orbit;
    frame->first_orbit = header->first_orbit;
    frame->triggered = header->triggered;
    frame->time0 = header->time0;
    frame->has_scale = header->has_scale;
    frame->distortion_scale = header->distortion_scale;
}
