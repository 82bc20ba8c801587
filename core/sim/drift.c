/* Electrons go through in batches, one short loop after another, none with a branch that depends
 * on a draw. */
#include "core/sim/drift.h"

#include "core/base/maths.h"

enum {
    BATCH = 256,
    FREED_ROOM = BATCH + UINT8_MAX + TPCD_SIM_HAND, /* the last ionisation may overshoot */
    ROOM = BATCH + FREED_ROOM,
};

/* Electrons at the pad plane. */
typedef struct {
    uint32_t count;
    int32_t strip[ROOM]; /* the last one for an electron that is lost */
    int32_t tick[ROOM];  /* in phases after the steps' bin */
    float u[ROOM];       /* along the row; on arcs, the azimuth from the sector's middle */
    float height[ROOM];
    uint32_t particle[ROOM];
} cloud;

/* Frees electrons from `*place` on, until the step ends at 1 or there is a batch of them. */
static uint32_t ionise(const tpcd_sim_model *model, float mean_gap, float *place, float *freed,
                       tpcd_random *random)
{
    float at = *place;
    uint32_t count = 0;
    while (count < BATCH) {
        uint64_t bits = tpcd_random_bits(random);
        at += mean_gap * model->exponential[tpcd_sim_draw(&bits)];
        if (at >= 1)
            break;
        const uint32_t survivors = model->survivors[tpcd_sim_draw(&bits)];
        float *next = freed + count;
        for (int i = 0; i < TPCD_SIM_HAND; i++) /* usually too many, but no branch */
            next[i] = at;
        for (uint32_t i = TPCD_SIM_HAND; i < survivors; i++)
            next[i] = at;
        count += survivors;
    }
    *place = at;
    return count;
}

/* The same for a user's deposit, which has `*left` electrons to go. */
static uint32_t scatter(uint32_t *left, float *place, float *freed, tpcd_random *random)
{
    const uint32_t count = TPCD_MIN(*left, BATCH);
    for (uint32_t i = 0; i < count; i++)
        freed[i] = (float)tpcd_random_uniform(random);
    *left -= count;
    *place = *left ? 0 : 1;
    return count;
}

TPCD_INLINE void diffuse(const tpcd_sim_model *restrict model, const tpcd_sim_step *restrict step,
                         const float *restrict freed, uint32_t count, cloud *restrict electrons,
                         tpcd_random *restrict random, bool arcs)
{
    const float root = sqrtf(step->drift), across = model->config.diffusion_across * root;
    const float along = model->config.diffusion_along * root * model->bins_per_cm;
    const float lifetimes = model->config.attachment * step->drift / model->config.drift_velocity;
    const int32_t strips = (int32_t)model->strips;
    for (size_t first = 0; first < count; first += TPCD_SIM_HAND) {
        uint64_t bits = tpcd_random_bits(random);
        const float *x_shift = model->normal + tpcd_sim_draw(&bits);
        const float *u_shift = model->normal + tpcd_sim_draw(&bits);
        const float *time_shift = model->normal + tpcd_sim_draw(&bits);
        const float *life = model->exponential + tpcd_sim_draw(&bits);
        const float *height = model->avalanche + tpcd_sim_draw(&bits);
#pragma GCC unroll 1 /* vectorise this loop as it stands */
        for (size_t i = 0; i < TPCD_SIM_HAND; i++) {
            const size_t to = electrons->count + first + i;
            const float part = freed[first + i];
            float x = step->x + part * step->dx + across * x_shift[i];
            float u = step->u + part * step->du + across * u_shift[i];
            if (arcs) {
                const float from_axis = x + model->first_x;
                x = sqrtf(from_axis * from_axis + u * u) - model->first_x;
                u = tpcd_angle(u, from_axis);
            }
            const float time = step->time + part * step->dtime + along * time_shift[i];
            const int32_t strip = (int32_t)(x * TPCD_SIM_STRIPS_PER_CM);
            const int32_t tick = (int32_t)(time * TPCD_SIM_PHASES);
            const int arrives = (life[i] > lifetimes) & (x >= 0) & (strip < strips);
            electrons->strip[to] = arrives ? strip : strips;
            electrons->tick[to] = TPCD_MAX(tick, 0);
            electrons->u[to] = u;
            electrons->height[to] = height[i];
            electrons->particle[to] = step->particle;
        }
    }
    electrons->count += count;
}

static bool land(const tpcd_sim_model *model, cloud *electrons, uint32_t bin,
                 tpcd_sim_arrivals ring)
{
    const uint32_t count = electrons->count;
    electrons->count = 0;
    int32_t pads[ROOM]; /* negative off the pads */
    for (uint32_t i = 0; i < count; i++) {
        const tpcd_sim_row *row = &model->row[model->strip_row[electrons->strip[i]]];
        /* Counted from 1, since the cast rounds toward 0. */
        const uint32_t pad =
            (uint32_t)(int32_t)(electrons->u[i] * row->pads_per_cm + row->middle + 1) - 1;
        pads[i] = (int32_t)(row->first_pad + pad) | -(pad >= row->pads);
    }

    for (uint32_t part = 0; part < (uint32_t)model->pulse_parts; part++) {
        const uint32_t first_bin = bin + 1 + part * TPCD_SIM_PULSE_BINS;
        for (uint32_t i = 0; i < count; i++) {
            const uint32_t tick = (uint32_t)electrons->tick[i];
            const uint32_t shape = part * TPCD_SIM_PHASES + tick % TPCD_SIM_PHASES;
            tpcd_sim_hits *hits = &ring.bins[(first_bin + tick / TPCD_SIM_PHASES) & ring.mask];
            if (!TPCD_RESERVE(*hits, 1))
                return false;
            hits->items[hits->count] = (tpcd_sim_hit){(uint32_t)pads[i], shape,
                                                      electrons->height[i], electrons->particle[i]};
            hits->count += pads[i] >= 0;
        }
    }
    return true;
}

bool tpcd_sim_drift(const tpcd_sim_model *model, const tpcd_sim_step *steps, size_t count,
                    const tpcd_sim_arrivals *arrivals, tpcd_random *sequence)
{
    tpcd_random random = *sequence;
    cloud electrons;
    electrons.count = 0;
    float freed[FREED_ROOM];
    for (const tpcd_sim_step *step = steps; step < steps + count; step++) {
        uint32_t left = step->electrons;
        for (float place = 0; place < 1;) {
            const uint32_t more =
                left ? scatter(&left, &place, freed, &random)
                     : ionise(model, 1 / step->ionisations, &place, freed, &random);
            memset(freed + more, 0, TPCD_SIM_HAND * sizeof *freed); /* fills the last hand */
            if (model->config.row_shape == TPCD_ROWS_ARC) /* a loop is compiled for each shape */
                diffuse(model, step, freed, more, &electrons, &random, true);
            else
                diffuse(model, step, freed, more, &electrons, &random, false);
            if (electrons.count >= BATCH && !land(model, &electrons, steps->bin, *arrivals))
                return false;
        }
    }
    *sequence = random;
    return land(model, &electrons, steps->bin, *arrivals);
}
