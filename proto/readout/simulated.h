/* Encodes a simulated frame as raw pages. */
#ifndef TPCD_PROTO_READOUT_SIMULATED_H
#define TPCD_PROTO_READOUT_SIMULATED_H

#include "core/sim/sim.h"
#include "proto/wire/results.h"

typedef struct {
    int format;         /* 1 to 4. Formats 3 and 4 need config->wiring */
    bool other_pages;   /* add IDC, SAC and foreign pages */
    bool trigger_words; /* in format 4: a physics trigger at each collision, up to eight an orbit */
    bool time_frame;    /* one frame of a time-frame file, for which the header has a first orbit */
} tpcd_stream_options;

/* Sends 20 `digits` messages for each sector, with the header's trigger, or else a time frame. */
bool tpcd_encode_simulated_pages(const tpcd_header *header, const tpcd_sim_frame *frame,
                                 const tpcd_config *config, tpcd_stream_options options,
                                 tpcd_sink sink, tpcd_error *error);

#endif
