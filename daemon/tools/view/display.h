/* The event display's page. */
#ifndef TPCD_DAEMON_TOOLS_VIEW_DISPLAY_H
#define TPCD_DAEMON_TOOLS_VIEW_DISPLAY_H

#include "daemon/tools/html/page.h"
#include "daemon/tools/view/scene.h"

/* The title is borrowed. */
tpcd_page tpcd_display_page(const char *title, const tpcd_scene *scene, const tpcd_event *event);

#endif
