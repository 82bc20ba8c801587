/* One run's truth. Times count in bins from the start of its first frame. */
#ifndef TPCD_PROTO_TRUTH_TRUTH_H
#define TPCD_PROTO_TRUTH_TRUTH_H

#include "proto/frames/records.h"

#define TPCD_NOBODY UINT32_MAX

typedef struct {
    uint32_t id, primary, rows;
    int32_t pdg;
    float pt, eta, x, y, z, phi, tgl, qpt;
    float time0, first_time, last_time; /* from `start`; the last two are NaN if not given */
    uint32_t collision;                 /* its id, or TPCD_NOBODY */
    uint32_t process, mother;           /* a tpcd_sim_process and an id, or TPCD_NOBODY */
    int32_t mother_pdg;
    float origin_x, origin_y;
    uint64_t frame;
    double start;
} tpcd_true_particle;

typedef struct {
    uint32_t id;
    float time, z; /* from `start` */
    uint64_t frame;
    double start;
} tpcd_true_collision;

typedef struct {
    uint64_t frame, bins;
    double start;
    uint64_t *digits_before; /* by bin, and one more */
    size_t first_block, blocks;
} tpcd_true_frame;

/* One message of digits, with its labels. Both lie at any alignment. */
typedef struct {
    tpcd_frame_address address;
    uint64_t sector;
    size_t count;
    const uint8_t *digits, *labels;
    bool wide; /* the digits' encoding */
} tpcd_true_block;

typedef struct {
    uint64_t run, latest_frame;
    TPCD_ARRAY(tpcd_true_frame) frames;         /* in order */
    TPCD_ARRAY(tpcd_true_block) blocks;         /* by frame, sector and part */
    TPCD_ARRAY(tpcd_true_particle) particles;   /* by id */
    TPCD_ARRAY(tpcd_true_collision) collisions; /* by id */
    bool lists_particles;
} tpcd_truth;

/* `truth` starts zeroed, and is freed also after a failure. It borrows the data of each message,
 * and skips those of other types. Finish it after the last. */
bool tpcd_truth_add(tpcd_truth *truth, const tpcd_bytes *bytes, tpcd_error *error);
bool tpcd_truth_finish(tpcd_truth *truth, tpcd_error *error);
void tpcd_truth_free(tpcd_truth *truth);

/* Each gives NULL if there is none. */
const tpcd_true_frame *tpcd_truth_frame(const tpcd_truth *truth, uint64_t frame);
const tpcd_true_particle *tpcd_truth_particle(const tpcd_truth *truth, uint32_t id);
const tpcd_true_collision *tpcd_truth_collision(const tpcd_truth *truth, uint32_t id);

/* The last frame that starts at or before the time, or the first. */
const tpcd_true_frame *tpcd_truth_frame_at(const tpcd_truth *truth, double time);
double tpcd_truth_digits_per_bin(const tpcd_truth *truth, double from, double to);

#endif
