#include "daemon/engine/gpu_signs.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/portable.h"

enum { PCI_VENDOR_NVIDIA = 0x10de, PCI_CLASS_DISPLAY = 3, PCI_CLASS_SHIFT = 16, VALUE_CHARS = 32 };

static const char PCI_DEVICES[] = "/sys/bus/pci/devices";

static bool exists(const char *root, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s%s", root, name) < PATH_MAX && access(path, F_OK) == 0;
}

static unsigned long pci_value(const char *root, const char *device, const char *name)
{
    char path[PATH_MAX], text[VALUE_CHARS];
    const int length = snprintf(path, sizeof path, "%s%s/%s/%s", root, PCI_DEVICES, device, name);
    FILE *file = length < PATH_MAX ? fopen(path, "re") : NULL;
    if (!file)
        return 0;
    const bool read = fgets(text, sizeof text, file) != NULL;
    (void)fclose(file);
    return read ? strtoul(text, NULL, 16) : 0;
}

static bool has_card(const char *root)
{
    char path[PATH_MAX];
    DIR *devices =
        snprintf(path, sizeof path, "%s%s", root, PCI_DEVICES) < PATH_MAX ? opendir(path) : NULL;
    if (!devices)
        return false;
    bool found = false;
    for (const struct dirent *device; !found && (device = readdir(devices));)
        found = pci_value(root, device->d_name, "vendor") == PCI_VENDOR_NVIDIA &&
                pci_value(root, device->d_name, "class") >> PCI_CLASS_SHIFT == PCI_CLASS_DISPLAY;
    closedir(devices);
    return found;
}

/* The last is Slurm's, for a job that was given no GPU. */
static bool hides_all(const char *visible_devices)
{
    return !*visible_devices || *visible_devices == '-' ||
           strcmp(visible_devices, "NoDevFiles") == 0;
}

const char *tpcd_sign_of_gpu(const char *root, const char *visible_devices)
{
    if (visible_devices)
        return hides_all(visible_devices) ? NULL : "CUDA_VISIBLE_DEVICES names a GPU";
    if (has_card(root))
        return "the machine has an NVIDIA card";
    if (exists(root, "/dev/nvidiactl") || exists(root, "/proc/driver/nvidia"))
        return "the machine has NVIDIA's driver";
    return NULL;
}
