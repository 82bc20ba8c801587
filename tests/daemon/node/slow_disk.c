/* A disk that hangs: pwrite waits for as long as the file that TPCD_SLOW_DISK names exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset)
{
    const char *flag = getenv("TPCD_SLOW_DISK");
    while (flag && access(flag, F_OK) == 0)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    return syscall(SYS_pwrite64, descriptor, data, size, offset);
}
