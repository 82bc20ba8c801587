#include "daemon/clients/node_table.h"

#include <math.h>

#include "daemon/base/printable.h"

enum { LABEL_WIDTH = 26, LEAST_COLUMN_WIDTH = 14, MAX_TEXT_BYTES = 512 };

#define PER_MIB (1.0 / (1 << 20))

/* clang-format off */
static const struct {
    const char *label, *key, *inner; /* `inner` is the key in the map that `key` names, or NULL */
    double scale;
    int decimals;
} rows[] = {
    {"back end", "backend", NULL, 1, 0},
    {"version", "tpcd_version", NULL, 1, 0},
    {"up, h", "uptime_seconds", NULL, 1.0 / 3600, 2},
    {"frames/s", "per_second", "frames", 1, 1},
    {"input, MiB/s", "per_second", "bytes_received", PER_MIB, 1},
    {"tracks/s", "per_second", "tracks", 1, 0},
    {"frames done", "frames_done", NULL, 1, 0},
    {"  incomplete", "frames_incomplete", NULL, 1, 0},
    {"  dropped", "frames_dropped", NULL, 1, 0},
    {"  open", "frames_open", NULL, 1, 0},
    {"  queued", "frames_queued", NULL, 1, 0},
    {"messages rejected", "messages_rejected", NULL, 1, 0},
    {"senders held back", "input_paused", NULL, 1, 0},
    {"latency p50, ms", "latency_seconds", "p50", 1e3, 1},
    {"latency p99, ms", "latency_seconds", "p99", 1e3, 1},
    {"memory, MiB", "memory_bytes", "resident", PER_MIB, 0},
    {"  budget", "memory_bytes", "budget", PER_MIB, 0},
    {"collisions, kHz", "collision_rate_hz", NULL, 1e-3, 1},
    {"drift velocity, cm/us", "drift_velocity", NULL, 1, 4},
    {"  measured", "measured_drift_velocity", NULL, 1, 4},
};
/* clang-format on */

/* Nil if it is absent. */
static tpcd_token find(const tpcd_bytes *reply, const char *key)
{
    tpcd_token value = {.kind = TPCD_TOKEN_NIL};
    if (reply)
        tpcd_message_lookup(reply->data, reply->size, key, &value);
    return value;
}

static tpcd_cursor contents(const tpcd_token *container, const tpcd_bytes *reply)
{
    return (tpcd_cursor){reply->data, reply->size, (size_t)(container->body - reply->data)};
}

static bool next(tpcd_cursor *cursor, tpcd_token *value)
{
    return tpcd_cursor_value(cursor, value) == TPCD_READ_OK;
}

static tpcd_token find_inside(const tpcd_bytes *reply, const tpcd_token *map, const char *name)
{
    if (map->kind != TPCD_TOKEN_MAP)
        return (tpcd_token){.kind = TPCD_TOKEN_NIL};
    tpcd_cursor cursor = contents(map, reply);
    tpcd_token key, value;
    for (uint64_t i = 0; i < map->count && next(&cursor, &key) && next(&cursor, &value); i++)
        if (tpcd_token_is(&key, name))
            return value;
    return (tpcd_token){.kind = TPCD_TOKEN_NIL};
}

static void print_text(FILE *file, const tpcd_token *text, size_t limit)
{
    if (text->kind == TPCD_TOKEN_STR)
        tpcd_print_escaped(file, text->body, TPCD_MIN(text->count, limit));
}

static void print_cell(FILE *file, const tpcd_bytes *reply, size_t row, int width)
{
    tpcd_token value = find(reply, rows[row].key);
    if (rows[row].inner)
        value = find_inside(reply, &value, rows[row].inner);
    if (tpcd_token_is_number(&value)) {
        fprintf(file, "  %*.*f", width, rows[row].decimals, value.number * rows[row].scale);
    } else if (value.kind == TPCD_TOKEN_STR) {
        fprintf(file, "  %*s", width - (int)TPCD_MIN(value.count, (uint64_t)width), "");
        print_text(file, &value, (size_t)width);
    } else {
        fprintf(file, "  %*s", width,
                value.kind != TPCD_TOKEN_BOOL ? "-"
                : value.count                 ? "yes"
                                              : "no");
    }
}

static void print_alarms(FILE *file, const char *url, const tpcd_bytes *reply)
{
    if (!reply)
        fprintf(file, "ALARM %s: no answer\n", url);
    const tpcd_token alarms = find(reply, "alarms");
    if (!reply || alarms.kind != TPCD_TOKEN_MAP)
        return;
    tpcd_cursor cursor = contents(&alarms, reply);
    tpcd_token name, reason;
    for (uint64_t i = 0; i < alarms.count && next(&cursor, &name) && next(&cursor, &reason); i++) {
        fprintf(file, "ALARM %s: ", url);
        print_text(file, &name, MAX_TEXT_BYTES);
        fputs(": ", file);
        print_text(file, &reason, MAX_TEXT_BYTES);
        fputc('\n', file);
    }
}

/* A character for each sector: 1 to 9 by its share of the fullest one's occupancy, or a dot.
 * `url` names the node, or is NULL for the only one. */
static void print_occupancy(FILE *file, const char *url, const tpcd_bytes *reply)
{
    const tpcd_token sectors = find(reply, "sector_occupancy");
    if (!reply || sectors.kind != TPCD_TOKEN_ARRAY)
        return;
    double occupancy[TPCD_MAX_SECTORS], fullest = 0;
    size_t count = 0;
    tpcd_cursor cursor = contents(&sectors, reply);
    for (tpcd_token v; count < TPCD_MIN(sectors.count, TPCD_MAX_SECTORS) && next(&cursor, &v);) {
        occupancy[count] = tpcd_token_is_number(&v) && isfinite(v.number) ? v.number : 0;
        fullest = fmax(fullest, occupancy[count++]);
    }
    fprintf(file, "%-*s  ", LABEL_WIDTH, "occupancy by sector");
    for (size_t i = 0; i < count; i++)
        fputc(occupancy[i] > 0 ? '1' + (int)(occupancy[i] / fullest * 8) : '.', file);
    fprintf(file, "  9 is %.3g%%%s%s\n", 100 * fullest, url ? " on " : "", url ? url : "");
}

static int width_for(const char *url)
{
    return (int)TPCD_MAX(strlen(url), LEAST_COLUMN_WIDTH);
}

void tpcd_print_node_table(FILE *file, const char *const *urls, tpcd_bytes *const *replies,
                           size_t count)
{
    for (size_t node = 0; node < count; node++)
        print_alarms(file, urls[node], replies[node]);
    fprintf(file, "%-*s", LABEL_WIDTH, "node");
    for (size_t node = 0; node < count; node++)
        fprintf(file, "  %*s", width_for(urls[node]), urls[node]);
    fputc('\n', file);
    for (size_t row = 0; row < TPCD_LENGTH(rows); row++) {
        fprintf(file, "%-*s", LABEL_WIDTH, rows[row].label);
        for (size_t node = 0; node < count; node++)
            print_cell(file, replies[node], row, width_for(urls[node]));
        fputc('\n', file);
    }
    for (size_t node = 0; node < count; node++)
        print_occupancy(file, count > 1 ? urls[node] : NULL, replies[node]);
}
