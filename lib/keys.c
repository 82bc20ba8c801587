#include <stdio.h>

#include "lib/tpcd.h"
#include "proto/config/key_file.h"

static bool read_keys(const char *path, bool secret, tpcd_public_keys *keys,
                      tpcd_warnings *warnings, tpcd_error *error)
{
    keys->count = 1;
    return secret ? tpcd_secret_key_read(path, keys->key, error)
                  : tpcd_public_keys_read(path, keys, warnings, error);
}

bool tpcd_keys_read(const char *path, bool secret,
                    bool (*take)(void *context, const void *data, size_t bytes), void *context,
                    char *warning, char *error, size_t text_size)
{
    tpcd_public_keys keys;
    tpcd_warnings warnings = {0};
    tpcd_error cause;
    bool read = read_keys(path, secret, &keys, &warnings, &cause);
    for (size_t i = 0; read && i < keys.count; i++)
        read = take(context, keys.key[i].text, TPCD_CURVE_KEY_CHARS) ||
               tpcd_fail(&cause, "the caller's function gave up");
    if (warning)
        snprintf(warning, text_size, "%s", warnings.text[0]);
    if (error && !read)
        snprintf(error, text_size, "%s", cause.text);
    return read;
}
