/* Makes a seeded property test of a fuzz target: `fuzz_NAME RUNS [FILE]...` gives it each file as
 * it is, and then RUNS damaged copies, the same ones every time. */
#include <string.h>
#include <sys/stat.h>

#include "tests/fuzz/target.h"

enum { MAX_EDITS = 4, LONGEST_MOVE = 16, HEAD_BYTES = 256 };

static size_t below(size_t limit)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(state >> 33) % limit;
}

/* `size` is not 0. Returns the new size, which is no larger. */
static size_t damage(uint8_t *data, size_t size)
{
    enum { FLIP, REPLACE, COPY, REMOVE, CUT, KINDS };
    /* Headers come first, and are what parsers look at most. */
    const size_t at = below(size > HEAD_BYTES && below(2) ? HEAD_BYTES : size);
    const size_t length = 1 + below(size - at < LONGEST_MOVE ? size - at : LONGEST_MOVE);
    switch (below(KINDS)) {
    case FLIP:
        data[at] ^= (uint8_t)(1U << below(8));
        return size;
    case REPLACE:
        data[at] = (uint8_t)below(UINT8_MAX + 1);
        return size;
    case COPY:
        memmove(data + at, data + below(size - length + 1), length);
        return size;
    case REMOVE:
        memmove(data + at, data + at + length, size - at - length);
        return size - length;
    default:
        return at;
    }
}

static void feed(const char *path, size_t edits)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fstat(fileno(file), &status) == 0);
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size + 1);
    REQUIRE(data && fread(data, 1, size, file) == size);
    fclose(file);
    for (; edits > 0 && size > 0; edits--)
        size = damage(data, size);

    /* With no byte to spare, a sanitizer sees any read past the end. */
    uint8_t *exact = realloc(data, size ? size : 1);
    REQUIRE(exact);
    LLVMFuzzerTestOneInput(exact, size);
    free(exact);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    const unsigned long runs = strtoul(argv[1], NULL, 10);
    const size_t files = (size_t)argc - 2;
    feed("/dev/null", 0);
    for (size_t i = 0; i < files; i++)
        feed(argv[2 + i], 0);
    for (unsigned long i = 0; files > 0 && i < runs; i++)
        feed(argv[2 + below(files)], 1 + below(MAX_EDITS));
    return 0;
}
