/* Configuration files, with their numbers and row tables. What loads prints to a file that loads
 * and prints the same. */
#include "proto/config/settings.h"
#include "tests/fuzz/target.h"

/* NULL if the text does not load. */
static char *reprint(const void *text, size_t size)
{
    static tpcd_settings settings;
    tpcd_error error = {0};
    const fuzz_file file = fuzz_file_with(text, size);
    const bool loaded = tpcd_settings_load(&settings, file.path, NULL, 0, &error);
    close(file.descriptor);
    REQUIRE(loaded || *error.text);
    if (!loaded)
        return NULL;
    REQUIRE(tpcd_config_check(&settings.config, &error));
    char *printed;
    FILE *stream = open_memstream(&printed, &size);
    tpcd_settings_print(&settings, stream);
    fclose(stream);
    return printed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *first = reprint(data, size);
    /* In a text value, these could start a comment. */
    if (first && !memchr(data, ';', size) && !memchr(data, '#', size)) {
        char *second = reprint(first, strlen(first));
        REQUIRE(second && strcmp(first, second) == 0);
        free(second);
    }
    free(first);
    return 0;
}
