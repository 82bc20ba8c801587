#include "daemon/tools/calibrate/folder.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/spared.h"

enum { NPY_HEADER_BYTES = 128, NPY_PREFIX_BYTES = 10, LONGEST_NAME = 32 };

static const char settings_name[] = "calibration.ini", report_name[] = "report.html";

/* Empty if it is too long, which it is for no name of ours. */
static tpcd_key_path path_of(const tpcd_calibrator *calibrator, const char *name)
{
    tpcd_key_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", calibrator->folder, name) >=
        TPCD_KEY_TEXT_BYTES)
        *path.text = '\0';
    return path;
}

/* The path's last part if it lies in the folder, under any name; else NULL. */
static const char *name_in_folder(const tpcd_calibrator *calibrator, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct stat given, ours;
    const bool same = *name && stat(path, &given) == 0 && S_ISREG(given.st_mode) &&
                      stat(path_of(calibrator, name).text, &ours) == 0 &&
                      given.st_dev == ours.st_dev && given.st_ino == ours.st_ino;
    return same ? name : NULL;
}

/* A relative path in the INI file counts from the folder, which may then be moved. */
static bool rebase(const tpcd_calibrator *calibrator, void *field, tpcd_error *error)
{
    tpcd_key_path *key = field, rebased = *key;
    char here[PATH_MAX];
    const char *name = name_in_folder(calibrator, key->text);
    if (name)
        snprintf(rebased.text, sizeof rebased.text, "%s", name);
    else if (*key->text && *key->text != '/' &&
             (!getcwd(here, sizeof here) || snprintf(rebased.text, sizeof rebased.text, "%s/%s",
                                                     here, key->text) >= TPCD_KEY_TEXT_BYTES))
        return tpcd_fail(error, "the whole path of %s is too long", key->text);
    *key = rebased;
    return true;
}

static bool settings_to_write(const tpcd_calibrator *calibrator, tpcd_settings *settings,
                              tpcd_error *error)
{
    *settings = calibrator->settings;
#define FILE_KEY(type, field, ...) {#type, &settings->files.field},
#define NODE_KEY(type, field, ...) {#type, &settings->node.field},
    const struct {
        const char *type;
        void *field;
    } keys[] = {TPCD_FILE_KEYS(FILE_KEY) TPCD_NODE_KEYS(NODE_KEY)};
    for (size_t i = 0; i < TPCD_LENGTH(keys); i++)
        if (strcmp(keys[i].type, "tpcd_key_path") == 0 && !rebase(calibrator, keys[i].field, error))
            return false;
    return tpcd_settings_are_printable(settings, error);
}

bool tpcd_folder_prepare(const tpcd_calibrator *calibrator, tpcd_error *error)
{
    const char *folder = calibrator->folder;
    if (strlen(folder) + LONGEST_NAME >= TPCD_KEY_TEXT_BYTES)
        return tpcd_fail(error, "the output folder's name is too long");
    if ((mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST) ||
        access(path_of(calibrator, ".").text, W_OK) != 0)
        return tpcd_fail(error, "cannot write in %s: %s", folder, strerror(errno));
    tpcd_settings settings;
    return settings_to_write(calibrator, &settings, error) &&
           tpcd_may_write(path_of(calibrator, settings_name).text, error) &&
           tpcd_may_write(path_of(calibrator, report_name).text, error);
}

static FILE *create(const char *path, tpcd_error *error)
{
    if (!tpcd_may_write(path, error))
        return NULL;
    FILE *file = fopen(path, "wbe");
    if (!file)
        tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
    return file;
}

static bool close_written(FILE *file, const char *path, tpcd_error *error)
{
    const bool written = fflush(file) == 0 && !ferror(file);
    return (fclose(file) == 0 && written) ||
           tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
}

/* An earlier run's settings would pair their keys with this run's file, if this one then fails. */
static bool withdraw_old_settings(const tpcd_calibrator *calibrator, const char *replaced,
                                  tpcd_error *error)
{
    const tpcd_key_path old = path_of(calibrator, settings_name);
    return access(replaced, F_OK) != 0 || unlink(old.text) == 0 || errno == ENOENT ||
           tpcd_fail(error, "cannot remove %s: %s", old.text, strerror(errno));
}

static bool adopt(tpcd_calibrator *calibrator, tpcd_key_path *key, const char *name,
                  const char *header, const void *bytes, size_t size, tpcd_error *error)
{
    const tpcd_key_path path = path_of(calibrator, name);
    if (!tpcd_may_write(path.text, error) || !withdraw_old_settings(calibrator, path.text, error))
        return false;
    FILE *file = create(path.text, error);
    if (!file)
        return false;
    if (header) /* a failure shows when the file is closed */
        (void)fwrite(header, 1, NPY_HEADER_BYTES, file);
    (void)fwrite(bytes, 1, size, file);
    if (!close_written(file, path.text, error))
        return false;
    *key = path;
    tpcd_settings_close_files(&calibrator->settings);
    return tpcd_settings_open_files(&calibrator->settings, error);
}

bool tpcd_calibrator_adopt(tpcd_calibrator *calibrator, tpcd_key_path *key, const char *name,
                           const void *bytes, size_t size, tpcd_error *error)
{
    return adopt(calibrator, key, name, NULL, bytes, size, error);
}

bool tpcd_calibrator_adopt_table(tpcd_calibrator *calibrator, tpcd_key_path *key, const char *name,
                                 const float *values, size_t rows, size_t columns,
                                 tpcd_error *error)
{
    char header[NPY_HEADER_BYTES + 1] = "\x93NUMPY\x01", shape[NPY_HEADER_BYTES];
    const int length = NPY_HEADER_BYTES - NPY_PREFIX_BYTES;
    header[NPY_PREFIX_BYTES - 2] = (char)length;
    snprintf(shape, sizeof shape, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu)}",
             rows, columns);
    snprintf(header + NPY_PREFIX_BYTES, length + 1, "%-*.*s\n", length - 1, length - 1, shape);
    return adopt(calibrator, key, name, header, values, rows * columns * sizeof *values, error);
}

static bool write_settings(const tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_settings settings;
    if (!settings_to_write(calibrator, &settings, error))
        return false;
    const tpcd_key_path path = path_of(calibrator, settings_name);
    FILE *file = create(path.text, error);
    if (!file)
        return false;
    tpcd_settings_print(&settings, file);
    return close_written(file, path.text, error);
}

bool tpcd_folder_finish(tpcd_calibrator *calibrator, const char *title, tpcd_error *error)
{
    tpcd_json *report = calibrator->report;
    calibrator->report = NULL;
    return tpcd_report_write_page(report, title, path_of(calibrator, report_name).text, error) &&
           write_settings(calibrator, error);
}
