/* K/N, and a file's shares: each message is in exactly one of them. */
#include "daemon/engine/share.h"
#include "tests/fuzz/target.h"

enum { SHARES = 3 };

static void check_shares(tpcd_reader *reader)
{
    tpcd_error error;
    tpcd_share share[SHARES];
    for (int k = 0; k < SHARES; k++) {
        share[k] = (tpcd_share){.index = (uint64_t)k, .count = SHARES};
        REQUIRE(tpcd_share_survey(&share[k], reader, &error));
    }
    for (tpcd_bytes *bytes; tpcd_reader_next(reader, &bytes, &error) == TPCD_READER_MESSAGE;) {
        int owners = 0;
        for (int k = 0; k < SHARES; k++)
            owners += tpcd_share_has(&share[k], bytes);
        REQUIRE(owners == 1);
        bytes->release(bytes);
    }
    for (int k = 0; k < SHARES; k++)
        tpcd_share_free(&share[k]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpcd_share share;
    char *text = strndup((const char *)data, size);
    REQUIRE(!tpcd_share_parse(text, &share) || share.index < share.count);
    free(text);

    const fuzz_file file = fuzz_file_with(data, size);
    tpcd_reader *reader = tpcd_reader_open(file.path, &(tpcd_error){0});
    REQUIRE(reader);
    if (size > 0)
        check_shares(reader);
    tpcd_reader_close(reader);
    close(file.descriptor);
    return 0;
}
