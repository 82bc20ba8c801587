/* The readout simulator: collisions, particles, ionisation, drift and electronics.
 * The digits depend on the options and the configuration alone, not on the number of threads.
 * At a rate above 0 they form one stream, which does not depend on how `bins` cuts it up. */
#ifndef TPCD_CORE_SIM_SIM_H
#define TPCD_CORE_SIM_SIM_H

#include "core/base/pool.h"
#include "core/model/config.h"
#include "core/model/frame.h"

typedef enum { TPCD_SIM_PP, TPCD_SIM_PBPB, TPCD_SIM_BEAM, TPCD_SIM_COSMICS } tpcd_sim_system;

/* What made a particle. Truth's column `process` has these numbers. */
typedef enum {
    TPCD_SIM_PRIMARY,
    TPCD_SIM_BACKGROUND, /* a secondary or a looper that stands in for processes left out */
    TPCD_SIM_DECAY,
    TPCD_SIM_CONVERSION,
    TPCD_SIM_DELTA,
    TPCD_SIM_COSMIC,
} tpcd_sim_process;

/* A particle at its origin, in global coordinates. */
typedef struct {
    int32_t pdg; /* of e, mu, pi, K, p, K0S, Lambda or a photon, and of either sign */
    float pt, eta, phi;
    float x, y, z;
} tpcd_sim_origin;

typedef struct {
    uint64_t seed;
    tpcd_sim_system system;
    double rate_hz;          /* 0: one collision in each frame, at time bin 20 */
    double dndeta;           /* charged primaries per unit of eta; 0: the system's minimum bias */
    uint32_t bins;           /* in a frame */
    double gain;             /* mean, over all electrons */
    double noise;            /* ADC counts RMS */
    uint32_t beam_particles; /* in each of a beam's triggers, which count as collisions */
    double beam_momentum;    /* GeV/c */
    bool decays;             /* charged pions and kaons decay in flight */
    bool v0s;                /* collisions also make K0S and Lambda */
    bool conversions;        /* and photons, which convert in the wall and the gas */
    bool delta_electrons;
    double cosmics_hz;            /* muons through the chamber, besides the collisions */
    double ion_tail, common_mode; /* the parts of them that the readout leaves uncorrected */
    bool truth;
    bool unsuppressed; /* every sample of a live pad is sent, whatever the threshold */
    /* For digits that are the same with any CPU and version of glibc, whose sinhf, coshf and atan2f
     * differ in the last bit. Off by default, so that a seed keeps the digits that it has. */
    bool portable;
    /* If there are any, each collision consists of just these, as primaries. Borrowed. */
    const tpcd_sim_origin *gun;
    uint32_t gun_count;
    /* The run has a user's events, at `event_rate_hz` or else one in each frame. The system's
     * collisions come besides them, if `rate_hz` is above 0. */
    bool takes_events;
    double event_rate_hz;
} tpcd_sim_options;

typedef struct {
    int32_t pdg;
    float momentum[3], position[3];
} tpcd_sim_event_particle;

/* Energy that a particle left evenly along a straight line, as in a step of Geant4. */
typedef struct {
    uint32_t track, parent; /* a primary's parent is 0 */
    int32_t pdg;
    float start[3], end[3];
    float momentum[3]; /* at the start, and for truth alone */
    float energy;      /* GeV */
    float time;        /* after the collision, ns */
} tpcd_sim_deposit;

/* A user's event. Without a vertex, its particles are moved from (0, 0, 0) to a drawn one. */
typedef struct {
    const float *vertex;
    const tpcd_sim_event_particle *particles;
    size_t particle_count;
    const tpcd_sim_deposit *deposits; /* each track's in the order of its flight */
    size_t deposit_count;
} tpcd_sim_event;

#define TPCD_SIM_NOBODY UINT32_MAX

/* A particle that ionised the gas over the pads, or within diffusion's reach of them; or one of a
 * user's event. */
