/* The threads that share a loop. */
#include "core/base/pool.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/spans.h"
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

START_TEST(spans_of_any_sizes_are_joined_by_any_number_of_threads)
{
    static const size_t sizes[] = {0, 1, 262143, 0, 262144, 700001, 3, 0};
    enum { SOURCE_BYTES = 1 << 20 };
    uint8_t *source = malloc(SOURCE_BYTES), *target = calloc(2, SOURCE_BYTES);
    for (size_t i = 0; i < SOURCE_BYTES; i++)
        source[i] = (uint8_t)(i % 251 + 1);
    tpcd_span spans[TPCD_LENGTH(sizes)];
    for (size_t i = 0; i < TPCD_LENGTH(sizes); i++)
        spans[i] = (tpcd_span){source + 7 * i, sizes[i]};
    tpcd_pool *pool = _i ? tpcd_pool_create(_i, &(tpcd_error){0}) : NULL;
    tpcd_join_spans(pool, target, spans, TPCD_LENGTH(spans));
    tpcd_pool_destroy(pool);
    const uint8_t *next = target;
    for (size_t i = 0; i < TPCD_LENGTH(sizes); next += sizes[i++])
        ck_assert(memcmp(next, spans[i].data, sizes[i]) == 0);
    ck_assert_uint_eq(*next, 0);
    free(source);
    free(target);
}

void add_pool_tests(TCase *tests)
{
    tcase_add_loop_test(tests, spans_of_any_sizes_are_joined_by_any_number_of_threads, 0, 4);
    tcase_add_loop_test(tests, every_task_runs_once_while_one_thread_is_held_up, 2, 8);
}
