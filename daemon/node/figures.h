/* Writes a node's figures either into the stats map or as Prometheus metrics, so that one list
 * gives both. A key is the metric tpcd_KEY, or tpcd_KEY_total if it only ever rises. A NaN is nil
 * in the map, and no sample among the metrics. */
#ifndef TPCD_DAEMON_NODE_FIGURES_H
#define TPCD_DAEMON_NODE_FIGURES_H

#include <stdio.h>

#include "proto/wire/packet.h"

/* One of the two is set. */
typedef struct {
    tpcd_packet *packet;
    FILE *metrics;
} tpcd_figures;

/* What kind of number it is. */
typedef enum {
    TPCD_TALLY, /* whole and rising */
    TPCD_SUM,   /* rising */
    TPCD_LEVEL, /* whole */
    TPCD_GAUGE,
    TPCD_SWITCH, /* 0 or 1, and a bool in the map */
} tpcd_figure_kind;

typedef struct {
    const char *key;
    tpcd_figure_kind kind;
    const char *help;
} tpcd_figure;

void tpcd_figures_number(tpcd_figures out, tpcd_figure figure, double value);
/* A map from the names to the values, or one sample for each under the label. With NULL names it
 * is an array, and the label holds the position. */
void tpcd_figures_list(tpcd_figures out, tpcd_figure figure, const char *label,
                       const char *const *names, const double *values, size_t count);
/* Strings of the map, or the labels of one metric, tpcd_info. */
void tpcd_figures_info(tpcd_figures out, const char *const *keys, const char *const *texts,
                       size_t count);

/* As tpcd_packet_string, for a text that may hold any bytes: MessagePack's must be UTF-8. */
void tpcd_packet_text(tpcd_packet *packet, const char *key, const char *text);

#endif
