/* The messages of one frame: which have come, whether they agree, and their form as the
 * pipeline's input. One thread at a time uses an assembly. */
#ifndef TPCD_PROTO_FRAMES_ASSEMBLY_H
#define TPCD_PROTO_FRAMES_ASSEMBLY_H

#include "core/base/pool.h"
#include "core/model/config.h"
#include "proto/frames/accounting.h"
#include "proto/frames/frame_names.h"
#include "proto/wire/message.h"

typedef struct tpcd_assembly tpcd_assembly;

/* An empty frame with the message's run, number and type. NULL if there is no memory. */
tpcd_assembly *tpcd_assembly_create(const tpcd_message *first, int sectors);
/* Releases the messages that it still holds. */
void tpcd_assembly_destroy(tpcd_assembly *assembly);

/* Before the first add: the frame is whole without the digits of these sectors. They stay in its
 * `missing`. A frame of clusters is taken as it comes, but may lack these without damage. */
void tpcd_assembly_switch_off(tpcd_assembly *assembly, const bool *sectors_off);
/* Whether the message is of such a sector, and so must not be added. */
bool tpcd_assembly_spurns(const tpcd_assembly *assembly, const tpcd_message *message);

/* Takes over `bytes` on success. A message that is refused changes nothing. */
bool tpcd_assembly_add(tpcd_assembly *assembly, const tpcd_message *message, tpcd_bytes *bytes,
                       tpcd_error *error);

/* After an add has failed: how to count it. */
tpcd_refusal tpcd_assembly_refusal(const tpcd_assembly *assembly, const tpcd_message *message);

bool tpcd_assembly_whole(const tpcd_assembly *assembly);
bool tpcd_assembly_is_off(const tpcd_assembly *assembly, int sector);
/* Of a sector that is switched on: more of it must come, and none of its digits has come. */
bool tpcd_assembly_awaits(const tpcd_assembly *assembly, int sector);
bool tpcd_assembly_absent(const tpcd_assembly *assembly, int sector);

/* Why it lacks data, if it does: TPCD_SHORT_damaged until another cause is set. */
tpcd_shortfall tpcd_assembly_shortfall(const tpcd_assembly *assembly);
void tpcd_assembly_set_shortfall(tpcd_assembly *assembly, tpcd_shortfall cause);

/* `missing` is that of the messages so far. */
const tpcd_header *tpcd_assembly_header(const tpcd_assembly *assembly);
size_t tpcd_assembly_messages(const tpcd_assembly *assembly);
uint64_t tpcd_assembly_bytes(const tpcd_assembly *assembly);
/* The same, but with packed clusters at the size that they will unpack to. */
uint64_t tpcd_assembly_unpacked_bytes(const tpcd_assembly *assembly);
bool tpcd_assembly_is_packed(const tpcd_assembly *assembly);
/* The messages' bytes, and what the assembly itself takes: most of the memory if messages are
 * small. */
uint64_t tpcd_assembly_footprint(const tpcd_assembly *assembly);
/* Borrowed, and valid only before tpcd_assembly_input, unless it is `packed`. */
tpcd_bytes *tpcd_assembly_message(const tpcd_assembly *assembly, size_t index);
/* Before tpcd_assembly_input: false for clusters that state another detector than this one. */
bool tpcd_assembly_suits(const tpcd_assembly *assembly, const tpcd_config *config,
                         tpcd_error *difference);

/* Call once, after the last add. The frame points into the assembly, and releases each message as
 * soon as the pipeline has done with it. Packed clusters are unpacked here, on the `pool` if there
 * is one, and the sectors of damaged blocks join the header's `missing`. */
bool tpcd_assembly_input(tpcd_assembly *assembly, tpcd_pool *pool, tpcd_frame *frame,
                         tpcd_error *error);

#endif
