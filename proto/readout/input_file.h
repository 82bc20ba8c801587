/* One input, as bytes or as messages. A regular file is mapped. Anything else is streamed into
 * buffers that grow as bytes arrive, and is never read further than was asked. */
#ifndef TPCD_PROTO_READOUT_INPUT_FILE_H
#define TPCD_PROTO_READOUT_INPUT_FILE_H

#include "proto/wire/message.h"
#include "proto/wire/packet.h"

typedef struct tpcd_input_file tpcd_input_file;

typedef enum { TPCD_READER_MESSAGE, TPCD_READER_END, TPCD_READER_FAILED } tpcd_reader_status;

/* "-" is the standard input. Its messages outlast its closing. */
tpcd_input_file *tpcd_input_file_open(const char *path, tpcd_error *error);
void tpcd_input_file_close(tpcd_input_file *file);

/* Whether the first byte can start a message. True too if there is none to be had. */
bool tpcd_input_file_has_messages(tpcd_input_file *file);

/* Not after a peek. A failure names the byte offset. If a mapped file is truncated, touching a
 * message raises SIGBUS, which is the program's to catch. */
tpcd_reader_status tpcd_input_file_message(tpcd_input_file *file, tpcd_bytes **bytes,
                                           tpcd_error *error);

/* The next `size` bytes, or all that are left. They stay valid until the next peek. */
bool tpcd_input_file_peek(tpcd_input_file *file, uint64_t size, tpcd_span *bytes,
                          tpcd_error *error);
/* Moves past bytes that the last peek gave. */
void tpcd_input_file_skip(tpcd_input_file *file, size_t size);

/* Starts a mapped file again. */
void tpcd_input_file_rewind(tpcd_input_file *file);

uint64_t tpcd_input_file_offset(const tpcd_input_file *file);
uint64_t tpcd_input_file_mapped_size(const tpcd_input_file *file); /* 0 for a stream */

#endif
