/* The numbers behind the maps. docs/qa.md explains them. */
#ifndef TPCD_DAEMON_TOOLS_MAPS_PARAMETERS_H
#define TPCD_DAEMON_TOOLS_MAPS_PARAMETERS_H

static const struct {
    /* The tracks that give residuals and gain. */
    double min_row_share;
    double min_radius_share; /* of the last row's x: a softer track scatters too much */
    double max_dedx_ratio;   /* to the frame's geometric mean: slow heavy particles stay out */
    double min_cosine;       /* of a track's angle to a row's normal */
    int undistort_iterations;

    /* A pad's clusters against the mean of its row. */
    double hot_ratio, hot_excess; /* in each of two halves of the data */
    double cold_ratio, cold_min_expected;
    int cold_edge_pads; /* few clusters have their centre on a row's last pads */
} tpcd_maps_parameters = {
    .min_row_share = 1.0 / 3,
    .min_radius_share = 0.83,
    .max_dedx_ratio = 1.8,
    .min_cosine = 0.5,
    .undistort_iterations = 4,
    .hot_ratio = 4,
    .hot_excess = 12,
    .cold_ratio = 0.1,
    .cold_min_expected = 25,
    .cold_edge_pads = 2,
};

#endif
