/* Decodes and checks one message of docs/messages.md. Copies no column and allocates nothing. */
#ifndef TPCD_PROTO_WIRE_MESSAGE_H
#define TPCD_PROTO_WIRE_MESSAGE_H

#include "core/model/columns.h"
#include "core/model/frame.h"
#include "proto/wire/cursor.h"

enum {
    TPCD_FORMAT_VERSION = 1,
    TPCD_MAX_PARTS = 65536,
    TPCD_MAX_KEYS = 256,
    TPCD_MAX_NESTING = 32,       /* maps and arrays inside each other, with the message's own */
    TPCD_MAX_ITEMS = 1 << 20,    /* of all maps and arrays in one key's value */
    TPCD_MAX_CLUSTERS = 1 << 26, /* in one message: more than fit in 1 GiB */
};
#define TPCD_MAX_MESSAGE_BYTES (INT64_C(1) << 31)

/* One message as it came. Whoever holds it calls `release` once, on any thread. */
typedef struct tpcd_bytes {
    const uint8_t *data;
    size_t size;
    void (*release)(struct tpcd_bytes *bytes);
} tpcd_bytes;

/* What all messages of a frame share. */
typedef struct {
    uint32_t run;
    uint64_t frame;
    uint32_t bins;
    bool has_first_orbit, has_start_ns, triggered, has_scale;
    uint64_t first_orbit, start_ns;
    float time0, distortion_scale;
    bool missing[TPCD_MAX_SECTORS];
    bool stitching, stitched; /* of a result: whether that was tried, and with all neighbours */
} tpcd_header;

typedef enum {
    TPCD_MESSAGE_OTHER,
    TPCD_MESSAGE_DIGITS,
    TPCD_MESSAGE_CLUSTERS,
    TPCD_MESSAGE_TRACKS,
    TPCD_MESSAGE_DROPPED,
    TPCD_MESSAGE_PACKED,
} tpcd_message_type;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "columns go out as they lie in memory");
static_assert(TPCD_TRACK_COLUMN_COUNT >= TPCD_CLUSTER_COLUMN_COUNT, "`column` holds either table");

enum { TPCD_PACKED_ENTRY_BYTES = 16 }; /* for each block in `blocks` */

/* Of a `packed` message, for proto/wire/packed.h. */
typedef struct {
    const uint8_t *model, *entries, *data;
    uint32_t model_bytes, blocks, checksum;
    size_t data_bytes;
    tpcd_token precision;     /* its name */
    uint32_t loopers_dropped; /* clusters of the whole frame */
} tpcd_packed_keys;

/* The pointers lead into the message's bytes, at any alignment. */
typedef struct {
    tpcd_message_type type;
    tpcd_header header;
    uint32_t part, parts;
    uint32_t messages; /* of a result: the set of TPCD_OUTPUT_ bits that its frame gave */
    uint32_t count;    /* of digits, clusters or tracks, or the bytes of raw pages */

    uint32_t sector;
    tpcd_encoding encoding;
    const uint8_t *digits;

    /* In the order of the type's table; NULL for an optional one that is absent. */
    const uint8_t *column[TPCD_TRACK_COLUMN_COUNT];
    const uint8_t *first_cluster, *cluster; /* NULL for tracks without their lists, */
    const uint8_t *cluster_count;           /* which have this */

    bool has_collisions; /* the first files have none */
    uint32_t collisions; /* in this part of `tracks` */

    tpcd_packed_keys packed;

    tpcd_token reason; /* why a frame was dropped */
    bool over_limit;   /* after a failure: the cause is one of the limits */
} tpcd_message;

/* A message of a type that is not known decodes as TPCD_MESSAGE_OTHER, with nothing else set. */
bool tpcd_message_decode(const uint8_t *data, size_t size, tpcd_message *message,
                         tpcd_error *error);

/* Finds any key of a message that decodes. The token leads into its bytes. */
bool tpcd_message_lookup(const uint8_t *data, size_t size, const char *key, tpcd_token *value);

/* Finds a key of a message of any type: the bytes that spell its value. */
bool tpcd_message_find_value(const tpcd_bytes *bytes, const char *key, size_t *start, size_t *end);

/* Finds the `frame` key of a message of any type: its value, and the bytes that spell it. */
bool tpcd_message_find_frame(const tpcd_bytes *bytes, uint64_t *frame, size_t *start, size_t *end);

/* Where the clusters of a track start in `cluster`; `track` may equal the count. */
uint32_t tpcd_message_first_cluster(const tpcd_message *message, uint32_t track);

uint32_t tpcd_message_cluster_count(const tpcd_message *message, uint32_t track);

/* Whether it is digits, or clusters in either form. */
bool tpcd_message_is_input(const tpcd_message *message);
/* Its TPCD_OUTPUT_ bit, or 0 if it is no result. */
uint32_t tpcd_message_output(const tpcd_message *message);
/* The same for the name of a type. */
uint32_t tpcd_output_named(const tpcd_token *name);
/* Whether nothing more of its frame follows from a node. */
bool tpcd_message_ends_frame(const tpcd_message *message);
/* The set in the key `messages` of a result or a `status`; the default one if it names none. */
uint32_t tpcd_message_list_of(const tpcd_bytes *bytes);

int tpcd_header_missing_count(const tpcd_header *header);
bool tpcd_header_set_trigger(tpcd_header *header, double time0, tpcd_error *error);
bool tpcd_header_set_scale(tpcd_header *header, double scale, tpcd_error *error);
/* A sector whose input could not all be read counts as missing. */
void tpcd_header_add_damage(tpcd_header *header, const tpcd_result *result);
/* Sets what reconstruction needs of the header, and leaves the frame's data as they are. */
void tpcd_header_describe_frame(const tpcd_header *header, tpcd_frame *frame);

#endif
