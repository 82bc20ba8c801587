#include "core/sim/transport.h"

#include "core/model/gas.h"
#include "core/model/rows.h"
#include "core/sim/events.h"
#include "core/sim/offspring.h"

static const float CURVATURE_PER_KG = 2.99792458e-4F; /* 1/cm, at q/pT = 1 c/GeV */
static const float SCATTERING_GEV = 0.0136F;
static const float LOSS_GEV_PER_CM = 1.73e-6F, LOSS_AT_DENSITY = 1.025e-3F /* g/cm3 */;
static const float WALL_LOSS_GEV = 1.5e-3F, LOSS_AT_THICKNESS = 0.03F /* X0 */;
static const float WALL_LEAST_COSINE = 0.1F; /* bounds the path of a grazing particle */

static const float GREATEST_TURN = 0.1F; /* in a step, radians: keeps a chord close to its arc */
static const float LEAST_PT_GEV = 1e-3F, LEAST_DELTA_PT_GEV = 1e-4F; /* slower ones stop */
static const float LONGEST_PATH_CM = 1500;
static const float LEAST_RETURN_CM = 1e-3F;    /* a deposit's way inward: more than rounding */
static const float DIFFUSION_MARGIN_CM = 2.5F; /* inside the first row, for a step's middle */
static const float REFRESH_BELOW = 0.995F;     /* of the momentum at which f was worked out */

static float curvature_of(const tpcd_sim_flight *f)
{
    return -CURVATURE_PER_KG * f->model->config.bz * f->charge / tpcd_sim_pt_of(f);
}

/* The Lorentz force of the field map, as it is half way. */
static tpcd_sim_point through_field(const tpcd_sim_flight *f, float arc)
{
    const float nominal = curvature_of(f);
    if (!f->model->flaws.field)
        return tpcd_sim_along_helix(f->at, nominal, arc);
    const tpcd_sim_point middle = tpcd_sim_along_helix(f->at, nominal, arc / 2);
    double b[3];
    tpcd_field_at(f->model->flaws.field, (const double[]){middle.x, middle.y, middle.z}, b);
    const float c = cosf(middle.phi), s = sinf(middle.phi);
    const float ahead = (float)(b[0] * c + b[1] * s), left = (float)(b[1] * c - b[0] * s);
    const float rise = -nominal * left * (1 + middle.tgl * middle.tgl) * arc;
    tpcd_sim_point end =
        tpcd_sim_along_helix(f->at, nominal * ((float)b[2] - middle.tgl * ahead), arc);
    end.z += rise * arc / 2;
    end.tgl += rise;
    return end;
}

/* Where electrons that start here seem to have started. */
static tpcd_sim_point as_read_out(const tpcd_sim_model *model, int side, tpcd_sim_point at)
{
    if (!model->flaws.distortions)
        return at;
    double shift[3];
    tpcd_distortion_at(&model->config, side, (const double[]){at.x, at.y, at.z}, shift);
    at.x += (float)shift[0];
    at.y += (float)shift[1];
    at.z += (float)shift[2];
    return at;
}

/* Scatters the particle and slows it. `loss` is what a minimum-ionising one would lose. */
static void cross_material(tpcd_sim_flight *f, float radiation_lengths, float loss)
{
    const float energy = tpcd_sim_length_of(f->p, f->mass),
                secant = tpcd_sim_length_of(1, f->at.tgl);
    const float angle =
        SCATTERING_GEV * fabsf(f->charge) * sqrtf(radiation_lengths) * energy / (f->p * f->p);
    uint64_t bits = tpcd_random_bits(&f->random);
    f->at.phi += angle * secant * f->model->normal[tpcd_sim_draw(&bits)];
    f->at.tgl += angle * secant * secant * f->model->normal[tpcd_sim_draw(&bits)];
    if (fabsf(f->at.phi) > 2 * (float)M_PI)
        f->at.phi = remainderf(f->at.phi, 2 * (float)M_PI);

    /* p^2 falls by E^2 - (E - lost)^2, written so that a float keeps a small loss. */
    const float lost = fminf(loss * f->relative_loss, energy);
    f->p = sqrtf(fmaxf(f->p * f->p - lost * (2 * energy - lost), 0));
}

