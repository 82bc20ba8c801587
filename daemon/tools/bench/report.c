#include <inttypes.h>

#include "core/pipeline/pipeline.h"
#include "daemon/base/log.h"
#include "daemon/tools/bench/bench.h"

static const double MILLION = 1e6, BILLION = 1e9, MIB = 1 << 20;

/* The share of the frame's work, over all threads, that only one thread could do. */
static double serial_share(const tpcd_bench_row *r)
{
    return r->unshared_seconds /
           (r->unshared_seconds + (r->seconds - r->unshared_seconds) * (double)r->flags.threads);
}

static void print_number(const char *key, double value, bool known)
{
    printf(", \"%s\": ", key);
    if (known)
        printf("%.10g", value);
    else
        fputs("null", stdout);
}

static void print_json(const tpcd_bench_row *r)
{
    const bool cpu = r->flags.backend == TPCD_BACKEND_CPU;
    printf("{\"backend\": \"%s\", \"device\": ", cpu ? "cpu" : "cuda");
    tpcd_print_escaped(stdout, r->description, strlen(r->description), true);
    print_number("lanes", tpcd_lane_choices[r->flags.lanes], cpu);
    print_number("threads", (double)r->flags.threads, cpu);
    print_number("seconds", r->seconds, true);
    print_number("digits_per_second", (double)r->digits / r->seconds, true);
    print_number("clusters_per_second", (double)r->clusters / r->seconds, true);
    print_number("tracks_per_second", (double)r->tracks / r->seconds, true);
    print_number("peak_bytes", r->peak_bytes, r->peak_bytes > 0);
    print_number("latency_seconds", r->latency_seconds, r->latency_seconds > 0);
    print_number("serial_share", r->unshared_seconds > 0 ? serial_share(r) : 0,
                 r->unshared_seconds > 0);
    print_number("memory_bytes_per_second", r->bytes_per_second, r->bytes_per_second > 0);
    print_number("launches", (double)r->launches, true);
    print_number("waits", (double)r->waits, true);
    print_number("uploaded_bytes", (double)r->uploaded_bytes, true);
    print_number("downloaded_bytes", (double)r->downloaded_bytes, true);
    fputs(", \"stages\": {", stdout);
    for (tpcd_stage s = 0; s < TPCD_STAGE_COUNT; s++)
        printf("%s\"%s\": {\"seconds\": %.6g, \"least_bytes\": %.0f}", s ? ", " : "",
               tpcd_stage_name(s), r->stage_seconds[s], r->stage_bytes[s]);
    fputs("}}", stdout);
}

static void print_table(const tpcd_bench_row *r)
{
    printf(
        "\n%s\n  %.3f s: %.1f M digits/s, %.2f M clusters/s, %.0f tracks/s; peak memory %.0f MiB\n",
        r->description, r->seconds, (double)r->digits / r->seconds / MILLION,
        (double)r->clusters / r->seconds / MILLION, (double)r->tracks / r->seconds,
        r->peak_bytes / MIB);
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

void tpcd_bench_print(const tpcd_bench_row *rows, size_t count, bool json)
{
    if (json)
        printf("{\"digits\": %" PRIu64 ", \"clusters\": %" PRIu64 ", \"tracks\": %" PRIu64
               ", \"runs\": [\n",
               rows->digits, rows->clusters, rows->tracks);
    else
        printf("A frame of %" PRIu64 " digits, %" PRIu64 " clusters and %" PRIu64 " tracks\n",
               rows->digits, rows->clusters, rows->tracks);
    for (size_t i = 0; i < count; i++) {
        (json ? print_json : print_table)(&rows[i]);
        if (json)
            puts(i + 1 < count ? "," : "\n]}");
    }
}
