/* The messages of one frame: which have come, whether they agree, and their form as the
 * pipeline's input. One thread at a time uses an assembly. */
#ifndef TPCD_PROTO_ASSEMBLY_H
#define TPCD_PROTO_ASSEMBLY_H

#include "proto/message.h"

typedef struct tpcd_assembly tpcd_assembly;

/* An empty frame with the message's run, number and type. NULL if there is no memory. */
tpcd_assembly *tpcd_assembly_create(const tpcd_message *first, int sectors);
/* Releases the messages that it still holds. */
void tpcd_assembly_destroy(tpcd_assembly *assembly);

/* Takes over `bytes` on success. A message that is refused changes nothing. */
bool tpcd_assembly_add(tpcd_assembly *assembly, const tpcd_message *message, tpcd_bytes *bytes,
                       tpcd_error *error);

bool tpcd_assembly_whole(const tpcd_assembly *assembly);
/* `missing` is that of the messages so far. */
const tpcd_header *tpcd_assembly_header(const tpcd_assembly *assembly);
size_t tpcd_assembly_messages(const tpcd_assembly *assembly);
uint64_t tpcd_assembly_bytes(const tpcd_assembly *assembly);

/* Call once, after the last add. The frame points into the assembly, and releases each message as
 * soon as the pipeline has done with it. */
bool tpcd_assembly_input(tpcd_assembly *assembly, tpcd_frame *frame, tpcd_error *error);

#endif
