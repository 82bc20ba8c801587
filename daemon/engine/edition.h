/* The values that a reload replaces, shared by the frames that are to use them. */
#ifndef TPCD_DAEMON_ENGINE_EDITION_H
#define TPCD_DAEMON_ENGINE_EDITION_H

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
} tpcd_edition;

/* With one holder. Edition 0 borrows the settings' files; any other takes them over on success. */
tpcd_edition *tpcd_edition_create(const tpcd_settings *settings, uint64_t number,
                                  tpcd_error *error);
/* Both accept NULL. */
tpcd_edition *tpcd_edition_hold(tpcd_edition *edition);
void tpcd_edition_release(tpcd_edition *edition);

/* The keys that only this module can judge. */
bool tpcd_edition_check(const tpcd_settings *settings, tpcd_error *error);

#endif
