/* What the tests of proto/ share: seeded numbers, messages to order, and scratch files. */
#ifndef TPCD_TESTS_PROTO_SAMPLES_H
#define TPCD_TESTS_PROTO_SAMPLES_H

#include "proto/wire/results.h"
#include "tests/suite.h"

#define ASSERT_CONTAINS(text, part)                                                                \
    ck_assert_msg(strstr(text, part) != NULL, "\"%s\" lacks \"%s\"", text, part)

enum { SAMPLE_RUN = 7, SAMPLE_BINS = 100 };

/* Any state will do as a seed. */
uint64_t random_bits(uint64_t *state);
uint32_t random_below(uint64_t *state, uint32_t limit);

/* A copy with no byte to spare, so that a sanitizer sees any read past its end. */
tpcd_bytes *bytes_from(const void *data, size_t size);
tpcd_bytes *bytes_of(const tpcd_outgoing *message);
tpcd_bytes *finish_packet(tpcd_packet *packet);
/* How many of the above have not been released. */
int bytes_held(void);

/* A valid message with one digit, left open. A key that is added again replaces the earlier one. */
void start_digits(tpcd_packet *packet, uint64_t frame, uint32_t sector, uint32_t part,
                  uint32_t parts);

typedef struct {
    int descriptor;
    char path[32];
} scratch_file;

/* Both last until the descriptor is closed. A pipe takes no more than 4096 bytes. */
scratch_file file_with(const void *data, size_t size);
scratch_file pipe_with(const void *data, size_t size);

#endif
