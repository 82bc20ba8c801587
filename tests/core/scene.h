/* Frames of clusters that lie on known helices, worked out in double precision. */
#ifndef TPCD_TESTS_CORE_SCENE_H
#define TPCD_TESTS_CORE_SCENE_H

#include <math.h>

#include "core/cpu/cpu.h"
#include "core/pipeline/pipeline.h"
#include "tests/suite.h"

enum { SCENE_BINS = 600, MAX_CLUSTERS = 40000, SIGNAL_ADC = 110 };

#define SECTOR_ANGLE (M_PI / 9)
#define SCENE_TIME0 20.0

/* From (0, 0, z), or from a point further out, without scattering or energy loss. */
typedef struct {
    double qpt, phi, tgl, z;
    double x, y;
    double half_turns; /* 0 stands for 1 */
    double time0;      /* 0 stands for SCENE_TIME0 */
} helix;

typedef struct {
    tpcd_config config;
    tpcd_frame frame;
    double smear_cm;
    uint64_t seed;

    tpcd_clusters clusters;
    tpcd_backend *backend;
    tpcd_pipeline *pipeline;
    tpcd_result result;
    tpcd_error error;
} scene;

/* The one scene of a test: ALICE, with no clusters. */
scene *new_scene(void);

void add_cluster(scene *s, int sector, int row, double pad, double time, double qtot);
/* Returns how many clusters it made, which come last in the scene's, in order of flight. */
uint32_t add_helix(scene *s, helix h);
/* Primaries from (0, 0, z), spread evenly in φ. Those on the even places leave by an end plate. */
void add_collision(scene *s, int tracks, double z, double time0);
/* Removes the clusters of these rows and those between. */
void clear_rows(scene *s, int first, int last);

/* Reconstructs the scene's frame with its present configuration. */
bool try_run(scene *s);
const tpcd_tracks *run(scene *s);

/* Makes the frame's given lists: each track of the last result, as often as `copies` says. */
void give_copies(scene *s, int (*copies)(const scene *, uint32_t track));

uint32_t clusters_on(const tpcd_tracks *t, uint32_t track);
/* The row of the track's n-th cluster, or for -1 of its last. */
int row_on(const scene *s, uint32_t track, int n);
/* The helix's (y, z, snp, tgl, qpt) on its way out, on a plane of a turned frame. */
void true_state(const scene *s, helix h, double alpha, double x, double state[5]);

double uniform(uint64_t *seed);
double gauss(uint64_t *seed);

void add_maths_tests(TCase *tests);
void add_search_tests(TCase *tests);
void add_pool_tests(TCase *tests);
void add_tracking_tests(TCase *tests);
void add_fit_tests(TCase *tests);
void add_bundle_tests(TCase *tests);
void add_kink_tests(TCase *tests);
void add_looper_tests(TCase *tests);
void add_collision_tests(TCase *tests);
void add_v0_tests(TCase *tests);
void add_frame_tests(TCase *tests);

#endif
