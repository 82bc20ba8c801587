#include "core/sim/events.h"

#include <stdlib.h>

static const double GREATEST_POSITION_CM = 1e6, GREATEST_MOMENTUM_GEV = 1e6;
static const double GREATEST_ETA = 20;       /* stands in for a direction along the beam */
static const double PRIMARY_WITHIN_CM = 0.1; /* of the vertex: charm's daughters, not a K0S's */

/* Of deposits in the gas. A central Pb-Pb collision leaves a few GeV there. */
static const double GREATEST_DEPOSIT_GEV = 0.1, GREATEST_EVENT_GEV = 30;
static const double GREATEST_DELAY_NS = 1e6, LONGEST_DEPOSIT_CM = 1e3;
static const double LONGEST_GAP_CM = 5; /* between two deposits, that truth takes as flown */
static const double NS_PER_US = 1e3, EV_PER_GEV = 1e9;

/* One event while it is added. */
typedef struct {
    tpcd_sim_events *events;
    const tpcd_sim_model *model;
    tpcd_sim_collision collision;
    tpcd_random random;
    double signal_bins; /* from the collision to the last sample that it can reach */
    size_t left_out;
    tpcd_error *error;
} intake;

static bool is_within(const float *vector, double greatest)
{
    return fabsf(vector[0]) <= greatest && fabsf(vector[1]) <= greatest &&
           fabsf(vector[2]) <= greatest;
}

static double distance(const float *a, const float *b)
{
    return hypot(hypot((double)a[0] - b[0], (double)a[1] - b[1]), (double)a[2] - b[2]);
}

static bool check_state(const intake *in, const char *what, size_t number, const float *position,
                        const float *momentum)
{
    return (is_within(position, GREATEST_POSITION_CM) &&
            is_within(momentum, GREATEST_MOMENTUM_GEV)) ||
           tpcd_fail(in->error, "%s %zu is not finite, or beyond %g cm or %g GeV/c", what, number,
                     GREATEST_POSITION_CM, GREATEST_MOMENTUM_GEV);
}

static tpcd_sim_origin origin_of(int32_t pdg, const float *position, const float *p)
{
    const double pt = hypot((double)p[0], (double)p[1]);
    const double eta = p[2] == 0 ? 0 : asinh(p[2] / pt);
    return (tpcd_sim_origin){pdg,
                             (float)pt,
                             (float)fmax(fmin(eta, GREATEST_ETA), -GREATEST_ETA),
                             (float)atan2((double)p[1], (double)p[0]),
                             position[0],
                             position[1],
                             position[2]};
}

/* Of charge that is freed `delay` bins after the collision, and `z` from the electrode. */
static void note_signal(intake *in, double delay, double z)
{
    const tpcd_sim_model *model = in->model;
    const double reach = tpcd_sim_diffusion_reach(model, model->config.drift_length);
    const double arrival = delay + model->drift_bins + (reach - z) * model->bins_per_cm;
    in->signal_bins = fmax(in->signal_bins, arrival + 1 + model->pulse_parts * TPCD_SIM_PULSE_BINS);
}

static bool append_particle(intake *in, tpcd_sim_given particle)
{
    if (!TPCD_RESERVE(in->events->particles, 1))
        return TPCD_FAIL_NO_MEMORY(in->error, "an event's particles");
    in->events->particles.items[in->events->particles.count++] = particle;
    in->collision.particles++;
    in->collision.primaries +=
        particle.primary && tpcd_sim_species_of(particle.origin.pdg).charge != 0;
    return true;
}

/* Flights end at the cylinder around the pad rows and the drift, so none is followed into it. */
static bool comes_from_outside(const tpcd_sim_model *model, const float *at, const float *p)
{
    const bool beside = hypotf(at[0], at[1]) >= model->last_radius;
    const bool beyond = fabsf(at[2]) >= model->config.drift_length;
    const bool inward = at[0] * p[0] + at[1] * p[1] < 0, toward_electrode = at[2] * p[2] < 0;
    return (beside || beyond) && (inward || !beside) && (toward_electrode || !beyond);
}

static bool add_particles(intake *in, const tpcd_sim_event *event)
{
    const float vertex[] = {in->collision.x, in->collision.y, in->collision.z};
    for (size_t i = 0; i < event->particle_count; i++) {
        const tpcd_sim_event_particle *p = &event->particles[i];
        if (!check_state(in, "particle", i, p->position, p->momentum))
            return false;
        if (!tpcd_sim_species_of(p->pdg).followed) {
            in->left_out += !tpcd_sim_leaves_unseen(p->pdg);
            continue;
        }
        float at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = p->position[axis] + (event->vertex ? 0 : vertex[axis]);
        in->left_out += comes_from_outside(in->model, at, p->momentum);
        note_signal(in, 0, 0);
        if (!append_particle(in,
                             (tpcd_sim_given){origin_of(p->pdg, at, p->momentum), (uint32_t)i,
                                              .primary = distance(at, vertex) < PRIMARY_WITHIN_CM}))
            return false;
    }
    return true;
}

