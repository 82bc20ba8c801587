#include "daemon/clients/listing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/stages/pages/layout.h"
#include "daemon/base/files.h"
#include "daemon/base/json.h"
#include "daemon/base/log.h"
#include "daemon/base/printable.h"
#include "proto/wire/packed.h"
#include "proto/wire/text.h"

enum { CLUSTER_COUNT = -1 }; /* among the positions of the tracks' columns */

static const char *const type_names[] = {[TPCD_MESSAGE_DIGITS] = "digits",
                                         [TPCD_MESSAGE_CLUSTERS] = "clusters",
                                         [TPCD_MESSAGE_TRACKS] = "tracks",
                                         [TPCD_MESSAGE_DROPPED] = "dropped",
                                         [TPCD_MESSAGE_PACKED] = "packed"};

/* Programs may take CSV's columns by position. So these keep theirs, and newer ones follow them. */
static bool stands_before_clusters(const char *name)
{
    /* clang-format off */
    static const char *const names[] = {
        "alpha", "x", "y", "z", "snp", "tgl", "qpt", "time0", "time0_source", "sides", "chi2", "ndf",
        "dedx", "sigma_time0", "collision", "legs", "species", "dedx_qmax", "outer_alpha", "outer_x",
        "outer_y", "outer_z", "outer_snp", "outer_tgl", "outer_qpt"};
    /* clang-format on */
    for (size_t i = 0; i < TPCD_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static void add_csv_columns(tpcd_listing *listing, bool before_clusters)
{
    for (int c = 0; c < TPCD_TRACK_COLUMN_COUNT; c++)
        if (tpcd_track_columns[c].values == 1 &&
            stands_before_clusters(tpcd_track_columns[c].name) == before_clusters)
            listing->csv_column[listing->csv_columns++] = c;
}

void tpcd_listing_begin(tpcd_listing *listing)
{
    if (listing->format != TPCD_LIST_CSV)
        return;
    add_csv_columns(listing, true);
    listing->csv_column[listing->csv_columns++] = CLUSTER_COUNT;
    add_csv_columns(listing, false);
    fputs("run,frame,missing_sectors,track", stdout);
    for (const int *c = listing->csv_column; c < listing->csv_column + listing->csv_columns; c++)
        printf(",%s", *c == CLUSTER_COUNT ? "clusters" : tpcd_track_columns[*c].name);
    putchar('\n');
}

static void print_value(const tpcd_message *tracks, int column, size_t index)
{
    const tpcd_column *kind = &tpcd_track_columns[column];
    const uint8_t *data = tracks->column[column];
    const double value = data ? tpcd_column_value(kind, data, index) : NAN;
    if (!isfinite(value))
        return;
    if (kind->type == TPCD_F32)
        fputs(tpcd_decimal_of((float)value).text, stdout);
    else
        printf("%.0f", value);
}

static void print_csv(const tpcd_listing *listing, const tpcd_message *tracks, uint32_t track,
                      uint64_t number)
{
    const tpcd_header *header = &tracks->header;
    printf("%u,%" PRIu64 ",%d,%" PRIu64, header->run, header->frame,
           tpcd_header_missing_count(header), number);
    for (const int *c = listing->csv_column; c < listing->csv_column + listing->csv_columns; c++) {
        putchar(',');
        if (*c == CLUSTER_COUNT)
            printf("%u", tpcd_message_cluster_count(tracks, track));
        else
            print_value(tracks, *c, track);
    }
    putchar('\n');
}

static void print_missing(const tpcd_header *header)
{
    for (int sector = 0, printed = 0; sector < TPCD_MAX_SECTORS; sector++)
        if (header->missing[sector])
            printf("%s%d", printed++ ? " " : "", sector);
}

static tpcd_json *json_value(const tpcd_message *tracks, int column, size_t index)
{
    const tpcd_column *kind = &tpcd_track_columns[column];
    const uint8_t *data = tracks->column[column];
    const double value = data ? tpcd_column_value(kind, data, index) : NAN;
    return kind->type == TPCD_F32 ? tpcd_json_float((float)value) : tpcd_json_number(value, 0);
}

static tpcd_json *json_clusters(const tpcd_message *tracks, uint32_t track)
{
    tpcd_json *list = tpcd_json_list();
    for (size_t i = tpcd_message_first_cluster(tracks, track);
         i < tpcd_message_first_cluster(tracks, track + 1); i++) {
        uint32_t cluster;
        memcpy(&cluster, tracks->cluster + i * sizeof cluster, sizeof cluster);
        tpcd_json_add(list, tpcd_json_count(cluster));
    }
    return list;
}

static void print_json(const tpcd_message *tracks, uint32_t track, uint64_t number)
{
    const tpcd_header *header = &tracks->header;
    tpcd_json *line = tpcd_json_map();
    tpcd_json_set(line, "run", tpcd_json_count(header->run));
    tpcd_json_set(line, "frame", tpcd_json_count(header->frame));
    tpcd_json *list = tpcd_json_set(line, "missing", tpcd_json_list());
    for (uint32_t sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        if (header->missing[sector])
            tpcd_json_add(list, tpcd_json_count(sector));
    tpcd_json_set(line, "track", tpcd_json_count(number));
    for (int c = 0; c < TPCD_TRACK_COLUMN_COUNT; c++) {
        const size_t values = tpcd_track_columns[c].values;
        list = tpcd_json_set(line, tpcd_track_columns[c].name,
                             values > 1 ? tpcd_json_list() : json_value(tracks, c, track));
        for (size_t i = 0; values > 1 && i < values; i++)
            tpcd_json_add(list, json_value(tracks, c, track * values + i));
    }
    if (tracks->first_cluster)
        tpcd_json_set(line, "cluster", json_clusters(tracks, track));
    else
        tpcd_json_set(line, "cluster_count",
                      tpcd_json_count(tpcd_message_cluster_count(tracks, track)));
    if (!tpcd_json_print_line(stdout, line))
        exit(tpcd_log_error("out of memory for a line of JSON"));
}

static void print_frame(const tpcd_listed_frame *frame, const tpcd_token *dropped_for)
{
    const tpcd_header *header = &frame->header;
    printf("run %u frame %" PRIu64 ": %u bins", header->run, header->frame, header->bins);
    if (frame->has_pages)
        printf(", %" PRIu64 " raw page%s", frame->pages, frame->pages == 1 ? "" : "s");
    for (int type = TPCD_MESSAGE_DIGITS; type <= TPCD_MESSAGE_TRACKS; type++)
        if (frame->seen[type])
            printf(", %" PRIu64 " %s", frame->count[type], type_names[type]);
    if (frame->seen[TPCD_MESSAGE_PACKED])
        printf(", %" PRIu64 " clusters packed in %" PRIu64 " bytes",
               frame->count[TPCD_MESSAGE_PACKED], frame->packed_bytes);
    if (frame->damaged_blocks > 0)
        printf(", %" PRIu64 " damaged block%s", frame->damaged_blocks,
               frame->damaged_blocks == 1 ? "" : "s");
    if (frame->has_collisions)
        printf(", %" PRIu64 " collision%s", frame->collisions, frame->collisions == 1 ? "" : "s");
    if (tpcd_header_missing_count(header) > 0) {
        fputs(", missing sectors ", stdout);
        print_missing(header);
    }
    if (dropped_for) {
        fputs(", dropped: ", stdout);
        tpcd_print_escaped(stdout, dropped_for->body, dropped_for->count);
    }
    putchar('\n');
}

bool tpcd_listing_full(const tpcd_listing *listing)
{
    return listing->frame_limit > 0 && listing->frames_ended >= listing->frame_limit;
}

static void warn_of_lost_parts(const tpcd_listed_frame *frame)
{
    for (int type = TPCD_MESSAGE_CLUSTERS; type <= TPCD_MESSAGE_PACKED; type++)
        if (frame->arrived[type] < frame->parts[type])
            tpcd_log_warning("run %u frame %" PRIu64 " has only %" PRIu64 " of the %" PRIu64
                             " parts of `%s`",
                             frame->header.run, frame->header.frame, frame->arrived[type],
                             frame->parts[type], type_names[type]);
}

static void end_frame(tpcd_listing *listing, size_t index, const tpcd_token *dropped_for)
{
    tpcd_listed_frame *frame = &listing->open[index];
    if (listing->format == TPCD_LIST_FRAMES && !tpcd_listing_full(listing))
        print_frame(frame, dropped_for);
    else if (dropped_for)
        tpcd_log_warning("run %u frame %" PRIu64 " was dropped: %.*s", frame->header.run,
                         frame->header.frame, (int)TPCD_MIN(dropped_for->count, TPCD_ERROR_BYTES),
                         (const char *)dropped_for->body);
    if (!dropped_for && !tpcd_listing_full(listing))
        warn_of_lost_parts(frame);
    listing->frames_ended++;
    memmove(frame, frame + 1, (--listing->open_count - index) * sizeof *frame);
}

static size_t find_frame(tpcd_listing *listing, const tpcd_header *header)
{
    for (size_t i = 0; i < listing->open_count; i++)
        if (listing->open[i].header.run == header->run &&
            listing->open[i].header.frame == header->frame)
            return i;
    if (listing->open_count == TPCD_LISTING_FRAMES)
        end_frame(listing, 0, NULL);
    listing->open[listing->open_count] = (tpcd_listed_frame){.header = *header};
    return listing->open_count++;
}

static void add_missing(tpcd_header *header, const bool *missing)
{
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        header->missing[sector] |= missing[sector];
}

static void add_packed(tpcd_listing *listing, tpcd_listed_frame *frame, const tpcd_message *message)
{
    const tpcd_packed_keys *keys = &message->packed;
    const tpcd_packed_damage damage = tpcd_find_packed_damage(message);
    frame->packed_bytes +=
        keys->model_bytes + (uint64_t)keys->blocks * TPCD_PACKED_ENTRY_BYTES + keys->data_bytes;
    frame->damaged_blocks += damage.blocks;
    listing->damaged_blocks += damage.blocks;
    listing->lost_clusters += damage.clusters;
    add_missing(&frame->header, damage.sectors);
}

void tpcd_listing_add(tpcd_listing *listing, const tpcd_message *message)
{
    if (message->type == TPCD_MESSAGE_OTHER)
        return;
    const size_t index = find_frame(listing, &message->header);
    tpcd_listed_frame *frame = &listing->open[index];
    const bool tracks = message->type == TPCD_MESSAGE_TRACKS;
    const bool by_track = listing->format == TPCD_LIST_CSV || listing->format == TPCD_LIST_JSON;
    if (by_track && !(message->messages & TPCD_OUTPUT_TRACKS) && !listing->warned_of_no_tracks) {
        tpcd_log_warning("there are no tracks to list: output.messages had no `tracks`");
        listing->warned_of_no_tracks = true;
    }
    for (uint32_t i = 0; tracks && by_track && i < message->count && !ferror(stdout); i++) {
        const uint64_t number = frame->count[TPCD_MESSAGE_TRACKS] + i;
        if (listing->format == TPCD_LIST_CSV)
            print_csv(listing, message, i, number);
        else
            print_json(message, i, number);
    }

    add_missing(&frame->header, message->header.missing);
    if (message->type == TPCD_MESSAGE_PACKED)
        add_packed(listing, frame, message);
    if (message->type == TPCD_MESSAGE_DIGITS && message->encoding == TPCD_ENCODING_PAGES) {
        frame->has_pages = true;
        frame->pages += message->count / TPCD_PAGE_BYTES;
    } else {
        frame->seen[message->type] = true;
        frame->count[message->type] += message->count;
    }
    if (tpcd_message_output(message)) {
        frame->parts[message->type] = message->parts;
        frame->arrived[message->type]++;
    }
    frame->has_collisions |= message->has_collisions;
    frame->collisions += message->collisions;
    if (message->type == TPCD_MESSAGE_DROPPED)
        end_frame(listing, index, &message->reason);
    else if (tpcd_message_ends_frame(message))
        end_frame(listing, index, NULL);
}

void tpcd_listing_end(tpcd_listing *listing)
{
    while (listing->open_count > 0)
        end_frame(listing, 0, NULL);
    tpcd_warn_of_damaged_blocks(listing->damaged_blocks, listing->lost_clusters);
}
