/* The one schema of the results' columns, and the tables that hold them. docs/messages.md says what
 * each column means, and docs/development.md how to add one.
 *
 * A column is X(type, name, values in a row), and messages have them in this order. A reader
 * refuses a table that lacks a required column. A new one is optional, since older files lack it.
 *
 * The Python package reads this file too, so a column's values are a number or a constant of the
 * enum below, and its line holds nothing else. */
#ifndef TPCD_CORE_MODEL_SCHEMA_H
#define TPCD_CORE_MODEL_SCHEMA_H

#include "core/base/portable.h"

enum {
    TPCD_COV_SIZE = 15, /* the lower triangle of a state's covariance */
    TPCD_CONSTRAINED_COV_SIZE = 6,
    TPCD_CHAMBERS = 4,
};

/* clang-format off */
#define TPCD_REQUIRED_CLUSTER_COLUMNS(X) \
    X(uint8_t, sector, 1) \
    X(uint8_t, row, 1) \
    X(float, pad, 1) \
    X(float, time, 1) \
    X(float, qmax, 1) \
    X(float, qtot, 1)

#define TPCD_OPTIONAL_CLUSTER_COLUMNS(X) \
    X(float, sigma_pad, 1) \
    X(float, sigma_time, 1) \
    X(uint8_t, flags, 1)

#define TPCD_REQUIRED_TRACK_COLUMNS(X) \
    X(float, alpha, 1) \
    X(float, x, 1) \
    X(float, y, 1) \
    X(float, z, 1) \
    X(float, snp, 1) \
    X(float, tgl, 1) \
    X(float, qpt, 1) \
    X(float, cov, TPCD_COV_SIZE) \
    X(float, time0, 1) \
    X(uint8_t, time0_source, 1) \
    X(uint8_t, sides, 1) \
    X(float, chi2, 1) \
    X(int16_t, ndf, 1) \
    X(float, dedx, 1)

#define TPCD_OPTIONAL_TRACK_COLUMNS(X) \
    X(float, sigma_time0, 1) \
    X(int32_t, collision, 1) \
    X(uint8_t, legs, 1) \
    X(int32_t, species, 1) \
    X(float, sigma_dedx, 1) \
    X(float, dedx_qmax, 1) \
    X(float, dedx_chambers, TPCD_CHAMBERS) \
    X(float, dedx_qmax_chambers, TPCD_CHAMBERS) \
    X(float, outer_alpha, 1) \
    X(float, outer_x, 1) \
    X(float, outer_y, 1) \
    X(float, outer_z, 1) \
    X(float, outer_snp, 1) \
    X(float, outer_tgl, 1) \
    X(float, outer_qpt, 1) \
    X(float, outer_cov, TPCD_COV_SIZE) \
    X(float, constrained_phi, 1) \
    X(float, constrained_tgl, 1) \
    X(float, constrained_qpt, 1) \
    X(float, constrained_cov, TPCD_CONSTRAINED_COV_SIZE) \
    X(float, constrained_chi2, 1)

/* A track's lists of clusters: X(offsets, columns, required). Track i has the entries from
 * offsets[i] up to offsets[i + 1]. The first column has the clusters' positions in the frame, and
 * the others are optional. */
#define TPCD_TRACK_LISTS(X) \
    X(first_cluster, TPCD_FITTED_COLUMNS, true) \
    X(first_rejected, TPCD_REJECTED_COLUMNS, false) \
    X(first_attached, TPCD_ATTACHED_COLUMNS, false)

#define TPCD_FITTED_COLUMNS(X) \
    X(uint32_t, cluster, 1) \
    X(uint8_t, leg, 1)

#define TPCD_REJECTED_COLUMNS(X) \
    X(uint32_t, rejected, 1)

#define TPCD_ATTACHED_COLUMNS(X) \
    X(uint32_t, attached, 1)

/* What tracking says of each cluster of the frame. They go with the tracks, and are optional. */
#define TPCD_ASSIGNMENT_COLUMNS(X) \
    X(uint32_t, best_track, 1)

/* The side tables go with the tracks: X(table, row, columns, stage that completes it, always),
 * where `table` is `row` and an s. Their columns hand `row` on, so that macros can make names of it.
 * In a message the key `table` counts the rows, and a column's key starts with `row` and "_". One
 * that is not there `always` is left out if it is empty, so that raw pages with no trigger
 * give the bytes of their plain digits. A table has all its columns or none.
 * A column named `collision` is a position among the collisions, or -1. */
#define TPCD_SIDE_TABLES(X) \
    X(collisions, collision, TPCD_COLLISION_COLUMNS, collisions, true) \
    X(triggers, trigger, TPCD_TRIGGER_COLUMNS, clusters, false) \
    X(kinks, kink, TPCD_KINK_COLUMNS, kinks, true) \
    X(v0s, v0, TPCD_V0_COLUMNS, v0s, true)

#define TPCD_COLLISION_COLUMNS(X, row) \
    X(row, float, time, 1) \
    X(row, float, x, 1) \
    X(row, float, y, 1) \
    X(row, float, z, 1) \
    X(row, float, sigma_time, 1) \
    X(row, float, sigma_x, 1) \
    X(row, float, sigma_y, 1) \
    X(row, float, sigma_z, 1) \
    X(row, uint32_t, tracks, 1)

