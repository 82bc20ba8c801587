#include "daemon/clients/dealer.h"

#include <math.h>

#include "daemon/base/interrupt.h"
#include "daemon/base/log.h"

static const double STRAGGLER_SECONDS = 2, STEP_SECONDS = 0.01;

/* Until all are there, or for a short while after the first. */
static bool await_nodes(tpcd_dealer *dealer, double deadline)
{
    for (;; tpcd_nap(STEP_SECONDS)) {
        size_t there = 0;
        for (const tpcd_dealt_node *n = dealer->node; n < dealer->node + dealer->count; n++)
            there += tpcd_link_has_room(&n->link) && tpcd_link_answers(&n->link);
        if (there > 0)
            deadline = fmin(deadline, tpcd_seconds() + STRAGGLER_SECONDS);
        if (there == dealer->count || tpcd_seconds() >= deadline || tpcd_interrupted())
            return there > 0;
    }
}

bool tpcd_dealer_open(tpcd_dealer *dealer, void *context, const tpcd_text_list *urls, bool probed,
                      double timeout_seconds, tpcd_error *error)
{
    dealer->count = TPCD_MAX(urls->count, 1);
    for (size_t i = 0; i < dealer->count; i++)
        if (!tpcd_link_open(&dealer->node[i].link, context,
                            urls->count ? urls->item[i] : TPCD_DEFAULT_INPUT, i, probed, error))
            return false;
    return await_nodes(dealer, tpcd_seconds() + fmax(timeout_seconds, TPCD_WAIT_STEP_MS * 1e-3)) ||
           tpcd_fail(error,
                     "no node takes input at %s%s; is `tpcd serve` running, with the same keys?",
                     dealer->node[0].link.url, dealer->count > 1 ? " or the others" : "");
}

void tpcd_dealer_close(tpcd_dealer *dealer)
{
    for (size_t i = 0; i < dealer->count; i++)
        tpcd_link_close(&dealer->node[i].link);
}

bool tpcd_dealer_is_up(tpcd_dealer *dealer, size_t index)
{
    tpcd_dealt_node *node = &dealer->node[index];
    node->stalled = node->stalled && !tpcd_link_has_room(&node->link);
    const bool up = tpcd_link_answers(&node->link) && !node->stalled;
    if (!up && !node->was_down)
        tpcd_log_warning("%s %s%s", node->link.url,
                         node->stalled ? "takes nothing" : "does not answer",
                         dealer->count > 1 ? "; its share goes to the others" : "");
    if (up && node->was_down)
        tpcd_log_note("%s is back", node->link.url);
    node->was_down = !up;
    return up;
}

size_t tpcd_dealer_choose(tpcd_dealer *dealer, uint64_t frame)
{
    const uint64_t turn = frame / dealer->turn_frames;
    const size_t home = turn % dealer->count;
    if (tpcd_dealer_is_up(dealer, home))
        return home;
    size_t up[TPCD_MAX_REPEATS], count = 0;
    for (size_t i = 0; i < dealer->count; i++)
        if (tpcd_dealer_is_up(dealer, i))
            up[count++] = i;
    return count > 0 ? up[turn / dealer->count % count] : TPCD_NO_NODE;
}