static void cross_wall(tpcd_sim_flight *f)
{
    const float outward = cosf(f->at.phi - tpcd_sim_atan2(f->model, f->at.y, f->at.x));
    const float slant =
        1 / fmaxf(fabsf(outward) / tpcd_sim_length_of(1, f->at.tgl), WALL_LEAST_COSINE);
    const float thickness = f->model->config.wall_thickness;
    cross_material(f, thickness * slant, WALL_LOSS_GEV * (thickness / LOSS_AT_THICKNESS) * slant);
}

static void find_sector(tpcd_sim_flight *f, float x, float y)
{
    if (f->sector >= 0 &&
        x * f->cos_alpha + y * f->sin_alpha >= tpcd_sim_length_of(x, y) * f->cos_half_sector)
        return;
    const tpcd_config *config = &f->model->config;
    const int sectors = config->sectors_per_side;
    const double width = 2 * M_PI / sectors,
                 start = M_PI * (tpcd_sector_half_turns(config, 0) - 1.0 / sectors);
    f->sector =
        ((int)floor((tpcd_sim_atan2(f->model, y, x) - start) / width) + 2 * sectors) % sectors;
    f->cos_alpha = (float)cos(start + (f->sector + 0.5) * width);
    f->sin_alpha = (float)sin(start + (f->sector + 0.5) * width);
    f->cos_half_sector = (float)cos(width / 2);
}

static void note_state(tpcd_sim_flight *f, tpcd_sim_point at)
{
    f->truth.x = at.x;
    f->truth.y = at.y;
    f->truth.z = at.z;
    f->truth.phi = remainderf(at.phi, 2 * (float)M_PI);
    f->truth.tgl = at.tgl;
    f->truth.qpt = f->charge / tpcd_sim_pt_of(f);
}

/* The step with its ends in row coordinates. */
static tpcd_sim_step over_rows(const tpcd_sim_model *model, tpcd_sim_step step)
{
    if (model->config.row_shape == TPCD_ROWS_STRAIGHT)
        return step;
    const float x = step.x + model->first_x;
    const tpcd_xy start = tpcd_row_coordinates(TPCD_ROWS_ARC, x, step.u);
    const tpcd_xy end = tpcd_row_coordinates(TPCD_ROWS_ARC, x + step.dx, step.u + step.du);
    step.x = start.x - model->first_x;
    step.u = start.y;
    step.dx = end.x - start.x;
    step.du = end.y - start.y;
    return step;
}

static void count_rows(tpcd_sim_flight *f, const tpcd_sim_step *step, float arc)
{
    const tpcd_config *config = &f->model->config;
    if (!f->ionised)
        note_state(f, f->at);
    if (f->turned_back || step->dx <= 0)
        return;
    for (int r = f->last_row + 1; r < config->rows; r++) {
        const tpcd_row *row = &config->row[r];
        const float part = (row->x - f->model->first_x - step->x) / step->dx;
        if (part > 1)
            break;
        if (part < 0 || fabsf(step->u + part * step->du) > (float)row->pads * row->pad_width / 2)
            continue;
        if (f->truth.rows++ == 0)
            note_state(f, through_field(f, part * arc));
        f->last_row = r;
    }
}

static void note_arrival(tpcd_sim_flight *f, float middle, float duration)
{
    if (f->turned_back)
        return;
    f->passage.first_time = fminf(f->passage.first_time, middle - fabsf(duration) / 2);
    f->passage.last_time = fmaxf(f->passage.last_time, middle + fabsf(duration) / 2);
}

static bool append_step(tpcd_sim_bunch *bunch, uint32_t sector, const tpcd_sim_step *step)
{
    if (!TPCD_RESERVE(bunch->steps, 1) || !TPCD_RESERVE(bunch->legs, 1))
        return false;
    if (bunch->legs.count == 0 || bunch->legs.items[bunch->legs.count - 1].sector != sector)
        bunch->legs.items[bunch->legs.count++] =
            (tpcd_sim_leg){sector, (uint32_t)bunch->steps.count, 0};
    bunch->legs.items[bunch->legs.count - 1].count++;
    bunch->steps.items[bunch->steps.count++] = *step;
    return true;
}

