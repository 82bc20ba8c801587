/* libtpcd: tpcd's reconstruction as a C library. docs/library.md is the manual.
 *
 * An instance is used by one thread at a time, and instances share nothing. A function that returns
 * bool gives false on failure, and tpcd_reco_error then says why. Later releases only add
 * functions, columns, counters and value types. Units are cm, GeV/c, radians and time bins. */
#ifndef TPCD_H
#define TPCD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TPCD_API __attribute__((visibility("default")))

typedef struct tpcd_reco tpcd_reco;

/* A digit as it lies in the `data` of a `digits` message. */
typedef struct {
    uint32_t time;
    uint8_t row, pad;
    uint16_t charge; /* in 1/16 ADC count */
} tpcd_reco_digit;

/* The same in the encoding `wide`, for rows of more than 256 pads. */
typedef struct {
    uint16_t time, row, pad, charge;
} tpcd_reco_wide_digit;

typedef enum {
    TPCD_RECO_U8,
    TPCD_RECO_I16,
    TPCD_RECO_I32,
    TPCD_RECO_U32,
    TPCD_RECO_F32,
} tpcd_reco_type;

/* `values` is aligned, and holds until the instance's next run, refit, push or pull. */
typedef struct {
    const void *values; /* may be NULL if `bytes` is 0 */
    size_t count;       /* of items: clusters, tracks, collisions or entries of a list */
    size_t width;       /* values in an item: 15 for `cov` */
    size_t bytes;
    tpcd_reco_type type;
} tpcd_reco_column;

TPCD_API const char *tpcd_version(void);

/* `config_path` names an INI file, and `settings` lists "KEY=VALUE" texts and ends with NULL;
 * either may be NULL. `threads` counts the caller's, and 0 is one for each CPU. A failure gives
 * NULL, and its cause in `error`, cut to `error_size` bytes. */
TPCD_API tpcd_reco *tpcd_reco_create(const char *config_path, const char *const *settings,
                                     int threads, char *error, size_t error_size);
/* The same on a `backend`: "cpu", which is tpcd_reco_create's; "cuda", which fails without a GPU;
 * or "auto", for a GPU that passes a self-test, and else the CPU. */
TPCD_API tpcd_reco *tpcd_reco_create_on(const char *backend, const char *config_path,
                                        const char *const *settings, int threads, char *error,
                                        size_t error_size);
TPCD_API bool tpcd_reco_uses_gpu(const tpcd_reco *reco);
TPCD_API void tpcd_reco_destroy(tpcd_reco *reco);
TPCD_API const char *tpcd_reco_error(const tpcd_reco *reco);
/* What the configuration has that is valid, but most likely not meant. NULL after the last. */
TPCD_API const char *tpcd_reco_warning(const tpcd_reco *reco, size_t index);
/* The paths of the files that the configuration names, and NULL after the last. Each holds until
 * the next call. */
TPCD_API const char *tpcd_reco_file(tpcd_reco *reco, size_t index);
TPCD_API uint32_t tpcd_reco_sectors(const tpcd_reco *reco);

/* Input. Its memory is borrowed, at any alignment, until the frame has run or another begins. A
 * call that fails leaves the frame as it was. */

/* Starts a frame, and forgets any input that has not run. */
TPCD_API bool tpcd_reco_begin(tpcd_reco *reco, uint32_t run, uint64_t frame, uint32_t bins);
TPCD_API bool tpcd_reco_set_trigger(tpcd_reco *reco, float time0);
/* In place of `calibration.distortion_scale`, for this frame. */
TPCD_API bool tpcd_reco_set_distortion_scale(tpcd_reco *reco, float scale);
TPCD_API bool tpcd_reco_set_first_orbit(tpcd_reco *reco, uint64_t first_orbit);
TPCD_API bool tpcd_reco_set_start_ns(tpcd_reco *reco, uint64_t start_ns);

/* One of the `parts` pieces of a sector's digits. Sectors that do not come whole are missing. */
TPCD_API bool tpcd_reco_add_digits(tpcd_reco *reco, uint32_t sector, uint32_t part, uint32_t parts,
                                   const tpcd_reco_digit *digits, size_t count);
TPCD_API bool tpcd_reco_add_wide_digits(tpcd_reco *reco, uint32_t sector, uint32_t part,
                                        uint32_t parts, const tpcd_reco_wide_digit *digits,
                                        size_t count);
/* The same for raw pages, of the encoding `o2-zs`. */
TPCD_API bool tpcd_reco_add_pages(tpcd_reco *reco, uint32_t sector, uint32_t part, uint32_t parts,
                                  const void *pages, size_t bytes);
/* All the frame's clusters, in place of digits: columns of `count` values, named and typed as in a
 * `clusters` message. `names` ends with NULL. */
TPCD_API bool tpcd_reco_add_clusters(tpcd_reco *reco, size_t count, const char *const *names,
                                     const void *const *columns);
