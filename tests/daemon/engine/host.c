/* What a process learns of its host, from a made-up /proc, /sys and /dev. */
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/portable.h"
#include "daemon/engine/gpu_signs.h"
#include "proto/config/host_limits.h"
#include "tests/suite.h"

enum { MIB = 1 << 20, OPEN_FOLDERS = 16 };

static char root[PATH_MAX / 2];
static uint64_t machine_bytes;
static int machine_cpus;

static void make_root(void)
{
    cpu_set_t cpus;
    const char *folder = getenv("TMPDIR");
    (void)snprintf(root, sizeof root, "%s/tpcd-host-XXXXXX", folder ? folder : P_tmpdir);
    ck_assert(mkdtemp(root) && sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    machine_cpus = CPU_COUNT(&cpus);
    machine_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void expect_limits(uint64_t mib, int cpus)
{
    ck_assert_uint_eq(tpcd_host_memory(root), mib ? mib * MIB : machine_bytes);
    ck_assert_int_eq(tpcd_host_cpus(root), cpus ? TPCD_MIN(cpus, machine_cpus) : machine_cpus);
}

START_TEST(v2_takes_the_smallest_limit_up_to_the_root)
{
    put("/proc/self/cgroup", "0::/a.slice/b:c/job\n");
    put("/proc/self/mountinfo", "22 1 0:21 / /proc rw shared:5 - proc proc rw\n"
                                "30 1 0:26 / /my\\040groups rw shared:4 - cgroup2 none rw\n");
    put("/my groups/a.slice/b:c/job/memory.max", "max\n");
    put("/my groups/a.slice/b:c/job/cpu.max", "max 100000\n");
    put("/my groups/a.slice/other/memory.max", "1048576\n");
    expect_limits(0, 0);
    put("/my groups/a.slice/b:c/job/memory.max", "314572800\n");
    put("/my groups/a.slice/b:c/job/cpu.max", "110000 100000\n");
    expect_limits(300, 2);
    put("/my groups/a.slice/memory.max", "209715200\n");
    put("/my groups/a.slice/cpu.max", "5000 50000\n");
    expect_limits(200, 1);
    put("/my groups/memory.high", "104857600\n");
    expect_limits(100, 1);
}

START_TEST(v1_has_a_hierarchy_for_each_controller)
{
    put("/proc/self/cgroup", "5:cpuset:/set\n4:memory:/slurm/job\n3:cpu,cpuacct:/jobs/1\n0::/\n");
    put("/proc/self/mountinfo", "30 1 0:26 / /c/set rw - cgroup cgroup rw,cpuset\n"
                                "31 1 0:27 / /c/memory rw - cgroup cgroup rw,memory\n"
                                "32 1 0:28 / /c/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                                "33 1 0:29 / /c/unified rw - cgroup2 cgroup2 rw\n");
    put("/c/memory/slurm/job/memory.limit_in_bytes", "9223372036854771712\n");
    put("/c/cpu/jobs/1/cpu.cfs_quota_us", "-1\n");
    put("/c/cpu/jobs/1/cpu.cfs_period_us", "100000\n");
    expect_limits(0, 0);
    put("/c/memory/slurm/memory.limit_in_bytes", "209715200\n");
    put("/c/cpu/jobs/cpu.cfs_quota_us", "100000\n");
    put("/c/cpu/jobs/cpu.cfs_period_us", "100000\n");
    expect_limits(200, 1);
}

START_TEST(a_containers_mount_starts_at_its_own_group)
{
    put("/proc/self/mountinfo", "31 1 0:27 /docker/ab /c rw - cgroup cgroup rw,memory\n");
    put("/c/memory.limit_in_bytes", "314572800\n");
    put("/c/inner/memory.limit_in_bytes", "104857600\n");
    put("/proc/self/cgroup", "4:memory:/docker/ab\n");
    expect_limits(300, 0);
    put("/proc/self/cgroup", "4:memory:/docker/ab/inner\n");
    expect_limits(100, 0);
    put("/proc/self/cgroup", "4:memory:/docker/abc\n");
    expect_limits(0, 0);
}

START_TEST(absent_or_odd_files_set_no_limit)
{
    expect_limits(0, 0);
    put("/proc/self/cgroup", "nonsense\n\n1:\n0::/job");
    put("/proc/self/mountinfo", "\n - \n1 2 - cgroup2\n1 2 3 \\ \\7 - cgroup2 none rw");
    put("/sys/fs/cgroup/job/memory.max", "");
    put("/sys/fs/cgroup/job/cpu.max", "100 0\n");
    expect_limits(0, 0);
    put("/sys/fs/cgroup/job/memory.max", "104857600");
    expect_limits(100, 0);
    put("/proc/self/cgroup", "0::/../cgroup/job\n");
    expect_limits(0, 0);
}

START_TEST(the_affinity_bounds_the_cpus)
{
    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert(!sched_getaffinity(0, sizeof all, &all) && !sched_setaffinity(0, sizeof one, &one));
    expect_limits(0, 1);
    sched_setaffinity(0, sizeof all, &all);
}

START_TEST(a_card_or_its_driver_is_a_sign_of_a_gpu_unless_all_are_hidden)
{
    static const char *const signs[][2] = {
        {"/sys/bus/pci/devices/0000:02:00.0/class", "0x030200\n"},
        {"/dev/nvidiactl", ""},
        {"/proc/driver/nvidia/version", ""}};
    put("/sys/bus/pci/devices/0000:01:00.0/vendor", "0x8086\n");
    put("/sys/bus/pci/devices/0000:01:00.0/class", "0x030000\n");
    put("/sys/bus/pci/devices/0000:02:00.0/vendor", "0x10de\n");
    put("/sys/bus/pci/devices/0000:02:00.0/class", "0x060400\n");
    ck_assert(!tpcd_sign_of_gpu(root, NULL) && tpcd_sign_of_gpu(root, "0"));
    put(signs[_i][0], signs[_i][1]);
    ck_assert(tpcd_sign_of_gpu(root, NULL));
    ck_assert(!tpcd_sign_of_gpu(root, "") && !tpcd_sign_of_gpu(root, "-1"));
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_root, remove_root);
    tcase_add_test(tests, v2_takes_the_smallest_limit_up_to_the_root);
    tcase_add_test(tests, v1_has_a_hierarchy_for_each_controller);
    tcase_add_test(tests, a_containers_mount_starts_at_its_own_group);
    tcase_add_test(tests, absent_or_odd_files_set_no_limit);
    tcase_add_test(tests, the_affinity_bounds_the_cpus);
    tcase_add_loop_test(tests, a_card_or_its_driver_is_a_sign_of_a_gpu_unless_all_are_hidden, 0, 3);
}