/* Moves a step, in the present sector, to where its chamber's pads seem to have it. */
static void misalign(const tpcd_sim_flight *f, int side, tpcd_sim_point *start, tpcd_sim_point *end)
{
    const tpcd_chambers *chambers = &f->model->chambers;
    const float c = f->cos_alpha, s = f->sin_alpha;
    const float x = (start->x + end->x) / 2, y = (start->y + end->y) / 2;
    const float middle_x =
        tpcd_row_coordinates(f->model->config.row_shape, x * c + y * s, y * c - x * s).x;
    int chamber = 0;
    while (chamber + 1 < chambers->count &&
           2 * middle_x > chambers->last_x[chamber] + chambers->first_x[chamber + 1])
        chamber++;
    const int sector = side * f->model->config.sectors_per_side + f->sector;
    const tpcd_chamber_alignment a = f->model->flaws.alignment[sector * TPCD_CHAMBERS + chamber];
    tpcd_sim_point *both[] = {start, end};
    for (size_t i = 0; i < TPCD_LENGTH(both); i++) {
        tpcd_sim_point *p = both[i];
        const float dx = a.dx - a.turn * (p->y * c - p->x * s);
        const float dy =
            a.dy + a.turn * (p->x * c + p->y * s - tpcd_chamber_middle(chambers, chamber));
        p->x -= dx * c - dy * s;
        p->y -= dx * s + dy * c;
        p->z -= a.dz;
    }
}

/* Records the step from the particle's place to `end`, if pads can see it. */
static bool ionise(tpcd_sim_flight *f, tpcd_sim_point end, float arc)
{
    const tpcd_sim_model *model = f->model;
    const float middle_z = (f->at.z + end.z) / 2;
    const int side = middle_z < 0;
    if (side >= model->config.sides)
        return true;
    tpcd_sim_point start = as_read_out(model, side, f->at);
    end = as_read_out(model, side, end);
    find_sector(f, (start.x + end.x) / 2, (start.y + end.y) / 2);
    if (model->flaws.alignment)
        misalign(f, side, &start, &end);

    const float c = f->cos_alpha, s = f->sin_alpha, mirror = side ? -1 : 1;
    const float dx = end.x - start.x, dy = end.y - start.y;
    tpcd_sim_step step = {
        .particle = f->truth.id,
        .x = start.x * c + start.y * s - model->first_x,
        .u = mirror * (start.y * c - start.x * s),
        .dx = dx * c + dy * s,
        .du = mirror * (dy * c - dx * s),
        .dtime = mirror * (start.z - end.z) * model->bins_per_cm,
        .drift = model->config.drift_length - fabsf(middle_z),
        .ionisations = model->config.ionisations * model->useful_fraction * f->relative_loss * arc *
                       tpcd_sim_length_of(1, start.tgl),
        .electrons = f->piece ? f->piece->electrons : 0,
    };
    const tpcd_sim_step on_rows = over_rows(model, step);
    if (step.drift <= 0 || on_rows.x + on_rows.dx / 2 < -DIFFUSION_MARGIN_CM)
        return true;

    const float flight_bins =
        (model->config.drift_length - mirror * (start.z + end.z) / 2) * model->bins_per_cm;
    const float delay = f->piece ? f->piece->delay : 0;
    const double time0 = f->bunch->collision.time + delay;
    const double arrival = time0 + flight_bins - step.dtime / 2;
    const double earliest = arrival + fminf(step.dtime, 0) -
                            tpcd_sim_diffusion_reach(model, step.drift) * model->bins_per_cm;
    const double bin = floor(fmax(earliest, time0));
    step.bin = (uint32_t)(int64_t)bin;
    step.time = (float)(arrival - bin);

    if (model->options.truth) {
        count_rows(f, &on_rows, arc);
        note_arrival(f, flight_bins + delay, step.dtime);
    }
    f->ionised = true;
    if (f->piece && step.electrons == 0)
        return true;
    return append_step(f->bunch, (uint32_t)(side * model->config.sectors_per_side + f->sector),
                       &step);
}