/* A `digits`, `clusters` or `packed` message. It starts a frame if none has begun. */
TPCD_API bool tpcd_reco_add_message(tpcd_reco *reco, const void *message, size_t bytes);

/* What the frame that was begun last has that is valid, but most likely not meant: clusters that
 * state another detector, or a run's first gap between pushed frames. Ask after its run, refit or
 * push. NULL after the last. */
TPCD_API const char *tpcd_reco_frame_warning(const tpcd_reco *reco, size_t index);

/* Reconstructs the frame, and ends it. The result replaces the last one; a failure leaves none. */
TPCD_API bool tpcd_reco_run(tpcd_reco *reco);

/* As tpcd_reco_run, but finds no tracks: it fits `count` lists of clusters. List i is
 * cluster[first_cluster[i]] up to cluster[first_cluster[i + 1]]: one leg, in any order, as
 * positions in the frame's ordered clusters. If no frame has begun, those are the last result's
 * clusters, and the lists may be its columns. The tracks' column "given_list" says which list gave
 * each; one whose fit fails gives none. */
TPCD_API bool tpcd_reco_refit(tpcd_reco *reco, size_t count, const uint32_t *first_cluster,
                              const uint32_t *cluster);

/* Where each of these clusters would stand among a result's, for lists to refit: sets `count`
 * positions, with TPCD_RECO_DROPPED for one that is not valid. The columns are as for
 * tpcd_reco_add_clusters, but aligned. It changes neither the frame nor the result. */
#define TPCD_RECO_DROPPED UINT32_MAX
TPCD_API bool tpcd_reco_place_clusters(tpcd_reco *reco, size_t count, const char *const *names,
                                       const void *const *columns, uint32_t *positions);

/* A stream of frames, stitched as by `tpcd reco`. The instance needs `frames.stitch=true`. */

/* In place of tpcd_reco_run: finds the frame's clusters, ends it, and holds it until its neighbours
 * have come. It leaves no result. After a failure the stream goes on without the frame. */
TPCD_API bool tpcd_reco_push(tpcd_reco *reco);
/* At the input's end: the frames that wait for neighbours become due without them. */
TPCD_API bool tpcd_reco_flush(tpcd_reco *reco);
/* How many frames are due. They keep their memory until they are pulled. */
TPCD_API size_t tpcd_reco_due(const tpcd_reco *reco);
/* Finds the tracks of the first of them, and gives its run and number, also if that fails; either
 * may be NULL. The result replaces the last one. */
TPCD_API bool tpcd_reco_pull(tpcd_reco *reco, uint32_t *run, uint64_t *frame);
/* The result's key `stitched`: whether all its neighbours were there and whole. */
TPCD_API bool tpcd_reco_is_stitched(const tpcd_reco *reco);

/* The result. `table` is "clusters" or "tracks", and has the columns of that message; or
 * "triggers", for the `trigger_` columns. */

TPCD_API bool tpcd_reco_get_column(tpcd_reco *reco, const char *table, const char *name,
                                   tpcd_reco_column *column);
TPCD_API bool tpcd_reco_get_counter(tpcd_reco *reco, const char *name, uint64_t *value);
/* Whether a sector's data were absent, partial or damaged. True if there is no result. */
TPCD_API bool tpcd_reco_is_missing(const tpcd_reco *reco, uint32_t sector);

/* Names by position, and NULL after the last. */
TPCD_API const char *tpcd_reco_column_name(const char *table, size_t index);
TPCD_API const char *tpcd_reco_counter_name(size_t index);

/* Passes on, in pieces, the bytes that `tpcd reco` writes for the frame: the messages of
 * `output.messages`, which may name `packed`. `take` returns false to give up. */
TPCD_API bool tpcd_reco_write(tpcd_reco *reco,
                              bool (*take)(void *context, const void *data, size_t bytes),
                              void *context);

/* The clusters of one `packed` message. This needs no instance and no configuration. */

typedef struct tpcd_unpacker tpcd_unpacker;

/* Borrows the message until it is destroyed, and tests its checksums. `threads` and `error` are as
 * for tpcd_reco_create. */
TPCD_API tpcd_unpacker *tpcd_unpacker_create(const void *message, size_t bytes, int threads,
                                             char *error, size_t error_size);
TPCD_API void tpcd_unpacker_destroy(tpcd_unpacker *unpacker);
TPCD_API const char *tpcd_unpacker_error(const tpcd_unpacker *unpacker);
/* A column of "clusters", which holds until the unpacker is destroyed. The first call unpacks them
 * all. The columns of a frame's parts, joined in order, are the frame's. */
TPCD_API bool tpcd_unpacker_get_column(tpcd_unpacker *unpacker, const char *name,
                                       tpcd_reco_column *column);
