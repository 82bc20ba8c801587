#include "tests/core/stages/packing/round_trip.h"

#include <math.h>
#include <stdlib.h>

#include "core/model/columns.h"
#include "core/model/given_clusters.h"
#include "core/stages/packing/unpack.h"
#include "tests/suite.h"

typedef struct {
    const tpcd_clusters *given, *found;
    tpcd_precision precision;
    uint32_t *taken_by, *tried_for; /* by given cluster: a found one, plus 1 */
    uint32_t begin, end;            /* the given ones on the present row */
} matching;

static bool within(double given, double found, double absolute, double relative)
{
    return fabs(found - given) <= fmax(absolute, relative * given * (1 + 1e-5));
}

/* A coarse width may also rise to the usual one, which is at most 1. */
static bool is_near_width(const matching *m, float given, float found)
{
    if (m->precision == TPCD_PRECISION_FINE)
        return within(given, found, 1.0 / 64, 1.0 / 9);
    return within(given, found, 0, 0.25) || (given > 0 && found > given && found <= 1);
}

static bool is_near(const matching *m, uint32_t i, uint32_t k)
{
    const tpcd_clusters *a = m->given, *b = m->found;
    const bool fine = m->precision == TPCD_PRECISION_FINE;
    const double cells = m->precision == TPCD_PRECISION_EXACT ? 0 : (fine ? 1.0 / 128 : 0.25);
    const double charge = fine ? 1.0 / 17 : 0.143;
    return within(a->time[i], b->time[k], cells, 0) && within(a->pad[i], b->pad[k], cells, 0) &&
           a->flags[i] == b->flags[k] && within(a->qtot[i], b->qtot[k], 0.5, charge) &&
           within(a->qmax[i], b->qmax[k], 0.5, charge) &&
           is_near_width(m, a->sigma_pad[i], b->sigma_pad[k]) &&
           is_near_width(m, a->sigma_time[i], b->sigma_time[k]);
}

/* Rounding changes the order, so each found cluster seeks a given one of its own, and may make an
 * earlier one seek again (Kuhn's matching). */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool match(matching *m, uint32_t found, uint32_t attempt)
{
    for (int displaces = 0; displaces < 2; displaces++)
        for (uint32_t i = m->begin; i < m->end; i++) {
            if ((m->taken_by[i] && !displaces) || m->tried_for[i] == attempt ||
                !is_near(m, i, found))
                continue;
            m->tried_for[i] = attempt;
            if (!m->taken_by[i] || match(m, m->taken_by[i] - 1, attempt)) {
                m->taken_by[i] = found + 1;
                return true;
            }
        }
    return false;
}

static uint32_t row_of(const tpcd_clusters *c, uint32_t i)
{
    return (uint32_t)c->sector[i] << 8 | c->row[i];
}

static void expect_near(const tpcd_clusters *given, const tpcd_clusters *found,
                        tpcd_precision precision)
{
    uint32_t *words = calloc(2 * (size_t)given->count + 1, sizeof *words);
    matching m = {given, found, precision, words, words + given->count, 0, 0};
    for (uint32_t k = 0; k < found->count; k++) {
        while (m.begin < given->count && row_of(given, m.begin) < row_of(found, k))
            m.begin++;
        while (m.end < given->count && row_of(given, m.end) <= row_of(found, k))
            m.end++;
        if (!match(&m, k, k + 1))
            ck_abort_msg("cluster %u, at pad %g and time %g, is near none that was packed", k,
                         found->pad[k], found->time[k]);
    }
    free(words);
}

void expect_round_trip(const tpcd_config *config, const tpcd_result *result, tpcd_pool *pool)
{
    const tpcd_clusters *given = &result->clusters;
    const uint64_t dropped = result->counter[TPCD_COUNT_looper_clusters_dropped];
    tpcd_clusters found;
    tpcd_error error;
    bool *damaged = calloc(result->packed.blocks + 1, sizeof *damaged);
    ck_assert(tpcd_allocate_clusters(&found, given->count, &error));
    ck_assert_msg(tpcd_unpack_blocks(&result->packed, damaged, pool, &found, &error), "%s",
                  error.text);
    ck_assert(config->drop_loopers || !dropped);
    ck_assert_uint_eq(found.count + dropped, given->count);
    if (config->precision == TPCD_PRECISION_EXACT && !dropped) {
#define COMPARE(type, name, values)                                                                \
    ck_assert_msg(!found.count || memcmp((const void *)found.name, given->name,                    \
                                         found.count * sizeof(type)) == 0,                         \
                  "column " #name " differs");
        TPCD_CLUSTER_COLUMNS(COMPARE)
    } else {
        expect_near(given, &found, config->precision);
    }
    if (config->precision != TPCD_PRECISION_EXACT)
        ck_assert_msg(tpcd_clusters_are_ready(config, &found, 0, found.count),
                      "the clusters are out of order, or outside the detector");
    tpcd_free_clusters(&found);
    free(damaged);
}
