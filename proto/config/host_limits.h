/* The memory and the CPUs that this process may use. A control group, v1 or v2, is bound by the
 * smallest limit from itself up to the root.
 *
 * `root` is put before /proc and /sys, and is "" but in tests. */
#ifndef TPCD_PROTO_CONFIG_HOST_LIMITS_H
#define TPCD_PROTO_CONFIG_HOST_LIMITS_H

#include <stdint.h>

/* The least of the machine's memory and the group's limit, in bytes. */
uint64_t tpcd_host_memory(const char *root);

/* The least of the CPUs that the calling thread may run on and the group's quota, rounded up. */
int tpcd_host_cpus(const char *root);

#endif
