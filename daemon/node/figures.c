#include "daemon/node/figures.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/base/printable.h"

/* NULL if there is no memory. */
static char *printable(const char *text)
{
    char *copy = NULL;
    size_t size;
    FILE *stream = open_memstream(&copy, &size);
    if (!stream)
        return NULL;
    tpcd_print_escaped(stream, text, strlen(text));
    fclose(stream);
    return copy;
}

void tpcd_packet_text(tpcd_packet *packet, const char *key, const char *text)
{
    char *copy = printable(text);
    tpcd_packet_string(packet, key, copy ? copy : "out of memory");
    free(copy);
}

static void pack(msgpack_packer *packer, tpcd_figure_kind kind, double value)
{
    if (isnan(value))
        msgpack_pack_nil(packer);
    else if (kind == TPCD_SWITCH)
        (value != 0 ? msgpack_pack_true : msgpack_pack_false)(packer);
    else if (kind == TPCD_TALLY || kind == TPCD_LEVEL)
        msgpack_pack_uint64(packer, (uint64_t)value);
    else
        msgpack_pack_double(packer, value);
}

/* Returns the end of the metric's name. */
static const char *print_heading(FILE *file, tpcd_figure figure)
{
    const bool rising = figure.kind == TPCD_TALLY || figure.kind == TPCD_SUM;
    const char *suffix = rising ? "_total" : "";
    fprintf(file, "# HELP tpcd_%s%s %s\n", figure.key, suffix, figure.help);
    fprintf(file, "# TYPE tpcd_%s%s %s\n", figure.key, suffix, rising ? "counter" : "gauge");
    return suffix;
}

void tpcd_figures_number(tpcd_figures out, tpcd_figure figure, double value)
{
    if (out.packet)
        pack(tpcd_packet_key(out.packet, figure.key), figure.kind, value);
    else if (!isnan(value))
        fprintf(out.metrics, "tpcd_%s%s %.17g\n", figure.key, print_heading(out.metrics, figure),
                value);
}

static void pack_list(tpcd_packet *packet, tpcd_figure figure, const char *const *names,
                      const double *values, size_t count)
{
    msgpack_packer *packer = tpcd_packet_key(packet, figure.key);
    (names ? msgpack_pack_map : msgpack_pack_array)(packer, count);
    for (size_t i = 0; i < count; i++) {
        if (names) {
            msgpack_pack_str(packer, strlen(names[i]));
            msgpack_pack_str_body(packer, names[i], strlen(names[i]));
        }
        pack(packer, figure.kind, values[i]);
    }
}

void tpcd_figures_list(tpcd_figures out, tpcd_figure figure, const char *label,
                       const char *const *names, const double *values, size_t count)
{
    if (out.packet) {
        pack_list(out.packet, figure, names, values, count);
        return;
    }
    const char *suffix = print_heading(out.metrics, figure);
    for (size_t i = 0; i < count; i++) {
        char position[24];
        snprintf(position, sizeof position, "%zu", i);
        if (!isnan(values[i]))
            fprintf(out.metrics, "tpcd_%s%s{%s=\"%s\"} %.17g\n", figure.key, suffix, label,
                    names ? names[i] : position, values[i]);
    }
}

void tpcd_figures_info(tpcd_figures out, const char *const *keys, const char *const *texts,
                       size_t count)
{
    if (out.packet) {
        for (size_t i = 0; i < count; i++)
            tpcd_packet_text(out.packet, keys[i], texts[i]);
        return;
    }
    print_heading(out.metrics, (tpcd_figure){"info", TPCD_LEVEL, "What the node runs, as labels."});
    fputs("tpcd_info{", out.metrics);
    for (size_t i = 0; i < count; i++) {
        char *copy = printable(texts[i]);
        fprintf(out.metrics, "%s%s=\"", i ? "," : "", keys[i]);
        for (const char *c = copy; c && *c; c++)
            fprintf(out.metrics, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
        fputc('"', out.metrics);
        free(copy);
    }
    fputs("} 1\n", out.metrics);
}