static bool is_in_gas(const tpcd_sim_model *model, const tpcd_sim_deposit *d)
{
    const double radius =
        hypot((double)d->start[0] + d->end[0], (double)d->start[1] + d->end[1]) / 2;
    const float z = (d->start[2] + d->end[2]) / 2;
    return radius >= model->wall_radius && radius <= model->last_radius &&
           fabsf(z) <= model->config.drift_length && (z >= 0 || model->config.sides == 2);
}

static bool check_deposits(intake *in, const tpcd_sim_event *event)
{
    double sum = 0;
    for (size_t i = 0; i < event->deposit_count; i++) {
        const tpcd_sim_deposit *d = &event->deposits[i];
        if (!check_state(in, "deposit", i, d->start, d->momentum) ||
            !check_state(in, "deposit", i, d->end, d->momentum))
            return false;
        if (!is_in_gas(in->model, d)) {
            in->left_out++;
            continue;
        }
        sum += d->energy;
        if (!(d->energy >= 0 && d->energy <= GREATEST_DEPOSIT_GEV) || sum > GREATEST_EVENT_GEV)
            return tpcd_fail(in->error,
                             "deposit %zu has %g GeV, and the gas takes 0 to %g GeV in one and %g "
                             "in an event: check the unit",
                             i, d->energy, GREATEST_DEPOSIT_GEV, GREATEST_EVENT_GEV);
        if (!(d->time >= 0 && d->time <= GREATEST_DELAY_NS))
            return tpcd_fail(in->error, "deposit %zu comes at %g ns, outside 0 to %g", i, d->time,
                             GREATEST_DELAY_NS);
        if (distance(d->start, d->end) > LONGEST_DEPOSIT_CM)
            return tpcd_fail(in->error, "deposit %zu is longer than %g cm", i, LONGEST_DEPOSIT_CM);
    }
    return true;
}

/* The energy already has the fluctuations of ionisation, so only the losses are drawn. */
static uint32_t surviving_electrons(double gev, tpcd_random *random)
{
    const double freed = gev * EV_PER_GEV / TPCD_SIM_EV_PER_ELECTRON + tpcd_random_uniform(random);
    uint32_t survivors = 0;
    for (uint32_t left = (uint32_t)freed; left > 0; left--)
        survivors += tpcd_random_uniform(random) > TPCD_SIM_ELECTRON_LOSS;
    return survivors;
}

/* The part of a deposit between two fractions of its length. */
static bool append_pieces(intake *in, const tpcd_sim_deposit *d, double from, double to)
{
    const size_t count = (size_t)(distance(d->start, d->end) * (to - from) / TPCD_SIM_STEP_CM) + 1;
    if (!TPCD_RESERVE(in->events->pieces, count))
        return TPCD_FAIL_NO_MEMORY(in->error, "an event's deposits");
    const double part = (to - from) / (double)count;
    const double delay = d->time / NS_PER_US / in->model->config.bin_us;
    for (size_t i = 0; i < count; i++) {
        tpcd_sim_piece *piece = &in->events->pieces.items[in->events->pieces.count++];
        for (int axis = 0; axis < 3; axis++) {
            const double length = (double)d->end[axis] - d->start[axis];
            piece->start[axis] = (float)(d->start[axis] + length * (from + part * (double)i));
            piece->end[axis] = (float)(d->start[axis] + length * (from + part * (double)(i + 1)));
            piece->momentum[axis] = d->momentum[axis];
        }
        piece->delay = (float)delay;
        piece->electrons = surviving_electrons(d->energy * part, &in->random);
        if (piece->electrons > 0)
            note_signal(in, delay, fminf(fabsf(piece->start[2]), fabsf(piece->end[2])));
    }
    return true;
}

static bool append_deposit(intake *in, const tpcd_sim_deposit *d)
{
    if (d->start[2] * d->end[2] >= 0)
        return append_pieces(in, d, 0, 1);
    const double electrode = d->start[2] / ((double)d->start[2] - d->end[2]);
    return append_pieces(in, d, 0, electrode) && append_pieces(in, d, electrode, 1);
}

/* Deposits that are points cross no row, so truth counts the rows on the way between them. */
static bool bridge_gap(intake *in, const tpcd_sim_deposit *before, const tpcd_sim_deposit *after)
{
    const double gap = distance(before->end, after->start);
    tpcd_sim_deposit way = *before;
    memcpy(way.start, before->end, sizeof way.start);
    memcpy(way.end, after->start, sizeof way.end);
    way.energy = 0;
    return gap == 0 || gap > LONGEST_GAP_CM || append_deposit(in, &way);
}

