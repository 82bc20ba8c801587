/* What lies behind the library's handle. */
#ifndef TPCD_LIB_INSTANCE_H
#define TPCD_LIB_INSTANCE_H

#include "core/pipeline/pipeline.h"
#include "lib/tpcd.h"
#include "proto/config/settings.h"
#include "proto/frames/assembly.h"
#include "proto/frames/stitcher.h"
#include "proto/wire/results.h"

typedef struct tpcd_pushed_frame tpcd_pushed_frame;

struct tpcd_reco {
    tpcd_settings settings;
    bool sectors_off[TPCD_MAX_SECTORS];
    tpcd_backend *backend;
    tpcd_pipeline *pipeline;
    tpcd_error error;
    tpcd_named_file file; /* the last that the caller asked for */

    bool begun;
    tpcd_header next;             /* what the caller has stated of the frame that has begun */
    tpcd_assembly *assembly;      /* its input, or NULL while there is none */
    tpcd_warnings frame_warnings; /* they outlast the frame, until the next begins */

    tpcd_stitcher stitcher;                  /* the pushed frames that wait for neighbours, */
    tpcd_pushed_frame *first_due, *last_due; /* and those that wait to be pulled */
    size_t due;

    bool has_result;
    tpcd_header header;
    tpcd_result result;
};

/* Also opens the files that they name. */
bool tpcd_load_host_settings(tpcd_settings *settings, const char *path,
                             const char *const *overrides, tpcd_error *error);

/* A caller's function that takes messages in pieces. */
typedef struct {
    bool (*take)(void *context, const void *data, size_t bytes);
    void *context;
} tpcd_piece_taker;

/* A sink's function, whose context is such a taker. */
bool tpcd_pass_on_pieces(void *context, const tpcd_outgoing *message, tpcd_error *error);

/* For 0, one for each CPU. */
bool tpcd_choose_threads(int requested, int *threads, tpcd_error *error);

/* Whether results come to the host whole. */
bool tpcd_reco_has_columns(tpcd_reco *reco);

bool tpcd_find_column(const tpcd_result *result, const char *table, const char *name,
                      tpcd_reco_column *column, tpcd_error *error);

/* Forgets the frame that has begun. */
void tpcd_reco_end_frame(tpcd_reco *reco);

/* Forgets the last result, and sets the header and `frame` from the frame that has begun, which the
 * caller then ends. */
bool tpcd_reco_take_input(tpcd_reco *reco, tpcd_frame *frame);

/* Forgets all pushed frames. */
void tpcd_reco_end_stream(tpcd_reco *reco);

#endif
