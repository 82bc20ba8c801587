/* Moves a kink's hits to the legs that they belong to. A follower runs on for some rows beyond the
 * vertex, so each leg hands the hits that it has there to the other. */
#ifndef TPCD_CORE_STAGES_KINKS_BORDER_H
#define TPCD_CORE_STAGES_KINKS_BORDER_H

#include "core/stages/kinks/locate.h"
#include "core/stages/kinks/pairs.h"
#include "core/stages/merger/join.h"

/* The first row beyond the place that a leg reaches `path_cm` outward from one of its ends. It
 * counts from the end's own row, so distortions cancel. */
TPCD_FN int tpcd_row_beyond(const tpcd_detector *d, const tpcd_fit *fit, int end, float path_cm)
{
    const tpcd_state *s = &fit->state[end];
    int row = fit->row[end];
    const float x = d->row_x[row] + path_cm * sqrtf((1 - s->snp * s->snp) / (1 + s->tgl * s->tgl));
    while (row > 0 && d->row_x[row - 1] > x)
        row--;
    while (row < d->rows && d->row_x[row] <= x)
        row++;
    return row;
}

/* An item is a list. It notes the partners of both its ends, and the borders of the kink at its
 * outer end. */
TPCD_FN void tpcd_settle_kinks(const tpcd_kink_args *a, uint32_t item)
{
    const tpcd_legs *legs = &a->match.legs;
    const tpcd_detector *d = a->match.detector;
    const uint32_t inner = item * TPCD_ENDS + TPCD_INNER, outer = item * TPCD_ENDS + TPCD_OUTER;
    legs->kink[inner] = tpcd_mutual_choice(a->match.best, inner);
    const uint32_t other = legs->kink[outer] = tpcd_mutual_choice(a->match.best, outer);
    if (other == TPCD_NO_END)
        return;
    a->is_lower[item] = 1;
    const tpcd_pairs pair = {{item}, {other / TPCD_ENDS}, 1};
    tpcd_kink_vertex v;
    tpcd_find_kink_vertex(d, legs, &pair, &v);
    a->border_row[outer] =
        tpcd_row_beyond(d, &legs->fit[item], TPCD_OUTER, vf_first(v.past[TPCD_OUTER]));
    a->border_row[other] = tpcd_row_beyond(d, &legs->fit[other / TPCD_ENDS], TPCD_INNER,
                                           -vf_first(v.past[TPCD_INNER]));
}

TPCD_FN void tpcd_trim_at_kinks(const tpcd_kink_args *a, uint32_t item)
{
    const tpcd_legs *legs = &a->match.legs;
    const tpcd_hit_list whole = legs->lists.list[item];
    uint32_t border[TPCD_ENDS] = {0, whole.count}, partners[TPCD_ENDS] = {0, whole.count};
    for (uint32_t end = 0; end < TPCD_ENDS; end++) {
        const uint32_t own = item * TPCD_ENDS + end;
        if (!tpcd_has_kink(legs, own))
            continue;
        border[end] = tpcd_hits_below(&a->hits, legs, whole, a->border_row[own]);
        partners[end] = tpcd_hits_below(&a->hits, legs, whole, a->border_row[legs->kink[own]]);
    }
    if (border[TPCD_OUTER] < border[TPCD_INNER] + tpcd_kink_parameters.min_part_hits ||
        border[TPCD_OUTER] - border[TPCD_INNER] == whole.count)
        return;
    const tpcd_range below = {whole.begin,
                              whole.begin + TPCD_MIN(partners[TPCD_INNER], border[TPCD_INNER])};
    const tpcd_range above = {whole.begin + TPCD_MAX(partners[TPCD_OUTER], border[TPCD_OUTER]),
                              whole.begin + whole.count};
    if (below.end > below.begin)
        a->handed[legs->kink[item * TPCD_ENDS + TPCD_INNER]] = below;
    if (above.end > above.begin)
        a->handed[legs->kink[item * TPCD_ENDS + TPCD_OUTER]] = above;
    legs->lists.list[item] =
        tpcd_part_of(&a->hits, legs, whole, border[TPCD_INNER], border[TPCD_OUTER]);
    a->needs_refit[item] = 1;
}

TPCD_FN void tpcd_size_kinked_lists(const tpcd_kink_args *a, uint32_t item)
{
    const tpcd_range *handed = a->handed + (size_t)item * TPCD_ENDS;
    const uint32_t gained = handed[TPCD_INNER].end - handed[TPCD_INNER].begin +
                            handed[TPCD_OUTER].end - handed[TPCD_OUTER].begin;
    a->first_hit[item] = gained ? gained + a->match.legs.lists.list[item].count : 0;
}

/* A list that gains hits is written anew. It takes none from a side that it was not on. */
TPCD_FN void tpcd_take_handed_hits(const tpcd_kink_args *a, uint32_t item)
{
    if (a->first_hit[item + 1] == a->first_hit[item])
        return;
    const tpcd_hit_lists *lists = &a->match.legs.lists;
    tpcd_hit_list list = lists->list[item];
    const tpcd_range *handed = a->handed + (size_t)item * TPCD_ENDS;
    const tpcd_range parts[] = {
        handed[TPCD_INNER], {list.begin, list.begin + list.count}, handed[TPCD_OUTER]};
    list.begin = 2 * lists->hit_count + a->first_hit[item];
    list.count = 0;
    for (size_t i = 0; i < TPCD_LENGTH(parts); i++)
        for (uint32_t entry = parts[i].begin; entry < parts[i].end; entry++)
            if (list.sides & tpcd_side_of_hit(&a->hits, lists->hit[entry]))
                tpcd_insert_hit(&a->hits, lists, &list, entry);
    lists->list[item] = list;
    a->needs_refit[item] = 1;
}

#endif