/* A key has a deposit's track in its upper half, and its position in the lower. */
enum { TRACK_SHIFT = 32 };

static int rising(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool add_track(intake *in, const tpcd_sim_deposit *deposits, const uint64_t *keys,
                      size_t count)
{
    const tpcd_sim_deposit *first = &deposits[(uint32_t)keys[0]], *last = NULL;
    const size_t first_piece = in->events->pieces.count;
    for (size_t i = 0; i < count; i++) {
        const tpcd_sim_deposit *d = &deposits[(uint32_t)keys[i]];
        if (!is_in_gas(in->model, d))
            continue;
        if ((last && !bridge_gap(in, last, d)) || !append_deposit(in, d))
            return false;
        last = d;
    }
    return append_particle(in,
                           (tpcd_sim_given){origin_of(first->pdg, first->start, first->momentum),
                                            first->track, first->parent == 0, true, first_piece,
                                            in->events->pieces.count - first_piece});
}

static bool add_deposits(intake *in, const tpcd_sim_event *event)
{
    const size_t count = event->deposit_count;
    uint64_t *keys = calloc(count + 1, sizeof *keys);
    if (!keys)
        return TPCD_FAIL_NO_MEMORY(in->error, "an event's deposits");
    for (size_t i = 0; i < count; i++)
        keys[i] = (uint64_t)event->deposits[i].track << TRACK_SHIFT | i;
    qsort(keys, count, sizeof *keys, rising);
    bool added = true;
    for (size_t first = 0, end = 0; added && first < count; first = end) {
        while (end < count && keys[end] >> TRACK_SHIFT == keys[first] >> TRACK_SHIFT)
            end++;
        added = add_track(in, event->deposits, keys + first, end - first);
    }
    free(keys);
    return added;
}

static bool place(intake *in, const tpcd_sim_event *event)
{
    if (!event->vertex) {
        tpcd_sim_draw_vertex(in->model, &in->collision, &in->random);
        return true;
    }
    in->collision.x = event->vertex[0];
    in->collision.y = event->vertex[1];
    in->collision.z = event->vertex[2];
    return is_within(event->vertex, GREATEST_POSITION_CM) ||
           tpcd_fail(in->error, "the vertex is not finite, or beyond %g cm", GREATEST_POSITION_CM);
}

bool tpcd_sim_events_add(tpcd_sim_events *events, const tpcd_sim_model *model,
                         const tpcd_sim_event *event, size_t *left_out, tpcd_error *error)
{
    if (events->added == TPCD_SIM_NOBODY || event->particle_count > INT32_MAX ||
        event->deposit_count > INT32_MAX)
        return tpcd_fail(error, "more events, particles or deposits than 32 bits can count");
    if (!TPCD_RESERVE(events->waiting, 1))
        return TPCD_FAIL_NO_MEMORY(error, "a frame's events");
    const tpcd_random random = tpcd_random_branch(events->root, events->added);
    const size_t first_particle = events->particles.count, first_piece = events->pieces.count;
    intake in = {events,
                 model,
                 {.time = events->next_time,
                  .random = tpcd_random_branch(random, 0),
                  .event = events->added},
                 tpcd_random_branch(random, 1),
                 .error = error};
    if (!place(&in, event) || !add_particles(&in, event) || !check_deposits(&in, event) ||
        !add_deposits(&in, event)) {
        events->particles.count = first_particle;
        events->pieces.count = first_piece;
        return false;
    }
    events->waiting.items[events->waiting.count++] =
        (tpcd_sim_waiting_event){in.collision, first_particle};
    events->added++;
    events->signal_end = fmax(events->signal_end, events->next_time + in.signal_bins);
    *left_out = in.left_out;
    return true;
}

double tpcd_sim_events_due(const tpcd_sim_events *events)
{
    return events->taken < events->waiting.count
               ? events->waiting.items[events->taken].collision.time
               : INFINITY;
}

tpcd_sim_collision tpcd_sim_events_take(tpcd_sim_events *events)
{
    const tpcd_sim_waiting_event *event = &events->waiting.items[events->taken++];
    tpcd_sim_collision collision = event->collision;
    collision.events = events;
    collision.given = collision.particles ? events->particles.items + event->first_particle : NULL;
    return collision;
}

void tpcd_sim_events_clear(tpcd_sim_events *events)
{
    events->waiting.count = events->particles.count = events->pieces.count = events->taken = 0;
}

void tpcd_sim_events_free(tpcd_sim_events *events)
{
    free(events->waiting.items);
    free(events->particles.items);
    free(events->pieces.items);
}
