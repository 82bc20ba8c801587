/* The configuration: a preset, then an INI file, then KEY=VALUE overrides. */
#ifndef TPCD_PROTO_CONFIG_SETTINGS_H
#define TPCD_PROTO_CONFIG_SETTINGS_H

#include <limits.h>
#include <stdio.h>

#include "proto/config/node_keys.h"
#include "proto/config/warnings.h"
#include "proto/frames/frame_names.h"

/* Keys that name files which results depend on. Laid out as TPCD_CONFIG_KEYS. */
/* clang-format off */
#define TPCD_FILE_KEYS(X) \
    X(tpcd_key_path, gain, "calibration.gain", TPCD_NO_TEXT, 0, 0, "", "a file of each pad's relative gain") \
    X(tpcd_key_path, pads, "calibration.pads", TPCD_NO_TEXT, 0, 0, "", "a file of dead and noisy pads") \
    X(tpcd_key_path, field, "calibration.field", TPCD_NO_TEXT, 0, 0, "", "a file of the field at sample points") \
    X(tpcd_key_path, distortions, "calibration.distortions", TPCD_NO_TEXT, 0, 0, "", "a file of distortions on a grid") \
    X(tpcd_key_path, pedestals, "calibration.pedestals", TPCD_NO_TEXT, 0, 0, "", "a file of each pad's pedestal and noise") \
    X(tpcd_key_path, alignment, "calibration.alignment", TPCD_NO_TEXT, 0, 0, "", "a file of each chamber's shifts and turn") \
    X(tpcd_key_path, wiring, "readout.wiring", TPCD_NO_TEXT, 0, 0, "", "the folder with the wiring tables, for raw pages")
/* clang-format on */

typedef struct {
    TPCD_FILE_KEYS(TPCD_CONFIG_FIELD)
} tpcd_setting_files;

typedef struct {
    const char *preset;     /* one of tpcd_preset_names */
    tpcd_key_path row_file; /* whose rows are in `config` already */
    const char *gas;        /* a tpcd_gas_name, or NULL for the preset's own */
    tpcd_config config;
    tpcd_setting_files files;
    tpcd_node_settings node;
    tpcd_warnings warnings; /* from loading them and opening their files, for the caller to show */
} tpcd_settings;

/* `path` may be NULL, or "-" for the standard input. An error names the file and line, or the
 * override. */
bool tpcd_settings_load(tpcd_settings *settings, const char *path, const char *const *overrides,
                        size_t override_count, tpcd_error *error);

/* Those of readout.sectors_off, which must leave one on. */
bool tpcd_settings_sectors_off(const tpcd_settings *settings, bool off[TPCD_MAX_SECTORS],
                               tpcd_error *error);

/* That of reload.from; it is left as it is if the key is empty. */
bool tpcd_settings_reload_from(const tpcd_settings *settings, tpcd_frame_id *from,
                               tpcd_error *error);
/* Whether both can be read. */
bool tpcd_settings_check_texts(const tpcd_settings *settings, tpcd_error *error);

/* Reads the files that the settings name, points the configuration to their contents until they
 * are closed, and sets its checksum. A failure leaves nothing to close. */
bool tpcd_settings_open_files(tpcd_settings *settings, tpcd_error *error);
void tpcd_settings_close_files(tpcd_settings *settings);

typedef struct {
    char path[PATH_MAX];
    const char *role; /* a literal, such as "the file of calibration.gain" */
} tpcd_named_file;

/* Goes through the calibration files, key files and wiring tables that the settings name. False
 * after the last. */
bool tpcd_settings_file_at(const tpcd_settings *settings, size_t index, tpcd_named_file *file);

/* Whether they differ in keys that a running node cannot change. `cause` then names those. */
bool tpcd_settings_need_restart(const tpcd_settings *running, const tpcd_settings *wanted,
                                tpcd_error *cause);

/* False if a text has a line break, or leaves no kind of quotation mark to put around it. */
bool tpcd_settings_are_printable(const tpcd_settings *settings, tpcd_error *error);
/* Printable settings as a commented INI file that loads to the same. */
void tpcd_settings_print(const tpcd_settings *settings, FILE *file);

#endif