/* Whether the message says so, or a block of the sector is damaged. */
TPCD_API bool tpcd_unpacker_is_missing(const tpcd_unpacker *unpacker, uint32_t sector);
/* The blocks that are left out of the columns, and the clusters that they held. */
TPCD_API uint32_t tpcd_unpacker_damaged_blocks(const tpcd_unpacker *unpacker);
TPCD_API uint32_t tpcd_unpacker_lost_clusters(const tpcd_unpacker *unpacker);

/* The simulator, for your own events. docs/analysis.md describes it. */

typedef struct tpcd_simulator tpcd_simulator;

typedef struct {
    int32_t pdg;
    float momentum[3], position[3];
} tpcd_simulator_particle;

/* Energy that a particle left evenly along a straight line, as in a step of Geant4. */
typedef struct {
    uint32_t track, parent; /* a primary's parent is 0 */
    int32_t pdg;
    float start[3], end[3];
    float momentum[3]; /* at the start, and for truth alone; may be 0 */
    float energy;      /* GeV */
    float time;        /* after the collision, ns */
} tpcd_simulator_deposit;

/* `names` ends with NULL, or is NULL, and `values` has a number for each of those options. The rest
 * is as for tpcd_reco_create. */
TPCD_API tpcd_simulator *tpcd_simulator_create(const char *config_path, const char *const *settings,
                                               uint64_t seed, const char *const *names,
                                               const double *values, int threads, char *error,
                                               size_t error_size);
TPCD_API void tpcd_simulator_destroy(tpcd_simulator *simulator);
TPCD_API const char *tpcd_simulator_error(const tpcd_simulator *simulator);
TPCD_API const char *tpcd_simulator_warning(const tpcd_simulator *simulator, size_t index);

/* Whether the next frame has room for another event. If not, write the frame. */
TPCD_API bool tpcd_simulator_wants_event(const tpcd_simulator *simulator);
/* Copies an event. `vertex` has x, y and z; if it is NULL, the particles are moved from (0, 0, 0)
 * to a point of the luminous region. Sets the number that are `left_out`: those of unknown kinds,
 * and those that head for the detector from outside it. A `left_out` of NULL is an error. */
TPCD_API bool tpcd_simulator_add_particles(tpcd_simulator *simulator, const float *vertex,
                                           const tpcd_simulator_particle *particles, size_t count,
                                           size_t *left_out);
/* The same for deposits, each track's in the order of its flight. They are never moved, and those
 * outside the gas are left out. */
TPCD_API bool tpcd_simulator_add_deposits(tpcd_simulator *simulator, const float *vertex,
                                          const tpcd_simulator_deposit *deposits, size_t count,
                                          size_t *left_out);
/* After the last event: whether their signals need another frame. */
TPCD_API bool tpcd_simulator_has_signal_left(const tpcd_simulator *simulator);
/* Simulates the next frame, and passes on its messages as tpcd_reco_write does. A piece of 0
 * bytes follows each message. */
TPCD_API bool tpcd_simulator_write(tpcd_simulator *simulator,
                                   bool (*take)(void *context, const void *data, size_t bytes),
                                   void *context);

/* Matching with truth, by the rules of `tpcd qa`. This needs no instance. */

#define TPCD_MATCH_NONE UINT32_MAX

typedef struct {
    uint32_t particle; /* the id that is on most of its clusters, or TPCD_MATCH_NONE */
    uint32_t rows;     /* on which it has that particle's clusters */
    float purity;      /* their share of all its clusters */
    bool pure;
    bool counts; /* it has `min_clusters` */
} tpcd_track_match;

typedef struct {
    uint32_t tracks; /* that are pure, and count */
    uint32_t best;   /* its position among the matches, or TPCD_MATCH_NONE */
    float coverage;  /* the share of its rows on that track */
    bool found;
} tpcd_particle_match;

/* The `count` buffers hold whole messages: one frame's result with its `conditions`, and the
 * `digits` and `truth_labels` of each frame in which its clusters lie. Sets a match for each of its
 * `tracks`. A `min_clusters` of 0 is the default of `tpcd qa`. */
TPCD_API bool tpcd_match_tracks(size_t count, const void *const *buffers, const size_t *bytes,
                                uint32_t min_clusters, size_t tracks, tpcd_track_match *matches,
                                char *error, size_t error_size);
/* What became of `count` particles, given by their rising `id` and their `rows`. The matches may
 * be those of several frames, joined. */
TPCD_API void tpcd_match_particles(size_t count, const uint32_t *id, const uint32_t *rows,
                                   size_t tracks, const tpcd_track_match *matches,
                                   tpcd_particle_match *particles);

/* A file of CURVE keys, for a client of a node. This needs no instance. */

/* Passes on its `secret` key, or else each public one, as 40 characters of Z85. `warning` is set
 * also on failure, and is empty if there is none. It and `error` are cut to `text_size` bytes, and
 * either may be NULL. */
TPCD_API bool tpcd_keys_read(const char *path, bool secret,
                             bool (*take)(void *context, const void *data, size_t bytes),
                             void *context, char *warning, char *error, size_t text_size);

#ifdef __cplusplus
}
#endif

#endif
