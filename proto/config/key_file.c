#include "proto/config/key_file.h"

#include <stdlib.h>

#include "proto/config/typed_text.h"

enum { LARGEST_FILE_MIB = 16, Z85_BASE = 85, Z85_GROUP = 5 };

static const char BLANKS[] = " \t", BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static bool is_key(const char *word)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                 ".-:+=^!/*?&<>()[]{}@%$#";
    if (strlen(word) != TPCD_CURVE_KEY_CHARS || word[strspn(word, digits)] != '\0')
        return false;
    for (const char *group = word; *group; group += Z85_GROUP) {
        uint64_t value = 0;
        for (int i = 0; i < Z85_GROUP; i++)
            value = value * Z85_BASE + (uint64_t)(strchr(digits, group[i]) - digits);
        if (value > UINT32_MAX)
            return false;
    }
    return true;
}

/* Whether a key was appended to a line that had no end. In a comment, one after a blank or a # is
 * taken to be switched off on purpose. */
static bool hides_key(const char *line)
{
    static const char kind[] = "public ";
    const char *start = line + strspn(line, BLANKS);
    for (const char *at = start; *at && (at = strstr(at + 1, kind));) {
        const char *word = at + strlen(kind);
        tpcd_curve_key key = {""};
        if (strcspn(word, BLANKS) == TPCD_CURVE_KEY_CHARS)
            memcpy(key.text, word, TPCD_CURVE_KEY_CHARS);
        if (is_key(key.text) && (*start != '#' || !strchr("# \t", at[-1])))
            return true;
    }
    return false;
}

/* One of `secret` and `publics` is NULL. Returns what is wrong, or NULL. */
static const char *take_line(char *line, tpcd_curve_key *secret, tpcd_public_keys *publics)
{
    char *rest;
    const char *kind = strtok_r(line, BLANKS, &rest);
    if (!kind || *kind == '#')
        return NULL;
    const bool is_secret = strcmp(kind, "secret") == 0;
    if (!is_secret && strcmp(kind, "public") != 0)
        return "neither `public KEY` nor `secret KEY`";
    const char *word = strtok_r(NULL, BLANKS, &rest);
    if (!word || !is_key(word))
        return "the key is not 40 characters of Z85";
    if (is_secret && !secret)
        return "a secret key, where only public ones belong; use the .pub file";
    if (is_secret && *secret->text)
        return "a second secret key";
    if (publics && publics->count == TPCD_MAX_CURVE_KEYS)
        return "over the limit of 1024 keys";
    tpcd_curve_key *target = is_secret ? secret : publics ? &publics->key[publics->count++] : NULL;
    if (target)
        memcpy(target->text, word, sizeof target->text);
    return NULL;
}

static bool read_keys(const char *path, tpcd_curve_key *secret, tpcd_public_keys *publics,
                      tpcd_warnings *warnings, tpcd_error *error)
{
    char *bytes;
    size_t size;
    if (!tpcd_read_path(path, LARGEST_FILE_MIB, &bytes, &size, error))
        return false;
    tpcd_error cause;
    char *text = tpcd_typed_text(bytes, size, &cause);
    free(bytes);
    if (!text)
        return tpcd_fail(error, "%s: %s", path, cause.text);
    const char *fault = NULL;
    int number = 0, hiding = 0;
    for (char *rest = text; !fault && rest; number++) {
        char *line = strsep(&rest, "\n");
        /* Decoding drops only the first mark, and files that were joined keep theirs. */
        if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            line += strlen(BYTE_ORDER_MARK);
        if (publics && !hiding && hides_key(line))
            hiding = number + 1;
        fault = take_line(line, secret, publics);
    }
    free(text);
    if (hiding)
        tpcd_warn(warnings, "%s:%d: a key in the remark is not used; give it a line of its own",
                  path, hiding);
    return !fault || tpcd_fail(error, "%s:%d: %s", path, number, fault);
}

bool tpcd_secret_key_read(const char *path, tpcd_curve_key *secret, tpcd_error *error)
{
    *secret = (tpcd_curve_key){""};
    return read_keys(path, secret, NULL, NULL, error) &&
           (*secret->text || tpcd_fail(error, "%s has no secret key; use the .key file", path));
}

bool tpcd_public_keys_read(const char *path, tpcd_public_keys *keys, tpcd_warnings *warnings,
                           tpcd_error *error)
{
    keys->count = 0;
    return read_keys(path, NULL, keys, warnings, error) &&
           (keys->count > 0 || tpcd_fail(error, "%s has no public key", path));
}
