/* What the commands that read time-frame files and dumps share: their flags and their summary. */
#ifndef TPCD_DAEMON_BASE_RAW_INPUT_H
#define TPCD_DAEMON_BASE_RAW_INPUT_H

#include "proto/readout/reader.h"

/* clang-format off */
#define TPCD_ORBITS_OPTION(orbits) \
    {"orbits", "N", "in a frame of raw pages (default: as a .tf file's pages show; 32 in a dump)", \
     .count = &(orbits), .least = 1, .greatest = TPCD_MAX_ORBITS - 1}
/* clang-format on */

/* A line about the pages and records that were skipped, if there are any. */
void tpcd_note_skipped_pages(const tpcd_stream_totals *totals);
/* A line for each kind of loss. */
void tpcd_warn_of_raw_input(const tpcd_stream_totals *totals);

#endif
