/* Files of CURVE keys. Each line is `public KEY` or `secret KEY`, with any remark after it, or a
 * comment that starts with #. A key is 40 characters of Z85. */
#ifndef TPCD_PROTO_CONFIG_KEY_FILE_H
#define TPCD_PROTO_CONFIG_KEY_FILE_H

#include "proto/config/warnings.h"

enum { TPCD_CURVE_KEY_CHARS = 40, TPCD_MAX_CURVE_KEYS = 1024 };

typedef struct {
    char text[TPCD_CURVE_KEY_CHARS + 1];
} tpcd_curve_key;

typedef struct {
    size_t count;
    tpcd_curve_key key[TPCD_MAX_CURVE_KEYS];
} tpcd_public_keys;

/* An error names the file and the line, and quotes nothing of it. */
bool tpcd_secret_key_read(const char *path, tpcd_curve_key *secret, tpcd_error *error);
/* One at least. Refuses a file with a secret key, which should not have left its owner. Warns,
 * also if it fails, of a key that seems to have been appended to a remark. */
bool tpcd_public_keys_read(const char *path, tpcd_public_keys *keys, tpcd_warnings *warnings,
                           tpcd_error *error);

#endif
