/* The commands' input and output files. "-" is a standard stream. */
#ifndef TPCD_DAEMON_FILES_H
#define TPCD_DAEMON_FILES_H

#include "proto/packet.h"
#include "proto/reader.h"

/* The name to use in messages. */
const char *tpcd_input_name(const char *path);

/* As tpcd_reader_open. If the file is then truncated under a message in use, the program says so
 * and exits. */
tpcd_reader *tpcd_input_open(const char *path, tpcd_error *error);

/* Fails if both paths lead to one file. `configuration` may be NULL. */
bool tpcd_spares_configuration(const char *output, const char *configuration, tpcd_error *error);

typedef struct tpcd_writer tpcd_writer;

/* Refuses a terminal, and the file that `input` reads. An existing file keeps its contents until
 * the first message. `input` may be NULL. */
tpcd_writer *tpcd_writer_open(const char *path, const tpcd_reader *input, tpcd_error *error);
/* One thread at a time. After a failure a named file ends with the last whole message. */
tpcd_sink tpcd_writer_sink(tpcd_writer *writer);
/* Removes a file that it created and wrote nothing to. */
bool tpcd_writer_close(tpcd_writer *writer, tpcd_error *error);

#endif
