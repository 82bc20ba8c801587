#include <inttypes.h>
#include <math.h>

#include "core/pipeline/pipeline.h"
#include "daemon/base/json.h"
#include "daemon/tools/bench/bench.h"

enum { JSON_DIGITS = 10 };

static const double MILLION = 1e6, BILLION = 1e9, MIB = 1 << 20;

/* The share of the frame's work, over all threads, that only one thread could do. */
static double serial_share(const tpcd_bench_row *r)
{
    return r->unshared_seconds /
           (r->unshared_seconds + (r->seconds - r->unshared_seconds) * (double)r->flags.threads);
}

static void set_number(tpcd_json *map, const char *key, double value, bool known)
{
    tpcd_json_set(map, key, known ? tpcd_json_number(value, JSON_DIGITS) : NULL);
}

static tpcd_json *json_of(const tpcd_bench_row *r)
{
    const bool cpu = r->flags.backend == TPCD_BACKEND_CPU;
    tpcd_json *run = tpcd_json_map();
    tpcd_json_set(run, "backend", tpcd_json_text(cpu ? "cpu" : "cuda"));
    tpcd_json_set(run, "device", tpcd_json_text(r->description));
    set_number(run, "lanes", tpcd_lane_choices[r->flags.lanes], cpu);
    set_number(run, "threads", (double)r->flags.threads, cpu);
    set_number(run, "host_threads", (double)r->flags.threads, true);
    set_number(run, "seconds", r->seconds, true);
    set_number(run, "digits_per_second", (double)r->digits / r->seconds, true);
    set_number(run, "sustained_digits_per_second",
               r->sustains ? (double)r->digits / r->sustained_seconds : 0, r->sustains);
    set_number(run, "clusters_per_second", (double)r->clusters / r->seconds, true);
    set_number(run, "tracks_per_second", (double)r->tracks / r->seconds, true);
    set_number(run, "peak_bytes", r->peak_bytes, r->peak_bytes > 0);
    set_number(run, "latency_seconds", r->latency_seconds, r->latency_seconds > 0);
    set_number(run, "serial_share", r->unshared_seconds > 0 ? serial_share(r) : 0,
               r->unshared_seconds > 0);
    set_number(run, "memory_bytes_per_second", r->bytes_per_second, r->bytes_per_second > 0);
    set_number(run, "launches", (double)r->launches, true);
    set_number(run, "waits", (double)r->waits, true);
    set_number(run, "uploaded_bytes", (double)r->uploaded_bytes, true);
    set_number(run, "downloaded_bytes", (double)r->downloaded_bytes, true);
    tpcd_json *stages = tpcd_json_set(run, "stages", tpcd_json_map());
    for (tpcd_stage s = 0; s < TPCD_STAGE_COUNT; s++) {
        tpcd_json *stage = tpcd_json_set(stages, tpcd_stage_name(s), tpcd_json_map());
        set_number(stage, "seconds", r->stage_seconds[s], true);
        set_number(stage, "least_bytes", rint(r->stage_bytes[s]), true);
    }
    return run;
}

static void print_table(const tpcd_bench_row *r)
{
    printf(
        "\n%s\n  %.3f s: %.1f M digits/s, %.2f M clusters/s, %.0f tracks/s; peak memory %.0f MiB\n",
        r->description, r->seconds, (double)r->digits / r->seconds / MILLION,
        (double)r->clusters / r->seconds / MILLION, (double)r->tracks / r->seconds,
        r->peak_bytes / MIB);
    if (r->sustains)
        printf("  sustained, %d at a time: a frame every %.4f s: %.1f M digits/s\n", r->streams,
               r->sustained_seconds, (double)r->digits / r->sustained_seconds / MILLION);
    if (r->latency_seconds > 0)
        printf("  latency through a live node %.3f s\n", r->latency_seconds);
    if (r->unshared_seconds > 0)
        printf("  serial share %.2f%%\n", 100 * serial_share(r));
    printf("  %" PRIu64 " launches, %" PRIu64 " waits, %.1f MB up, %.1f MB down\n", r->launches,
           r->waits, (double)r->uploaded_bytes / MILLION, (double)r->downloaded_bytes / MILLION);
    printf("  %-15s%9s%10s%8s   the host's memory moves %.1f GB/s\n", "stage", "ms", "least MB",
           "GB/s", r->bytes_per_second / BILLION);
    for (tpcd_stage s = 0; s < TPCD_STAGE_COUNT; s++)
        printf("  %-15s%9.1f%10.1f%8.2f\n", tpcd_stage_name(s), 1e3 * r->stage_seconds[s],
               r->stage_bytes[s] / MILLION,
               r->stage_seconds[s] > 0 ? r->stage_bytes[s] / r->stage_seconds[s] / BILLION : 0);
}

bool tpcd_bench_print(const tpcd_bench_row *rows, size_t count, bool json)
{
    if (!json) {
        printf("A frame of %" PRIu64 " digits, %" PRIu64 " clusters and %" PRIu64 " tracks\n",
               rows->digits, rows->clusters, rows->tracks);
        for (size_t i = 0; i < count; i++)
            print_table(&rows[i]);
        return true;
    }
    tpcd_json *top = tpcd_json_map();
    tpcd_json_set(top, "digits", tpcd_json_count(rows->digits));
    tpcd_json_set(top, "clusters", tpcd_json_count(rows->clusters));
    tpcd_json_set(top, "tracks", tpcd_json_count(rows->tracks));
    tpcd_json *runs = tpcd_json_set(top, "runs", tpcd_json_list());
    for (size_t i = 0; i < count; i++)
        tpcd_json_add(runs, json_of(&rows[i]));
    return tpcd_json_print_spaced_line(stdout, top);
}
