/* Configuration files, with their numbers and row tables. What loads prints to a file that loads
 * and prints the same. */
#include "proto/config/settings.h"
#include "tests/fuzz/target.h"

/* NULL if the text does not load, or cannot be printed. */
static char *reprint(const void *text, size_t size)
{
    static tpcd_settings settings;
    tpcd_error error = {0};
    const fuzz_file file = fuzz_file_with(text, size);
    const bool loaded = tpcd_settings_load(&settings, file.path, NULL, 0, &error);
    close(file.descriptor);
    REQUIRE(loaded || *error.text);
    if (!loaded || !tpcd_settings_are_printable(&settings, &error))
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
    if (first) {
        char *second = reprint(first, strlen(first));
        REQUIRE(second && strcmp(first, second) == 0);
        free(second);
    }
    free(first);
    return 0;
}
