#include "proto/frames/frame_names.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

int tpcd_frame_id_compare(tpcd_frame_id a, tpcd_frame_id b)
{
    if (a.run != b.run)
        return a.run < b.run ? -1 : 1;
    return (a.frame > b.frame) - (a.frame < b.frame);
}

bool tpcd_take_whole_number(const char **text, uint64_t greatest, uint64_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return errno == 0 && *number <= greatest;
}

bool tpcd_frame_id_parse(const char *text, tpcd_frame_id *id, tpcd_error *error)
{
    const char *next = text;
    uint64_t run;
    if (!tpcd_take_whole_number(&next, UINT32_MAX, &run) || *next++ != ':' ||
        !tpcd_take_whole_number(&next, UINT64_MAX, &id->frame) || *next != '\0')
        return tpcd_fail(error, "\"%.100s\" is not RUN:FRAME, such as 12:3400", text);
    id->run = (uint32_t)run;
    return true;
}

static bool take_range(const char **text, uint64_t greatest, uint64_t *first, uint64_t *last)
{
    if (!tpcd_take_whole_number(text, greatest, first))
        return false;
    *last = *first;
    if (**text != '-')
        return true;
    ++*text;
    return tpcd_take_whole_number(text, greatest, last) && *last >= *first;
}

bool tpcd_sectors_parse(const char *text, int sectors, bool listed[TPCD_MAX_SECTORS],
                        tpcd_error *error)
{
    static const char separators[] = ", \t";
    memset(listed, 0, TPCD_MAX_SECTORS * sizeof *listed);
    for (const char *next = text; *(next += strspn(next, separators));) {
        uint64_t first, last;
        if (!take_range(&next, (uint64_t)sectors - 1, &first, &last))
            return tpcd_fail(error, "\"%.100s\" is not a list such as 3 7-9, of sectors below %d",
                             text, sectors);
        while (first <= last)
            listed[first++] = true;
    }
    return true;
}
