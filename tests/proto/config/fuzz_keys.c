/* Files of CURVE keys. A key that is read stands in the file, and no error gives one away. */
#include <stdlib.h>

#include "proto/config/key_file.h"
#include "proto/config/typed_text.h"
#include "tests/fuzz/target.h"

static void require_in(const uint8_t *data, size_t size, const tpcd_curve_key *key)
{
    REQUIRE(strlen(key->text) == TPCD_CURVE_KEY_CHARS);
    char *text = tpcd_typed_text((const char *)data, size, &(tpcd_error){0});
    REQUIRE(text && strstr(text, key->text));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tpcd_public_keys publics;
    tpcd_curve_key secret;
    tpcd_error error;
    const fuzz_file file = fuzz_file_with(data, size);
    const bool has_secret = tpcd_secret_key_read(file.path, &secret, &error);
    if (has_secret)
        require_in(data, size, &secret);
    if (tpcd_public_keys_read(file.path, &publics, &(tpcd_warnings){0}, &error)) {
        REQUIRE(!has_secret);
        for (size_t i = 0; i < publics.count; i++)
            require_in(data, size, &publics.key[i]);
    } else {
        REQUIRE(!has_secret || !strstr(error.text, secret.text));
    }
    close(file.descriptor);
    return 0;
}
