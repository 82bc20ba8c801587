/* The values that a reload replaces, shared by the frames that are to use them. */
#ifndef TPCD_DAEMON_ENGINE_CONFIG_VERSION_H
#define TPCD_DAEMON_ENGINE_CONFIG_VERSION_H

#include <stdatomic.h>

#include "proto/config/settings.h"
#include "proto/frames/frame_names.h"

/* Constant once it is shared. Any thread may hold and release it. */
typedef struct {
    uint64_t number; /* 0 for the settings that the program started with */
    tpcd_settings settings;
    bool sectors_off[TPCD_MAX_SECTORS];
    tpcd_frame_id from;
    atomic_int holders;
} tpcd_config_version;

/* With one holder. Version 0 borrows the settings' files; any other takes them over on success. */
tpcd_config_version *tpcd_config_version_create(const tpcd_settings *settings, uint64_t number,
                                                tpcd_error *error);
/* Both accept NULL. */
tpcd_config_version *tpcd_config_version_hold(tpcd_config_version *version);
void tpcd_config_version_release(tpcd_config_version *version);

#endif
