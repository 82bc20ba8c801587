/* The fitted map on the even grid that the pipeline and the file take. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_GRID_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_GRID_H

#include "daemon/tools/calibrate/map_track.h"

/* The given map and the terms together: (dr, r dφ, dz) with the signs of a map's file. */
void tpcd_map_total_at(const tpcd_map_model *model, int side, double radius, double phi,
                       double depth, double shift[3]);

/* Replaces the grid's shifts, which the caller frees. It is no coarser than the given map's. */
bool tpcd_map_grid_fill(tpcd_distortion_map *grid, const tpcd_map_model *model, tpcd_error *error);

/* Whether it is small and smooth enough to be undone. */
bool tpcd_map_grid_is_sound(const tpcd_distortion_map *grid, const tpcd_config *config);

/* Writes it to the folder, and puts it in force. */
bool tpcd_map_grid_adopt(const tpcd_distortion_map *grid, tpcd_calibrator *calibrator,
                         tpcd_error *error);

#endif
