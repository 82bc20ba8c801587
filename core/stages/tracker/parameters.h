/* The numbers of the sector tracker. docs/method.md explains the words in brackets, which say where
 * each came from. */
#ifndef TPCD_CORE_STAGES_TRACKER_PARAMETERS_H
#define TPCD_CORE_STAGES_TRACKER_PARAMETERS_H

#include "core/base/portable.h"

enum {
    TPCD_SEED_HITS = 5,            /* (empirical) */
    TPCD_SEED_MAX_NEIGHBOURS = 40, /* of a hit, on the row above (ALICE) */
    TPCD_ROWS_PER_REFILL = 8,      /* then the material is renewed, and idle lanes get a track */
};

TPCD_PARAMETERS struct {
    float grid_hits_per_cell, max_steps_per_bin, min_time_wrap_cm, min_pad_wrap_gap_cm;
    float min_sigma_pads, max_width, min_qtot, max_qtot;
    int density_hits;

    float default_pads, default_drift_share, default_max_bins;
    float default_edge_cm, default_edge_sigma_cm;

    float seed_slope_tolerance, seed_floor_sigmas, seed_window_margin;
    int seed_max_taken_hits;
    float seed_position_variance_cm2, seed_angle_variance, seed_curvature_sigma_per_cm;

    uint32_t pile_sample_hits, pile_max_taken_hits;
    float pile_thinning_hits_per_pad, pile_neighbours_each_way;

    float follow_max_snp, window_hit_variance_cm2;
    float window_sigmas, window_max_cm;
    int rows_per_distortion, distortion_iterations;
    float distortion_settled_cm;

    float score_hit, score_per_chi2, score_per_cm2, score_max_area_cost, score_hole;
    float score_blind_hole, score_give_up;

    int first_pass_rows;
    float turn_inflation, tracklet_min_score, extension_inflation, extension_min_score;

    float weight_per_score, select_min_owned_hits, select_max_foreign_fraction;
} tpcd_tracker_parameters = {
    /* Packed hits and their grid (empirical, unless marked). */
    .grid_hits_per_cell = 2,   /* at least, on average; ALICE has about 1 */
    .max_steps_per_bin = 256,  /* the resolution of the clusters' times (derived) */
    .min_time_wrap_cm = 100,   /* the drift after which a packed time repeats */
    .min_pad_wrap_gap_cm = 25, /* from a row's end round to its start; less needs a check */
    .min_sigma_pads = 0.05F,   /* the least error that a packed hit can hold */
    .max_width = 4,            /* in pads and in bins (guard) */
    .min_qtot = 6,             /* ADC counts (guard) */
    .max_qtot = 1e4F,          /* ADC counts (guard) */
    .density_hits = 12, /* over which the density is measured; at most 16, as loads look ahead */

    /* A given cluster that has no widths (empirical). Errors go with a width's fourth power, so the
     * default is the fourth root of that power's mean: within 10% in the presets' simulations. */
    .default_pads = 0.65F,
    .default_drift_share = 0.75F,   /* of the full drift */
    .default_max_bins = 1.1F,       /* a cluster has only five */
    .default_edge_cm = 0.6F,        /* from the outermost pad's centre: ALICE's 1.5 pads */
    .default_edge_sigma_cm = 0.25F, /* added there; sPHENIX's such clusters are off by as much */

    /* Seeds (empirical). The configuration has their basic tolerance. */
    .seed_slope_tolerance = 0.9F,    /* row pitches per unit of slope, in quadrature */
    .seed_floor_sigmas = 2,          /* times errors.floor, in quadrature */
    .seed_window_margin = 1.2F,      /* takes the ellipse toward the corners of the slopes' box */
    .seed_max_taken_hits = 1,        /* that a tracklet of an earlier round holds */
    .seed_position_variance_cm2 = 1, /* this and the next two start the seed's fit */
    .seed_angle_variance = 0.1F,     /* of snp and of tgl */
    .seed_curvature_sigma_per_cm = 0.01F,

    /* Seeds in a pile; see seeds.h (bound). */
    .pile_sample_hits = 16,          /* looked at to tell whether the pile is still free */
    .pile_max_taken_hits = 4,        /* of those */
    .pile_thinning_hits_per_pad = 3, /* at n times this, one hit in n² + 1 starts a seed */
    .pile_neighbours_each_way = 6,   /* along the row, that the window is narrowed to */

    /* Following from row to row (empirical). */
    .follow_max_snp = 0.98F,           /* ALICE has 0.99 */
    .window_hit_variance_cm2 = 0.015F, /* a typical hit's, as none is chosen yet */
    .window_sigmas = 4,                /* half width; ALICE has 7 */
    .window_max_cm = 2,                /* half width; ALICE has √2 */
    .rows_per_distortion = 4,          /* between lookups in the map */
    .distortion_iterations = 4,        /* to invert the map with no good guess (bound) */
    .distortion_settled_cm = 0.5F, /* a smaller step is the last, since the next is far smaller */

    /* The score, which stands in for a log likelihood ratio; step.h has the formula
     * (empirical). */
    .score_hit = 2,
    .score_per_chi2 = 0.15F,
    .score_per_cm2 = 6, /* of σy σz, as the chance of a random hit grows with that */
    .score_max_area_cost = 1,
    .score_hole = 1,          /* for a row without a hit */
    .score_blind_hole = 0.1F, /* the same, off the pads or over a dead one */
    .score_give_up = 10,      /* a pass stops so far below its best score */

    /* Tracklets, and their extensions into other sectors (empirical). */
    .first_pass_rows = 24, /* followed inward before turning round */
    .turn_inflation = 8,   /* of the covariance, from one pass to the next */
    .tracklet_min_score = 9,
    .extension_inflation = 1.5F, /* of the covariance */
    .extension_min_score = 3,

    /* Selection (empirical, unless marked). */
    .weight_per_score = 2,               /* the steps in which scores are compared */
    .select_min_owned_hits = 10,         /* (ALICE, in 2008) */
    .select_max_foreign_fraction = 0.3F, /* of a segment's hits; ALICE has 0.1 */
};

/* One round of seeding. The seeds' middle hits lie on the rows first, first + spacing and so on,
 * as fractions of the detector's number of rows. */
typedef struct {
    float first, spacing;
    int rows;
    int step;                       /* rows from one hit of a seed to the next */
    float max_y_slope, max_z_slope; /* dy/dx against the radial direction, and dz/dx */
} tpcd_round_plan;

/* Outer rows come first, since hits are sparse there. The late rounds have few hits left to look
 * at, so they can afford many rows and steep tracks. The last is for short tracks in the crowd of
 * the inner rows, such as mothers that decay early (empirical). */
TPCD_PARAMETERS tpcd_round_plan tpcd_tracker_rounds[] = {
    {0.88F, 1, 1, 2, 0.8F, 1.5F},     {0.70F, 1, 1, 2, 0.8F, 1.8F},
    {0.52F, 1, 1, 2, 1.0F, 2.2F},     {0.34F, 1, 1, 2, 1.0F, 2.5F},
    {0.18F, 1, 1, 2, 1.0F, 2.8F},     {0.60F, 0.35F, 2, 2, 1.2F, 2.5F},
    {0.06F, 0.38F, 3, 2, 1.2F, 2.8F}, {0.26F, 0.25F, 3, 1, 2.0F, 3.5F},
    {0.12F, 0.27F, 4, 1, 2.0F, 3.5F}, {0.03F, 0.19F, 6, 2, 1.5F, 3.0F},
    {0.07F, 0.04F, 8, 2, 0.8F, 1.8F},
};

#endif
