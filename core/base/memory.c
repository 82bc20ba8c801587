#include "core/base/memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { TRIED_HUGE_PAGES = 6 };

/* Clearing one takes about 0.1 ms. As many small pages take 1 or 2, and then slow tracking by 1. */
static const double SLOW_HUGE_PAGE_SECONDS = 2.5e-3;

static bool huge_pages_are_quick;

static void *map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Some hypervisors take a guest's free huge pages away, and hand each back slowly, in pieces. */
static void try_huge_pages(void)
{
    const size_t bytes = (size_t)(TRIED_HUGE_PAGES + 2) * TPCD_HUGE_PAGE_BYTES;
    volatile char *memory = map(bytes);
    if (!memory)
        return;
    huge_pages_are_quick = madvise((void *)memory, bytes, MADV_HUGEPAGE) == 0;
    const double limit = thread_seconds() + TRIED_HUGE_PAGES * SLOW_HUGE_PAGE_SECONDS;
    for (size_t i = 1; i <= TRIED_HUGE_PAGES && huge_pages_are_quick; i++) {
        memory[i * TPCD_HUGE_PAGE_BYTES] = 1;
        huge_pages_are_quick = thread_seconds() < limit;
    }
    munmap((void *)memory, bytes);
}

void *tpcd_map_pages(size_t bytes, bool may_be_huge)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void *memory = map(bytes);
    if (memory && may_be_huge) {
        pthread_once(&once, try_huge_pages);
        madvise(memory, bytes, huge_pages_are_quick ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    }
    return memory;
}

void tpcd_unmap_pages(void *memory, size_t bytes)
{
    munmap(memory, bytes);
}

/* Kernels before 5.14 refuse, which does no harm. Pages that are there already are left alone. */
void tpcd_populate_pages(void *memory, size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), before = (uintptr_t)memory % page;
    if (bytes > page)
        madvise((char *)memory - before, before + bytes, MADV_POPULATE_WRITE);
}
