/* Reads the configuration again, off the loop's thread, and knows which configuration version each
 * frame is to use. For the loop only. */
#ifndef TPCD_DAEMON_NODE_RELOADER_H
#define TPCD_DAEMON_NODE_RELOADER_H

#include <uv.h>

#include "daemon/base/options.h"
#include "daemon/engine/config_version.h"
#include "daemon/node/gate.h"

enum { TPCD_KEPT_CONFIG_VERSIONS = 8 };

typedef struct {
    uv_loop_t *loop;
    const tpcd_settings_flags *flags; /* these three are borrowed */
    const tpcd_settings *at_start;
    const tpcd_gate *gate;

    tpcd_config_version
        *version[TPCD_KEPT_CONFIG_VERSIONS]; /* by rising `from`; the first has no start */
    size_t count;
    tpcd_frame_id latest; /* the frame that closed last; the caller sets it */
    uint64_t reloads, failures;
    tpcd_error last_error; /* empty after a success */

    uv_work_t work;
    bool busy, asked_again;
    tpcd_config_version *loaded; /* these two are the work's while it is busy */
    tpcd_error error;
} tpcd_reloader;

bool tpcd_reloader_init(tpcd_reloader *reloader, uv_loop_t *loop, const tpcd_settings_flags *flags,
                        const tpcd_settings *settings, const tpcd_gate *gate, tpcd_error *error);
/* After the loop has run dry. */
void tpcd_reloader_destroy(tpcd_reloader *reloader);

void tpcd_reloader_start(tpcd_reloader *reloader);

/* Both are borrowed until the loop's next turn. The second is the latest frame's. */
tpcd_config_version *tpcd_reloader_version(tpcd_reloader *reloader, tpcd_frame_id frame);
const tpcd_config_version *tpcd_reloader_in_force(const tpcd_reloader *reloader);
bool tpcd_reloader_pending(const tpcd_reloader *reloader);

#endif
