#include "daemon/base/spared.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/base/array.h"
#include "daemon/base/log.h"

typedef struct {
    dev_t device;
    ino_t inode;
    const char *role;
} spared_file;

/* For the whole process, so that no command can forget to pass a file on to its writer. */
static TPCD_ARRAY(spared_file) spared;

void tpcd_spare(const char *path, const char *role)
{
    struct stat status;
    if (!path || (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status)) ||
        !S_ISREG(status.st_mode))
        return;
    if (!TPCD_RESERVE(spared, 1))
        exit(tpcd_log_error("out of memory for the list of inputs"));
    spared.items[spared.count++] = (spared_file){status.st_dev, status.st_ino, role};
}

void tpcd_spare_setting_files(const tpcd_settings *settings)
{
    tpcd_named_file file;
    for (size_t i = 0; tpcd_settings_file_at(settings, i, &file); i++)
        tpcd_spare(file.path, file.role);
}

bool tpcd_may_write_opened(const struct stat *output, const char *name, tpcd_error *error)
{
    for (const spared_file *f = spared.items; f && f < spared.items + spared.count; f++)
        if (f->device == output->st_dev && f->inode == output->st_ino)
            return tpcd_fail(error, "%s is %s; choose another output", name, f->role);
    return true;
}

bool tpcd_may_write(const char *path, tpcd_error *error)
{
    const bool standard = strcmp(path, "-") == 0;
    struct stat status;
    return (standard ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) != 0 ||
           tpcd_may_write_opened(&status, standard ? "standard output" : path, error);
}
