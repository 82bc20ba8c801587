#include "proto/config/message_list.h"

#include <strings.h>

#include "proto/wire/text.h"

enum { WORD_BYTES = 100 }; /* that an error quotes */

static bool add_word(const char *word, uint32_t *messages, tpcd_error *error)
{
    tpcd_guess guess = {.word = word};
    for (uint32_t output = 1; output < 1U << TPCD_OUTPUT_TYPES; output *= 2) {
        if (strcasecmp(word, tpcd_output_name(output)) == 0) {
            *messages |= output;
            return true;
        }
        tpcd_guess_offer(&guess, tpcd_output_name(output));
    }
    return tpcd_fail(error, "unknown message \"%s\"; the nearest is %s", word, guess.nearest);
}

bool tpcd_message_list_parse(const char *text, uint32_t *messages, tpcd_error *error)
{
    static const char separators[] = ",;+ \t[]\"'";
    *messages = 0;
    while (*(text += strspn(text, separators))) {
        const size_t length = strcspn(text, separators);
        char word[WORD_BYTES + 1];
        snprintf(word, sizeof word, "%.*s", (int)TPCD_MIN(length, WORD_BYTES), text);
        if (!add_word(word, messages, error))
            return false;
        text += length;
    }
    return *messages || tpcd_fail(error, "name at least one of clusters, packed and tracks");
}

void tpcd_message_list_print(uint32_t messages, FILE *file)
{
    for (uint32_t output; (output = tpcd_first_output(messages)); messages -= output)
        fprintf(file, "%s%s", tpcd_output_name(output), output == messages ? "" : ", ");
}
