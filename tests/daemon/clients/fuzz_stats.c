/* A node's reply, as `stats` and `top` print it. No control character of it reaches the terminal.
 */
#include "daemon/clients/node_table.h"
#include "daemon/clients/stats_text.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpcd_bytes reply = {data, size, NULL};
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    REQUIRE(tpcd_print_stats(file, &reply, false) == tpcd_print_stats(file, &reply, true));
    tpcd_print_node_table(file, &(const char *){"node"}, &(tpcd_bytes *){&reply}, 1);
    fclose(file);
    for (size_t i = 0; i < length; i++)
        REQUIRE(text[i] == '\n' || (uint8_t)text[i] >= ' ');
    free(text);
    return 0;
}
