/* The maps' sums as figures: by sector, by row, for each row of each sector, and for each pad.
 * docs/qa.md defines them. A summary never changes, and needs the sums no longer. */
#ifndef TPCD_DAEMON_TOOLS_MAPS_SUMMARY_H
#define TPCD_DAEMON_TOOLS_MAPS_SUMMARY_H

#include "daemon/base/json.h"
#include "daemon/tools/maps/maps.h"

/* X(name, meaning) */
/* clang-format off */
#define TPCD_MAP_FIGURES(X) \
    X(cluster_occupancy, "% of the pads' time bins with a cluster.") \
    X(gain, "Charge on tracks, against chambers of the same kind.") \
    X(residual_y_mm, "Mean of cluster minus track, along the row.") \
    X(residual_z_mm, "Mean of cluster minus track, along the drift.") \
    X(rms_y_mm, "RMS of cluster minus track, along the row.") \
    X(rms_z_mm, "RMS of cluster minus track, along the drift.")
#define TPCD_MAP_FIGURE_ID(name, meaning) TPCD_MAP_##name,
enum { TPCD_MAP_FIGURES(TPCD_MAP_FIGURE_ID) TPCD_MAP_FIGURE_COUNT };
/* clang-format on */

extern const char *const tpcd_map_figure_names[TPCD_MAP_FIGURE_COUNT];
extern const char *const tpcd_map_figure_meanings[TPCD_MAP_FIGURE_COUNT];

enum { TPCD_LISTED_PADS = 100 };

/* NaN where there is nothing to go by. maps.js reads these as an array of floats. */
typedef struct {
    float value[TPCD_MAP_FIGURE_COUNT], error[TPCD_MAP_FIGURE_COUNT];
    float clusters, hits;
} tpcd_map_figures;

/* In few bytes, and clipped to what they hold. */
typedef struct {
    uint8_t occupancy;            /* 2^(this / 8) − 1 clusters */
    uint8_t hits;                 /* rounded up */
    int8_t mean[TPCD_HIT_VALUES]; /* the gain's logarithm in 1/64, and residuals in 0.05 mm */
} tpcd_pad_figures;

typedef struct {
    int sector, row, pad;
    float ratio; /* of its clusters to the mean of its row */
} tpcd_odd_pad;

typedef struct {
    uint64_t count;
    double in_sector[TPCD_MAX_SECTORS];
    tpcd_odd_pad listed[TPCD_LISTED_PADS]; /* the first */
} tpcd_odd_pads;

typedef struct {
    tpcd_conditions detector;
    int sectors;
    size_t sector_pads;
    uint64_t frames;
    double pad_bins;
    double log_charge[TPCD_MAX_ROWS]; /* that stands for a gain of 1 */
    tpcd_map_figures all, by_sector[TPCD_MAX_SECTORS], by_row[TPCD_MAX_ROWS];
    tpcd_odd_pads hot, cold;
    tpcd_map_figures *cell; /* by sector and row */
    tpcd_pad_figures *pad;  /* by sector, row and pad */
} tpcd_map_summary;

/* The maps must have a frame. NULL if memory is short. */
tpcd_map_summary *tpcd_maps_summarise(const tpcd_maps *maps);
/* Accepts NULL. */
void tpcd_map_summary_free(tpcd_map_summary *summary);

/* A line for each pad, from the sums that the summary was made of. */
void tpcd_map_print_pads(const tpcd_maps *maps, const tpcd_map_summary *summary, FILE *csv);

/* The figures by sector and by row, and the odd pads. */
tpcd_json *tpcd_map_profiles_json(const tpcd_map_summary *summary);
/* With the geometry and the cells besides, for maps.js. */
tpcd_json *tpcd_map_page_json(const tpcd_map_summary *summary);
/* A column of tpcd_pad_figures. */
tpcd_json *tpcd_map_pads_json(const tpcd_map_summary *summary, int sector);

#endif
