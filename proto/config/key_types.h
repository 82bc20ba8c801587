/* Types of configuration keys, besides int, float and bool. Both are empty by default. */
#ifndef TPCD_PROTO_CONFIG_KEY_TYPES_H
#define TPCD_PROTO_CONFIG_KEY_TYPES_H

enum { TPCD_KEY_TEXT_BYTES = 1024 };

typedef struct {
    char text[TPCD_KEY_TEXT_BYTES];
} tpcd_key_text;

/* A relative one in a file counts from that file's folder. */
typedef tpcd_key_text tpcd_key_path;

#define TPCD_NO_TEXT ((tpcd_key_text){""})

#endif
