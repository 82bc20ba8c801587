/* Splits a file or a pipe into messages. A regular file is mapped, and only its headers are read
 * here. Anything else is streamed into buffers that grow as bytes arrive. */
#ifndef TPCD_PROTO_READER_H
#define TPCD_PROTO_READER_H

#include "proto/message.h"

typedef struct tpcd_reader tpcd_reader;

typedef enum { TPCD_READER_MESSAGE, TPCD_READER_END, TPCD_READER_FAILED } tpcd_reader_status;

/* "-" is the standard input. Release every message before closing. */
tpcd_reader *tpcd_reader_open(const char *path, tpcd_error *error);
void tpcd_reader_close(tpcd_reader *reader);

/* A failure names the byte offset, and ends the reading. If a mapped file is truncated, touching
 * a message raises SIGBUS, which is the program's to catch. */
tpcd_reader_status tpcd_reader_next(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error);

/* Starts a mapped file again. */
void tpcd_reader_rewind(tpcd_reader *reader);

uint64_t tpcd_reader_offset(const tpcd_reader *reader);      /* of the next message */
uint64_t tpcd_reader_mapped_size(const tpcd_reader *reader); /* 0 for a stream */
int tpcd_reader_descriptor(const tpcd_reader *reader);

#endif
