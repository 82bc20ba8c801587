/* The threads that share a loop. */
#include "core/base/pool.h"

#include <sched.h>
#include <stdatomic.h>

#include "tests/core/scene.h"

enum { MAX_TASKS = 100 };

typedef struct {
    size_t count;
    atomic_size_t done;
    atomic_int runs[MAX_TASKS + 1];
} loop;

/* The first task lasts until all others are done, so the rest of its part needs help. */
static void count_run(void *context, size_t index, int worker)
{
    (void)worker;
    loop *l = context;
    while (index == 0 && l->done + 1 < l->count)
        sched_yield();
    l->runs[index]++;
    l->done++;
}

START_TEST(every_task_runs_once_while_one_thread_is_held_up)
{
    tpcd_error error;
    tpcd_pool *pool = tpcd_pool_create(_i, &error);
    ck_assert_ptr_nonnull(pool);
    size_t wrong = 0;
    for (size_t count = 0; count <= MAX_TASKS; count++) {
        loop l = {.count = count};
        tpcd_pool_run(pool, count_run, &l, count);
        for (size_t i = 0; i <= MAX_TASKS; i++)
            wrong += l.runs[i] != (i < count);
    }
    tpcd_pool_destroy(pool);
    ck_assert_uint_eq(wrong, 0);
}

void add_pool_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_task_runs_once_while_one_thread_is_held_up, 2, 8);
}
