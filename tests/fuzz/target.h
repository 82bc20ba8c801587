/* What fuzz targets share. */
#ifndef TPCD_TESTS_FUZZ_TARGET_H
#define TPCD_TESTS_FUZZ_TARGET_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, it holds in every build. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* A file in memory, which lasts until its descriptor is closed. */
typedef struct {
    int descriptor;
    char path[32];
} fuzz_file;

static inline fuzz_file fuzz_file_with(const void *data, size_t size)
{
    fuzz_file file = {memfd_create("fuzz", 0), ""};
    REQUIRE(write(file.descriptor, data, size) == (ssize_t)size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

#endif
