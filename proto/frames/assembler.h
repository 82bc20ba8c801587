/* Sorts incoming messages into frames, and decides when a frame closes: when it is whole, when it
 * has been idle too long, or when too many are open. docs/messages.md has the rules.
 * One thread uses an assembler. Times are seconds on any clock of the caller's. */
#ifndef TPCD_PROTO_FRAMES_ASSEMBLER_H
#define TPCD_PROTO_FRAMES_ASSEMBLER_H

#include "proto/frames/assembly.h"

typedef struct tpcd_assembler tpcd_assembler;

enum { TPCD_SILENT_FRAMES = 3 }; /* in a row without a word from a sector, that make it silent */

typedef struct {
    int sectors;
    size_t open_frames;
    bool in_order; /* a whole frame waits for those that began before it, and for silent sectors */

    /* The callee owns the frame. */
    void (*closed)(void *context, tpcd_assembly *frame);
    /* Messages that are of no use. `earlier` is false for the one being added. */
    void (*refused)(void *context, size_t messages, bool earlier, const char *cause);
    /* Optional: a flag for each sector, set for those that a new frame is to do without. */
    const bool *(*sectors_off)(void *context, tpcd_frame_id frame);
    void *context;
} tpcd_assembler_options;

/* Each message that was added is used, refused, ignored, switched off or held. */
typedef struct {
    uint64_t messages_used, messages_ignored, messages_switched_off;
    uint64_t refused[TPCD_REFUSAL_COUNT];
    uint64_t messages_held, footprint_held, frames_open; /* now; stragglers are no frame */
    uint64_t frames_seen, frames_repeated, runs;
    struct {
        bool heard;
        double last_heard;
        uint32_t frames_absent; /* since then, up to TPCD_SILENT_FRAMES */
    } sector[TPCD_MAX_SECTORS];
} tpcd_assembler_counts;

tpcd_assembler *tpcd_assembler_create(const tpcd_assembler_options *options, tpcd_error *error);
void tpcd_assembler_destroy(tpcd_assembler *assembler);

/* Takes over `bytes` in every case. False for a message that is skipped: it is not input, or its
 * sector is switched off. */
bool tpcd_assembler_add(tpcd_assembler *assembler, tpcd_bytes *bytes, double now);
/* Counts and releases a message that the caller has found fault with. */
void tpcd_assembler_refuse(tpcd_assembler *assembler, tpcd_bytes *bytes, tpcd_refusal refusal,
                           const char *cause);

/* Closes the frames whose last message came at or before `time`; INFINITY closes all. */
void tpcd_assembler_close_idle(tpcd_assembler *assembler, double time);
/* For several senders, of which one may be far ahead after they were held back. A frame then is not
 * idle while older ones are being completed, and only one that has been idle for `seconds` closes
 * because too many are open. */
void tpcd_assembler_allow_lag(tpcd_assembler *assembler, double seconds);
/* Closes those. Adding a message does it too. */
void tpcd_assembler_close_excess(tpcd_assembler *assembler, double now);
/* Adds time that does not count as idle to all that is open. */
void tpcd_assembler_excuse(tpcd_assembler *assembler, double seconds);
/* To free memory: closes stragglers, or else the oldest frame. Something must be open. */
void tpcd_assembler_close_oldest(tpcd_assembler *assembler);

/* With groups of stragglers. */
size_t tpcd_assembler_open_frames(const tpcd_assembler *assembler);
const tpcd_assembler_counts *tpcd_assembler_count(const tpcd_assembler *assembler);

#endif