/* A step ends on the central electrode or the pad plane, and does not cross it. */
static float next_arc(const tpcd_sim_flight *f, float radius)
{
    static const float least_cm = 1e-3F;
    const float secant = tpcd_sim_length_of(1, f->at.tgl), curvature = fabsf(curvature_of(f));
    float arc = fmaxf(TPCD_SIM_STEP_CM / secant, f->model->wall_radius - radius);
    if (arc * curvature > GREATEST_TURN)
        arc = GREATEST_TURN / curvature;
    const float z = fabsf(f->at.z), slope = fabsf(f->at.tgl);
    const float gap = f->at.z * f->at.tgl < 0 ? z : f->model->config.drift_length - z;
    return arc * slope > gap + least_cm ? (gap + least_cm) / slope : arc;
}

static bool fly(tpcd_sim_flight *f)
{
    const tpcd_config *config = &f->model->config;
    const float loss_per_cm = LOSS_GEV_PER_CM * config->gas_density / LOSS_AT_DENSITY;
    float radius = tpcd_sim_length_of(f->at.x, f->at.y), flown = 0;
    while (flown < LONGEST_PATH_CM && tpcd_sim_is_flying(f, radius)) {
        if (f->p < f->refresh_p) {
            f->relative_loss = tpcd_ionisation(tpcd_bethe_bloch_of(config), f->p / f->mass);
            f->refresh_p = f->p * REFRESH_BELOW;
            f->relative_loss *= f->charge * f->charge;
        }
        const float arc_to_decay = f->life * tpcd_sim_pt_of(f) / f->mass;
        const float arc = fminf(next_arc(f, radius), arc_to_decay);
        const float path = arc * tpcd_sim_length_of(1, f->at.tgl);
        const tpcd_sim_point end = through_field(f, arc);
        const float end_radius = tpcd_sim_length_of(end.x, end.y);
        const bool in_gas = radius >= f->model->wall_radius;
        if (in_gas && !ionise(f, end, arc))
            return false;
        f->at = end;
        if (in_gas && !tpcd_sim_free_deltas(f, path))
            return false;
        f->life -= path * f->mass / f->p;
        f->passage.decayed = arc == arc_to_decay || f->life <= 0;
        if (f->passage.decayed)
            return tpcd_sim_end_in_decay(f);
        if (in_gas != (end_radius >= f->model->wall_radius))
            cross_wall(f);
        else if (in_gas)
            cross_material(f, path / config->radiation_length, path * loss_per_cm);
        f->turned_back |=
            f->truth.rows > 0 && end_radius < radius && f->model->options.system != TPCD_SIM_BEAM;
        radius = end_radius;
        flown += path;
    }
    return true;
}

/* In place of a flight. Without a momentum, truth takes each piece as a straight track. */
static bool deposit(tpcd_sim_flight *f, const tpcd_sim_given *given)
{
    const float charge = f->charge;
    for (size_t i = 0; i < given->pieces; i++) {
        f->piece = &f->bunch->collision.events->pieces.items[given->first_piece + i];
        const float *a = f->piece->start, *b = f->piece->end;
        const float chord[] = {b[0] - a[0], b[1] - a[1], b[2] - a[2]};
        const bool moves = tpcd_sim_length_of(f->piece->momentum[0], f->piece->momentum[1]) > 0;
        const float *p = moves ? f->piece->momentum : chord;
        const float pt = fmaxf(tpcd_sim_length_of(p[0], p[1]), LEAST_DELTA_PT_GEV);
        f->at = (tpcd_sim_point){a[0], a[1], a[2], tpcd_sim_atan2(f->model, p[1], p[0]), p[2] / pt};
        f->p = tpcd_sim_length_of(pt, p[2]);
        f->charge = moves ? charge : 0;
        if (!ionise(f, (tpcd_sim_point){.x = b[0], .y = b[1], .z = b[2]},
                    tpcd_sim_length_of(chord[0], chord[1])))
            return false;
        f->turned_back |=
            f->truth.rows > 0 &&
            chord[0] * a[0] + chord[1] * a[1] < -LEAST_RETURN_CM * tpcd_sim_length_of(a[0], a[1]);
    }
    return true;
}

