#include "tests/proto/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int held;

/* SplitMix64. */
uint64_t random_bits(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint32_t random_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)(random_bits(state) % limit);
}

static void release(tpcd_bytes *bytes)
{
    held--;
    free(bytes);
}

tpcd_bytes *bytes_of(const tpcd_outgoing *message)
{
    tpcd_bytes *bytes = malloc(sizeof *bytes + message->size);
    if (!bytes)
        abort();
    *bytes = (tpcd_bytes){(const uint8_t *)(bytes + 1), message->size, release};
    tpcd_outgoing_copy(message, bytes + 1);
    held++;
    return bytes;
}

tpcd_bytes *bytes_from(const void *data, size_t size)
{
    return bytes_of(&(tpcd_outgoing){NULL, &(tpcd_span){data, size}, 1, size});
}

static bool keep(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    (void)error;
    *(tpcd_bytes **)context = bytes_of(message);
    return true;
}

tpcd_bytes *finish_packet(tpcd_packet *packet)
{
    tpcd_bytes *bytes = NULL;
    tpcd_error error;
    ck_assert_msg(tpcd_packet_send(packet, (tpcd_sink){keep, &bytes}, &error), "%s", error.text);
    return bytes;
}

int bytes_held(void)
{
    return held;
}

void start_digits(tpcd_packet *packet, uint64_t frame, uint32_t sector, uint32_t part,
                  uint32_t parts)
{
    static const tpcd_digit digit = {.time = 50, .row = 1, .pad = 2, .charge = 160};
    const tpcd_header header = {.run = SAMPLE_RUN, .frame = frame, .bins = SAMPLE_BINS};
    tpcd_encode_header(packet, "digits", &header, part, parts);
    tpcd_packet_uint(packet, "sector", sector);
    tpcd_packet_column(packet, "data", &digit, sizeof digit);
}

static scratch_file fill(int reading, int writing, const void *data, size_t size)
{
    ck_assert_int_eq(write(writing, data, size), (ssize_t)size);
    scratch_file file = {.descriptor = reading};
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", reading);
    return file;
}

scratch_file file_with(const void *data, size_t size)
{
    const int descriptor = memfd_create("sample", 0);
    return fill(descriptor, descriptor, data, size);
}

scratch_file pipe_with(const void *data, size_t size)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    const scratch_file file = fill(ends[0], ends[1], data, size);
    close(ends[1]);
    return file;
}
