#include "proto/truth/truth.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define PARTICLE(field, required) TPCD_FIELD(tpcd_true_particle, "", field, required)
#define COLLISION(field) TPCD_FIELD(tpcd_true_collision, "", field, true)
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define SORT(array, order)                                                                         \
    ((array).count ? qsort((array).items, (array).count, sizeof *(array).items, order) : (void)0)
#define FIND(array, key, order)                                                                    \
    ((array).count ? bsearch(key, (array).items, (array).count, sizeof *(array).items, order)      \
                   : NULL)

/* clang-format off */
static const tpcd_field particle_fields[] = {
    PARTICLE(id, true), PARTICLE(pdg, true), PARTICLE(primary, true), PARTICLE(rows, true),
    PARTICLE(pt, true), PARTICLE(eta, true), PARTICLE(time0, true), PARTICLE(x, true),
    PARTICLE(y, true), PARTICLE(z, true), PARTICLE(phi, true), PARTICLE(tgl, true),
    PARTICLE(qpt, true), PARTICLE(collision, false), PARTICLE(first_time, false),
    PARTICLE(last_time, false), PARTICLE(process, false), PARTICLE(mother, false),
    PARTICLE(mother_pdg, false), PARTICLE(origin_x, false), PARTICLE(origin_y, false), {0}};
static const tpcd_field collision_fields[] = {COLLISION(id), COLLISION(time), COLLISION(z), {0}};
/* clang-format on */

static const tpcd_true_particle no_particle = {.first_time = NAN,
                                               .last_time = NAN,
                                               .collision = TPCD_NOBODY,
                                               .process = TPCD_NOBODY,
                                               .mother = TPCD_NOBODY,
                                               .origin_x = NAN};
static const tpcd_true_collision no_collision = {0};
static const tpcd_record_type particle_type = {"count", particle_fields, NULL, &no_particle,
                                               sizeof no_particle};
static const tpcd_record_type collision_type = {"count", collision_fields, NULL, &no_collision,
                                                sizeof no_collision};

