#include "proto/config/host_limits.h"

#include <limits.h>
#include <math.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/portable.h"

enum { MAX_CPUS = 8192, VALUE_CHARS = 64 };

typedef struct {
    const char *root;
    const char *controller;                 /* of a v1 hierarchy, or "" for v2 */
    double (*limit_in)(const char *folder); /* INFINITY if it sets none */
} hierarchy;

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* A file's first or second word. No limit is written as "max" or as -1. */
static double read_limit(const char *folder, const char *name, bool second)
{
    char text[VALUE_CHARS];
    FILE *file = open_in(folder, name);
    if (!file)
        return INFINITY;
    const bool read = fgets(text, sizeof text, file) != NULL;
    (void)fclose(file);
    const long long value = read ? strtoll(text + (second ? strcspn(text, " ") : 0), NULL, 10) : 0;
    return value > 0 ? (double)value : INFINITY;
}

static double memory_v1(const char *folder)
{
    return read_limit(folder, "memory.limit_in_bytes", false);
}

/* Above `high` a group is not killed, but nearly stopped. */
static double memory_v2(const char *folder)
{
    return fmin(read_limit(folder, "memory.max", false), read_limit(folder, "memory.high", false));
}

static double cpus_for(double quota, double period)
{
    return isfinite(period) ? quota / period : INFINITY;
}

static double cpus_v1(const char *folder)
{
    return cpus_for(read_limit(folder, "cpu.cfs_quota_us", false),
                    read_limit(folder, "cpu.cfs_period_us", false));
}

static double cpus_v2(const char *folder)
{
    return cpus_for(read_limit(folder, "cpu.max", false), read_limit(folder, "cpu.max", true));
}

static bool lists(char *words_with_commas, const char *word)
{
    return hasmntopt(&(struct mntent){.mnt_opts = words_with_commas}, word) != NULL;
}

/* The process's group, which the caller frees, or NULL. Lines read ID:CONTROLLERS:GROUP. */
static char *own_group(const hierarchy *h)
{
    char *line = NULL, *group = NULL;
    size_t capacity = 0;
    FILE *file = open_in(h->root, "proc/self/cgroup");
    while (file && !group && getline(&line, &capacity, file) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (*h->controller ? lists(controllers, h->controller) : !*controllers))
            group = strndup(rest, strcspn(rest, "\n"));
    }
    free(line);
    if (file)
        (void)fclose(file);
    return group;
}

/* From the group at `below` in a mount up to the mount's own. */
static double least_limit_up_from(const hierarchy *h, const char *mount_point, const char *below)
{
    char folder[PATH_MAX];
    double least = INFINITY;
    if (snprintf(folder, sizeof folder, "%s%s%s", h->root, mount_point, below) >= PATH_MAX)
        return least;
    char *own = folder + strlen(h->root) + strlen(mount_point);
    for (char *end = own + strlen(own); end; end = strrchr(own, '/')) {
        *end = '\0';
        least = fmin(least, h->limit_in(folder));
    }
    return least;
}

/* The kernel writes a space in a mount's paths as \040, and a backslash as \134. */
static char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; from++)
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    *to = '\0';
    return path;
}

/* A container's mount shows only a part of the hierarchy, from `top` down. NULL if the group lies
 * outside it. */
static const char *path_below(const char *top, const char *group)
{
    const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, length) != 0 || (group[length] && group[length] != '/'))
        return NULL;
    const char *below = group + length;
    return strcmp(below, "/..") == 0 || strncmp(below, "/../", strlen("/../")) == 0 ? NULL : below;
}

/* A line reads ID PARENT DEVICE TOP MOUNT_POINT ... - TYPE SOURCE OPTIONS. */
static double least_limit_in_mount(const hierarchy *h, char *line, const char *group)
{
    enum { TOP = 3, MOUNT_POINT, LEADING };
    enum { TYPE = 1, OPTIONS = 3, TRAILING };
    char *leading[LEADING], *trailing[TRAILING], *rest = strstr(line, " - ");
    if (!rest)
        return INFINITY;
    *rest++ = '\0';
    for (int i = 0; i < LEADING; i++)
        leading[i] = strsep(&line, " ");
    for (int i = 0; i < TRAILING; i++)
        trailing[i] = strsep(&rest, " \n");
    if (!leading[MOUNT_POINT] || !trailing[OPTIONS] ||
        strcmp(trailing[TYPE], *h->controller ? "cgroup" : "cgroup2") != 0 ||
        (*h->controller && !lists(trailing[OPTIONS], h->controller)))
        return INFINITY;
    const char *below = path_below(unescape(leading[TOP]), group);
    return below ? least_limit_up_from(h, unescape(leading[MOUNT_POINT]), below) : INFINITY;
}

static double least_limit(hierarchy h)
{
    char *group = own_group(&h), *line = NULL;
    size_t capacity = 0;
    double least = INFINITY;
    FILE *mounts = group ? open_in(h.root, "proc/self/mountinfo") : NULL;
    while (mounts && getline(&line, &capacity, mounts) > 0)
        least = fmin(least, least_limit_in_mount(&h, line, group));
    if (mounts)
        (void)fclose(mounts);
    /* Some sandboxes show their groups in the usual place, and not among the mounts. */
    if (group && isinf(least) && path_below("/", group)) {
        char usual[VALUE_CHARS];
        (void)snprintf(usual, sizeof usual, "/sys/fs/cgroup/%s", h.controller);
        least = least_limit_up_from(&h, usual, group);
    }
    free(line);
    free(group);
    return least;
}

uint64_t tpcd_host_memory(const char *root)
{
    const double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (uint64_t)fmin(machine, fmin(least_limit((hierarchy){root, "memory", memory_v1}),
                                        least_limit((hierarchy){root, "", memory_v2})));
}

int tpcd_host_cpus(const char *root)
{
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
    const long allowed = sched_getaffinity(0, sizeof sets, sets) == 0
                             ? CPU_COUNT_S(sizeof sets, sets)
                             : sysconf(_SC_NPROCESSORS_ONLN);
    const double quota = fmin(least_limit((hierarchy){root, "cpu", cpus_v1}),
                              least_limit((hierarchy){root, "", cpus_v2}));
    return (int)fmax(fmin((double)allowed, ceil(quota)), 1);
}
