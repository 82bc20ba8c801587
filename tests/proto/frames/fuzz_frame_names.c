/* Lists of sectors, and RUN:FRAME. What parses means the same when it is written out plainly. */
#include <inttypes.h>

#include "proto/frames/frame_names.h"
#include "tests/fuzz/target.h"

enum { SECTORS = 36 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), plain[4 * SECTORS] = "";
    tpcd_error error;
    bool listed[TPCD_MAX_SECTORS], again[TPCD_MAX_SECTORS];
    if (tpcd_sectors_parse(text, SECTORS, listed, &error)) {
        for (int sector = 0; sector < SECTORS; sector++)
            if (listed[sector])
                snprintf(plain + strlen(plain), sizeof plain - strlen(plain), "%d ", sector);
        REQUIRE(tpcd_sectors_parse(plain, SECTORS, again, &error));
        REQUIRE(memcmp(listed, again, sizeof listed) == 0);
    }
    tpcd_frame_id id, same;
    if (tpcd_frame_id_parse(text, &id, &error)) {
        snprintf(plain, sizeof plain, "%u:%" PRIu64, id.run, id.frame);
        REQUIRE(tpcd_frame_id_parse(plain, &same, &error) && !tpcd_frame_id_compare(id, same));
    }
    free(text);
    return 0;
}
