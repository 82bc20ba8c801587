/* Whether this process is meant to have a GPU, whatever CUDA says. */
#ifndef TPCD_DAEMON_ENGINE_GPU_SIGNS_H
#define TPCD_DAEMON_ENGINE_GPU_SIGNS_H

/* What shows it, in words, or NULL. `visible_devices` is CUDA_VISIBLE_DEVICES, or NULL. `root` is
 * put before /dev, /proc and /sys, and is "" but in tests. */
const char *tpcd_sign_of_gpu(const char *root, const char *visible_devices);

#endif
