#include "tests/core/scene.h"

static const double CURVATURE_PER_KG = -2.99792458e-4;

static scene the_scene;

double uniform(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return ((double)(*seed >> 11) + 0.5) / 9007199254740992.0;
}

double gauss(uint64_t *seed)
{
    const double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static void end_scene(void)
{
    tpcd_pipeline_destroy(the_scene.pipeline);
    if (the_scene.backend)
        the_scene.backend->ops->destroy(the_scene.backend);
    the_scene = (scene){0};
}

scene *new_scene(void)
{
    static uint8_t bytes[3][MAX_CLUSTERS];
    static float floats[6][MAX_CLUSTERS];
    scene *s = &the_scene;
    end_scene();
    tpcd_config_preset(&s->config, "alice");
    s->config.gas_density = s->config.tracker_thickness = 0;
    s->clusters = (tpcd_clusters){.sector = bytes[0],
                                  .row = bytes[1],
                                  .pad = floats[0],
                                  .time = floats[1],
                                  .qmax = floats[2],
                                  .qtot = floats[3],
                                  .sigma_pad = floats[4],
                                  .sigma_time = floats[5],
                                  .flags = bytes[2]};
    s->frame = (tpcd_frame){.bins = SCENE_BINS, .clusters = &s->clusters};
    s->smear_cm = 0.05;
    s->seed = 1;
    s->backend = tpcd_cpu_create(1, 0, &s->error);
    s->pipeline = tpcd_pipeline_create(s->backend, &s->config, &s->error);
    ck_assert_msg(s->pipeline, "%s", s->error.text);
    return s;
}

void add_cluster(scene *s, int sector, int row, double pad, double time, double qtot)
{
    tpcd_clusters *c = &s->clusters;
    const uint32_t i = c->count++;
    ck_assert(i < MAX_CLUSTERS);
    c->sector[i] = (uint8_t)sector;
    c->row[i] = (uint8_t)row;
    c->pad[i] = (float)(round(pad * 256) / 256);
    c->time[i] = (float)(round(time * 256) / 256);
    c->qtot[i] = (float)qtot;
    c->qmax[i] = (float)qtot / 3;
    c->sigma_pad[i] = c->sigma_time[i] = 0.5F;
    c->flags[i] = 0;
}

static double curvature_of(const scene *s, helix h)
{
    const double curvature = CURVATURE_PER_KG * s->config.bz * h.qpt;
    return curvature != 0 ? curvature : 1e-9;
}

/* In a frame turned by `alpha`. */
static void point_at(const scene *s, helix h, double arc, double alpha, double *x, double *y)
{
    const double k = curvature_of(s, h), chord = 2 * sin(k * arc / 2) / k,
                 way = h.phi - alpha + k * arc / 2;
    *x = h.x * cos(alpha) + h.y * sin(alpha) + chord * cos(way);
    *y = h.y * cos(alpha) - h.x * sin(alpha) + chord * sin(way);
}

static void add_crossing(scene *s, helix h, int wedge, int row, double y, double z)
{
    const tpcd_config *c = &s->config;
    const double side = z > 0 ? 1 : -1, middle = (c->row[row].pads - 1) / 2.0;
    const double pads = side * (y + s->smear_cm * gauss(&s->seed)) / c->row[row].pad_width;
    const double drift = c->drift_length - fabs(z) + s->smear_cm * gauss(&s->seed);
    const double time = (h.time0 != 0 ? h.time0 : SCENE_TIME0) +
                        (drift / c->drift_velocity + c->shaping_us) / c->bin_us;
    if (fabs(pads) < middle && drift > 0)
        add_cluster(s, wedge + (z > 0 ? 0 : c->sectors_per_side), row, middle + pads, time,
                    SIGNAL_ADC);
}

uint32_t add_helix(scene *s, helix h)
{
    const double step = 0.1, outermost = 260, steepest = 0.35;
    const uint32_t before = s->clusters.count;
    const double length = fmin(M_PI * fmax(h.half_turns, 1) / fabs(curvature_of(s, h)), 3000);
    for (int i = 0; i * step < length; i++) {
        double x, y, next_x, next_y;
        point_at(s, h, i * step, 0, &x, &y);
        if (hypot(x, y) > outermost)
            break;
        const int wedge = (int)((atan2(-y, -x) + M_PI) / SECTOR_ANGLE) % s->config.sectors_per_side;
        point_at(s, h, i * step, (wedge + 0.5) * SECTOR_ANGLE, &x, &y);
        point_at(s, h, (i + 1) * step, (wedge + 0.5) * SECTOR_ANGLE, &next_x, &next_y);
        for (int row = 0; row < s->config.rows && fabs(next_x - x) > steepest * step; row++) {
            const double share = (s->config.row[row].x - x) / (next_x - x);
            if (share >= 0 && share < 1)
                add_crossing(s, h, wedge, row, y + share * (next_y - y),
                             h.z + (i + share) * step * h.tgl);
        }
    }
    return s->clusters.count - before;
}

void add_collision(scene *s, int tracks, double z, double time0)
{
    for (int i = 0; i < tracks; i++) {
        const double tgl = (i % 2 ? 0.15 : 1.2) + 0.5 * uniform(&s->seed);
        const double qpt = 0.2 + 0.3 * uniform(&s->seed);
        add_helix(s, (helix){i % 8 < 4 ? qpt : -qpt, 2 * M_PI * (i + 0.3) / tracks,
                             i % 4 < 2 ? tgl : -tgl, z, .time0 = time0});
    }
}

void clear_rows(scene *s, int first, int last)
{
    const tpcd_clusters all = s->clusters;
    s->clusters.count = 0;
    for (uint32_t i = 0; i < all.count; i++)
        if (all.row[i] < first || all.row[i] > last)
            add_cluster(s, all.sector[i], all.row[i], all.pad[i], all.time[i], all.qtot[i]);
}

bool try_run(scene *s)
{
    return tpcd_pipeline_configure(s->pipeline, &s->config, &s->error) &&
           tpcd_pipeline_run(s->pipeline, &s->frame, &s->result, &s->error);
}

const tpcd_tracks *run(scene *s)
{
    ck_assert_msg(try_run(s), "%s", s->error.text);
    return &s->result.tracks;
}

uint32_t clusters_on(const tpcd_tracks *t, uint32_t track)
{
    ck_assert_uint_lt(track, t->count);
    return t->first_cluster[track + 1] - t->first_cluster[track];
}

void give_copies(scene *s, int (*copies)(const scene *, uint32_t track))
{
    enum { MAX_LISTS = 1500 };
    static uint32_t first[MAX_LISTS + 1], cluster[MAX_LISTS * TPCD_MAX_ROWS];
    static tpcd_given_tracks given;
    const tpcd_tracks *t = &s->result.tracks;
    given = (tpcd_given_tracks){0, first, cluster};
    for (uint32_t i = 0; i < t->count; i++)
        for (int left = copies(s, i); left > 0; left--, given.count++) {
            ck_assert(given.count < MAX_LISTS);
            memcpy(cluster + first[given.count], t->cluster + t->first_cluster[i],
                   clusters_on(t, i) * sizeof *cluster);
            first[given.count + 1] = first[given.count] + clusters_on(t, i);
        }
    s->frame.given_tracks = &given;
}

int row_on(const scene *s, uint32_t track, int n)
{
    const tpcd_tracks *t = &s->result.tracks;
    const uint32_t place = n < 0 ? clusters_on(t, track) - 1 : (uint32_t)n;
    return s->result.clusters.row[t->cluster[t->first_cluster[track] + place]];
}

void true_state(const scene *s, helix h, double alpha, double x, double state[5])
{
    const double k = curvature_of(s, h), start = remainder(h.phi - alpha, 2 * M_PI);
    double start_x, start_y;
    point_at(s, h, 0, alpha, &start_x, &start_y);
    const double snp = sin(start) + k * (x - start_x), arc = (asin(snp) - start) / k;
    point_at(s, h, arc, alpha, &start_x, &state[0]);
    state[1] = h.z + arc * h.tgl;
    state[2] = snp;
    state[3] = h.tgl;
    state[4] = s->config.bz != 0 ? h.qpt : 0;
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, end_scene);
    add_maths_tests(tests);
    add_search_tests(tests);
    add_pool_tests(tests);
    add_tracking_tests(tests);
    add_fit_tests(tests);
    add_bundle_tests(tests);
    add_kink_tests(tests);
    add_looper_tests(tests);
    add_collision_tests(tests);
    add_v0_tests(tests);
    add_frame_tests(tests);
}
