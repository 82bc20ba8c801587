/* The files that this process reads, which none of its outputs may be under any name. The functions
 * that open inputs and settings add them, so a command opens its output after those. For the main
 * thread. */
#ifndef TPCD_DAEMON_BASE_SPARED_H
#define TPCD_DAEMON_BASE_SPARED_H

#include <sys/stat.h>

#include "proto/config/settings.h"

/* `role` is a literal that can follow "is", such as "the input file". "-" is the standard input,
 * and NULL is nothing. Exits if there is no memory to remember it. */
void tpcd_spare(const char *path, const char *role);

/* The calibration, the wiring tables and the keys that the settings name. */
void tpcd_spare_setting_files(const tpcd_settings *settings);

/* These fail if the output is one of them. "-" is the standard output. */
bool tpcd_may_write(const char *path, tpcd_error *error);
bool tpcd_may_write_opened(const struct stat *output, const char *name, tpcd_error *error);

#endif
