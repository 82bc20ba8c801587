/* Stands in for libsystemd as far as tpcd uses it. */
#ifndef TPCD_COMPAT_SD_DAEMON_H
#define TPCD_COMPAT_SD_DAEMON_H

/* Sends `state` to the socket that NOTIFY_SOCKET names. Returns 1, or 0 if that is not set, or a
 * negated errno. `unset_environment` must be 0. */
int sd_notify(int unset_environment, const char *state);

#endif