typedef struct {
    uint32_t id; /* unique in the run */
    int32_t pdg;
    uint32_t primary; /* 1 if it starts at its collision's vertex */
    uint32_t rows;    /* pad rows crossed on the way out */
    float pt, eta;    /* at its origin */
    float time0;      /* its collision's time, in bins from the start of the frame that lists it */
    float x, y, z, phi, tgl, qpt; /* in global coordinates, at the first of its `rows`, if any */
} tpcd_sim_particle;

/* Where a particle comes from, and when its signal does. The times are the earliest and the latest
 * arrival at the pads from its way out, undiffused, in bins like its `time0`. */
typedef struct {
    uint32_t collision; /* its id, or TPCD_SIM_NOBODY for a cosmic muon and its offspring */
    float first_time, last_time;
    uint32_t process; /* a tpcd_sim_process */
    uint32_t mother;  /* its id, or TPCD_SIM_NOBODY; like any, it is listed only if it ionised */
    int32_t mother_pdg;
    uint32_t decayed; /* 1 if it ended by decaying */
    float origin_x, origin_y, origin_z;
    uint32_t given; /* in a user's event its position, or its deposits' track; or TPCD_SIM_NOBODY */
} tpcd_sim_passage;

typedef struct {
    uint32_t id;        /* unique in the run */
    uint32_t primaries; /* all that it made, also those that left no signal */
    float time;         /* in bins from the start of the frame that lists it */
    float x, y, z;
    uint32_t event; /* its position among the user's, or TPCD_SIM_NOBODY */
} tpcd_sim_vertex;

/* Owned by the simulator, and valid until its next frame. */
typedef struct {
    const tpcd_digit *digits[TPCD_MAX_SECTORS]; /* in readout order */
    size_t digit_count[TPCD_MAX_SECTORS];
    tpcd_encoding encoding; /* with wide rows, the records are tpcd_wide_digit */
    float trigger_time;     /* at a rate of 0: the collision's, in bins */
    /* In the order of time. The first frame also has those that drift into it. */
    const tpcd_sim_vertex *collisions;
    size_t collision_count;

    /* With truth only. Two ids a digit: the particles that give it over a tenth of its charge,
     * the larger contribution first, else TPCD_SIM_NOBODY. */
    const uint32_t *labels[TPCD_MAX_SECTORS];
    /* Those of this frame's collisions; the first frame also has those that drift into it. */
    const tpcd_sim_particle *particles;
    const tpcd_sim_passage *passages; /* one for each particle */
    size_t particle_count;
} tpcd_sim_frame;

typedef struct tpcd_sim tpcd_sim;

tpcd_sim_options tpcd_sim_defaults(tpcd_sim_system system);

/* The configuration's calibration is borrowed, and gives the detector its flaws. `pool` is
 * borrowed, and may be NULL for one thread. */
tpcd_sim *tpcd_sim_create(const tpcd_config *config, const tpcd_sim_options *options,
                          tpcd_pool *pool, tpcd_error *error);
void tpcd_sim_destroy(tpcd_sim *sim);

/* Makes the next frame, which starts where the last one ended. A failure ends the run. */
bool tpcd_sim_next(tpcd_sim *sim, tpcd_sim_frame *frame, tpcd_error *error);

/* For a run that takes events. Before each frame, add events for as long as it wants them. */
bool tpcd_sim_wants_event(const tpcd_sim *sim);
/* Copies the event. Counts the particles of unknown kinds or from outside the detector, and the
 * deposits outside the gas. */
bool tpcd_sim_add_event(tpcd_sim *sim, const tpcd_sim_event *event, size_t *left_out,
                        tpcd_error *error);
/* Whether the events so far need another frame. */
bool tpcd_sim_has_signal_left(const tpcd_sim *sim);
/* The length of a frame that holds all of a lone collision; 0 after a failure. */
uint32_t tpcd_sim_lone_frame_bins(const tpcd_config *config, tpcd_error *error);

#endif
