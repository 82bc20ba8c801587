/* What a user wants of each frame's result. The rest is neither fetched from a GPU nor encoded. */
#ifndef TPCD_CORE_MODEL_OUTPUT_H
#define TPCD_CORE_MODEL_OUTPUT_H

#include "core/base/portable.h"

/* The types of message, as bits of a set, in the order in which a frame gives them. */
enum {
    TPCD_OUTPUT_CLUSTERS = 1,
    TPCD_OUTPUT_PACKED = 2,
    TPCD_OUTPUT_TRACKS = 4,
    TPCD_DEFAULT_MESSAGES = TPCD_OUTPUT_CLUSTERS | TPCD_OUTPUT_TRACKS,
};

#define TPCD_OUTPUT_NAMES "clusters", "packed", "tracks" /* by the number of their bit */
enum { TPCD_OUTPUT_TYPES = 3 };

typedef struct {
    uint32_t messages;  /* never empty */
    bool cluster_lists; /* in `tracks` */
} tpcd_output;

#define TPCD_DEFAULT_OUTPUT_CHOICE ((tpcd_output){TPCD_DEFAULT_MESSAGES, true})

static inline uint32_t tpcd_first_output(uint32_t messages)
{
    return messages & (0 - messages);
}

static inline uint32_t tpcd_last_output(uint32_t messages)
{
    while (messages != tpcd_first_output(messages))
        messages -= tpcd_first_output(messages);
    return messages;
}

/* Of a single bit. */
static inline const char *tpcd_output_name(uint32_t output)
{
    static const char *const names[] = {TPCD_OUTPUT_NAMES};
    return names[output / 2];
}

static inline bool tpcd_output_has_lists(tpcd_output output)
{
    return output.cluster_lists && (output.messages & TPCD_OUTPUT_TRACKS);
}

#endif