static int by_id(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static int by_frame(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int by_place(const void *left, const void *right)
{
    const tpcd_true_block *a = left, *b = right;
    return a->address.frame != b->address.frame ? ORDER(a->address.frame, b->address.frame)
           : a->sector != b->sector             ? ORDER(a->sector, b->sector)
                                                : ORDER(a->address.part, b->address.part);
}

static bool note_frame(tpcd_truth *t, const tpcd_frame_address *address, tpcd_error *error)
{
    if (t->frames.count && address->run != t->run)
        return tpcd_fail(error, "the truth has runs %" PRIu64 " and %" PRIu64 "; give one", t->run,
                         address->run);
    t->run = address->run;
    const bool is_latest = address->frame > t->latest_frame;
    t->latest_frame = TPCD_MAX(t->latest_frame, address->frame);
    for (size_t i = t->frames.count; !is_latest && i-- > 0;)
        if (t->frames.items[i].frame == address->frame)
            return t->frames.items[i].bins == address->bins ||
                   tpcd_fail(error, "`bins` contradicts an earlier message of its frame");
    uint64_t *digits = calloc(address->bins + 1, sizeof *digits);
    if (!digits || !TPCD_RESERVE(t->frames, 1)) {
        free(digits);
        return tpcd_fail(error, "out of memory");
    }
    t->frames.items[t->frames.count++] =
        (tpcd_true_frame){address->frame, address->bins, .digits_before = digits};
    return true;
}

static bool add_block(tpcd_truth *t, const tpcd_bytes *bytes, const tpcd_frame_address *address,
                      bool labels, tpcd_error *error)
{
    tpcd_true_block block = {.address = *address};
    tpcd_token value;
    if (!tpcd_bytes_uint(bytes, "sector", TPCD_MAX_SECTORS - 1, &block.sector, error))
        return false;
    const bool encoded = tpcd_bytes_key(bytes, "encoding", &value);
    block.wide = encoded && tpcd_token_is(&value, "wide");
    if (encoded && !block.wide && !tpcd_token_is(&value, "plain"))
        return tpcd_fail(error, "the truth needs plain digits, not raw pages");
    if (!tpcd_bytes_key(bytes, "data", &value) || value.kind != TPCD_TOKEN_BIN ||
        value.count % sizeof(tpcd_digit) != 0)
        return tpcd_fail(error, "`data` is not a column of 8-byte records");
    block.count = value.count / sizeof(tpcd_digit);
    *(labels ? &block.labels : &block.digits) = value.body;
    if (!TPCD_RESERVE(t->blocks, 1))
        return tpcd_fail(error, "out of memory");
    t->blocks.items[t->blocks.count++] = block;
    return true;
}

bool tpcd_truth_add(tpcd_truth *t, const tpcd_bytes *bytes, tpcd_error *error)
{
    tpcd_token type;
    tpcd_frame_address address;
    if (!tpcd_bytes_key(bytes, "type", &type))
        return tpcd_fail(error, "no `type` key");
    const bool labels = tpcd_token_is(&type, "truth_labels"),
               particles = tpcd_token_is(&type, "truth_particles"),
               collisions = tpcd_token_is(&type, "truth_collisions");
    if (!labels && !particles && !collisions && !tpcd_token_is(&type, "digits"))
        return true;
    if (!tpcd_bytes_address(bytes, &address, error) || !note_frame(t, &address, error))
        return false;
    size_t p = t->particles.count, c = t->collisions.count;
    t->lists_particles |= particles;
    if (!(particles    ? TPCD_APPEND_RECORDS(bytes, &particle_type, t->particles, error)
          : collisions ? TPCD_APPEND_RECORDS(bytes, &collision_type, t->collisions, error)
                       : add_block(t, bytes, &address, labels, error)))
        return false;
    for (; p < t->particles.count; p++)
        t->particles.items[p].frame = address.frame;
    for (; c < t->collisions.count; c++)
        t->collisions.items[c].frame = address.frame;
    return true;
}

static bool pair_blocks(tpcd_truth *t, tpcd_error *error)
{
    SORT(t->blocks, by_place);
    for (size_t i = 0; i < t->blocks.count; i += 2) {
        const tpcd_true_block *a = &t->blocks.items[i], *b = a + 1;
        if (i + 1 == t->blocks.count || by_place(a, b) != 0 || !a->digits == !b->digits ||
            a->count != b->count)
            return tpcd_fail(error,
                             "the truth's frame %" PRIu64 ", sector %" PRIu64
                             " needs `digits` and as many `truth_labels`, each once",
                             a->address.frame, a->sector);
        tpcd_true_block pair = *a;
        pair.digits = a->digits ? a->digits : b->digits;
        pair.labels = a->labels ? a->labels : b->labels;
        pair.wide = a->wide || b->wide;
        t->blocks.items[i / 2] = pair;
    }
    t->blocks.count /= 2;
    return true;
}

/* Frames that are absent are taken to be as long as the one before them. */
static void place_frames(tpcd_truth *t)
{
    SORT(t->frames, by_frame);
    for (size_t i = 1; i < t->frames.count; i++) {
        tpcd_true_frame *f = &t->frames.items[i];
        f->start = f[-1].start + (double)f[-1].bins * (double)(f->frame - f[-1].frame);
    }
    for (size_t i = 0; i < t->blocks.count; i++) {
        const tpcd_true_block *block = &t->blocks.items[i];
        tpcd_true_frame *f = FIND(t->frames, &block->address.frame, by_frame);
        f->first_block = f->blocks++ ? f->first_block : i;
        for (size_t k = 0; k < block->count; k++) {
            const tpcd_any_digit digit =
                tpcd_digit_in(block->digits + k * sizeof(tpcd_digit), block->wide);
            if (digit.time < f->bins)
                f->digits_before[digit.time + 1]++;
        }
    }
    for (size_t i = 0; i < t->frames.count; i++) {
        const tpcd_true_frame *f = &t->frames.items[i];
        f->digits_before[0] = i ? f[-1].digits_before[f[-1].bins] : 0;
        for (size_t bin = 0; bin < f->bins; bin++)
            f->digits_before[bin + 1] += f->digits_before[bin];
    }
}

static bool place_records(tpcd_truth *t, tpcd_error *error)
{
    SORT(t->particles, by_id);
    SORT(t->collisions, by_id);
    for (size_t i = 0; i < t->particles.count; i++) {
        tpcd_true_particle *p = &t->particles.items[i];
        p->start = tpcd_truth_frame(t, p->frame)->start;
        if (i && p->id == p[-1].id)
            return tpcd_fail(error, "the truth has two particles with the `id` %u", p->id);
    }
    for (size_t i = 0; i < t->collisions.count; i++) {
        tpcd_true_collision *c = &t->collisions.items[i];
        c->start = tpcd_truth_frame(t, c->frame)->start;
        if (i && c->id == c[-1].id)
            return tpcd_fail(error, "the truth has two collisions with the `id` %u", c->id);
    }
    return true;
}

bool tpcd_truth_finish(tpcd_truth *t, tpcd_error *error)
{
    if (t->blocks.count == 0)
        return tpcd_fail(error, "the truth has no `digits` and `truth_labels`");
    if (!pair_blocks(t, error))
        return false;
    place_frames(t);
    return place_records(t, error);
}

void tpcd_truth_free(tpcd_truth *t)
{
    for (size_t i = 0; i < t->frames.count; i++)
        free(t->frames.items[i].digits_before);
    free(t->frames.items);
    free(t->blocks.items);
    free(t->particles.items);
    free(t->collisions.items);
}

const tpcd_true_frame *tpcd_truth_frame(const tpcd_truth *t, uint64_t frame)
{
    return FIND(t->frames, &frame, by_frame);
}

const tpcd_true_particle *tpcd_truth_particle(const tpcd_truth *t, uint32_t id)
{
    return FIND(t->particles, &id, by_id);
}

const tpcd_true_collision *tpcd_truth_collision(const tpcd_truth *t, uint32_t id)
{
    return FIND(t->collisions, &id, by_id);
}

const tpcd_true_frame *tpcd_truth_frame_at(const tpcd_truth *t, double time)
{
    size_t low = 0, high = t->frames.count;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(t->frames.items[middle].start <= time ? &low : &high) = middle;
    }
    return &t->frames.items[low];
}

static double digits_before(const tpcd_truth *t, double time)
{
    const tpcd_true_frame *f = tpcd_truth_frame_at(t, time);
    return (double)f->digits_before[(size_t)fmin(fmax(time - f->start, 0), (double)f->bins)];
}

double tpcd_truth_digits_per_bin(const tpcd_truth *t, double from, double to)
{
    from = floor(from);
    to = floor(to) + 1;
    return (digits_before(t, to) - digits_before(t, from)) / (to - from);
}
