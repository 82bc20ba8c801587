#include "ini.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { LINE_BYTES = 200, SECTION_BYTES = 50 }; /* as in inih */

int ini_parse_stream(ini_reader read_line, void *stream, ini_handler take, void *context)
{
    char line[LINE_BYTES], section[SECTION_BYTES] = "";
    int first_failure = 0;
    for (int number = 1; read_line(line, sizeof line, stream); number++) {
        char *end = strpbrk(line, *line == '[' ? "]" : "=:");
        bool taken = end != NULL;
        if (taken && *line == '[') {
            snprintf(section, sizeof section, "%.*s", (int)(end - line - 1), line + 1);
        } else if (taken) {
            while (end > line && isspace((unsigned char)end[-1]))
                end--;
            *end = '\0';
            taken = take(context, section, line, "") != 0;
        }
        if (!taken && first_failure == 0)
            first_failure = number;
    }
    return first_failure;
}
