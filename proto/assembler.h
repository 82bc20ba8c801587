/* Sorts incoming messages into frames, and decides when a frame closes: when it is whole, when it
 * has been idle too long, or when too many are open. docs/messages.md has the rules.
 * One thread uses an assembler. Times are seconds on any clock of the caller's. */
#ifndef TPCD_PROTO_ASSEMBLER_H
#define TPCD_PROTO_ASSEMBLER_H

#include "proto/assembly.h"

typedef struct tpcd_assembler tpcd_assembler;

typedef struct {
    int sectors;
    size_t open_frames;
    bool in_order; /* a whole frame waits for those that began before it */

    /* The callee owns the frame. */
    void (*closed)(void *context, tpcd_assembly *frame);
    /* Messages that are of no use. `earlier` is false for the one being added. */
    void (*refused)(void *context, size_t messages, bool earlier, const char *cause);
    void *context;
} tpcd_assembler_options;

tpcd_assembler *tpcd_assembler_create(const tpcd_assembler_options *options, tpcd_error *error);
void tpcd_assembler_destroy(tpcd_assembler *assembler);

/* Takes over `bytes` in every case. False for a message that is skipped as not being input. */
bool tpcd_assembler_add(tpcd_assembler *assembler, tpcd_bytes *bytes, double now);

/* Closes the frames whose last message came at or before `time`; INFINITY closes all. */
void tpcd_assembler_close_idle(tpcd_assembler *assembler, double time);

size_t tpcd_assembler_open_frames(const tpcd_assembler *assembler);

#endif
