#include "core/base/spans.h"

#include "core/base/portable.h"

enum { SHARE_BYTES = 256 << 10 }; /* takes longer to copy than a thread takes to wake */

typedef struct {
    char *target;
    const tpcd_span *spans;
    size_t count;
} joining;

/* Fills the target from `begin` to `end`, or to the last span's end. */
static void copy_between(const joining *j, size_t begin, size_t end)
{
    for (size_t i = 0, start = 0; i < j->count && start < end; start += j->spans[i++].size) {
        const size_t from = TPCD_MAX(begin, start), to = TPCD_MIN(end, start + j->spans[i].size);
        if (from < to)
            memcpy(j->target + from, (const char *)j->spans[i].data + (from - start), to - from);
    }
}

static void copy_share(void *context, size_t index, int worker)
{
    (void)worker;
    copy_between(context, index * SHARE_BYTES, (index + 1) * SHARE_BYTES);
}

void tpcd_join_spans(tpcd_pool *pool, void *target, const tpcd_span *spans, size_t count)
{
    joining j = {target, spans, count};
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += spans[i].size;
    if (pool && tpcd_pool_threads(pool) > 1 && bytes > SHARE_BYTES)
        tpcd_pool_run(pool, copy_share, &j, (bytes + SHARE_BYTES - 1) / SHARE_BYTES);
    else
        copy_between(&j, 0, bytes);
}
