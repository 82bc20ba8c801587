#include "daemon/tools/view/display.h"

#include "html_assets.h"
#include "view_assets.h"

tpcd_page tpcd_display_page(const char *title, const tpcd_scene *scene, const tpcd_event *event)
{
    static const char *const scripts[] = {columns_js, model_js,  camera_js, pace_js, painter_js,
                                          panel_js,   labels_js, main_js,   NULL};
    return (tpcd_page){title,   display_css,    display_html, tpcd_scene_json(scene, event),
                       scripts, .served = false};
}
