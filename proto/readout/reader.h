/* Gives the messages of files and pipes, one input after another. A time-frame file or a dump of
 * raw pages comes as `digits` messages; the first bytes tell which it is. One thread reads, and any
 * may release a message, also after the reader is closed. */
#ifndef TPCD_PROTO_READOUT_READER_H
#define TPCD_PROTO_READOUT_READER_H

#include "proto/readout/input_file.h"
#include "proto/readout/page_list.h"

typedef struct tpcd_reader tpcd_reader;

/* For inputs of raw pages. Zeros leave everything to the file, or to the default. */
typedef struct {
    uint32_t orbits; /* in a frame */
    bool has_run, has_first_orbit;
    uint32_t run;
    uint32_t first_orbit;       /* of a dump's frame 0 */
    bool pages_only;            /* whatever is no time-frame file is tried as a dump */
    tpcd_stream_totals *totals; /* optional, and added to */
} tpcd_raw_options;

enum { TPCD_DUMP_ORBITS = 32, TPCD_DUMP_RUN = 1 };

/* "-" is the standard input. Fails if any input cannot be read, but holds only one open at a time.
 * The paths are borrowed, and `raw` may be NULL. A dump and all inputs after it are one dump. */
tpcd_reader *tpcd_reader_open_all(const char *const *paths, size_t count,
                                  const tpcd_raw_options *raw, tpcd_error *error);
tpcd_reader *tpcd_reader_open(const char *path, tpcd_error *error);
void tpcd_reader_close(tpcd_reader *reader);

/* A failure is of the input that tpcd_reader_path names. The next call goes on with what can still
 * be read: the rest of a time-frame file, or else the next input. If a mapped file is truncated,
 * touching it raises SIGBUS, which is the program's to catch. */
tpcd_reader_status tpcd_reader_next(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error);

/* Of the last message or failure: its input, and where in that it or its time frame starts. */
const char *tpcd_reader_path(const tpcd_reader *reader);
uint64_t tpcd_reader_last_offset(const tpcd_reader *reader);
/* Whether the last message was made of raw pages, and is the last of its frame. */
bool tpcd_reader_ended_frame(const tpcd_reader *reader);
/* Whether no message can follow. Of a stream that is never known. */
bool tpcd_reader_is_exhausted(const tpcd_reader *reader);

/* Starts again. All inputs must be mapped. */
void tpcd_reader_rewind(tpcd_reader *reader);

uint64_t tpcd_reader_offset(const tpcd_reader *reader);      /* read of the present input */
uint64_t tpcd_reader_mapped_size(const tpcd_reader *reader); /* of all; 0 if any is a stream */

#endif