/* A user's particle is listed even so, since efficiency counts it. */
static void note_no_signal(tpcd_sim_flight *f, const tpcd_sim_origin *origin)
{
    f->truth.x = origin->x;
    f->truth.y = origin->y;
    f->truth.z = origin->z;
    f->truth.phi = origin->phi;
    f->truth.tgl = tpcd_sim_sinh(f->model, origin->eta);
    f->truth.qpt = origin->pt > 0 ? f->charge / origin->pt : 0;
    f->passage.first_time = f->passage.last_time = NAN;
}

static tpcd_sim_flight take_off(const tpcd_sim_model *model, tpcd_sim_bunch *bunch, uint32_t id)
{
    const tpcd_sim_birth birth = bunch->births.items[id];
    const tpcd_sim_origin origin = birth.origin;
    const tpcd_sim_species species = tpcd_sim_species_of(origin.pdg);
    tpcd_sim_flight f = {
        .model = model,
        .bunch = bunch,
        .random = birth.random,
        .fate = tpcd_random_branch(birth.random, 0),
        .at = {origin.x, origin.y, origin.z, origin.phi, tpcd_sim_sinh(model, origin.eta)},
        .p = origin.pt * tpcd_sim_cosh(model, origin.eta),
        .mass = species.mass,
        .charge = species.charge,
        .least_pt = birth.process == TPCD_SIM_DELTA ? LEAST_DELTA_PT_GEV : LEAST_PT_GEV,
        .life = INFINITY,
        .next_delta = INFINITY,
        .refresh_p = INFINITY,
        .sector = -1,
        .truth = {.id = id,
                  .pdg = origin.pdg,
                  .primary = birth.process == TPCD_SIM_PRIMARY,
                  .pt = origin.pt,
                  .eta = origin.eta},
        .passage = {bunch->collision.id, INFINITY, -INFINITY, birth.process, birth.mother,
                    birth.mother_pdg, false, origin.x, origin.y, origin.z, TPCD_SIM_NOBODY},
        .last_row = -1,
    };
    tpcd_sim_draw_fate(&f, species.decay_length);
    return f;
}

static bool emit(const tpcd_sim_model *model, tpcd_sim_bunch *bunch)
{
    if (!TPCD_RESERVE(bunch->births, bunch->count))
        return false;
    for (uint32_t number = bunch->first; number < bunch->first + bunch->count; number++) {
        tpcd_sim_birth *birth = &bunch->births.items[bunch->births.count++];
        *birth = (tpcd_sim_birth){
            .random = tpcd_random_branch(bunch->collision.random, number),
            .process = number < bunch->collision.primaries ? TPCD_SIM_PRIMARY : TPCD_SIM_BACKGROUND,
            .mother = TPCD_SIM_NOBODY};
        if (bunch->collision.cosmic)
            birth->process = TPCD_SIM_COSMIC;
        const tpcd_sim_given *given = bunch->collision.given;
        if (given)
            birth->process = given[number].primary ? TPCD_SIM_PRIMARY : TPCD_SIM_BACKGROUND;
        birth->origin = given ? given[number].origin
                              : tpcd_sim_emit(model, &bunch->collision, number, &birth->random);
    }
    return true;
}

bool tpcd_sim_transport(const tpcd_sim_model *model, tpcd_sim_bunch *bunch)
{
    bunch->births.count = bunch->steps.count = bunch->legs.count = bunch->particles.count = 0;
    if (!emit(model, bunch))
        return false;
    for (uint32_t id = 0; id < bunch->births.count; id++) {
        tpcd_sim_flight f = take_off(model, bunch, id);
        const tpcd_sim_given *given = bunch->collision.given && id < bunch->count
                                          ? &bunch->collision.given[bunch->first + id]
                                          : NULL;
        if (!(given && given->has_deposits ? deposit(&f, given)
              : f.charge == 0              ? tpcd_sim_fly_neutral(&f)
                                           : fly(&f)))
            return false;
        if (!model->options.truth || !(f.ionised || given))
            continue;
        if (given)
            f.passage.given = given->given;
        if (!f.ionised)
            note_no_signal(&f, &given->origin);
        if (!TPCD_RESERVE(bunch->particles, 1))
            return false;
        bunch->particles.items[bunch->particles.count++] = (tpcd_sim_record){f.truth, f.passage};
    }
    return true;
}
