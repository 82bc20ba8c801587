/* The commands' input and output files. "-" is a standard stream. */
#ifndef TPCD_DAEMON_BASE_FILES_H
#define TPCD_DAEMON_BASE_FILES_H

#include "daemon/base/options.h"
#include "proto/readout/reader.h"
#include "proto/wire/packet.h"

/* The name to use in messages. */
const char *tpcd_input_name(const char *path);

/* As tpcd_reader_open_all, and no output that is opened later may be one of the inputs. If a file
 * is truncated under a message in use, the program says so and exits. */
tpcd_reader *tpcd_inputs_open(tpcd_paths paths, const tpcd_raw_options *raw, tpcd_error *error);
tpcd_reader *tpcd_input_open(const char *path, tpcd_error *error);

/* The next message, or NULL at the end. Damage on the way is logged with its file's name, and sets
 * `damaged`; whatever can still be read comes after it. An interrupted read is the end. */
tpcd_bytes *tpcd_inputs_next(tpcd_reader *reader, bool *damaged);

/* Of `packed` input, if there are any. */
void tpcd_warn_of_damaged_blocks(uint64_t blocks, uint64_t clusters);

/* A line for each kind of input that the pipeline's counters show as unusable. */
void tpcd_warn_of_unusable_input(const uint64_t counter[TPCD_COUNTER_COUNT]);

/* For a message about all of them: "a.tpc", or "a.tpc and 2 more". */
tpcd_error tpcd_inputs_name(tpcd_paths paths);

typedef struct tpcd_writer tpcd_writer;

/* Refuses a terminal, and every file of daemon/base/spared.h. An existing file keeps its contents
 * until the first message that is not of the type `dropped`. */
tpcd_writer *tpcd_writer_open(const char *path, tpcd_error *error);
/* One thread at a time. After a failure a named file ends with the last whole message. */
tpcd_sink tpcd_writer_sink(tpcd_writer *writer);
/* From now on a message's memory is not read again once it is written, and may turn to zeros. The
 * file's cache then gets the very pages that held the message. So a large result is never in memory
 * twice, and a virtual machine need not wait for its host to provide fresh pages. */
void tpcd_writer_consume_messages(tpcd_writer *writer);
/* Returns once what was written is on the disk. A pipe has none. */
bool tpcd_writer_sync(tpcd_writer *writer, tpcd_error *error);
/* Removes a file that it created and wrote nothing to. */
bool tpcd_writer_close(tpcd_writer *writer, tpcd_error *error);

#endif