#define TPCD_V0_COLUMNS(X, row) \
    X(row, uint32_t, positive, 1) \
    X(row, uint32_t, negative, 1) \
    X(row, int32_t, collision, 1) \
    X(row, int32_t, species, 1) \
    X(row, float, x, 1) \
    X(row, float, y, 1) \
    X(row, float, z, 1) \
    X(row, float, positive_momentum, 3) \
    X(row, float, negative_momentum, 3) \
    X(row, float, mass_k0s, 1) \
    X(row, float, mass_lambda, 1) \
    X(row, float, mass_antilambda, 1) \
    X(row, float, mass_photon, 1) \
    X(row, float, pointing_angle, 1) \
    X(row, float, distance, 1) \
    X(row, float, chi2, 1) \
    X(row, float, log_odds, 1)

#define TPCD_TRIGGER_COLUMNS(X, row) \
    X(row, float, time, 1) \
    X(row, uint32_t, orbit, 1) \
    X(row, int16_t, crossing, 1) \
    X(row, uint8_t, kind, 1)

#define TPCD_KINK_COLUMNS(X, row) \
    X(row, uint32_t, mother, 1) \
    X(row, uint32_t, daughter, 1) \
    X(row, float, x, 1) \
    X(row, float, y, 1) \
    X(row, float, z, 1) \
    X(row, float, angle, 1) \
    X(row, float, qt, 1) \
    X(row, float, chi2, 1)
/* clang-format on */

#define TPCD_CLUSTER_COLUMNS(X) TPCD_REQUIRED_CLUSTER_COLUMNS(X) TPCD_OPTIONAL_CLUSTER_COLUMNS(X)
#define TPCD_TRACK_COLUMNS(X) TPCD_REQUIRED_TRACK_COLUMNS(X) TPCD_OPTIONAL_TRACK_COLUMNS(X)

/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations and of sums */
#define TPCD_COLUMN_FIELD(type, name, values) type *name;
#define TPCD_LIST_FIELDS(offsets, COLUMNS, required)                                               \
    uint32_t *offsets;                                                                             \
    COLUMNS(TPCD_COLUMN_FIELD)
#define TPCD_SIDE_COLUMN_FIELD(row, type, name, values) type *name;
#define TPCD_TABLE_FIELDS(COLUMNS)                                                                 \
    uint32_t count;                                                                                \
    COLUMNS(TPCD_SIDE_COLUMN_FIELD, )
#define TPCD_PLUS_ONE(...) +1
#define TPCD_PLUS_BYTES(type, name, values) +sizeof(type) * (values)
#define TPCD_COUNT_OF(COLUMNS) (0 COLUMNS(TPCD_PLUS_ONE))
#define TPCD_ROW_BYTES(COLUMNS) (0 COLUMNS(TPCD_PLUS_BYTES))
#define TPCD_PLUS_SIDE_BYTES(row, type, name, values) +sizeof(type) * (values)
#define TPCD_SIDE_COUNT_OF(COLUMNS) (0 COLUMNS(TPCD_PLUS_ONE, ))
#define TPCD_SIDE_ROW_BYTES(COLUMNS) (0 COLUMNS(TPCD_PLUS_SIDE_BYTES, ))
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    TPCD_CLUSTER_SPLIT_PAD = 1,
    TPCD_CLUSTER_SPLIT_TIME = 2,
    TPCD_CLUSTER_EDGE = 4,
    TPCD_CLUSTER_SINGLE = 8,
    TPCD_CLUSTER_BORROWED = 16, /* from a neighbouring frame */
};

typedef struct {
    uint32_t count;
    TPCD_CLUSTER_COLUMNS(TPCD_COLUMN_FIELD)
} tpcd_clusters;

enum { TPCD_TIME0_ASSUMED, TPCD_TIME0_ELECTRODE, TPCD_TIME0_COLLISION, TPCD_TIME0_TRIGGER };

#define TPCD_NO_TRACK UINT32_MAX /* in `best_track` */

typedef struct {
    uint32_t count;
    TPCD_TRACK_COLUMNS(TPCD_COLUMN_FIELD)
    TPCD_TRACK_LISTS(TPCD_LIST_FIELDS)
    TPCD_ASSIGNMENT_COLUMNS(TPCD_COLUMN_FIELD)
} tpcd_tracks;

typedef struct {
    TPCD_TABLE_FIELDS(TPCD_COLLISION_COLUMNS)
    /* A full drift as these collisions show it, in bins, and one over its variance; 0 if none. */
    float drift_bins, drift_weight;
} tpcd_collisions;

typedef struct {
    TPCD_TABLE_FIELDS(TPCD_V0_COLUMNS)
} tpcd_v0s;

/* The valid entries of the raw pages' trigger words, each once. The columns are one block. */
typedef struct {
    TPCD_TABLE_FIELDS(TPCD_TRIGGER_COLUMNS)
} tpcd_triggers;

typedef struct {
    TPCD_TABLE_FIELDS(TPCD_KINK_COLUMNS)
} tpcd_kinks;

#endif
