/* Lists of clusters that come as input: checked, put in order of rows and uploaded. */
#include <stdlib.h>

#include "core/stages/fit/fit.h"

enum { FEWEST_CLUSTERS = 3, MAX_ON_A_ROW = 2 };

/* Clusters are ordered by sector first, so their positions alone do not give the order. */
static void sort_by_row(const uint8_t *row, uint32_t *hit, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        const uint32_t moving = hit[i];
        uint32_t place = i;
        for (; place && (row[hit[place - 1]] > row[moving] ||
                         (row[hit[place - 1]] == row[moving] && hit[place - 1] > moving));
             place--)
            hit[place] = hit[place - 1];
        hit[place] = moving;
    }
}

static bool order_hits(tpcd_work *work, const tpcd_clusters *c, uint32_t number, uint32_t *hit,
                       uint32_t count)
{
    const uint32_t limit = MAX_ON_A_ROW * (uint32_t)work->detector.rows;
    if (count < FEWEST_CLUSTERS || count > limit)
        TPCD_WORK_FAIL(work, "list %u has %u clusters; there can be %d to %u", number, count,
                       FEWEST_CLUSTERS, limit);
    for (uint32_t i = 0; i < count && !work->failed; i++)
        if (hit[i] >= c->count)
            TPCD_WORK_FAIL(work, "list %u names cluster %u, and the frame has %u", number, hit[i],
                           c->count);
    if (work->failed)
        return false;
    sort_by_row(c->row, hit, count);
    for (uint32_t i = 1; i < count; i++) {
        if (hit[i] == hit[i - 1])
            TPCD_WORK_FAIL(work, "list %u names cluster %u twice", number, hit[i]);
        if (i >= MAX_ON_A_ROW && c->row[hit[i]] == c->row[hit[i - MAX_ON_A_ROW]])
            TPCD_WORK_FAIL(work,
                           "list %u has over %d clusters on row %d; give a looper's legs apart",
                           number, MAX_ON_A_ROW, c->row[hit[i]]);
    }
    return !work->failed;
}

/* The electrode lies between the first two successive hits that differ in side. */
static tpcd_hit_list describe(const tpcd_work *work, const tpcd_clusters *c, const tpcd_hits *hits,
                              const uint32_t *hit, uint32_t begin, uint32_t end)
{
    tpcd_hit_list list = {.begin = begin, .count = end - begin, .time = c->time[hit[begin]]};
    for (uint32_t i = begin; i < end && list.sides != TPCD_BOTH_SIDES; i++) {
        list.sides |=
            c->sector[hit[i]] < work->detector.config.sectors_per_side ? TPCD_SIDE_A : TPCD_SIDE_C;
        if (list.sides == TPCD_BOTH_SIDES) {
            list.source = TPCD_TIME0_ELECTRODE;
            list.time = (c->time[hit[i - 1]] + c->time[hit[i]]) / 2;
        }
    }
    if (hits->triggered) {
        list.source = TPCD_TIME0_TRIGGER;
        list.time = hits->trigger_time;
    }
    return list;
}

tpcd_hit_lists tpcd_adopt_lists(tpcd_work *work, const tpcd_hits *hits,
                                const tpcd_clusters *fetched)
{
    const tpcd_given_tracks *given = work->frame->given_tracks;
    const uint32_t *first = given->first_cluster;
    for (uint32_t i = 0; i < given->count; i++)
        if (first[i] > first[i + 1])
            TPCD_WORK_FAIL(work, "first_cluster falls at list %u", i);
    tpcd_hit_lists lists = {.count = tpcd_exactly(given->count),
                            .hit_count = given->count ? first[given->count] : 0};
    uint32_t *hit = TPCD_TAKE(work, host, uint32_t, lists.hit_count);
    tpcd_hit_list *list = TPCD_TAKE(work, host, tpcd_hit_list, given->count);
    if (!tpcd_wait(work) || !given->count)
        return (tpcd_hit_lists){0};
    memcpy(hit, given->cluster, lists.hit_count * sizeof *hit);
    for (uint32_t i = 0; i < given->count; i++) {
        if (!order_hits(work, fetched, i, hit + first[i], first[i + 1] - first[i]))
            return (tpcd_hit_lists){0};
        list[i] = describe(work, fetched, hits, hit, first[i], first[i + 1]);
    }
    lists.hit = TPCD_TAKE(work, stage, uint32_t, lists.hit_count);
    lists.list = TPCD_TAKE(work, stage, tpcd_hit_list, given->count);
    tpcd_upload(work, lists.hit, hit, lists.hit_count * sizeof *hit);
    tpcd_upload(work, lists.list, list, given->count * sizeof *list);
    return lists;
}
