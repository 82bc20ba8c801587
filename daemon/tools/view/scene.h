/* One frame as the JSON that the display reads. */
#ifndef TPCD_DAEMON_TOOLS_VIEW_SCENE_H
#define TPCD_DAEMON_TOOLS_VIEW_SCENE_H

#include "daemon/base/json.h"
#include "proto/frames/results_reader.h"

/* What goes into the page: the clusters between two times, and whole tracks that have one. */
typedef struct {
    uint32_t *cluster; /* by cluster of the frame: 1 + its position in the page, or 0 */
    bool *track;
    size_t clusters, tracks;
} tpcd_scene;

/* False if memory is short. Free the scene in either case. */
bool tpcd_scene_select(tpcd_scene *scene, const tpcd_event *event, double from, double to);
tpcd_json *tpcd_scene_json(const tpcd_scene *scene, const tpcd_event *event);
void tpcd_scene_free(tpcd_scene *scene);

#endif
